package recheck

import (
	"context"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// A resolver finds what blocked tasks are waiting for. A task waits for one
// other at a time, and remembers how far it has got, so that the work is linear
// however wide the fan-in and however long the line.
type resolver struct {
	tx    store.Tx
	tasks map[int64]*task.Task // nil for one that is gone
	write store.Write

	waiters  []*waiter
	bySeq    map[int64]*waiter
	searched map[search]int64
	woken    map[int64]bool // the blockers whose waiters must be looked at again
}

// A waiter is the working copy of a blocked task.
type waiter struct {
	task.Task
	was         *task.Task
	lacksSignal bool
	undecided   bool // the next pass goes on with it
}

// free reports whether the waiter has nothing left to wait for.
func (w *waiter) free() bool { return w.Blocker == 0 && !w.lacksSignal && !w.undecided }

func newResolver(tx store.Tx) *resolver {
	return &resolver{tx: tx, tasks: map[int64]*task.Task{}, bySeq: map[int64]*waiter{}, searched: map[search]int64{}, woken: map[int64]bool{}}
}

// waiter makes a loaded task one of the waiters, if it is not yet.
func (r *resolver) waiter(seq int64) *waiter {
	w := r.bySeq[seq]
	if w == nil {
		w = &waiter{Task: *r.tasks[seq], was: r.tasks[seq]}
		w.Blocker = 0
		r.tasks[seq], r.bySeq[seq], r.waiters = &w.Task, w, append(r.waiters, w)
	}
	return w
}

func (r *resolver) load(ctx context.Context, seqs []int64) error {
	seqs = slices.DeleteFunc(seqs, func(seq int64) bool {
		_, known := r.tasks[seq]
		return known || seq == 0
	})
	found, err := lookup.BySeq(ctx, r.tx, seqs, store.Brief)
	for _, seq := range seqs {
		r.tasks[seq] = found[seq]
	}
	return err
}

// resolve sets each waiter's Blocker, or leaves it zero if the task may go.
func (r *resolver) resolve(ctx context.Context) error {
	if err := r.resolveLines(ctx, slices.DeleteFunc(slices.Clone(r.waiters), (*waiter).WaitsForChildren)); err != nil {
		return err
	}
	var successors []*waiter
	for _, w := range r.waiters {
		// One that has started is past its predecessors, even if an import has forgotten that.
		if w.Blocker == 0 && w.Extras.Predecessors > 0 && !w.WaitsForChildren() && !w.WaitsInHandler() {
			successors = append(successors, w)
		}
	}
	// Most tasks stop at one of their next few predecessors, so look further only when needed.
	for limit := 4; len(successors) > 0; limit = min(4*limit, 4*lookup.PageSize) {
		var err error
		if successors, err = r.passPredecessors(ctx, successors, limit); err != nil {
			return err
		}
	}
	if err := r.resolveChildren(ctx); err != nil {
		return err
	}
	return r.resolveSignals(ctx)
}

// passPredecessors takes each waiter past up to limit predecessors, and returns those that have more.
func (r *resolver) passPredecessors(ctx context.Context, waiters []*waiter, limit int) ([]*waiter, error) {
	query := store.EdgeQuery{Limit: limit}
	for _, w := range waiters {
		query.From = append(query.From, store.EdgeCursor{Seq: w.Seq, After: w.RunState.Cleared})
	}
	edges, err := r.tx.Edges(ctx, query)
	if err != nil {
		return nil, err
	}
	predecessors := map[int64][]int64{}
	all := make([]int64, len(edges))
	for i, edge := range edges {
		predecessors[edge.Successor], all[i] = append(predecessors[edge.Successor], edge.Predecessor), edge.Predecessor
	}
	if err := r.load(ctx, all); err != nil {
		return nil, err
	}
	var more []*waiter
	for _, w := range waiters {
		for _, predecessor := range predecessors[w.Seq] {
			if w.Blocker, err = r.blockerFor(ctx, w, predecessor); err != nil {
				return nil, err
			} else if w.Blocker != 0 {
				break
			}
			w.RunState.Cleared = predecessor
		}
		if w.Blocker == 0 && len(predecessors[w.Seq]) == limit {
			more = append(more, w)
		}
	}
	return more, nil
}

// blockerFor is the task that w must wait for because of a predecessor, or zero.
func (r *resolver) blockerFor(ctx context.Context, w *waiter, predecessor int64) (int64, error) {
	t := r.tasks[predecessor]
	switch {
	case w.Extras.RunAlways:
		return r.untilOver(ctx, w, t, 0)
	case w.Clears(t):
		return 0, nil
	}
	return predecessor, nil
}

// untilOver returns the task that w must wait for until t is over, or zero. A task is over when it
// has ended or is stuck behind a failure, and none of its descendants may still run.
//
// A stuck task will not end by itself, so w waits for the last task in the chain of blockers.
func (r *resolver) untilOver(ctx context.Context, w *waiter, t *task.Task, depth int) (int64, error) {
	const deepest = 100 // or a long chain would cost its length at each step
	for ; t != nil && !t.State.Finished(); depth++ {
		switch {
		case t.State != task.Blocked || t.OutlastsFailure():
			return t.Seq, nil
		case depth >= deepest && t.RunState.Children.Stranded:
			return 0, nil
		case depth >= deepest || t.Blocker == 0 && t.RunState.Wait != nil: // no failure holds up one that awaits a signal
			return t.Seq, nil //nolint:nilerr // a wait is no failure
		}
		if err := r.load(ctx, []int64{t.Blocker}); err != nil {
			return 0, err
		}
		next := r.tasks[t.Blocker]
		if t.Blocker == 0 || next != nil && t.Passes(next) { // t has yet to be moved on
			r.lookAgain(w)
			return t.Seq, nil
		}
		t = next
	}
	if t == nil || t.State == task.Succeeded || !t.HasChildren() || depth >= deepest {
		return 0, nil
	}
	return r.liveDescendant(ctx, w, t, depth+1)
}

// lookAgain sets a recheck for w, after those that are due at once.
func (r *resolver) lookAgain(w *waiter) {
	r.write.Rechecks = append(r.write.Rechecks, store.RecheckPut{At: store.AtOnce.Add(time.Microsecond), Task: w.was})
}
