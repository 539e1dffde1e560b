package mask

import "testing"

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
