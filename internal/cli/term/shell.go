package term

import "strings"

// Command writes a command so that a shell reads the same arguments back.
func Command(args ...string) Text {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = quote(arg)
	}
	return Text(strings.Join(words, " "))
}

var backslashed = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

func quote(arg string) string {
	const bare = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:@%+,="
	if arg != "" && arg[0] != '=' && strings.Trim(arg, bare) == "" {
		return arg
	}
	if string(Plain(arg)) == arg {
		return "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
	}
	return "$'" + string(Plain(backslashed.Replace(arg))) + "'"
}
