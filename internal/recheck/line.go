package recheck

import (
	"context"
	"maps"
	"slices"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// mostSearched bounds the tasks whose successors one pass reads under the lock, and its walks up a line.
const mostSearched = 5 * lookup.PageSize

// A search is for the successors of a task, direct or not, that are in one line.
type search struct {
	key string
	seq int64
}

// join finds w its place in the line that ends at tail, and returns what is ahead of
// it and what is now last. A replayed task goes ahead of its own successors.
// Behind them, it would wait for them while they wait for it.
func (r *resolver) join(ctx context.Context, w *waiter, tail int64) (ahead int64, last *task.Task, err error) {
	if tail, err = r.nextAhead(ctx, tail); err != nil || tail == 0 || w.RunState.ReplayedAt.IsZero() {
		return tail, w.was, err
	}
	seq, err := r.firstInLine(ctx, search{w.Extras.OrderingKey, w.Seq})
	expiring := func(c task.Change) bool { return c.Task.Seq == seq }
	if err != nil || seq == 0 || slices.ContainsFunc(r.write.Changes, expiring) {
		return tail, w.was, err
	}
	next := r.waiter(seq)
	ahead, next.RunState.Behind, next.Blocker = next.RunState.Behind, w.Seq, w.Seq
	return ahead, r.tasks[tail], nil
}

// firstInLine returns the foremost blocked successor that has its place in the line, or zero.
// It looks past those that have failed, as they may be replayed next.
func (r *resolver) firstInLine(ctx context.Context, s search) (first int64, err error) {
	if first, known := r.searched[s]; known || len(r.searched) >= mostSearched {
		return first, nil
	}
	r.searched[s] = 0
	edges, err := r.tx.Edges(ctx, store.EdgeQuery{From: []store.EdgeCursor{{Seq: s.seq}}, Successors: true, Limit: lookup.PageSize})
	if err != nil {
		return 0, err
	}
	successors := lists.Map(edges, func(edge store.Edge) int64 { return edge.Successor })
	if err := r.load(ctx, slices.Clone(successors)); err != nil {
		return 0, err
	}
	for _, seq := range successors {
		successor := r.tasks[seq]
		if successor == nil || !slices.Contains([]task.State{task.Blocked, task.Cancelled, task.DeadLettered}, successor.State) {
			continue
		}
		if successor.State != task.Blocked || successor.Extras.OrderingKey != s.key || !successor.RunState.InLine {
			if seq, err = r.firstInLine(ctx, search{s.key, seq}); err != nil {
				return 0, err
			}
		}
		if first, err = r.foremost(ctx, first, seq); err != nil {
			return 0, err
		}
	}
	r.searched[s] = first
	return first, nil
}

// foremost returns whichever of two tasks is further up their line. Zero is no task.
func (r *resolver) foremost(ctx context.Context, a, b int64) (_ int64, err error) {
	older, newer := min(a, b), max(a, b)
	if older == 0 || older == newer {
		return newer, nil
	}
	if r.tasks[older].RunState.ReplayedAt.IsZero() {
		return older, nil
	}
	// Walking up from each by turns costs no more than the distance between them.
	from, at := [2]int64{older, newer}, [2]int64{older, newer}
	for step := range mostSearched {
		i, other := step%2, 1-step%2
		at[i], err = r.nextAhead(ctx, r.tasks[at[i]].RunState.Behind)
		switch at[i] {
		case 0:
			return from[i], err
		case from[other]:
			return from[other], nil
		}
	}
	return older, nil
}

// resolveLines keeps the tasks under an ordering key in a line, each behind the
// one before. Places are given here, under the lock, rather than at enqueue,
// where two producers' commits could cross.
func (r *resolver) resolveLines(ctx context.Context, waiters []*waiter) error {
	var names []string
	var ahead []int64
	for _, w := range waiters {
		if w.Extras.OrderingKey != "" && !w.RunState.InLine {
			names = append(names, task.OrderingKeyPrefix+w.Extras.OrderingKey)
		}
		ahead = append(ahead, w.RunState.Behind)
	}
	tails, err := lookup.Keys(ctx, r.tx, names)
	if err != nil {
		return err
	}
	for _, tail := range tails {
		ahead = append(ahead, tail.Seq)
	}
	if err := r.load(ctx, ahead); err != nil {
		return err
	}
	newTails := map[string]store.KeyPut{}
	for _, w := range waiters {
		if w.Extras.OrderingKey == "" {
			continue
		}
		from := w.RunState.Behind
		name := task.OrderingKeyPrefix + w.Extras.OrderingKey
		if !w.RunState.InLine {
			from = tails[name].Seq
			if put, ok := newTails[name]; ok {
				from = put.Task.Seq
			}
			var last *task.Task
			if from, last, err = r.join(ctx, w, from); err != nil {
				return err
			}
			newTails[name] = store.KeyPut{Name: name, Task: last, Replaces: tails[name].Nonce}
		}
		if w.Blocker, err = r.nextAhead(ctx, from); err != nil {
			return err
		}
		w.RunState.InLine, w.RunState.Behind = true, w.Blocker
	}
	r.write.Keys = slices.Collect(maps.Values(newTails))
	return nil
}

// nextAhead walks up a line, past those that have left it, to the first task that has yet to succeed.
//
// In a damaged store, those that have left can form a circle. It leads to no task, and must not hold the lock for ever.
func (r *resolver) nextAhead(ctx context.Context, seq int64) (int64, error) {
	for passed := 0; seq != 0 && passed <= len(r.tasks); passed++ {
		if err := r.load(ctx, []int64{seq}); err != nil {
			return 0, err
		}
		t := r.tasks[seq]
		if t == nil || t.State == task.Succeeded {
			return 0, nil
		}
		if !t.OutOfLine() {
			return seq, nil
		}
		seq = t.RunState.Behind
	}
	return 0, nil
}

// FirstUnfinished returns the first task that still holds up a line, starting at seq and walking ahead, or zero.
func FirstUnfinished(ctx context.Context, tx store.Tx, seq int64) (int64, error) {
	return newResolver(tx).nextAhead(ctx, seq)
}

// OnlyLinks returns the seqs of those tasks that are their line's only link to a task further ahead.
func OnlyLinks(ctx context.Context, tx store.Tx, tasks []*task.Task) (map[int64]bool, error) {
	r, links := newResolver(tx), map[int64]bool{}
	for _, t := range tasks {
		ahead, err := r.nextAhead(ctx, t.RunState.Behind)
		if err != nil {
			return nil, err
		}
		if ahead != 0 {
			links[t.Seq] = true
		}
		if t.Extras.OrderingKey != "" { // the next in line need not walk the same way again
			shortcut := *t
			shortcut.RunState.Behind = ahead
			r.tasks[t.Seq] = &shortcut
		}
	}
	return links, nil
}
