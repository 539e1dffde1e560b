package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/weirtest"
)

func loadText(t *testing.T, text string) (*File, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "weir.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path, true)
}

func mustLoadText(t *testing.T, text string) *File {
	t.Helper()
	f, err := loadText(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestAMissingFileIsTheDefaultsUnlessRequired(t *testing.T) {
	path := filepath.Join(t.TempDir(), "weir.toml")
	if _, err := Load(path, true); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("required: %v", err)
	}
	f, err := Load(path, false)
	if err != nil {
		t.Fatal(err)
	}
	if handlers, err := f.Handlers(HandlerSettings{}); err != nil || len(handlers) != 1 || len(f.Options()) != 0 {
		t.Errorf("handlers %v, %v", handlers, err)
	}
}

func TestEncodings(t *testing.T) {
	const text = "workers = 3\r\n[types.\"é\"]\r\ntimeout = \"1d\"\r\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for _, text := range []string{text, "\uFEFF" + text, wide} {
		if f := mustLoadText(t, text); f.Workers != 3 || f.Types["é"].Timeout != 24*time.Hour {
			t.Errorf("%q: %+v", text, f)
		}
	}
}

func TestErrorsGiveLineAndKey(t *testing.T) {
	for text, want := range map[string]string{
		"\nwokers = 1":             `weir.toml, line 2: wokers: unknown key: did you mean "workers"?`,
		"maxPayload = 100_000_000": "must be at most 33554432",
		"max_payload = 1":          `did you mean "maxPayload"?`,
		"grace = 30":               `grace: 30 has no unit`,
		"grace = 30s":              `line 1: invalid TOML`,
		"grace = '-1s'":            `is not a duration`,
		"workers =\u00a04":         `line 1: invalid TOML: there is a no-break space`,
		"workers = '4'":            `must be a whole number, not text in quotes`,
		"workers = 2.5":            `must be a whole number, not 2.5`,
		"workers = -1":             `line 1: workers: must be at least 1`,
		"workers = 1\nworkers = 2": `line 2: invalid TOML`,
		"crashPolicy = 'requeu'":   `did you mean "requeue"?`,
		"\n# \xff":                 `line 2: invalid TOML`,

		"[backoff]\nbase = '1m'\ncap = '1s'":          `line 1: backoff: backoff cap 1s is below its base`,
		"[retention]\nsucceeded = '0s'":               `line 2: retention.succeeded: must not be zero`,
		"[type.a]":                                    `type: unknown key: did you mean "types"?`,
		"[[types]]":                                   `types: must be a table, not a list`,
		"[types.a]\nworkers = 1":                      `line 2: types.a.workers: unknown key here: put it at the top`,
		"[types.email.send]\ncommand = 'a'":           `a name with dots needs quotes`,
		"[types.a]\n[types.b]\nmaxRetries = -1":       `line 3: types.b.maxRetries: must be from 0`,
		"[types.a]\nbackoff = {bse = '1s'}":           `line 2: types.a.backoff.bse: unknown key: did you mean "base"?`,
		"[types.a]\ncommand = ['sleep', 1]":           `line 2: types.a.command: must be a line for the shell`,
		"[types.a]\ncommand = 'a'\nurl = 'http://a'":  `line 3: types.a.url: cannot be given together`,
		"[types.a]\nurl = 'example.com'":              `types.a.url: must be an http://`,
		"[types.a]\nurl = '${URL}'":                   `must name its dependency`,
		"[types.a]\nrejectDuplicates = 'yes'":         `must be true or false`,
		"[types.exec]\ncommand = 'a'":                 `built in`,
		"[queues.a]\nmaxDepth = -1":                   `queues.a`,
		"[dependencies.'https://a.example']":          `is named "a.example"`,
		"[dependencies.'*']\nheaders.A = 'b'":         `would apply to every host`,
		"[dependencies.a]\nmode = 'of'":               `line 2: dependencies.a.mode: mode "of" is not one of`,
		"[dependencies.a]\n\nrate.burst = 5":          `rate has settings but no limit`,
		"[dependencies.a]\nbudget.ratio = nan":        `budget ratio is NaN`,
		"[dependencies.a]\nstatuses.retry = [4040]":   `line 2: dependencies.a.statuses: must be from 200 to 599`,
		"[dependencies.'a.b']\nendpoints = ['a.b:1']": `line 2: dependencies."a.b".endpoints: must each be`,
	} {
		if _, err := loadText(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestProtection(t *testing.T) {
	f := mustLoadText(t, `[dependencies."*"]
mode = "observe"
bulkhead = "off"
budget = {size = 5, ratio = 0.5, perSecond = 2}
rate = {limit = 10.0, per = "1m"}
breaker = {failureThreshold = 3, resetTimeout = "5s", onOpen = "fail"}`)
	want := weir.Protection{
		Mode: guard.Observe, Bulkhead: guard.Off,
		Budget:  guard.BudgetPolicy{Size: 5, Ratio: 0.5, PerSecond: 2},
		Rate:    guard.RatePolicy{Limit: 10, Per: time.Minute},
		Breaker: guard.BreakerPolicy{FailureThreshold: 3, ResetTimeout: 5 * time.Second, OnOpen: guard.Fail},
	}
	if diff := cmp.Diff(want, f.Dependencies["*"].Protection); diff != "" {
		t.Error(diff)
	}
}

func TestSettingsReachTheQueue(t *testing.T) {
	q := weirtest.New(t, mustLoadText(t, `workers = 7
maxPayload = 10
[types.a]
url = "https://API.example.com/${NOT_NEEDED_TO_ENQUEUE}"
maxRetries = 0
queue = "small"
priority = -1
rejectDuplicates = true
[queues.small]
maxDepth = 1
[dependencies."api.example.com"]
timeout = "2s"`).Options()...)
	enqueue := func(spec weir.Spec) error {
		spec.Type = "a"
		_, err := q.Enqueue(t.Context(), spec)
		return err
	}
	if err := enqueue(weir.Spec{ID: "1", IdempotencyKey: "k"}); err != nil {
		t.Fatal(err)
	}
	got := q.Task("1")
	if q.Workers() != 7 || got.MaxRetries != 0 || got.Priority != -1 || got.TimeoutMs != 2000 || got.Dependency != "api.example.com" {
		t.Errorf("%d workers, %+v", q.Workers(), got)
	}
	if err := enqueue(weir.Spec{IdempotencyKey: "k"}); !errors.As(err, new(*weir.DuplicateError)) {
		t.Errorf("a duplicate: %v", err)
	}
	if err := enqueue(weir.Spec{}); !errors.As(err, new(*weir.FullError)) {
		t.Errorf("a full queue: %v", err)
	}
	if err := enqueue(weir.Spec{Payload: []byte("12345678901")}); !errors.As(err, new(*weir.InvalidError)) {
		t.Errorf("a large payload: %v", err)
	}
}

func TestAHugeFileIsRefused(t *testing.T) {
	mustLoadText(t, strings.Repeat("#", maxSize))
	if _, err := loadText(t, strings.Repeat("#", maxSize+1)); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("got %v", err)
	}
}
