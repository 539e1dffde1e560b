package dashboard

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/duration"
)

// A view is one request for a page, and all that its template is given.
type view struct {
	page
	ctx    context.Context
	Query  url.Values
	Status weir.Status
	Notice string // what the last action did
	Still  bool   // it is not refreshed
	Data   any    // what the page's load returned
}

func (d *dashboard) parseTemplates() map[string]*template.Template {
	shared := template.Must(template.New("layout.html").Funcs(functions).
		Funcs(template.FuncMap{"writable": func() bool { return !d.readOnly }, "logoutURL": func() string { return d.logoutURL }}).
		ParseFS(files, "templates/layout.html", "templates/parts.html", "templates/icons.html"))
	templates := map[string]*template.Template{}
	for _, p := range append([]page{{Template: "error"}, {Template: "question"}}, pages...) {
		templates[p.Template] = template.Must(template.Must(shared.Clone()).ParseFS(files, "templates/"+p.Template+".html"))
	}
	return templates
}

func (d *dashboard) show(w http.ResponseWriter, r *http.Request, p page) {
	const timeout = 10 * time.Second
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()
	query := r.URL.Query()
	v := &view{page: p, ctx: ctx, Notice: d.recent.notice(query.Get("done")), Query: amend(query, "done", "")}
	var err error
	if v.Status, err = d.q.Status(ctx); err == nil {
		v.Data, err = p.load(d, v)
	}
	if err != nil {
		d.fail(w, r, v, err)
		return
	}
	d.render(w, http.StatusOK, v)
}

var errReadOnly = errors.New("this dashboard is read-only")

// errorPage chooses the status and the title of the page that shows err.
func errorPage(err error) (status int, title string) {
	_, wrongState := errors.AsType[*weir.StateError](err)
	_, failedTrial := errors.AsType[*weir.TrialError](err)
	switch {
	case errors.Is(err, errReadOnly):
		return http.StatusForbidden, "Not allowed"
	case errors.Is(err, weir.ErrNotFound):
		return http.StatusNotFound, "Not found"
	case failedTrial:
		return http.StatusConflict, "The replay was stopped"
	case wrongState:
		return http.StatusConflict, "That cannot be done now"
	case weir.Refused(err):
		return http.StatusBadRequest, "That cannot be done"
	}
	return http.StatusServiceUnavailable, "The store is not answering"
}

func (d *dashboard) fail(w http.ResponseWriter, r *http.Request, v *view, err error) {
	status, title := errorPage(err)
	if wantsText(r) {
		http.Error(w, title+": "+err.Error(), status)
		return
	}
	v.Still = v.Still || status != http.StatusServiceUnavailable // otherwise the page comes back with the store
	v.Title, v.Template, v.Data = title, "error", err.Error()
	d.render(w, status, v)
}

func (d *dashboard) render(w http.ResponseWriter, status int, v *view) {
	var html bytes.Buffer
	if err := d.templates[v.Template].Execute(&html, v); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = html.WriteTo(w) // the browser has gone
}

// With is the address of this page with its query amended.
func (v *view) With(pairs ...string) string { return link(v.Path, amend(v.Query, pairs...)) }

// A moment is a time in two forms: "3m ago", and exact.
type moment struct{ Rough, Exact string }

// Moment measures t against the store's clock. It is nil for the zero time.
func (v *view) Moment(t time.Time) *moment {
	if t.IsZero() {
		return nil
	}
	m := &moment{Rough: "just now", Exact: t.UTC().Format("2006-01-02T15:04:05.000Z")}
	switch ago := v.Status.At.Sub(t).Truncate(time.Second); {
	case ago > 0:
		m.Rough = duration.Rough(ago) + " ago"
	case ago < 0:
		m.Rough = "in " + duration.Rough(-ago)
	}
	return m
}

type menuItem struct {
	page
	Current bool
	Badge   int64
	Tone    tone
}

// Menu lists the sections, with a count on those that need attention.
func (v *view) Menu() (items []menuItem) {
	s := &v.Status
	for _, p := range pages {
		item := menuItem{page: p, Current: p.Path == cmp.Or(v.section, v.Path), Tone: bad}
		switch p.Path {
		case "queues":
			item.Badge, item.Tone = count(s.Queues, troubledQueue), warn
		case "dependencies":
			item.Badge = count(s.Dependencies, func(d *weir.Dependency) bool { return d.Held })
		case "dead-letters":
			item.Badge = s.Counts[weir.DeadLettered]
		case "workers":
			item.Badge, item.Tone = count(s.Workers, alive), quiet
		}
		if p.section == "" {
			items = append(items, item)
		}
	}
	return items
}

func troubledQueue(q *weir.QueueStatus) bool {
	return q.Paused || q.Pressure.Level != weir.LevelHealthy
}

func alive(w *weir.Worker) bool { return w.Alive }

func count[T any](all []T, holds func(*T) bool) (n int64) {
	for i := range all {
		if holds(&all[i]) {
			n++
		}
	}
	return n
}
