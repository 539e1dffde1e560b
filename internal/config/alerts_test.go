package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirqueue/weir/internal/config"
)

func TestServersSectionsAreChecked(t *testing.T) {
	t.Setenv("HOOK", "https://chat.example/hook")
	for text, complaint := range map[string]string{
		"[alerts.a]\nurl = '${HOOK}'\non = ['outage']\nevery = '1m'": "",
		"[alerts.a]\non = ['outage']":                                `either "command" or "url"`,
		"[alerts.a]\ncommand = 'true'\nurl = '${HOOK}'":              `either "command" or "url"`,
		"[alerts.a]\ncommand = 'true'\non = ['outages']":             `"outage"`,
		"[alerts.a]\nurl = '${NO_SUCH_HOOK}'":                        "NO_SUCH_HOOK",
		"[alerts.a]\nurl = 'chat.example'":                           "https://",
		"[server]\nallowPrivate = ['::1', '10.0.0.0/8']":             "",
		"[server]\nallowPrivate = ['intranet']":                      "10.0.0.0/8",
	} {
		path := filepath.Join(t.TempDir(), "weir.toml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		f, err := config.Load(path, true)
		if err == nil {
			_, err = f.AlertRules()
		}
		if (err == nil) != (complaint == "") || err != nil && !strings.Contains(err.Error(), complaint) {
			t.Errorf("%q: got %v, want a complaint of %q", text, err, complaint)
		}
	}
}
