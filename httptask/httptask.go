// Package httptask makes HTTP calls as tasks.
//
//	q.Handle(httptask.Type, httptask.Handler())
//
// Each attempt is one request. 2xx succeeds; 400, 405, 410, 413, 415 and 422
// are permanent; 429 defers; the rest are retried, with the signals that
// [weir.CheckResponse] gives. Redirects are not followed. A request carries an
// Idempotency-Key that is the same on every retry, and the time left in Weir-Timeout-Ms.
package httptask

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/strictjson"
	"github.com/weirqueue/weir/internal/task"
)

// A Result is the stored part of a response, whatever its status.
type Result struct {
	Status int `json:"status"` // the HTTP status code
	// Body has U+FFFD for what is not UTF-8. It is whole if it fits in [weir.Job.MaxResult].
	// For a failure or an untrusted task, only the first 16 KiB are kept.
	Body      string `json:"body,omitzero"`
	Truncated bool   `json:"truncated,omitzero"` // the end of the body was cut off
}

// An Option is a setting of a handler. If one is wrong, every attempt fails
// and says so; [Service.Validate] finds it sooner.
type Option func(*client)

// AllowPrivate lets untrusted tasks (see [weir.Job.Untrusted]) reach addresses in
// these ranges. Otherwise they can reach public addresses only.
func AllowPrivate(prefixes ...netip.Prefix) Option {
	return func(c *client) { c.allowed = append(c.allowed, prefixes...) }
}

// WithService sets how the tasks of a dependency make their calls. The name ""
// stands for each dependency that has no settings of its own.
//
// An untrusted task gets the service of its URL's origin, whatever dependency it names.
// If the URL is in its payload, it gets neither Headers nor Endpoints. If it names
// a dependency with another SigningSecret, it is dead-lettered without a request.
func WithService(dependency string, s Service) Option {
	compiled, err := s.compile()
	return func(c *client) {
		c.services[dependency] = compiled
		if err != nil {
			c.err = errors.Join(c.err, fmt.Errorf("the settings of dependency %q: %w", dependency, err))
		}
	}
}

// Handler makes the request that is in each task's [Payload].
func Handler(options ...Option) weir.Handler {
	c := newClient(options)
	return func(ctx context.Context, job *weir.Job) (json.RawMessage, error) {
		p, target, err := parse(job.Payload())
		if err != nil {
			return nil, strictjson.PayloadVerdict[Payload](job.Payload(), err)
		}
		call, err := p.call(target)
		if err != nil {
			return nil, weir.Permanent(err)
		}
		return c.do(ctx, job, call)
	}
}

// Check returns a function that refuses, before it is enqueued, an http task
// that a [Handler] with these options could not sign. It accepts other types.
func Check(options ...Option) func(weir.Spec) error {
	c := newClient(options)
	byTenant := slices.ContainsFunc(slices.Collect(maps.Values(c.services)), func(s service) bool { return len(s.tenantKeys) > 0 })
	return func(spec weir.Spec) error {
		if spec.Type != Type || spec.Dependency == "" && !byTenant {
			return nil
		}
		p, err := Parse(spec.Payload)
		if err == nil {
			_, err = c.serviceFor(spec.Dependency, spec.Tenant, p.URL, spec.Untrusted)
		}
		return err
	}
}

// Post sends every task's payload to a URL, as JSON. The URL is the caller's
// choice and not the task's, so it may be private even for untrusted tasks.
func Post(rawURL string, options ...Option) weir.Handler {
	c := newClient(options)
	target, err := task.ParseURL(rawURL)
	if err != nil {
		c.err = errors.Join(c.err, fmt.Errorf("the URL to post to %w", err))
	}
	return func(ctx context.Context, job *weir.Job) (json.RawMessage, error) {
		call := call{method: http.MethodPost, rawURL: rawURL, url: target, body: job.Payload(), contentType: jsonType}
		if call.body == nil {
			call.body = []byte("null")
		}
		return c.do(ctx, job, call)
	}
}
