package config

import (
	"errors"
	"strings"
	"testing"

	"github.com/weirqueue/weir"
)

// Any text gives either settings that the queue accepts, or an error at one of its lines.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		"workers = 16\ngrace = '1s'\n[types.a]\ncommand = ['true']\ntimeout = '2m'\n[queues.q]\nmaxDepth = 9",
		"[types.b]\nurl = 'https://example.com'\nheaders.A = '${B}'\n[dependencies.'*']\nrate = { limit = 5, per = '1s' }\nstatuses.success = [409]",
		"[queues.q.pressure]\nerrorRate = 0.2\nreadings = { a = 0.8 }\nactions = ['reduce-concurrency']\n[tenants]\nacme = 2",
		"[schedules.s]\ncron = '30 2 * * *'\ntasks = [{ id = 'a', command = 'true' }, { type = 'b', payload = { n = 1 }, after = ['a'] }]",
		"[server]\nallowPrivate = ['10.0.0.0/8']\n[alerts.a]\ncommand = 'true'\non = ['outage']",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		file := &File{path: "weir.toml", text: []byte(text)}
		err := file.read()
		if err == nil {
			err = weir.CheckOptions(file.Options()...)
		}
		if at, ok := errors.AsType[*Error](err); err != nil && (!ok || at.Line < 1 || at.Line > 1+strings.Count(text, "\n")) {
			t.Errorf("%q: %v", text, err)
		}
	})
}
