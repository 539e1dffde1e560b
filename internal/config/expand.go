package config

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

// variable matches ${NAME}, and what only starts like it. $${ is a literal ${.
var variable = regexp.MustCompile(`\$\$\{|\$\{[^}]*\}?`)

var wellFormed = regexp.MustCompile(`^\$\{[A-Za-z_]\w*\}$`)

// An expander fills in environment variables, and keeps its first error.
type expander struct {
	file *File
	err  error
}

func (e *expander) text(k key, text string) string {
	return variable.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$${" {
			return "${"
		}
		name := strings.Trim(match, "${}")
		value, set := os.LookupEnv(name)
		switch {
		case e.err != nil:
		case !wellFormed.MatchString(match):
			e.err = e.file.errorf(k, "write a variable as ${NAME}, and a literal ${ as $${")
		case !set:
			e.err = e.file.errorf(k, "the environment variable %s is not set", name)
		}
		return value
	})
}

func (e *expander) list(k key, list []string) []string {
	expanded := make([]string, len(list))
	for i, text := range list {
		expanded[i] = e.text(k, text)
	}
	return expanded
}

func (e *expander) table(k key, table map[string]string) map[string]string {
	expanded := make(map[string]string, len(table))
	for _, name := range slices.Sorted(maps.Keys(table)) {
		expanded[name] = e.text(k.with(name), table[name])
	}
	return expanded
}
