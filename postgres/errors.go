package postgres

import (
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/weirqueue/weir/internal/store"
)

// ErrOutcomeUnknown means that the store could not find out whether a commit will last:
// the connection was lost, or no synchronous standby confirmed it in time. Tasks with
// an id or an idempotency key are safe to enqueue again.
var ErrOutcomeUnknown = errors.New("the outcome of the commit is unknown")

// ErrNoConnection means that the server had no room for another connection in the time that the call could wait.
var ErrNoConnection = errors.New("no connection came free")

// A notCommittedError says that a round trip certainly committed nothing.
type notCommittedError struct{ error }

func (e notCommittedError) Unwrap() error { return e.error }

// commitUnknown reports whether conn was lost when it may have committed.
func commitUnknown(conn *pgx.Conn, err error) bool {
	_, certain := errors.AsType[notCommittedError](err)
	return err != nil && !certain && conn.IsClosed()
}

// The SQLSTATEs that the store acts on. The first four are raised in schema.sql and the migrations.
const (
	codeConflict       = "WR001"
	codeEvicted        = "WR002"
	codeOldWorkers     = "WR003"
	codeUpgradeStep    = "WR004"
	codeReadOnly       = "25006"
	codeIdleTooLong    = "25P03"
	codeHasDependents  = "2BP01"
	codeSerialization  = "40001"
	codeDeadlock       = "40P01"
	codeNoPrivilege    = "42501"
	codeTooManyClients = "53300"
	codeLockTimeout    = "55P03"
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

// serverIsFull reports whether the server, the role or PgBouncer has no room for another connection.
func serverIsFull(err error) bool {
	return sqlState(err) == codeTooManyClients || strings.Contains(err.Error(), "no more connections allowed")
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
