package suggest

import "testing"

func TestClosest(t *testing.T) {
	names := []string{"id", "type", "payload", "maxRetries", "timeoutMs", "delayMs", "after", "gpg", "gzip"}
	for word, want := range map[string]string{
		"ID": "id", "gzpi": "gzip", "tpye": "type", "max_retries": "maxRetries", "retries": "maxRetries",
		"timeout": "timeoutMs", "timeoutSeconds": "timeoutMs", "colour": "", "x": "", "": "",
	} {
		if got := Closest(word, names); got != want {
			t.Errorf("Closest(%q) = %q, want %q", word, got, want)
		}
	}
}
