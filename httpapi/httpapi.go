// Package httpapi serves a queue over HTTP: enqueuing, reading and operating,
// a stream of events, and workers in any language. It describes itself at
// /openapi.json, and its errors are application/problem+json.
//
// It has no login of its own, so mount it behind yours, under any prefix:
//
//	api := httpapi.New(q)
//	defer api.Shutdown(ctx)
//	mux.Handle("/queue/", requireAdmin(http.StripPrefix("/queue", api)))
package httpapi

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/remote"
)

// DefaultMaxBody is the largest request body in bytes, unless [MaxBody] sets another.
const DefaultMaxBody = 16 << 20

// Limits on what clients can make the server hold.
const (
	maxItems     = 1000
	maxWait      = time.Minute
	maxWaiting   = 2048 // requests that wait for a task to end; and as many claims
	maxStreams   = 64
	transferTime = 30 * time.Second // to read a body, or to write an answer or part of a stream
)

// Access is a set of things that a request may do.
type Access uint8

// The kinds of access.
const (
	Read    Access = 1 << iota // get and list tasks, logs, queues, dependencies, schedules, settings and the audit log, and watch events
	Enqueue                    // add tasks
	Work                       // claim and settle tasks
	Operate                    // cancel, edit, replay, override settings, pause, mark dependencies and change schedules

	Full = Read | Enqueue | Work | Operate
)

var accessNames = map[Access]string{Read: "read", readOwn: "read", Enqueue: "enqueue", Work: "work", Operate: "operate", signalOwn: "operate"}

// An Option is a setting of an [API].
type Option func(*API)

// WithAccess sets a function that says what a request may do. A request with no access gets 401,
// and one with too little gets 403. By default every request has [Full] access.
// The function may be called several times for one request. A stream ends when its request has lost its access.
func WithAccess(of func(*http.Request) Access) Option { return func(a *API) { a.accessOf = of } }

// AllowExec accepts tasks and schedules of type exec, which otherwise get 403.
// Whoever may enqueue can then run any command on a worker that handles them.
func AllowExec() Option { return func(a *API) { a.allowExec = true } }

// CheckTasks refuses each task for which check returns an error, before it is enqueued or
// scheduled. A [*weir.InvalidError] gets 422. Package httptask has such a check.
func CheckTasks(check func(weir.Spec) error) Option { return func(a *API) { a.check = check } }

// MaxBody sets the largest request body in bytes.
func MaxBody(bytes int64) Option { return func(a *API) { a.maxBody = bytes } }

// An API is the HTTP API of a queue.
type API struct {
	queue      *weir.Queue
	remote     *remote.Broker
	accessOf   func(*http.Request) Access
	producerOf func(*http.Request) string
	allowExec  bool
	check      func(weir.Spec) error
	maxBody    int64

	mux       *http.ServeMux
	huma      huma.API
	crossSite http.CrossOriginProtection

	// Claims have their own limit, or clients that wait for tasks could keep workers from running them.
	polls, claims, streams, followers limit

	serving context.Context // ends at Shutdown
	stop    context.CancelFunc
}

// New returns the API of q. Tasks that come through it are marked as untrusted,
// so an http task cannot reach private addresses unless its handler allows them.
func New(q *weir.Queue, options ...Option) *API {
	a := &API{
		queue: q, remote: remote.New(q), maxBody: DefaultMaxBody, mux: http.NewServeMux(),
		accessOf:  func(*http.Request) Access { return Full },
		polls:     limit{"long polls", make(chan struct{}, maxWaiting)},
		claims:    limit{"claims", make(chan struct{}, maxWaiting)},
		streams:   limit{"event streams", make(chan struct{}, maxStreams)},
		followers: limit{"followed logs", make(chan struct{}, maxStreams)},
	}
	a.serving, a.stop = context.WithCancel(context.Background())
	for _, option := range options {
		option(a)
	}
	a.routeDescription()
	a.routeEnqueue()
	a.routeTasks()
	a.routeEdit()
	a.routeSettings()
	a.routeSignal()
	a.routeQueues()
	a.routeSchedules()
	a.routeWork()
	a.routeSteps()
	a.routeEvents()
	a.mux.HandleFunc("/", a.noRoute)
	return a
}

// ServeHTTP implements [http.Handler]. It refuses changes that a browser asks for from another site.
func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := a.crossSite.Check(r); err != nil {
		writeProblem(w, problemf(http.StatusForbidden, "%v", err))
		return
	}
	if r.Method != http.MethodPost { // no POST is cached or embedded, and each header slows the busiest requests
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
	}
	a.mux.ServeHTTP(w, r)
}

// Shutdown ends long polls and streams, refuses claims, and waits for remote workers
// to settle their tasks. When the grace time or ctx ends, it leaves the rest to other servers.
// Call it before the server's own Shutdown, since the workers need the server.
func (a *API) Shutdown(ctx context.Context) error {
	a.stop()
	return a.remote.Shutdown(ctx)
}

// A limit bounds how many long requests of one kind are open.
type limit struct {
	kind string
	open chan struct{}
}

// enter counts a request against l until leave is called. The context also ends at Shutdown.
func (a *API) enter(ctx context.Context, l limit) (_ context.Context, leave func(), _ error) {
	select {
	case l.open <- struct{}{}:
	default:
		return nil, nil, problemf(http.StatusServiceUnavailable, "this server already has %d %s open", cap(l.open), l.kind)
	}
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(a.serving, cancel)
	return ctx, func() { stop(); cancel(); <-l.open }, nil
}
