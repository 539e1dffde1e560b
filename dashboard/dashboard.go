// Package dashboard serves web pages that show what a queue is doing, what is
// wrong and why tasks are waiting, and that let an operator act on it.
//
//	mux.Handle("/admin/weir/", requireLogin(http.StripPrefix("/admin/weir", dashboard.New(q))))
//
// Everything is embedded: the pages load nothing from elsewhere.
package dashboard

import (
	"cmp"
	"html/template"
	"net/http"
	"path"
	"strings"

	"github.com/weirqueue/weir"
)

// An Option is a setting of the dashboard.
type Option func(*dashboard)

// ReadOnly leaves out the buttons that change anything, and refuses their requests.
func ReadOnly() Option { return func(d *dashboard) { d.readOnly = true } }

// LogoutURL adds a Log out button, which posts an empty form to address. That must be on the dashboard's own origin.
func LogoutURL(address string) Option { return func(d *dashboard) { d.logoutURL = address } }

type dashboard struct {
	q         *weir.Queue
	readOnly  bool
	logoutURL string
	recent    recentActions
	templates map[string]*template.Template
}

// A page has an address, a template and a way to load what that shows. Addresses
// are one segment long, with names and ids in the query, so that relative links
// work from every page and no proxy can alter an id.
type page struct {
	Path, Title, Template string
	section               string // the page in the menu that it belongs to, if it is not there itself
	load                  func(*dashboard, *view) (any, error)
}

// loader lets a page's data keep its type until it reaches the template.
func loader[T any](load func(*dashboard, *view) (T, error)) func(*dashboard, *view) (any, error) {
	return func(d *dashboard, v *view) (any, error) { return load(d, v) }
}

var pages = []page{
	{Path: "", Title: "Overview", Template: "overview", load: loader((*dashboard).overview)},
	{Path: "queues", Title: "Queues", Template: "queues", load: loader((*dashboard).queues)},
	{Path: "dependencies", Title: "Dependencies", Template: "dependencies", load: loader((*dashboard).dependencies)},
	{Path: "tasks", Title: "Tasks", Template: "tasks", load: loader((*dashboard).tasks)},
	{Path: "task", Title: "Task", Template: "task", section: "tasks", load: loader((*dashboard).task)},
	{Path: "dead-letters", Title: "Dead letters", Template: "dead", load: loader((*dashboard).deadLetters)},
	{Path: "schedules", Title: "Schedules", Template: "schedules", load: loader((*dashboard).schedules)},
	{Path: "workers", Title: "Workers", Template: "workers", load: loader((*dashboard).workers)},
	{Path: "settings", Title: "Settings", Template: "settings", load: loader((*dashboard).settings)},
	{Path: "audit", Title: "Audit log", Template: "audit", load: loader((*dashboard).audit)},
}

// New returns the dashboard of q. It has no login: whoever reaches it can read
// payloads and cancel tasks. It refuses changes that another site asks for. It can
// be mounted under any prefix with [http.StripPrefix].
func New(q *weir.Queue, options ...Option) http.Handler {
	d := &dashboard{q: q}
	for _, option := range options {
		option(d)
	}
	d.templates = d.parseTemplates()
	mux := http.NewServeMux()
	for _, p := range pages {
		pattern := "/" + cmp.Or(p.Path, "{$}")
		mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) { d.show(w, r, p) })
		mux.HandleFunc("POST "+pattern, func(w http.ResponseWriter, r *http.Request) { d.act(w, r, p) })
	}
	mux.Handle("GET /task.json", download("application/json", d.writeTask))
	mux.Handle("GET /task.log", download(plainText, d.writeLog))
	mux.Handle("GET /task-end.log", download(plainText, d.writeLogEnd))
	for name := range assetTypes {
		mux.HandleFunc("GET /"+name, serveAsset)
	}
	return secured(http.NewCrossOriginProtection().Handler(mounted(mux)))
}

func secured(next http.Handler) http.Handler {
	const policy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// mounted takes the path as [http.StripPrefix] leaves it, whether or not the prefix ends in a slash.
func mounted(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if asked, _, _ := strings.Cut(r.RequestURI, "?"); r.URL.Path == "" && asked != "" && !strings.HasSuffix(asked, "/") {
			// Relative links resolve inside the prefix only from an address that ends in a slash.
			redirect(w, http.StatusTemporaryRedirect, link(path.Base(asked)+"/", r.URL.Query()))
			return
		}
		r = r.Clone(r.Context())
		r.URL.Path, r.URL.RawPath = "/"+strings.TrimPrefix(r.URL.Path, "/"), ""
		if r.URL.Path != path.Clean(r.URL.Path) {
			http.NotFound(w, r) // or the mux would redirect to outside the prefix
			return
		}
		next.ServeHTTP(w, r)
	})
}
