package weir

import (
	"errors"
	"fmt"
	"time"

	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/worker"
)

var (
	// ErrNotFound is wrapped by the error for an id that no task has.
	ErrNotFound = lookup.ErrNotFound
	// ErrNotOwner means that an attempt has ended, or was given to another worker.
	ErrNotOwner = worker.ErrNotOwner
	// ErrRaced means that another writer took the same id, key or task at the same moment,
	// during a stream or your own transaction. Weir cannot repeat those by itself.
	// A stream has added nothing; a transaction must be rolled back. Then try again.
	ErrRaced = store.ErrRaced
)

// A StateError means that a task's state does not allow what was asked: to cancel
// it, to replay it, or to read its result.
type StateError struct {
	ID     string // the task's id
	State  State  // the state that it is in
	Reason string // the task's last error, if it has one
}

func (e *StateError) Error() string {
	if e.Reason != "" {
		return fmt.Sprintf("task %q is %s: %s", e.ID, e.State, e.Reason)
	}
	return fmt.Sprintf("task %q is %s", e.ID, e.State)
}

// Refused reports whether err is about the request, such as a wrong field or a full queue, and not a failure of the store.
func Refused(err error) bool {
	return is[*InvalidError](err) || is[*DuplicateError](err) || is[*FullError](err) ||
		is[*StateError](err) || is[*TrialError](err) || is[*ImportError](err) || errors.Is(err, ErrNotFound)
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// Permanent marks a handler's error as one that no retry can fix: the task is
// dead-lettered at once. It does not count against the task's dependency.
// Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &task.VerdictError{Ruling: task.Permanent, Err: err}
}

// Snooze is what a handler returns to run again after d. It spends no attempt.
func Snooze(d time.Duration) error { return &task.VerdictError{Ruling: task.Snooze, Delay: max(d, 1)} }

// Overloaded marks a handler's error as the dependency turning work away, as
// HTTP 429 does. The task is deferred without spending an attempt, and the dependency gets fewer calls.
func Overloaded(err error) error { return &task.VerdictError{Ruling: task.Overloaded, Err: err} }

// RetryAfter is [Overloaded] when the dependency has said when to come back.
// The tasks of that tenant, of that type or of the whole dependency wait that long.
func RetryAfter(d time.Duration, err error) error {
	return &task.VerdictError{Ruling: task.RetryAfter, Delay: d, Err: err}
}

// Unavailable marks a handler's error as the dependency being unable to answer,
// as HTTP 502 to 504 do. The dependency gets fewer calls. The attempt fails, unless an outage hold is on:
// then the task is deferred.
func Unavailable(err error) error { return &task.VerdictError{Ruling: task.Unavailable, Err: err} }
