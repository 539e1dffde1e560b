package envvar

import "strings"

// OwnName returns the name in a NAME=value pair, in upper case, if it is one of Weir's variables. Otherwise it returns "".
func OwnName(variable string) string {
	const prefix = "WEIR_"
	name, _, _ := strings.Cut(variable, "=")
	if len(name) < len(prefix) || !strings.EqualFold(name[:len(prefix)], prefix) { // Windows ignores case
		return ""
	}
	return strings.ToUpper(name)
}

// IsToken reports whether a NAME=value pair has tokens of Weir's own API, which no command may inherit.
func IsToken(variable string) bool { return strings.Contains(OwnName(variable), "TOKEN") }
