// Package envvar fills environment variables into text, and knows which ones are Weir's own.
package envvar

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Reference matches ${NAME}, and what only starts like it. $${ is a literal ${.
var Reference = regexp.MustCompile(`\$\$\{|\$\{[^}]*\}?`)

var wellFormed = regexp.MustCompile(`^\$\{[A-Za-z_]\w*\}$`)

// Expand replaces each ${NAME} in text with its value, which must be set.
func Expand(text string, lookup func(name string) (value string, set bool)) (expanded string, err error) {
	expanded = Reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$${" {
			return "${"
		}
		name := strings.Trim(match, "${}")
		value, set := lookup(name)
		switch {
		case err != nil:
		case !wellFormed.MatchString(match):
			err = errors.New("write a variable as ${NAME}, and a literal ${ as $${")
		case !set:
			err = fmt.Errorf("the environment variable %s is not set", name)
		}
		return value
	})
	return expanded, err
}

// Check refuses text that [Expand] would refuse in any environment.
func Check(text string) error {
	_, err := Expand(text, func(string) (string, bool) { return "", true })
	return err
}
