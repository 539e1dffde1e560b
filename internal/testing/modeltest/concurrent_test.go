package modeltest

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

var (
	firstSeed = flag.Uint64("fleet.seed", 1, "the seed of the first run of a fleet, or 0 for a random one")
	fleetRuns = flag.Uint64("fleet.runs", 3, "how many runs of a fleet to play on each store")
)

func TestAFleetKeepsThePromises(t *testing.T) {
	t.Parallel()
	first := *firstSeed
	if first == 0 {
		first = uint64(rand.Uint32()) + 1
	}
	for name, fresh := range map[string]func(*testing.T) *database{"sqlite": newSQLite, "postgres": newPostgres} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := first; seed < first+*fleetRuns; seed++ {
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
					f := newFleet(fresh(t), seed)
					if err := f.play(t.Context(), seed); err != nil {
						t.Error(err)
					}
					t.Logf("%d tasks, %d runs; %d writes failed before their commit and %d after", len(f.journal.tasks),
						f.journal.clock/2, f.faults.injected[beforeCommit], f.faults.injected[afterCommit])
				})
			}
		})
	}
}

// A brokenTx is a store whose transactions are given a false view of it.
type brokenTx struct {
	store.Store
	view func(store.Tx) store.Tx
}

func (b brokenTx) Atomically(ctx context.Context, lock store.Lock, fn func(store.Tx) error) error {
	return b.Store.Atomically(ctx, lock, func(tx store.Tx) error { return fn(b.view(tx)) })
}

// uncounted hides the running tasks from the planner.
type uncounted struct{ store.Tx }

func (uncounted) LaneCounts(context.Context, store.LaneQuery) ([]store.LaneCount, error) {
	return nil, nil
}

// revived queues the tasks that were to be cancelled. It leaves those that wait for others, so as to break only one promise.
type revived struct{ store.Tx }

func (r revived) Write(ctx context.Context, w *store.Write) (store.Written, error) {
	for i := range w.Changes {
		if c := &w.Changes[i]; c.Entry != nil && c.Entry.Outcome == task.KindCancelled && !c.Task.IsChained() {
			c.To.State = task.Queued
		}
	}
	return r.Tx.Write(ctx, w)
}

func TestTheAuditNoticesABrokenPromise(t *testing.T) {
	t.Parallel()
	beforeWrite := func(change func(*store.Write)) func(store.Store) store.Store {
		return func(s store.Store) store.Store {
			return broken{s, func(_ context.Context, _ store.Store, w *store.Write) { change(w) }}
		}
	}
	withView := func(view func(store.Tx) store.Tx) func(store.Store) store.Store {
		return func(s store.Store) store.Store { return brokenTx{s, view} }
	}
	for promise, breakIt := range map[string]func(store.Store) store.Store{
		"durability": beforeWrite(func(w *store.Write) {
			if len(w.Insert) > 1 && len(w.Keys) == 0 {
				w.Insert = w.Insert[1:]
			}
		}),
		"attempt bound": beforeWrite(func(w *store.Write) {
			for _, t := range w.Insert {
				t.MaxRetries++
			}
		}),
		"tenant limit": withView(func(tx store.Tx) store.Tx { return uncounted{tx} }),
		"selection":    withView(func(tx store.Tx) store.Tx { return revived{tx} }),
	} {
		t.Run(promise, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(20) {
				db := newSQLite(t)
				open := db.open
				db.open = func() store.Store { return breakIt(open()) }
				if err := newFleet(db, seed).play(t.Context(), seed); err != nil && strings.Contains(err.Error(), promise+":") {
					return
				}
			}
			t.Error("the audit noticed nothing")
		})
	}
}
