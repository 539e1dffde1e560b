package weir

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"time"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/mask"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/worker"
)

// A Handler runs one attempt at a task, and returns its result as JSON, or nil.
// What it returns beside an error is kept in the task's history. Its context
// ends at the timeout or the deadline, on a cancel, and when a stop runs out of time.
type Handler func(ctx context.Context, job *Job) (json.RawMessage, error)

// A Middleware wraps handlers. It may call next again, which then skips its finished steps and adds no child twice.
// It must pass on an error for which [IsWaiting] is true.
type Middleware func(next Handler) Handler

// WithMiddleware wraps every handler. The first middleware is the outermost.
func WithMiddleware(middleware ...Middleware) Option {
	return func(c *config) { c.middleware = append(c.middleware, middleware...) }
}

// Handle makes the queue run tasks of a type with h, in place of any handler
// before it. Tasks of a type that nothing handles wait untouched. For a typed
// payload, see [Definition.Handle].
func (q *Queue) Handle(taskType string, h Handler) { q.register(taskType, q.wrap(h)) }

func (q *Queue) wrap(h Handler) *worker.Handler {
	if handler := h; len(q.config.middleware) > 0 {
		h = chain(Handler(func(ctx context.Context, job *Job) (json.RawMessage, error) {
			job.job.EnterHandler()
			return handler(ctx, job)
		}), q.config.middleware)
	}
	return &worker.Handler{Run: func(ctx context.Context, j *worker.Job) ([]byte, error) { return h(ctx, &Job{j}) }}
}

// A Job is one attempt at a task, as its handler sees it.
type Job struct{ job *worker.Job }

// JobFrom returns the job that ctx belongs to, or nil outside a handler.
func JobFrom(ctx context.Context) *Job {
	if j := worker.JobFrom(ctx); j != nil {
		return &Job{j}
	}
	return nil
}

// ID is the task's id.
func (j *Job) ID() string { return j.job.Task.ID() }

// Type is the task's type.
func (j *Job) Type() string { return j.job.Task.Lane.Type }

// Queue is the name of the task's queue.
func (j *Job) Queue() string { return j.job.Task.Lane.Queue }

// Dependency is the service that the task calls, if it has one.
func (j *Job) Dependency() string { return j.job.Task.OwnDependency() }

// Tenant is the customer that the task is for, if it has one.
func (j *Job) Tenant() string { return j.job.Task.Lane.Tenant }

// Payload is the task's payload, or nil. It must not be changed.
func (j *Job) Payload() json.RawMessage { return j.job.Task.Payload }

// Attempt counts from 1. A deferral or an interruption does not raise it.
func (j *Job) Attempt() int { return j.job.Task.Attempts + 1 }

// MaxRetries is how many attempts the task may have after its first.
func (j *Job) MaxRetries() int { return j.job.Task.MaxRetries }

// Turn rises by one with every attempt, deferred or not, so it can pick a
// different endpoint each time.
func (j *Job) Turn() int { return j.job.Task.RunState.Entries }

// Deadline is the time by which all attempts must end, or zero. The time left
// for this attempt is in its context.
func (j *Job) Deadline() time.Time { return j.job.Task.Deadline() }

// EffectKey is an idempotency key for what the handler does elsewhere. It is the
// same on every retry and after a replay, unless the replay asks for a [NewKey].
// A task that uses the id of a pruned task gets a key of its own.
func (j *Job) EffectKey() string { return j.job.Task.EffectKey() }

// Untrusted reports whether the task came from someone, such as a client of the
// HTTP API, who must not be able to reach private addresses through it.
func (j *Job) Untrusted() bool { return j.job.Task.Extras.Untrusted }

// MaxResult is the size in bytes of the largest result that the task can have.
func (j *Job) MaxResult() int { return j.job.MaxResult() }

// Trace is what the task's Spec carried for tracing.
func (j *Job) Trace() string { return j.job.Task.Extras.Trace }

// Parents yields the tasks that this one comes [After], oldest first, with their
// states and results. See [ResultOf]. They are its predecessors, and not the task that added it with [AsChild].
func (j *Job) Parents(ctx context.Context) iter.Seq2[Task, error] {
	if j.job.Task.Extras.Predecessors == 0 {
		return func(func(Task, error) bool) {}
	}
	return withResults(lookup.Linked(ctx, j.job.Node().Store, j.job.Task.Seq, false, store.Full))
}

// withResults yields the tasks of some pages for a handler, which needs their results as they were returned.
func withResults(pages iter.Seq2[[]*task.Task, error]) iter.Seq2[Task, error] {
	return func(yield func(Task, error) bool) {
		for page, err := range pages {
			tasks := lists.Map(page, view)
			for i, t := range page {
				tasks[i].Result = mask.ExactResult(t.Result)
			}
			if !yieldAll(tasks, err, yield) {
				return
			}
		}
	}
}

// Complete records within the handler's own transaction that its task has
// succeeded, so that its writes and the success commit together or not at all.
// If tx commits, the task has succeeded whatever happens next, apart from waiting for its children. If it does not,
// the attempt has failed. After an error, such as [ErrNotOwner], roll back.
//
// In a [Definition.HandleMany] handler it covers every item that has not already
// been answered with an error. For a transaction of one item, use [Item.Complete].
func Complete(ctx context.Context, tx Tx) error { return CompleteWith[*struct{}](ctx, tx, nil) }

// CompleteWith is [Complete] for a task that has a result.
func CompleteWith[R any](ctx context.Context, tx Tx, result R) error {
	data, err := encodeResult(result)
	if err != nil {
		return err
	}
	return worker.Complete(ctx, tx, data)
}

// An Item is one task among those given to a [Definition.HandleMany] handler.
type Item[T any] struct {
	Job     *Job // the task's attempt
	Payload T    // the task's payload
	member  *worker.Item
}

// Done answers for the item, as a handler's return does: nil means that it succeeded.
func (it Item[T]) Done(err error) { it.member.Answered, it.member.Err = true, err }

// Complete is [Complete] for this item alone.
func (it Item[T]) Complete(ctx context.Context, tx Tx) error { return it.member.Complete(ctx, tx) }

var errUnanswered = errors.New("its batch handler did not answer for it")

// HandleMany makes q give up to size tasks of this type to one call of fn. The call starts
// when there are size tasks, or when the first has waited for wait. It takes one slot.
//
// Before it returns, fn calls [Item.Done] on each item, unless [Complete] has covered the item.
// An item without an answer fails with fn's error. Only the items that failed are
// retried. The context ends when the contexts of all the items have ended.
func (d *Definition[T]) HandleMany(q *Queue, size int, wait time.Duration, fn func(ctx context.Context, items []Item[T]) error) {
	h := q.wrap(func(_ context.Context, job *Job) (json.RawMessage, error) { return nil, job.job.JoinGroupCall() })
	h.Group = &worker.GroupHandler{Size: max(size, 1), Wait: wait, Run: func(ctx context.Context, members []*worker.Item) error {
		items := make([]Item[T], 0, len(members))
		for _, member := range members {
			item := Item[T]{Job: &Job{member.Job}, member: member}
			var err error
			if item.Payload, err = payloadOf[T](item.Job); err != nil {
				item.Done(err)
			} else {
				items = append(items, item)
			}
		}
		if len(items) == 0 {
			return nil
		}
		if err := fn(ctx, items); err != nil {
			return err
		}
		for _, item := range items {
			if item.member.Completing() && !item.member.Answered {
				item.Done(nil) // it fails after all if the transaction did not commit
			}
		}
		return errUnanswered
	}}
	q.register(d.Type(), h)
}
