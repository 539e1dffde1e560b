package store

import (
	"errors"
	"io/fs"
	"time"
)

// Errors that callers act on. After ErrConflict, ErrBusy or ErrEvicted nothing was written.
var (
	// ErrConflict means that a task or key is no longer as it was read.
	ErrConflict = errors.New("changed since it was read")
	// ErrBusy means that a user's open transaction holds a task or key.
	ErrBusy = errors.New("held by an open transaction")
	// ErrEvicted means that the worker was taken for dead and must join anew.
	ErrEvicted = errors.New("this worker was taken for dead")
	// ErrClosed means that Close was called.
	ErrClosed = errors.New("the store is closed")
)

// A GoneError says that an open store was deleted, moved or replaced. Trying again will not mend that.
type GoneError string

func (e GoneError) Error() string { return string(e) }

// A MissingError says where a store was expected, such as "at weir.db". It matches [fs.ErrNotExist].
type MissingError string

func (e MissingError) Error() string { return "there is no store " + string(e) }
func (e MissingError) Unwrap() error { return fs.ErrNotExist }

// BusyRetry is how long to wait before trying again after [ErrBusy].
const BusyRetry = 20 * time.Millisecond

// UserTxTries is how often to try again after [ErrConflict] in a user's
// transaction. There is a limit because its snapshot may never show the change.
const UserTxTries = 10

// ErrRaced is a conflict in a transaction that only the caller can start again.
var ErrRaced = errors.New("another writer got to one of these tasks, ids or keys first; try again")

// Contended reports whether a write failed only because someone else was using the same task or key.
func Contended(err error) bool {
	return errors.Is(err, ErrConflict) || errors.Is(err, ErrBusy)
}

// An OldWorkersError lists the workers of an older format that keep a store from being upgraded.
type OldWorkersError string

func (e OldWorkersError) Error() string {
	return "the store needs an upgrade, but workers of an older Weir are running (" + string(e) + "): stop them, and try again"
}
