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
)

var (
	secretFlag   = regexp.MustCompile(`(?i)^--?` + secretName + `$`)
	loginFlag    = regexp.MustCompile(`^` + loginName + `$`)
	secretInLine = regexp.MustCompile(`(?i)((?:^|\s)--?` + secretName + ` +|\b` + secretName + `=)` + shellWord)
	loginInLine  = regexp.MustCompile(`((?:^|\s)(?:-[uU]|` + loginName + `[ =]+))("[^":]*:|'[^':]*:|[^\s"':]*:)(?:[^"]*"\B|[^']*'\B|\S+)`)
	headerInLine = regexp.MustCompile(`((?:^|\s)(?:-H|--header)[ =]*["']?)([\w-]+)(: *)[^"'\r\n]+`)
)

// commandLine hides the credentials in a line for the shell.
func commandLine(text string) string {
	if !strings.Contains(text, "=") && !strings.Contains(text, " -") && !strings.HasPrefix(text, "-") {
		return text
	}
	text = secretInLine.ReplaceAllStringFunc(text, func(match string) string {
		if negated(strings.TrimSpace(match)) {
			return match
		}
		return secretInLine.ReplaceAllString(match, "${1}"+Hidden)
	})
	text = loginInLine.ReplaceAllStringFunc(text, func(match string) string {
		parts := loginInLine.FindStringSubmatch(match)
		return parts[1] + strings.TrimLeft(parts[2], `"'`) + Hidden
	})
	return headerInLine.ReplaceAllStringFunc(text, func(match string) string {
		if parts := headerInLine.FindStringSubmatch(match); SecretHeader(parts[2]) {
			return parts[1] + parts[2] + parts[3] + Hidden
		}
		return match
	})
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
	name, _, paired := strings.Cut(value, ":")
	switch {
	case secretFlag.MatchString(flag) && !negated(flag):
		return Hidden
	case paired && loginFlag.MatchString(flag) && !strings.Contains(value, "://"):
		return name + ":" + Hidden
	case paired && (flag == "-H" || flag == "--header") && SecretHeader(name) && !strings.Contains(value, "://"):
		return name + ": " + Hidden
	}
	return Text(value)
}
