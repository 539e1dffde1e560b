package mask

import (
	"regexp"
	"strings"
)

// Programs have no common way to take a credential, so these go by the names that most use.
const (
	secretName = `(?:[\w-]*(?:passw(?:or)?d|passphrase|secret|token|bearer|(?:api|access|secret|private)[-_]?key)|[\w-]*[-_]pass)`
	loginName  = `(?:-[a-zA-Z]*[uU]|--(?:proxy-)?user|--auth)`
	shellWord  = `(?:"[^"]*"|'[^']*'|[^\s"'&;|]+)`
	// name:value, whose closing quote may have been cut off.
	shellPair = `"[^":]*:[^"]*"?|'[^':]*:[^']*'?|[^\s"':]*:(?:"[^"]*"|'[^']*'|\S+)`
)

var (
	secretFlag   = regexp.MustCompile(`(?i)^--?` + secretName + `$`)
	loginFlag    = regexp.MustCompile(`^` + loginName + `$`)
	secretInLine = regexp.MustCompile(`(?i)((?:^|\s)--?` + secretName + ` +|\b` + secretName + `=)` + shellWord)
	loginInLine  = regexp.MustCompile(`((?:^|\s)(?:-[uU]|` + loginName + `[ =]+))(` + shellPair + `)`)
	headerInLine = regexp.MustCompile(`((?:^|\s)(?:-H|--header)[ =]*)(["'][\w-]+:[^"'\r\n]+|[\w-]+:(?: [^"'\r\n]+|[^\s"']+))`)

	// Other programs take a URL, a date's format or a uid and gid after the same flags.
	otherPair = regexp.MustCompile(`^(?:\w+://|\+%|\d{1,5}:\d{1,5}$)`)
	// An error may speak of a flag without giving its value.
	flagInProse = regexp.MustCompile(` (?:is|was|must|needs|requires|flag|option|and|or)$`)
)

// commandLine hides the credentials in a line for the shell.
func commandLine(text string) string {
	if !strings.Contains(text, "=") && !strings.Contains(text, " -") && !strings.HasPrefix(text, "-") {
		return text
	}
	text = secretInLine.ReplaceAllStringFunc(text, func(match string) string {
		if negated(strings.TrimSpace(match)) || flagInProse.MatchString(match) {
			return match
		}
		return secretInLine.ReplaceAllString(match, "${1}"+Hidden)
	})
	text = loginInLine.ReplaceAllStringFunc(text, func(match string) string {
		parts := loginInLine.FindStringSubmatch(match)
		if name, ok := pairName(strings.Trim(parts[2], `"'`)); ok {
			return parts[1] + name + ":" + Hidden
		}
		return match
	})
	return headerInLine.ReplaceAllStringFunc(text, func(match string) string {
		if name, ok := pairName(strings.TrimLeft(headerInLine.FindStringSubmatch(match)[2], `"'`)); ok && SecretHeader(name) {
			_, value, _ := strings.Cut(match, ":")
			return strings.TrimSuffix(match, strings.TrimLeft(value, " ")) + Hidden
		}
		return match
	})
}

// pairName returns what comes before the colon in a login or a header, if text may be one.
func pairName(text string) (name string, ok bool) {
	name, _, ok = strings.Cut(text, ":")
	return name, ok && !otherPair.MatchString(text)
}

// negated reports whether a flag is like --no-password, which takes no value.
func negated(flag string) bool { return strings.HasPrefix(flag, "--no-") }

// argument hides the credentials in an argument of a command, which may be the value of the one before.
func argument(before, arg string) string {
	if flag, value, joined := strings.Cut(arg, "="); joined && strings.HasPrefix(flag, "--") && !strings.Contains(flag, " ") {
		return flag + "=" + flagValue(flag, value)
	}
	return flagValue(before, arg)
}

func flagValue(flag, value string) string {
	name, paired := pairName(value)
	switch {
	case secretFlag.MatchString(flag) && !negated(flag):
		return Hidden
	case paired && loginFlag.MatchString(flag):
		return name + ":" + Hidden
	case paired && (flag == "-H" || flag == "--header") && SecretHeader(name):
		return name + ": " + Hidden
	}
	return Text(value)
}

// InArguments returns the parts of a command's arguments that [Payload] hides.
func InArguments(argv []string) (secrets []string) {
	before := ""
	for _, arg := range argv {
		if shown := argument(before, arg); shown != arg {
			secrets = append(secrets, hiddenParts(arg, shown)...)
		}
		before = arg
	}
	return secrets
}

// hiddenParts returns what stands in text where shown has [Hidden].
func hiddenParts(text, shown string) (parts []string) {
	visible := strings.Split(shown, Hidden)
	text = strings.TrimPrefix(text, strings.TrimRight(visible[0], " "))
	text = strings.TrimSuffix(text, visible[len(visible)-1])
	for i := 1; i < len(visible); i++ {
		part := text
		if i < len(visible)-1 {
			part, text, _ = strings.Cut(text, visible[i])
		}
		// A script may name a variable, and its name is no secret.
		part = strings.Trim(part, ` "'`)
		if !strings.HasPrefix(part, "$") {
			parts = append(parts, part)
		}
	}
	return parts
}
