package mapping

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weirqueue/weir/internal/suggest"
)

// A template is a command's arguments, each as the parts that it is made of.
type template [][]part

// A part is plain text, or a placeholder if fill is set.
type part struct {
	text string
	fill func(values []string, number int) string
}

// modifiers are what can end a placeholder. They act as in GNU parallel, on the text alone.
var modifiers = map[string]func(string) string{
	"":   func(value string) string { return value },
	".":  withoutExtension,
	"/":  baseName,
	"//": dirName,
	"/.": func(value string) string { return withoutExtension(baseName(value)) },
}

func withoutExtension(value string) string { return strings.TrimSuffix(value, path.Ext(value)) }

func baseName(value string) string {
	_, name := path.Split(value)
	return name
}

// dirName is dirname(1). Unlike [path.Dir] it does not clean the path, which could make it name another folder.
func dirName(value string) string {
	dir, _ := path.Split(strings.TrimRight(value, "/"))
	dir = strings.TrimRight(dir, "/")
	if dir != "" {
		return dir
	}
	if strings.HasPrefix(value, "/") {
		return "/"
	}
	return "."
}

var (
	braces   = regexp.MustCompile(`\{[^{}]*\}`)
	modified = regexp.MustCompile(`(?s)^(.*?)(\.|/|//|/\.)?$`)
	position = regexp.MustCompile(`^-?[1-9]\d*$`)
	word     = regexp.MustCompile(`^\pL[\pL\pN_-]*$`)
	// unsupported are GNU parallel's other placeholders: job slots, Perl, and those of --plus.
	unsupported = regexp.MustCompile(`(?s)^(?:%|0%|0#|##|=.*=|-?\d*(?:\+/|\+\.{1,3}|/?\.{2,3}))$`)
	// beforeForeign matches the text before braces that belong to a shell, curl or a regular expression.
	beforeForeign = regexp.MustCompile(`(?:[$%\])]|\\\w)$`)
)

const useOwnPlaceholder = "If the braces are meant for the command, choose another placeholder, as in: --placeholder @@"

// parseTemplate reads a command. Columns is nil unless the input is CSV. A
// command with no placeholder gets the values as its last arguments.
func parseTemplate(argv []string, placeholder string, columns []string) (template, error) {
	var t template
	for _, arg := range argv {
		var parts []part
		var err error
		switch {
		case placeholder != "":
			parts = splitAt(arg, placeholder)
		case slices.Contains([]string{":::", "::::", ":::+", "::::+"}, arg):
			err = fmt.Errorf("%s belongs to GNU parallel; weir map reads its lines from standard input\n"+
				`Write it like this: printf '%%s\n' *.log | weir map -- gzip`, arg)
		case arg == "{}":
			t = append(t, everyValue(columns)...)
			continue
		default:
			parts, err = parseArg(arg, columns)
		}
		if err != nil {
			return nil, err
		}
		t = append(t, parts)
	}
	if !slices.ContainsFunc(slices.Concat(t...), func(p part) bool { return p.fill != nil }) {
		t = append(t, everyValue(columns)...)
	}
	return t, nil
}

func valuePart(column int, modifier string) part {
	modify := modifiers[modifier]
	return part{fill: func(values []string, _ int) string { return modify(values[column]) }}
}

func everyValue(columns []string) (args template) {
	for column := range max(len(columns), 1) {
		args = append(args, []part{valuePart(column, "")})
	}
	return args
}

func splitAt(arg, placeholder string) (parts []part) {
	for text := range strings.SplitSeq(arg, placeholder) {
		parts = append(parts, valuePart(0, ""), part{text: text})
	}
	return parts[1:]
}

func parseArg(arg string, columns []string) (parts []part, err error) {
	end := 0
	for _, at := range braces.FindAllStringIndex(arg, -1) {
		before := arg[end:at[0]]
		p, err := parseBraces(before, arg[at[0]:at[1]], columns)
		if err != nil {
			return nil, err
		}
		parts, end = append(parts, part{text: before}, p), at[1]
	}
	return append(parts, part{text: arg[end:]}), nil
}

// parseBraces reads one pair of braces. Those that look foreign, as in ${1} or
// [0-9]{3}, are plain text unless they stand for the line or name a column.
func parseBraces(before, text string, columns []string) (part, error) {
	inner, foreign := text[1:len(text)-1], beforeForeign.MatchString(before)
	match := modified.FindStringSubmatch(inner)
	name, modifier := match[1], match[2]
	if inner != "" && slices.Contains(columns, inner) {
		name, modifier = inner, ""
	}
	switch named := columnsNamed(name, columns, foreign); {
	case name == "" && len(columns) > 1:
		return part{}, fmt.Errorf("%s does not say which column it means: name one, as in {%s%s}", text, columns[len(columns)-1], modifier)
	case name == "":
		return valuePart(0, modifier), nil
	case len(named) > 1:
		return part{}, fmt.Errorf("the header has %q more than once: write {%d} or {%d} for the column that you mean", name, named[0]+1, named[1]+1)
	case len(named) == 1:
		return valuePart(named[0], modifier), nil
	case inner == "#" && !strings.HasSuffix(before, "$"):
		return part{fill: func(_ []string, number int) string { return strconv.Itoa(number) }}, nil
	case foreign:
		return part{text: text}, nil
	case position.MatchString(name):
		return positionPart(text, name, modifier, columns)
	case unsupported.MatchString(inner):
		return part{}, fmt.Errorf("%s is a placeholder of GNU parallel that Weir does not have; it has {} {.} {/} {//} {/.} and {#}\n%s", text, useOwnPlaceholder)
	case columns != nil && (word.MatchString(name) || hasWords(name) && suggest.Closest(name, columns) != ""):
		return part{}, fmt.Errorf("%s names no column of the header: %s\nThe header must be the first row. If the braces are meant for the command, put a space after the opening one",
			text, suggest.Hint(name, columns))
	}
	return part{text: text}, nil
}

func hasWords(name string) bool { return word.MatchString(strings.ReplaceAll(name, " ", "_")) }

// columnsNamed ignores case if no column has exactly that name, unless exact is set.
func columnsNamed(name string, columns []string, exact bool) (found []int) {
	exact = exact || slices.Contains(columns, name)
	for i, column := range columns {
		if column == name || !exact && strings.EqualFold(column, name) {
			found = append(found, i)
		}
	}
	return found
}

// positionPart reads {2} as the second column, and {-1} as the last.
func positionPart(text, number, modifier string, columns []string) (part, error) {
	if columns == nil {
		return part{}, fmt.Errorf("%s means a column, which needs --csv; for the whole line, write {%s}\n%s", text, modifier, useOwnPlaceholder)
	}
	n, err := strconv.Atoi(number)
	if n < 0 {
		n += len(columns) + 1
	}
	if err != nil || n < 1 || n > len(columns) {
		return part{}, fmt.Errorf("there is no column %s: the header has %d", text, len(columns))
	}
	return valuePart(n-1, modifier), nil
}

func (t template) expand(values []string, number int) []string {
	argv := make([]string, len(t))
	for i, parts := range t {
		var arg strings.Builder
		for _, p := range parts {
			if p.fill != nil {
				arg.WriteString(p.fill(values, number))
			} else {
				arg.WriteString(p.text)
			}
		}
		argv[i] = arg.String()
	}
	return argv
}
