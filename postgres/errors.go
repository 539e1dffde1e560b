package postgres

import (
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/weirqueue/weir/internal/store"
)

// ErrOutcomeUnknown means that the connection was lost during a commit, and the
// store could not find out whether it took effect. Tasks with an id or an
// idempotency key are safe to enqueue again.
var ErrOutcomeUnknown = errors.New("the outcome of the commit is unknown")

// An undoneError says that a round trip certainly committed nothing.
type undoneError struct{ error }

func (e undoneError) Unwrap() error { return e.error }

// inDoubt reports whether conn was lost when it may have committed.
func inDoubt(conn *pgx.Conn, err error) bool {
	_, undone := errors.AsType[undoneError](err)
	return err != nil && !undone && conn.IsClosed()
}

// The SQLSTATEs that the store acts on. The first two are raised in schema.sql.
const (
	codeConflict      = "WR001"
	codeEvicted       = "WR002"
	codeIdleTooLong   = "25P03"
	codeSerialization = "40001"
	codeDeadlock      = "40P01"
	codeLockTimeout   = "55P03"
)

// sqlState works for the errors of both pgx and lib/pq.
func sqlState(err error) string {
	type stated interface {
		error
		SQLState() string
	}
	if e, ok := errors.AsType[stated](err); ok {
		return e.SQLState()
	}
	return ""
}

// translate turns the server's refusal of a write into the store's.
func translate(err error) error {
	switch sqlState(err) {
	case codeConflict, codeDeadlock:
		return store.ErrConflict
	case codeEvicted:
		return store.ErrEvicted
	case codeLockTimeout:
		return store.ErrBusy
	}
	return err
}
