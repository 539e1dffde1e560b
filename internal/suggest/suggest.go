// Package suggest finds the name that was meant by a mistyped one.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

func fold(name string) string { return separators.Replace(strings.ToLower(name)) }

// Closest returns the name most like word, or "" if none is near enough to be a likely fix.
func Closest(word string, names []string) string {
	const longestWord = 100
	if word = fold(word); len(word) > longestWord {
		return ""
	}
	allowed := (len(word) + 2) / 3
	best, least := "", allowed+1
	for _, name := range names {
		folded := fold(name)
		distance := levenshtein.ComputeDistance(word, folded)
		if min(len(word), len(folded)) >= 3 && (strings.Contains(folded, word) || strings.Contains(word, folded)) {
			distance = min(distance, allowed)
		}
		if distance < least {
			best, least = name, distance
		}
	}
	return best
}

// Hint ends a sentence about an unknown word: with the likely fix or, failing that, with all the names.
func Hint(word string, names []string) string {
	if name := Closest(word, names); name != "" {
		return fmt.Sprintf("did you mean %q?", name)
	}
	return "use one of " + strings.Join(names, ", ")
}
