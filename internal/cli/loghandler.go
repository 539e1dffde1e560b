package cli

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weirqueue/weir/internal/cli/term"
)

// A logHandler prints the log for people. A message that repeats, as one about
// a task may do a million times, is printed a few times and then now and again.
type logHandler struct {
	printer *term.Printer
	attrs   []slog.Attr
	repeats *repeats
}

func newLogHandler(p *term.Printer) logHandler {
	return logHandler{printer: p, repeats: &repeats{byMessage: repeatsByName{}, byDependency: repeatsByName{}}}
}

func (logHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

func (h logHandler) WithGroup(string) slog.Handler { return h }

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.attrs = slices.Concat(h.attrs, attrs)
	return h
}

func (h logHandler) Handle(_ context.Context, r slog.Record) error {
	style := term.Cyan
	if r.Level >= slog.LevelWarn {
		style = term.Yellow
	}
	attrs := slices.Clone(h.attrs)
	r.Attrs(func(attr slog.Attr) bool {
		attrs = append(attrs, attr)
		return true
	})
	line := style.Of(r.Message) + details(attrs)
	show := func(omitted int) {
		h.printer.Hanging(term.Dim.Of(r.Time.Format(time.TimeOnly))+" ",
			line+textIf(omitted > 0, term.Dim.On(" (and "+term.Number(omitted)+" more like it)")))
	}
	if strings.HasPrefix(r.Message, dependencyMessage) {
		h.repeats.showLatest(dependencyOf(attrs), show)
	} else {
		h.repeats.show(r.Message, show)
	}
	return nil
}

// dependencyMessage starts the messages about a dependency's state. The last one shown must be the
// last one logged, or "is back" would stay on the screen throughout an outage.
const dependencyMessage = "dependency "

func dependencyOf(attrs []slog.Attr) string {
	if i := slices.IndexFunc(attrs, func(a slog.Attr) bool { return a.Key == "dependency" }); i >= 0 {
		return attrs[i].Value.String()
	}
	return ""
}

// details writes the attributes, with the reason or the error last. It leaves out a name that the reason starts with.
func details(attrs []slog.Attr) (text term.Text) {
	const longest = 200
	var reason string
	if i := slices.IndexFunc(attrs, func(a slog.Attr) bool { return a.Key == "reason" || a.Key == "error" }); i >= 0 {
		reason, attrs = attrs[i].Value.String(), slices.Delete(attrs, i, i+1)
	}
	for _, attr := range attrs {
		if value := attr.Value.String(); !strings.HasPrefix(reason, value+" ") {
			text += " " + term.Dim.Of(attr.Key+"=") + term.Plain(value).Cut(longest)
		}
	}
	return text + textIf(reason != "", ": "+term.Plain(reason).Cut(longest))
}

type repeats struct {
	mu                      sync.Mutex
	byMessage, byDependency repeatsByName
}

type repeatsByName map[string]*repeat

type repeat struct {
	quietAt time.Time // when a whole burst is allowed again
	omitted int
	latest  func(omitted int) // prints the last that was omitted, if that is to be printed late
}

const burst, repeatEvery = 5, 5 * time.Second

// show prints a message, unless too many like it have just been printed. It tells write how many were left out before.
func (r *repeats) show(message string, write func(omitted int)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byMessage.of(message).try(write)
}

// showLatest is show for a dependency's state. The last one that was left out is printed as soon as it may be.
func (r *repeats) showLatest(dependency string, write func(omitted int)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	const mostNames = 16 // any more count as one, so that thousands of hosts do not flood the log
	if len(r.byDependency) >= mostNames && r.byDependency[dependency] == nil {
		dependency = ""
	}
	seen := r.byDependency.of(dependency)
	wait := seen.try(write)
	if wait <= 0 {
		return
	}
	if seen.latest == nil {
		time.AfterFunc(wait, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			if seen.latest != nil {
				seen.omitted--
				seen.try(seen.latest)
			}
		})
	}
	seen.latest = write
}

func (all repeatsByName) of(name string) *repeat {
	if all[name] == nil {
		all[name] = &repeat{}
	}
	return all[name]
}

// try prints the message, or returns how long it is until one may be printed.
func (r *repeat) try(write func(omitted int)) (wait time.Duration) {
	debt := max(time.Until(r.quietAt), 0)
	wait = debt - (burst-1)*repeatEvery
	if wait > 0 {
		r.omitted++
		return wait
	}
	write(r.omitted)
	*r = repeat{quietAt: time.Now().Add(debt + repeatEvery)}
	return 0
}
