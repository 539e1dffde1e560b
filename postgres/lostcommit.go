package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weirqueue/weir/internal/pace"
)

// errCommitLost means that a commit whose reply was lost did not happen, and never will.
var errCommitLost = errors.New("the connection was lost before the commit")

// A commitMarker is the first task of a Write, which exists if and only if a transaction committed.
type commitMarker struct {
	nonce int64 // or zero if the transaction has no marker
	after int64 // its seq is higher
	tasks int64 // how many seqs to find, from its own
}

// resolveCommit finds out what became of a commit on conn that ended with cause. It
// returns the seqs of the tasks once they are durable, errCommitLost or ErrOutcomeUnknown.
func (s *Store) resolveCommit(ctx context.Context, conn *pgx.Conn, m commitMarker, cause error) ([]int64, error) {
	timeout := s.timeout / 2 // enough for a restart
	if m.nonce == 0 {
		timeout = s.timeout / 10
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	b, direct := backendOf(conn)
	knowable := direct || m.nonce != 0
	for pause := 10 * time.Millisecond; knowable && ctx.Err() == nil && !s.closed(); pause = min(2*pause, time.Second) {
		seqs, final, err := s.findMarker(ctx, b, m)
		switch {
		case err != nil:
		case seqs != nil && int64(len(seqs)) < m.tasks: // some have already been pruned, or have changed lanes
			return nil, fmt.Errorf("%w: %w", ErrOutcomeUnknown, cause)
		case seqs != nil:
			if s.awaitDurable(ctx, m) {
				return seqs, nil
			}
			cause = errUnconfirmed
		case final && m.nonce != 0:
			return nil, fmt.Errorf("%w: %w", errCommitLost, cause)
		case final:
			return nil, fmt.Errorf("%w: %w", ErrOutcomeUnknown, cause)
		}
		_ = pace.Sleep(ctx, pause) // the loop ends with ctx
	}
	return nil, fmt.Errorf("%w: %w", ErrOutcomeUnknown, cause)
}

// find selects the seqs that the marker's transaction gave out.
func (m commitMarker) find(seqs *[]int64) *statement {
	return collect(query(`
		select t.seq from (select seq, xmin from weir.body where seq > $1 and nonce = $2 order by seq desc limit 1) as marker,
			lateral (select seq from weir.body where seq >= marker.seq and xmin = marker.xmin order by seq limit $3) as t`,
		m.after, m.nonce, m.tasks), seqs, oneColumn)
}

// findMarker asks b, if there is one, to exit, and then looks for the marker on the same primary. The
// answer is final only if b had already gone. Until then it could still commit.
func (s *Store) findMarker(ctx context.Context, b *backend, m commitMarker) (seqs []int64, final bool, err error) {
	var alive int64
	statements := []*statement{requireWritable()}
	if b != nil { // another process may have its id by now, and one of another role does not show its start
		statements = append(statements, query(`
			select count(pg_terminate_backend(pid)) from pg_stat_get_activity($1::int4)
			where coalesce(`+microsOf("backend_start")+` = $2, usesysid::int8 = $3)`, b.pid, b.started, b.role).into(&alive))
	}
	if m.nonce != 0 {
		statements = append(statements, m.find(&seqs))
	}
	err = s.readOn(ctx, forUpkeep, statements...)
	return seqs, b != nil && b.started != 0 && alive == 0, err
}

// awaitDurable waits until the marker is durable. It looks again, since a failover may have come between.
func (s *Store) awaitDurable(ctx context.Context, m commitMarker) bool {
	var seqs []int64
	err := s.readOn(ctx, forUpkeep, m.find(&seqs), query(barrierSQL))
	return err == nil && seqs != nil
}
