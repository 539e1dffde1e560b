package weir

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/worker"
)

// ErrNoQueue means that [Call] was given a context from neither a handler nor [Queue.Context].
var ErrNoQueue = errors.New("weir: Call needs a handler's context, or one from Queue.Context")

// Call runs fn as one call to a dependency, under the same guards as that
// dependency's tasks. If they do not let it start, fn does not run and the
// error wraps a [*CallRefusedError]. It never waits for the store.
//
// In a handler, returning that error defers the task, or dead-letters it if a
// breaker is open and set to [OnOpenFail]. Call waits up to a second for room
// under a limit, and never retries or hedges: the queue retries the task.
//
// Elsewhere ctx must come from [Queue.Context]. Call then refuses at once, and
// retries once if the budget and ctx's deadline allow. A call that is not
// [Idempotent] is retried only if it surely had no effect: it could not connect,
// or its error is [Unavailable] and comes from neither a timeout nor a gateway.
//
// If ctx has no deadline, each try may take 30 s and the whole call 90 s; see [CallTimeout] and
// [TryTimeout]. In a handler, the task's timeout is the deadline. Do not use fn's context after fn returns.
//
// Mark an error that is no fault of the dependency, such as "not found", as [Permanent].
func Call[T any](ctx context.Context, dependency string, fn func(context.Context) (T, error), options ...CallOption) (T, error) {
	config, err := newCallConfig(options)
	if err = cmp.Or(err, checkDependency(dependency)); err != nil {
		return *new(T), err
	}
	guards, _ := ctx.Value(guardsKey{}).(*worker.Guards)
	if job := worker.JobFrom(ctx); job != nil {
		guards = job.Guards()
	}
	if guards == nil {
		return *new(T), ErrNoQueue
	}
	call := worker.Call[T]{CallOptions: config.CallOptions, Guards: guards, Dependency: dependency, Do: fn}
	return call.Run(ctx)
}

type guardsKey struct{}

// Context returns a context in which [Call] uses this queue's guards, for code
// that runs outside handlers. It suits an [net/http.Server]'s BaseContext. The
// queue need not be running.
func (q *Queue) Context(ctx context.Context) context.Context {
	q.guards.Refresh()
	return context.WithValue(ctx, guardsKey{}, q.guards)
}

// Endpoint is the one of the call's [Endpoints] that this attempt should use, or "".
func Endpoint(ctx context.Context) string {
	_, endpoint := worker.CallFrom(ctx)
	return endpoint
}

// A CallOption is a setting of [Call] or of [Queue.Transport].
type CallOption func(*callConfig)

type callConfig struct {
	worker.CallOptions
	statuses StatusClasses
}

func newCallConfig(options []CallOption) (callConfig, error) {
	c := callConfig{CallOptions: worker.CallOptions{Retries: 1, Harmless: safeToRetryAtOnce}}
	for _, option := range options {
		option(&c)
	}
	switch {
	case c.Retries < 0:
		return c, &InvalidError{Field: "CallRetries", Problem: "must not be negative"}
	case c.Timeout < 0:
		return c, &InvalidError{Field: "CallTimeout", Problem: "must not be negative"}
	case c.TryTimeout < 0:
		return c, &InvalidError{Field: "TryTimeout", Problem: "must not be negative"}
	case c.Hedge < 0:
		return c, &InvalidError{Field: "Hedge", Problem: "must not be negative"}
	}
	return c, nil
}

func checkDependency(name string) error {
	return task.RequireName("dependency", name, task.MaxNameLength)
}

// CallRetries sets how many more attempts, hedges included, a call outside a handler may make. The default is 1.
func CallRetries(n int) CallOption { return func(c *callConfig) { c.Retries = n } }

// CallTimeout limits a whole call, with its retries. An earlier deadline of the context still applies.
// It takes the place of both default limits.
func CallTimeout(d time.Duration) CallOption { return func(c *callConfig) { c.Timeout = d } }

// TryTimeout limits each try of a call, so that one that hangs leaves time for a retry.
// It takes the place of both default limits.
func TryTimeout(d time.Duration) CallOption { return func(c *callConfig) { c.TryTimeout = d } }

// Idempotent says that making the call twice does no harm, so it may be retried when its outcome is unknown.
func Idempotent() CallOption { return func(c *callConfig) { c.Idempotent = true } }

// Hedge starts another attempt when the last has not answered within d. It is
// paid for from the retry budget, the first success wins, and the loser is
// cancelled. Use it only for reads: [Call] takes it to mean [Idempotent], and
// ends fn's context when it returns. A transport hedges only GET and HEAD.
func Hedge(d time.Duration) CallOption { return func(c *callConfig) { c.Hedge = d } }

// Endpoints names instances of the dependency, so that each further attempt
// goes to another. [Call] gives the choice to fn through [Endpoint]. For a
// transport they are URLs, whose scheme and host replace the request's.
func Endpoints(endpoints ...string) CallOption {
	return func(c *callConfig) { c.Endpoints = endpoints }
}

// Statuses tells a transport which HTTP statuses mean something unusual.
func Statuses(classes StatusClasses) CallOption { return func(c *callConfig) { c.statuses = classes } }
