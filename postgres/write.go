package postgres

import (
	"context"
	"errors"
	"math/rand/v2"

	"github.com/jackc/pgx/v5"

	"github.com/weirqueue/weir/internal/pace"
	"github.com/weirqueue/weir/internal/store"
)

// Write applies all of w or none of it, in one round trip.
func (s *Store) Write(ctx context.Context, w *store.Write) (store.Written, error) {
	for {
		written, err := s.write(ctx, w)
		// Waiting here, and not on the server, holds no connection.
		if !w.WaitForKeys || len(w.Keys) == 0 || !errors.Is(err, store.ErrBusy) {
			return written, err
		}
		if pace.Sleep(ctx, 5*keyLockTimeout) != nil {
			return written, ctx.Err()
		}
	}
}

func (s *Store) write(ctx context.Context, w *store.Write) (store.Written, error) {
	if len(w.Keys) > 0 {
		if err := s.keyConns.Acquire(ctx, 1); err != nil {
			return store.Written{}, err
		}
		defer s.keyConns.Release(1)
	}
	p, err := s.attempt(ctx, w)
	if errors.Is(err, errCommitLost) {
		p, err = s.attempt(ctx, w)
	}
	if err != nil {
		return store.Written{}, translate(err)
	}
	s.committed(p.effects())
	return p.finish(ctx, &s.reader)
}

// attempt commits w, and does what it can to learn the outcome if the reply is lost.
func (s *Store) attempt(ctx context.Context, w *store.Write) (*writeBuilder, error) {
	var wb *writeBuilder
	var unanswered *pgx.Conn
	marker := commitMarker{after: s.lastSeq.Load()}
	err := s.borrow(ctx, forWork, func(conn *pgx.Conn) (bool, error) {
		wb = &writeBuilder{store: s, w: w, alone: true}
		wb.build()
		if len(wb.statements) == 0 {
			return false, nil
		}
		err := s.commit(ctx, conn, wb.statements...)
		if commitUnknown(conn, err) {
			unanswered = conn
		}
		return unanswered == nil, err
	})
	if unanswered == nil {
		return wb, err
	}
	// What else a write returns is lost with the reply.
	if len(w.Insert) > 0 && len(w.Changes)+len(w.Claims)+len(w.Docs) == 0 && w.Sweep == (store.Sweep{}) && w.Since == "" {
		marker.nonce, marker.tasks = w.Insert[0].Nonce, int64(len(w.Insert))
	}
	wb.seqs, err = s.resolveCommit(ctx, unanswered, marker, err)
	return wb, err
}

// effects are what a commit calls for afterwards.
type effects struct {
	wake            bool
	deltas          int // rows that will need folding, roughly
	droppedRechecks int
	leftRunning     int
}

func (e *effects) add(other effects) {
	e.wake, e.deltas = e.wake || other.wake, e.deltas+other.deltas
	e.droppedRechecks += other.droppedRechecks
	e.leftRunning += other.leftRunning
}

func (s *Store) committed(e effects) {
	if e.wake {
		s.watchers.Signal()
		s.notifier.request()
	}
	// Chance, unlike a counter, also works for producers that live for one write.
	if rand.N(min(max(fewestToFold, int(s.lanes.Load())), mostToFold)) < e.deltas {
		s.folder.request()
	}
	s.noteDeadRows(e)
}

// ManyWriters is true: each write has a server process to itself.
func (s *Store) ManyWriters() bool { return true }
