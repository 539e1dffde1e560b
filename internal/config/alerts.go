package config

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/weirqueue/weir/httptask"
	"github.com/weirqueue/weir/internal/alert"
	"github.com/weirqueue/weir/internal/alertstate"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/suggest"
	"github.com/weirqueue/weir/internal/task"
)

// An Alert is a command or a URL that workers notify when something is wrong.
type Alert struct {
	On      []string          `toml:"on"` // none for all
	Every   time.Duration     `toml:"every"`
	Command Command           `toml:"command"`
	URL     string            `toml:"url"`
	Headers map[string]string `toml:"headers"`
}

func (f *File) readAlerts() error {
	kinds := lists.Convert[string](alertstate.Kinds())
	return each("alerts", f.Alerts, func(k key, _ string, a Alert) error {
		switch {
		case (a.Command == nil) == (a.URL == ""):
			return f.errorf(k, `needs either "command" or "url"`)
		case a.Command != nil && a.Headers != nil:
			return f.errorf(k.With("headers"), `is only for a "url"`)
		}
		for _, kind := range a.On {
			if !slices.Contains(kinds, kind) {
				return f.errorf(k.With("on"), "%q is unknown: %s", kind, suggest.Hint(kind, kinds))
			}
		}
		return nil
	})
}

// AlertRules returns the file's alerts, with their secrets read from the environment.
func (f *File) AlertRules() (rules []alert.Rule, err error) {
	err = each("alerts", f.Alerts, func(k key, name string, a Alert) (err error) {
		rule := alert.Rule{Name: name, ID: a.id(name), On: lists.Convert[alertstate.Kind](a.On), Every: a.Every}
		if a.Command != nil {
			rule.Send = alert.Command(a.Command, f.dir)
		} else {
			rule.Send, err = f.webhook(k, &a)
		}
		rules = append(rules, rule)
		return err
	})
	return rules, err
}

// id tells apart the rules of different files that have the same name. It holds no secret.
func (a *Alert) id(name string) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", name, a.Command, a.URL, slices.Sorted(slices.Values(a.On))))
	return hex.EncodeToString(digest[:8])
}

func (f *File) webhook(k key, a *Alert) (alert.Sender, error) {
	service, err := f.service(k, httptask.Service{Headers: a.Headers})
	if err != nil {
		return nil, err
	}
	e := expander{file: f}
	url := e.text(k.With("url"), a.URL)
	if _, err := task.Origin(url); err != nil && e.err == nil {
		return nil, f.errorAt(k.With("url"), err)
	}
	return alert.Webhook(url, service.Headers), e.err
}
