package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weirqueue/weir/internal/pace"
)

// errLost means that a commit that was in doubt did not happen, and never will.
var errLost = errors.New("the connection was lost before the commit")

// A witness is the first task of a Write, which exists if and only if a transaction committed.
type witness struct {
	nonce int64 // or zero if the transaction has no witness
	after int64 // its seq is higher
}

// resolve finds out what became of a commit on conn that ended with cause. It
// returns the witness's seq, errLost or ErrOutcomeUnknown.
func (s *Store) resolve(ctx context.Context, conn *pgx.Conn, w witness, cause error) (int64, error) {
	patience := s.timeout / 2 // enough for a restart
	if w.nonce == 0 {
		patience = s.timeout / 10
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	b, direct := backendOf(conn)
	for pause := 10 * time.Millisecond; ctx.Err() == nil && !s.closed(); pause = min(2*pause, time.Second) {
		// Until its backend has gone, the request could still arrive and be committed.
		final := direct && s.terminate(ctx, b)
		if w.nonce == 0 && (final || !direct) {
			break
		}
		if w.nonce != 0 {
			var seq int64
			err := s.readOn(ctx, s.control, query(`
				select seq - size + 1 from weir.task where seq > $1 and nonce = $2 order by seq desc limit 1`, w.after, w.nonce).into(&seq))
			if err == nil && seq != 0 {
				return seq, nil
			}
			if err == nil && final {
				return 0, fmt.Errorf("%w: %w", errLost, cause)
			}
		}
		_ = pace.Sleep(ctx, pause) // the loop ends with ctx
	}
	return 0, fmt.Errorf("%w: %w", ErrOutcomeUnknown, cause)
}

// terminate asks one of the store's own backends to exit, and reports whether it already had.
func (s *Store) terminate(ctx context.Context, b *backend) bool {
	var alive int64
	err := s.readOn(ctx, s.control, query(`
		select count(pg_terminate_backend(pid)) from pg_stat_get_activity($1::int4)
		where coalesce(`+microsOf("backend_start")+` = $2, true)`, b.pid, b.started).into(&alive))
	return err == nil && alive == 0 && b.started != 0
}
