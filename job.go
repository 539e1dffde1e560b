package weir

import (
	"context"
	"encoding/json"
	"iter"
	"time"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/mask"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/worker"
)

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
