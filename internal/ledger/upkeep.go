package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// upkeepPrefix starts the names of the documents that say when each job was last begun.
const upkeepPrefix = "upkeep/"

// Periodically calls do if no process has begun the named job within every, and
// returns how long to wait before asking again.
func (l *Ledger) Periodically(ctx context.Context, name string, every time.Duration, do func(context.Context) error) (time.Duration, error) {
	name = upkeepPrefix + name
	wait := func(last time.Time) time.Duration {
		if since := l.Now().Sub(last); since >= 0 && since < every {
			return every - since
		}
		return 0
	}
	last, err := ReadDoc[time.Time](ctx, l.Store, name)
	if left := wait(last); err != nil || left > 0 {
		return left, err
	}
	var left time.Duration
	err = EditDoc(ctx, l.Store, name, func(last *time.Time) error {
		if left = wait(*last); left == 0 {
			*last = l.Now()
		}
		return nil
	})
	if err != nil || left > 0 {
		return left, err
	}
	return every, do(ctx)
}

// PruneOlder prunes the tasks that ended in a state more than age ago.
func (l *Ledger) PruneOlder(ctx context.Context, state task.State, age time.Duration, named bool) error {
	cutoff := l.Now().Add(-age)
	all := store.Query{States: []task.State{state}}
	// What was enqueued after the cutoff cannot have ended before it, so the scan stops there.
	old := func(yield func([]*task.Task, error) bool) {
		for page, err := range Pages(ctx, l.Store, all) {
			young := slices.ContainsFunc(page, func(t *task.Task) bool { return t.EnqueuedAt.After(cutoff) })
			if !yield(page, err) || young {
				return
			}
		}
	}
	_, err := l.Prune(ctx, old, Pruning{Query: store.Query{States: all.States, EndedBefore: cutoff}, Named: named})
	return err
}
