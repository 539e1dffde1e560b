package task

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// How many bytes of a handler's words are kept.
const (
	maxStatusError = 1 << 10
	maxEntryError  = 4 << 10
	maxStack       = 16 << 10
	maxCause       = 160
)

// Clean makes text safe to store and to print: it escapes invalid UTF-8 and
// control characters other than newline and tab, and cuts it to about limit bytes.
func Clean(text string, limit int) string {
	var b strings.Builder
	for i := 0; i < len(text); {
		if b.Len() >= limit {
			return b.String() + "…"
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		char := text[i : i+size]
		if r == utf8.RuneError && size == 1 || isControl(r) && r != '\n' && r != '\t' {
			char = strings.Trim(strconv.QuoteToASCII(char), `"`)
		}
		b.WriteString(char)
		i += size
	}
	return b.String()
}

// isControl includes the marks that reorder the text around them.
func isControl(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r)
}

// particulars are what differs between errors of one kind: quoted text, paths
// and words with a digit in them. Short bare numbers are statuses, and stay.
var particulars = regexp.MustCompile(`"[^"]*"|\B'[^']*'|(HTTP|status|signal|code) \d{1,3}\b|[^\s:,()]*[/\d][^\s:,()]*`)

// CauseOf reduces an error to what it shares with others of its kind.
func CauseOf(err string) string {
	line := particulars.ReplaceAllStringFunc(FirstLine(err), func(match string) string {
		if strings.Contains(match, " ") && !strings.ContainsAny(match[:1], `"'`) {
			return match
		}
		return "…"
	})
	return Clean(line, maxCause)
}

// FirstLine is text up to its first newline.
func FirstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
