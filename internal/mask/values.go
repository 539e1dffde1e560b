package mask

import (
	"slices"
	"strings"
)

// shortestSecret keeps values such as "1" and "on" from garbling the text.
const shortestSecret = 4

// Values hides each of the secrets wherever text repeats it. It reorders secrets.
func Values(text string, secrets []string) string {
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) }) // one may hold another
	for _, secret := range secrets {
		if secret = strings.TrimSpace(secret); len(secret) >= shortestSecret {
			text = strings.ReplaceAll(text, secret, Hidden)
		}
	}
	return text
}
