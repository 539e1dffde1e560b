package mask

import (
	"cmp"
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

func TestCredentialsInArgumentsAreHidden(t *testing.T) {
	shown := func(args ...string) (payload struct{ Argv []string }) {
		data, _ := json.Marshal(map[string][]string{"argv": args})
		if err := json.Unmarshal(Payload("exec", data), &payload); err != nil {
			t.Fatal(err)
		}
		return payload
	}
	for line, want := range map[string]string{
		"curl|-u|ada:hunter 2|https://h":                 "curl|-u|ada:***|https://h",
		"curl|-fsSu|ada:hunter2|-uada:hunter2":           "curl|-fsSu|ada:***|-uada:***",
		"curl|--user=ada:hunter 2|--proxy-user|:hunter2": "curl|--user=ada:***|--proxy-user|:***",
		"curl|-H|Authorization: Bearer hunter2":          "curl|-H|Authorization: ***",
		"wget|--header=X-Sig:hunter2|-H|Accept: */*":     "wget|--header=X-Sig: ***|-H|Accept: */*",
		"tool|--password=hunter 2|--api-key|hunter2|a":   "tool|--password=***|--api-key|***|a",
		"env|PGPASSWORD=hunter2|DB_PASS=hunter2|psql":    "env|PGPASSWORD=***|DB_PASS=***|psql",

		`sh|-c|curl -u 'ada:hunter 2' -H "X-Sig: hunter2" h && curl -u a:hunter2 -d 'b'`: `sh|-c|curl -u ada:*** -H "X-Sig: ***" h && curl -u a:*** -d 'b'`,
		`sh|-c|MY_TOKEN="hunter 2" tool --password hunter2; ls`:                          `sh|-c|MY_TOKEN=*** tool --password ***; ls`,

		"pg_dump|--no-password|app|--password-file|f|-U|ada": "",
		"sh|-c|pg_dump --no-password app; sort -u --key 2 f": "",
		"ffmpeg|-pass|1|--bypass=no|tokens.txt|a=b":          "",
		"curl|-u|https://h/a|-H|https://h":                   "",
	} {
		if got := strings.Join(shown(strings.Split(line, "|")...).Argv, "|"); got != cmp.Or(want, line) {
			t.Errorf("got  %s\nwant %s", got, cmp.Or(want, line))
		}
	}
}

func TestWhatOnlyLooksLikeACredentialStays(t *testing.T) {
	for _, command := range []string{
		"date -u +%H:%M:%S", "docker run -u 1000:1000 --user=0:0 app", "docker -H tcp://build:2375 ps", "scan -u https://h/a",
	} {
		for _, argv := range [][]string{strings.Fields(command), {"sh", "-c", command}} {
			payload, _ := json.Marshal(map[string][]string{"argv": argv})
			if got := Payload("exec", payload); string(got) != string(payload) {
				t.Errorf("%s became %s", payload, got)
			}
		}
	}
	for text, want := range map[string]string{
		`curl -u ada:hunter2 -o "/tmp/out" "$URL"`:  `curl -u ada:*** -o "/tmp/out" "$URL"`,
		`curl -u ada:'hunter 2' -d '{}'`:            `curl -u ada:*** -d '{}'`,
		`curl -u 'ada:hunter 2`:                     `curl -u ada:***`,
		`curl -H X-Sig:hunter2 -o out h && ls`:      `curl -H X-Sig:*** -o out h && ls`,
		`curl -H X-Sig: hunter2`:                    `curl -H X-Sig: ***`,
		`--token is required`:                       "",
		`the --api-key flag must be set`:            "",
		`give --password or --password-file`:        "",
		`bad value for flag -user: no such "ada".`:  "",
		`login --token island --password "is mine"`: `login --token *** --password ***`,
	} {
		if got := Text(text); got != cmp.Or(want, text) {
			t.Errorf("got  %s\nwant %s", got, cmp.Or(want, text))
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
