package weir

import (
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/task"
)

// A TaskOption is a setting of a task. Given to [Define], it is a default that
// the same option overrides when it is given to Enqueue.
type TaskOption func(*request)

// A request is a spec and how it is to be enqueued.
type request struct {
	Spec
	call task.CallOptions
	err  error // what is wrong with an option
}

func (r *request) apply(options []TaskOption) {
	for _, option := range options {
		option(r)
	}
}

// ID names the task. Enqueuing the same id again adds nothing if the content is
// the same, and is a [*DuplicateError] if it is not.
func ID(id string) TaskOption { return func(r *request) { r.ID = id } }

// MaxRetries bounds the task to n + 1 attempts. The default is 10.
func MaxRetries(n int) TaskOption { return func(r *request) { r.MaxRetries = &n } }

// Timeout bounds one attempt. The default is 1 h.
func Timeout(d time.Duration) TaskOption {
	return func(r *request) { r.TimeoutMs = duration.ToMillis(d) }
}

// Backoff sets how the task's retries are spaced.
func Backoff(b BackoffPolicy) TaskOption { return func(r *request) { r.Backoff = b } }

// InQueue puts the task in a named queue, which can be paused, limited and worked separately.
func InQueue(name string) TaskOption { return func(r *request) { r.Queue = name } }

// Priority makes the task start before those with a lower number. The default is 0.
func Priority(n int) TaskOption { return func(r *request) { r.Priority = &n } }

// Delay keeps the task from starting for d after it is enqueued.
func Delay(d time.Duration) TaskOption {
	return func(r *request) { r.DelayMs, r.RunAt = duration.ToMillis(max(d, 0)), time.Time{} }
}

// RunAt keeps the task from starting before t.
func RunAt(t time.Time) TaskOption { return func(r *request) { r.DelayMs, r.RunAt = 0, t } }

// Deadline is the time by which all attempts must end. An attempt's timeout is
// cut to fit, and a task that cannot make it is dead-lettered.
func Deadline(t time.Time) TaskOption { return func(r *request) { r.Deadline, r.DeadlineIn = t, 0 } }

// DeadlineIn sets the [Deadline] to d after the task is enqueued.
func DeadlineIn(d time.Duration) TaskOption {
	return func(r *request) { r.Deadline, r.DeadlineIn = time.Time{}, d }
}

// InheritDeadline gives a task that is enqueued from a handler the [Deadline] of
// the task being handled, unless its own is earlier.
func InheritDeadline() TaskOption { return func(r *request) { r.call.InheritDeadline = true } }

// Compensating marks work that undoes or cleans up after the task being handled.
// It is enqueued even if the handler's context has ended, and inherits no deadline.
func Compensating() TaskOption { return func(r *request) { r.call.Compensating = true } }

// Uses names the service that the task calls, which turns protection on.
func Uses(dependency string) TaskOption { return func(r *request) { r.Dependency = dependency } }

// IdempotencyKey deduplicates enqueues of this type within the [KeyWindow]: a
// repeat adds nothing, and its [Receipt] names the original. The same key with
// another payload is a [*DuplicateError].
func IdempotencyKey(key string) TaskOption { return func(r *request) { r.IdempotencyKey = key } }

// KeyWindow is how long an [IdempotencyKey] lasts. The default is 24 h.
func KeyWindow(d time.Duration) TaskOption { return func(r *request) { r.KeyWindow = d } }

// RejectDuplicates makes any repeat of an [IdempotencyKey] a [*DuplicateError].
func RejectDuplicates() TaskOption { return func(r *request) { r.RejectDuplicates = true } }

// UniqueKey collapses enqueues of this type and key into the one task that is
// still waiting. Once that has started, the next enqueue adds a task again,
// even while the first waits for a retry.
//
// On PostgreSQL, an enqueue with [InTx] collapses only into a task of the same
// transaction, since any other could start before the commit and miss its changes.
func UniqueKey(key string) TaskOption { return func(r *request) { r.UniqueKey = key } }

// After blocks the task until those with these ids have succeeded.
func After(ids ...string) TaskOption { return func(r *request) { r.After = ids } }

// RunAlways lets the task run once those that it comes [After] have ended, however they did.
func RunAlways() TaskOption { return func(r *request) { r.RunAlways = true } }

// OrderingKey makes the tasks that share key run one at a time, in the order in
// which they were enqueued. A dead letter holds up the rest until it is replayed or cancelled.
func OrderingKey(key string) TaskOption { return func(r *request) { r.OrderingKey = key } }

// Tenant names the customer that the task is for. Tenants take fair turns; see also [WithTenantLimit].
func Tenant(name string) TaskOption { return func(r *request) { r.Tenant = name } }

// Cost is how much each attempt counts against the [RatePolicy] of the task's dependency,
// such as the number of messages that it sends. The default is 1.
func Cost(n float64) TaskOption { return func(r *request) { r.Cost = n } }

// Tags adds labels by which a [Filter] finds the task, such as "order:8812". A task has at most 16,
// of 255 bytes each. Those given to Enqueue are added to those given to [Define].
func Tags(tags ...string) TaskOption {
	return func(r *request) { r.Tags = slices.Concat(r.Tags, tags) }
}

// InTx enqueues within the caller's transaction: a commit leaves the task and a
// rollback leaves none. After an error, roll back: part of the call may be in the
// transaction. Only a [*DuplicateError] or a [*FullError] for a lone task leaves nothing there.
//
// The transaction must come from the queue's own store. Only Enqueue and
// EnqueueMany can use it: streams, batches, schedules and [Queue.EnqueueEach] refuse it.
func InTx(tx Tx) TaskOption {
	return func(r *request) {
		r.err = errNilTx
		if tx != nil {
			r.err = join(&r.call, &task.CallOptions{Tx: tx})
		}
	}
}

// WaitForRoom waits, for as long as the context lasts, instead of returning a [*FullError].
// With [InTx] it does not wait, since the open transaction may be what keeps the queue from draining.
func WaitForRoom() TaskOption { return func(r *request) { r.call.WaitForRoom = true } }

// checkDefaults refuses the options that cannot be defaults of a type or a dependency.
func (r *request) checkDefaults() error {
	const onlyPerTask = "cannot be a default here: give it to Define or to Enqueue"
	if name := task.CallOptionName(&r.call); name != "" {
		return &InvalidError{Field: name, Problem: onlyPerTask}
	}
	for _, option := range []struct {
		name string
		set  bool
	}{
		{"ID", r.ID != ""}, {"Delay", r.DelayMs != 0}, {"RunAt", !r.RunAt.IsZero()},
		{"Deadline", !r.Deadline.IsZero()}, {"DeadlineIn", r.DeadlineIn != 0},
		{"IdempotencyKey", r.IdempotencyKey != ""}, {"UniqueKey", r.UniqueKey != ""}, {"OrderingKey", r.OrderingKey != ""},
		{"After", len(r.After) > 0}, {"AfterSignal", r.AfterSignal != ""}, {"RunAlways", r.RunAlways}, {"Tenant", r.Tenant != ""}, {"Tags", len(r.Tags) > 0},
	} {
		if option.set {
			return &InvalidError{Field: option.name, Problem: onlyPerTask}
		}
	}
	if r.err != nil {
		return r.err
	}
	return task.CheckDefaults(&r.Spec)
}
