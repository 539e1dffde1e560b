package term

import (
	"fmt"
	"strings"
)

// Command writes a command so that a POSIX shell reads the same arguments back.
func Command(args ...string) Text {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = quote(arg)
	}
	return Text(strings.Join(words, " "))
}

func quote(arg string) string {
	const bare = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:@%+,="
	if arg != "" && arg[0] != '=' && strings.Trim(arg, bare) == "" {
		return arg
	}
	if string(Plain(arg)) == arg {
		return "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
	}
	var b strings.Builder
	for _, c := range []byte(arg) {
		if c < ' ' || c > '~' || c == '\'' || c == '\\' {
			fmt.Fprintf(&b, `\%03o`, c)
		} else {
			b.WriteByte(c)
		}
	}
	return "$'" + b.String() + "'"
}
