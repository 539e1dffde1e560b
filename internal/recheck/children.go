package recheck

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// mostChildren is about how many children one pass reads under the lock. The next pass goes on from there.
const mostChildren = 5 * lookup.PageSize

// A parent is a waiter that waits for its children.
type parent struct {
	*waiter
	keys    []store.Key // of its next children
	allOver bool        // it has passed them all, and now looks for the first that did not succeed
}

// resolveChildren takes each parent past the children that have ended.
//
// Their keys are hashes, so the first unfinished child is a random one. A parent of n
// children is therefore woken about ln n times, and not for each of them.
func (r *resolver) resolveChildren(ctx context.Context) error {
	var parents []*parent
	for _, w := range r.waiters {
		if !w.WaitsForChildren() {
			continue
		}
		parents, w.RunState.Children.Stranded = append(parents, &parent{waiter: w}), false
		if err := r.leaveLine(ctx, w); err != nil {
			return err
		}
	}
	for limit, read := 4, 0; len(parents) > 0; limit = min(4*limit, lookup.PageSize) {
		turn, keys, err := r.readTurn(ctx, parents, limit, mostChildren-read)
		if err != nil {
			return err
		}
		read += keys
		parents = parents[:0]
		for _, p := range turn {
			more, err := r.passChildren(ctx, p, limit)
			if err != nil {
				return err
			}
			if more {
				parents = append(parents, p)
			}
		}
	}
	return nil
}

// readTurn reads up to limit more children of each parent. After about most children, it puts off the other parents.
// It returns the parents that go on, and how many children it read.
func (r *resolver) readTurn(ctx context.Context, parents []*parent, limit, most int) (turn []*parent, read int, err error) {
	var seqs []int64
	for some := range slices.Chunk(parents, lookup.PageSize/limit) {
		first := len(turn)
		for _, p := range some {
			if len(seqs) >= most && !p.allOver {
				r.putOff(p.waiter)
			} else {
				turn = append(turn, p)
			}
		}
		keys, err := r.readKeys(ctx, turn[first:], limit)
		if err != nil {
			return nil, 0, err
		}
		for _, key := range keys {
			seqs = append(seqs, key.Seq)
		}
	}
	return turn, len(seqs), r.load(ctx, seqs)
}

// readKeys gives each parent the keys of up to limit more children, in one query, and returns them all.
func (r *resolver) readKeys(ctx context.Context, parents []*parent, limit int) ([]store.Key, error) {
	if len(parents) == 0 {
		return nil, nil
	}
	ranges := lists.Map(parents, func(p *parent) store.KeyRange {
		return store.KeyRange{Prefix: p.ChildPrefix(), After: p.RunState.Children.Over}
	})
	all, err := r.tx.Keys(ctx, store.KeyQuery{Ranges: ranges, Limit: limit})
	rest := all
	for i, p := range parents {
		own := 0
		for own < min(len(rest), limit) && strings.HasPrefix(rest[own].Name, ranges[i].Prefix) {
			own++
		}
		p.keys, rest = rest[:own], rest[own:]
	}
	return all, err
}

// passChildren takes p past as many of its keys as it can, and reports whether it needs more.
// It passes a failure while other children may still run, so that what runs always does not start early.
func (r *resolver) passChildren(ctx context.Context, p *parent, limit int) (more bool, err error) {
	state := &p.RunState.Children
	for _, key := range p.keys {
		child := r.tasks[key.Seq]
		succeeded := child == nil || child.State == task.Succeeded
		if !succeeded && !child.RunState.Children.Stranded {
			if p.Blocker, err = r.untilOver(ctx, p.waiter, child, 0); p.Blocker != 0 || err != nil {
				return false, err
			}
		}
		if !succeeded && p.allOver {
			p.Blocker, state.Stranded = child.Seq, true
			return false, r.wake(ctx, p.Seq)
		}
		if succeeded && state.Succeeded == state.Over {
			state.Succeeded = key.Name
		}
		state.Over = key.Name
	}
	if len(p.keys) == limit || state.Succeeded == state.Over {
		return len(p.keys) == limit, nil
	}
	p.allOver, state.Over = true, state.Succeeded
	return true, nil
}

// leaveLine frees the ordering key of a parent whose handler has succeeded. Its children may be in line behind it.
func (r *resolver) leaveLine(ctx context.Context, w *waiter) error {
	if !w.RunState.Children.Handled || !w.RunState.InLine {
		return nil
	}
	w.RunState.InLine = false
	return r.wake(ctx, w.Seq)
}

// wake sets a recheck for each task that blocker blocks, as a store does when a task ends.
func (r *resolver) wake(ctx context.Context, blocker int64) error {
	r.woken[blocker] = true
	for page, err := range lookup.Pages(ctx, r.tx, store.Query{States: []task.State{task.Blocked}, Blocker: blocker}) {
		if err != nil {
			return err
		}
		for _, t := range page {
			r.write.Rechecks = append(r.write.Rechecks, store.RecheckPut{At: store.AtOnce, Task: t})
		}
	}
	return nil
}

// putOff leaves a waiter blocked until the next pass.
func (r *resolver) putOff(w *waiter) {
	w.undecided = true
	r.lookAgain(w)
}

// liveDescendant returns a task to wait for while any descendant of a failed task may still run, or zero.
func (r *resolver) liveDescendant(ctx context.Context, w *waiter, failed *task.Task, depth int) (int64, error) {
	for page, err := range lookup.Children(ctx, r.tx, failed, store.Brief) {
		if err != nil {
			return 0, err
		}
		for _, child := range slices.Backward(page) { // the newest is likely to end last
			if known := r.tasks[child.Seq]; known != nil {
				child = known
			}
			if blocker, err := r.untilOver(ctx, w, child, depth); blocker != 0 || err != nil {
				return blocker, err
			}
		}
	}
	return 0, nil
}

// succeedParents returns the changes for parents that have nothing left to wait for. It puts off
// those whose results do not fit in a page.
func (r *resolver) succeedParents(ctx context.Context, now time.Time) (map[int64]task.Change, error) {
	done := slices.DeleteFunc(slices.Clone(r.waiters), func(w *waiter) bool { return !w.free() || !w.RunState.Children.Handled })
	if len(done) == 0 {
		return nil, nil
	}
	seqs, err := lookup.FitPage(ctx, r.tx, lists.Map(done, func(w *waiter) int64 { return w.Seq }), store.Full)
	if err != nil {
		return nil, err
	}
	for _, w := range done[len(seqs):] {
		r.putOff(w)
	}
	histories, err := r.tx.History(ctx, seqs)
	changes := make(map[int64]task.Change, len(seqs))
	for _, w := range done[:len(seqs)] {
		changes[w.Seq] = task.SucceedParent(&w.Task, histories[w.Seq], now)
	}
	return changes, err
}
