package ledger

import (
	"errors"
	"fmt"
	"time"

	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/store"
)

// ErrNotFound is wrapped by the error for an id that no task has.
var ErrNotFound = errors.New("no such task")

func notFound(id string) error { return fmt.Errorf("%w: %q", ErrNotFound, id) }

// An ItemError says which of several tasks was refused. None of them was added.
type ItemError struct {
	Index int // from 0
	Err   error
}

func (e *ItemError) Error() string { return fmt.Sprintf("task %d: %v", e.Index+1, e.Err) }

func (e *ItemError) Unwrap() error { return e.Err }

// A DuplicateError refuses a task whose id or idempotency key another task holds.
type DuplicateError struct {
	Field    string // "id" or "idempotencyKey"
	Key      string
	Holder   Receipt
	Mismatch bool // the holder has other content, so this is no resend
}

func (e *DuplicateError) Error() string {
	state := e.Holder.State.String()
	if e.Holder.Pruned {
		state = "pruned"
	}
	switch {
	case e.Field == "id":
		return fmt.Sprintf("id %q is taken by a task with other content (%s)", e.Key, state)
	case e.Mismatch:
		return fmt.Sprintf("idempotency key %q was used with another payload, by task %s (%s)", e.Key, e.Holder.ID, state)
	}
	return fmt.Sprintf("idempotency key %q is held by task %s (%s)", e.Key, e.Holder.ID, state)
}

// A FullError refuses a task because its queue takes no more work for now.
type FullError struct {
	Queue      string
	Reason     string
	Shed       bool          // only tasks of low priority are being refused
	RetryAfter time.Duration // a hint
}

func (e *FullError) Error() string {
	return fmt.Sprintf("queue %q is full: %s; try again in %s", e.Queue, e.Reason, duration.Rough(e.RetryAfter))
}

// ErrNotOwner means that an attempt has ended or was given to another worker.
var ErrNotOwner = errors.New("this attempt no longer owns its task")

// ErrRaced is a conflict in a transaction that only the caller can start again.
var ErrRaced = errors.New("another writer got to one of these tasks, ids or keys first; try again")

func raced(err error) error {
	if errors.Is(err, store.ErrConflict) {
		return ErrRaced
	}
	return err
}
