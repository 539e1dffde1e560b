package weir

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/worker"
)

// Transport returns a round tripper that makes each request a guarded [Call]
// to a dependency or, if that is "", to the request's origin. It sends them
// through base or, if that is nil, through [http.DefaultTransport].
//
// Only 408, 429 and 5xx count against the dependency, and every status comes back
// as a response, as from any transport. A request counts as [Idempotent] if its method is, or if it has
// an Idempotency-Key. One with a body and no GetBody is never sent twice.
//
// The timeouts of [Call] limit the wait for the response's headers, and not the reading of its body.
// Each request tells the service how long it has, in the header Weir-Timeout-Ms.
func (q *Queue) Transport(dependency string, base http.RoundTripper, options ...CallOption) http.RoundTripper {
	t := &transport{guards: q.guards, dependency: dependency, base: cmp.Or(base, http.DefaultTransport), urls: map[string]*url.URL{}}
	t.config, t.err = newCallConfig(options)
	if dependency != "" {
		t.err = cmp.Or(t.err, checkDependency(dependency))
	} else if len(t.config.Endpoints) > 0 { // or requests for any host would go to them
		t.err = &InvalidError{Field: "dependency", Problem: "is required with Endpoints"}
	}
	for i, endpoint := range t.config.Endpoints {
		u, ok := task.ParseEndpoint(endpoint)
		if !ok {
			t.err = &InvalidError{Field: fmt.Sprintf("Endpoints[%d]", i), Problem: "must be an http:// or https:// URL with only a host and port"}
		}
		t.urls[endpoint] = u
	}
	q.guards.Refresh()
	return t
}

type transport struct {
	guards     *worker.Guards
	dependency string
	base       http.RoundTripper
	config     callConfig
	urls       map[string]*url.URL
	err        error
}

// RoundTrip implements [http.RoundTripper].
func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	r := &roundTrip{transport: t, req: req}
	defer r.closeUnsentBody()
	if t.err != nil {
		return nil, t.err
	}
	dependency := t.dependency
	if dependency == "" {
		origin, err := task.Origin(req.URL.Scheme + "://" + req.URL.Host)
		if err != nil {
			return nil, &InvalidError{Field: "url", Problem: err.Error()}
		}
		dependency = origin
	}
	call := worker.Call[*http.Response]{
		CallOptions: t.optionsFor(req), Guards: t.guards, Dependency: dependency, Do: r.send,
		Discard: func(resp *http.Response) {
			if resp != nil && resp.Body != nil {
				resp.Body.Close()
			}
		},
		Keep: func(resp *http.Response, release func()) {
			if resp == nil || resp.Body == nil || resp.Body == http.NoBody || resp.StatusCode == http.StatusSwitchingProtocols {
				release()
				return
			}
			resp.Body = releasingBody{resp.Body, release}
		},
	}
	resp, err := call.Run(req.Context())
	if resp != nil {
		return resp, nil
	}
	return nil, err
}

// CloseIdleConnections is what [http.Client.CloseIdleConnections] calls.
func (t *transport) CloseIdleConnections() { (&http.Client{Transport: t.base}).CloseIdleConnections() }

func (t *transport) optionsFor(req *http.Request) worker.CallOptions {
	options := t.config.CallOptions
	method := cmp.Or(req.Method, http.MethodGet)
	read := method == http.MethodGet || method == http.MethodHead
	options.Idempotent = options.Idempotent || read || req.Header.Get("Idempotency-Key") != "" ||
		slices.Contains([]string{http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete}, method)
	if !read || req.Header.Get("Upgrade") != "" {
		options.Hedge = 0
	}
	if hasBody(req) && req.GetBody == nil {
		options.Retries = 0
	}
	if req.Response != nil { // a redirect names its own host
		options.Endpoints = nil
	}
	return options
}

func hasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

// A roundTrip is one request, and the attempts at it.
type roundTrip struct {
	*transport
	req       *http.Request
	bodyTaken atomic.Bool
}

// send makes one attempt. A failing status gives both the response and an error.
func (r *roundTrip) send(ctx context.Context) (*http.Response, error) {
	req := r.req.Clone(ctx)
	if u := r.urls[Endpoint(ctx)]; u != nil {
		req.URL.Scheme, req.URL.Host = u.Scheme, u.Host
		if req.Host == r.req.URL.Host { // else the caller chose it
			req.Host = ""
		}
	}
	if left, limited := worker.TimeLeft(ctx); limited && req.Header != nil {
		req.Header.Set("Weir-Timeout-Ms", strconv.FormatInt(left.Milliseconds(), 10))
	}
	if r.bodyTaken.Swap(true) && hasBody(req) {
		var err error
		if req.Body, err = req.GetBody(); err != nil {
			return nil, Permanent(err)
		}
	}
	resp, err := r.base.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	worker.LearnQuotas(ctx, resp) // base may not have set resp.Request
	return resp, r.classify(resp)
}

// classify returns the error that the guards see. A redirect or a 404 does not count
// against the dependency and is not retried: unlike a task, a caller cannot wait for a fix.
func (t *transport) classify(resp *http.Response) error {
	code, classes := resp.StatusCode, t.config.statuses
	err := classes.Check(resp)
	switch ruling, _ := task.RulingOf(err); {
	case ruling != 0 || code >= http.StatusInternalServerError || code == http.StatusRequestTimeout || slices.Contains(classes.Retry, code):
		return err
	case code >= http.StatusBadRequest:
		return Permanent(err)
	}
	return nil
}

func (r *roundTrip) closeUnsentBody() {
	if !r.bodyTaken.Swap(true) && r.req.Body != nil {
		r.req.Body.Close()
	}
}

// releasingBody is the body of a response whose context must last until it is closed.
type releasingBody struct {
	io.ReadCloser
	release func()
}

func (r releasingBody) Close() error {
	defer r.release()
	return r.ReadCloser.Close()
}

// attribute says which dependency err came from, if resp answered a guarded call.
func attribute(resp *http.Response, err error) error {
	if resp.Request != nil {
		if dependency, _ := worker.CallFrom(resp.Request.Context()); dependency != "" {
			return &guard.CallError{Dependency: dependency, Err: err}
		}
	}
	return err
}
