package suggest

import "testing"

func TestClosest(t *testing.T) {
	names := []string{"id", "type", "payload", "maxRetries", "timeoutMs", "delayMs", "after"}
	for word, want := range map[string]string{
		"ID": "id", "tpye": "type", "max_retries": "maxRetries", "retries": "maxRetries",
		"timeout": "timeoutMs", "timeoutSeconds": "timeoutMs", "colour": "", "x": "", "": "",
	} {
		if got := Closest(word, names); got != want {
			t.Errorf("Closest(%q) = %q, want %q", word, got, want)
		}
	}
}
