package mask

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/weirqueue/weir/internal/task"
)

func TestPayloadHidesCredentialsAndKeepsTheRest(t *testing.T) {
	for payload, want := range map[string]string{
		`{"env":{"A":"x","B":7},"argv":["curl","https://u:p@h/?k=v"]}`:                    `{"env":{"A":"***","B":"***"},"argv":["curl","https://***@h/?k=***"]}`,
		`{"headers":{"X-Key":["a","b"],"Accept":"*/*","Cookie":"c"},"method":"PUT"}`:      `{"headers":{"X-Key":["***","***"],"Accept":"*/*","Cookie":"***"},"method":"PUT"}`,
		`{"headers":["X-Key: a"],"body":{"env":"test","headers":{"n":9007199254740993}}}`: `{"headers":["***"],"body":{"env":"test","headers":{"n":9007199254740993}}}`,
	} {
		if got := string(Payload("http", []byte(payload))); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func FuzzPayload(f *testing.F) {
	f.Add(`{"argv":["curl","https://u:p@h/?k=v#t"]}`)
	f.Add(`{"headers":{"Cookie":["a",1e9]},"body":"Authorization: x\u00e9"}`)
	f.Fuzz(func(t *testing.T, value string) {
		const secret = "hunter2"
		if _, err := task.CompactJSON([]byte(value), len(value)); err != nil || value == "" || strings.Contains(value, "unter") {
			return
		}
		payload := `{"body":` + value + `,"env":{"A":"` + secret + `"},"url":"https://u:` + secret + `@h/"}`
		if got := Payload("http", []byte(payload)); !json.Valid(got) || strings.Contains(string(got), secret) {
			t.Errorf("%s became %s", payload, got)
		}
	})
}
