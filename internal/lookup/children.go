package lookup

import (
	"context"
	"iter"
	"slices"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// ChildSeqs returns the seqs of a task's children, in the order in which they were added.
func ChildSeqs(ctx context.Context, tx store.BaseTx, parent *task.Task) ([]int64, error) {
	var seqs []int64
	for key, err := range KeysByPrefix(ctx, tx, parent.ChildPrefix()) {
		if err != nil {
			return nil, err
		}
		seqs = append(seqs, key.Seq)
	}
	slices.Sort(seqs)
	return seqs, nil
}

// Children yields a task's children a page at a time, in the order in which they were added.
func Children(ctx context.Context, tx store.Tx, parent *task.Task, detail store.Detail) iter.Seq2[[]*task.Task, error] {
	return func(yield func([]*task.Task, error) bool) {
		seqs, err := ChildSeqs(ctx, tx, parent)
		if err != nil {
			yield(nil, err)
		}
		for len(seqs) > 0 {
			var children []*task.Task
			page, err := FitPage(ctx, tx, seqs[:min(len(seqs), PageSize)], detail)
			if err == nil {
				children, err = tx.Tasks(ctx, page, detail)
			}
			if !yield(children, err) || err != nil {
				return
			}
			seqs = seqs[len(page):]
		}
	}
}

// CountChildren counts a task's children by state.
func CountChildren(ctx context.Context, tx store.Tx, parent *task.Task) (counts task.Counts, err error) {
	for page, err := range Children(ctx, tx, parent, store.Brief) {
		if err != nil {
			return counts, err
		}
		for _, child := range page {
			counts[child.State]++
		}
	}
	return counts, nil
}

// ActiveDescendant returns a descendant of the tasks that has not ended and waits for no other task, or nil.
func ActiveDescendant(ctx context.Context, tx store.BaseTx, tasks []*task.Task) (*task.Task, error) {
	allDone := func(t *task.Task) bool { return !t.HasChildren() || t.State == task.Succeeded }
	active := func(t *task.Task) bool { return !t.State.Finished() && t.Blocker == 0 }
	for parents := slices.DeleteFunc(slices.Clone(tasks), allDone); len(parents) > 0; parents = parents[1:] {
		seqs, err := ChildSeqs(ctx, tx, parents[0])
		if err != nil {
			return nil, err
		}
		slices.Reverse(seqs) // the newest is likely to end last
		for page := range slices.Chunk(seqs, PageSize) {
			children, err := tx.Tasks(ctx, page, store.Brief)
			if err != nil {
				return nil, err
			}
			if i := slices.IndexFunc(children, active); i >= 0 {
				return children[i], nil
			}
			parents = append(parents, slices.DeleteFunc(children, allDone)...)
		}
	}
	return nil, nil
}

// Parents returns the parent of each of the children, in order, and nil for each that was pruned.
func Parents(ctx context.Context, tx store.BaseTx, children []*task.Task) ([]*task.Task, error) {
	ids := make([]string, len(children))
	for i, child := range children {
		ids[i] = child.Extras.Parent
	}
	parents, err := ByID(ctx, tx, ids, store.Brief)
	for i, parent := range parents {
		if parent != nil && !children[i].IsChildOf(parent) {
			parents[i] = nil
		}
	}
	return parents, err
}
