package prune

import (
	"cmp"
	"context"
	"slices"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/recheck"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// splitNeeded sets apart the tasks that others still need.
func splitNeeded(ctx context.Context, tx store.Tx, tasks []*task.Task) (going []*task.Task, needed []keptTask, err error) {
	for _, rule := range []struct {
		reason Reason
		find   func(context.Context, store.Tx, []*task.Task) (map[int64]bool, error)
	}{{HasDependent, withOpenSuccessors}, {LinksLine, recheck.OnlyLinks}, {OpenParent, withOpenParents}} {
		found, err := rule.find(ctx, tx, tasks)
		if err != nil {
			return nil, nil, err
		}
		tasks = slices.DeleteFunc(tasks, func(t *task.Task) bool {
			if found[t.Seq] {
				needed = append(needed, keep(t, rule.reason))
			}
			return found[t.Seq]
		})
	}
	if len(needed) == 0 {
		return tasks, nil, nil
	}
	going, more, err := splitNeeded(ctx, tx, tasks) // a task that stays may need others
	return going, append(needed, more...), err
}

func withOpenSuccessors(ctx context.Context, tx store.Tx, tasks []*task.Task) (map[int64]bool, error) {
	needed, going := map[int64]bool{}, map[int64]bool{}
	query := store.EdgeQuery{Successors: true, Limit: 64}
	for _, t := range tasks {
		query.From = append(query.From, store.EdgeCursor{Seq: t.Seq})
		going[t.Seq] = true
	}
	predecessorsOf := map[int64][]int64{} // of successors that may yet run, unless they go too
	for len(query.From) > 0 {
		edges, err := tx.Edges(ctx, query)
		if err != nil {
			return nil, err
		}
		seqs := lists.Map(edges, func(edge store.Edge) int64 { return edge.Successor })
		successors, err := lookup.BySeq(ctx, tx, seqs, store.Brief)
		if err != nil {
			return nil, err
		}
		last := map[int64]int64{}
		for _, edge := range edges {
			last[edge.Predecessor] = edge.Successor
			if successor := successors[edge.Successor]; successor != nil && successor.State != task.Succeeded {
				predecessorsOf[edge.Successor] = append(predecessorsOf[edge.Successor], edge.Predecessor)
			}
		}
		query.From = query.From[:0]
		for predecessor, successor := range last {
			query.From = append(query.From, store.EdgeCursor{Seq: predecessor, After: successor})
		}
	}
	var staying []int64
	for successor := range predecessorsOf {
		if !going[successor] {
			staying = append(staying, successor)
		}
	}
	for i := 0; i < len(staying); i++ {
		for _, predecessor := range predecessorsOf[staying[i]] {
			if !needed[predecessor] {
				needed[predecessor], staying = true, append(staying, predecessor)
			}
		}
	}
	return needed, nil
}

// withOpenParents returns the seqs of the children among tasks whose parent stays, and has not succeeded.
// That parent still needs their results, or their keys to keep it from adding them again.
func withOpenParents(ctx context.Context, tx store.Tx, tasks []*task.Task) (map[int64]bool, error) {
	children := slices.DeleteFunc(slices.Clone(tasks), func(t *task.Task) bool { return t.Extras.Parent == "" })
	slices.SortFunc(children, func(a, b *task.Task) int { return cmp.Compare(a.Seq, b.Seq) }) // a parent is older than its children
	parents, err := lookup.Parents(ctx, tx, children)
	if err != nil {
		return nil, err
	}
	needed, going := map[int64]bool{}, map[int64]bool{}
	for _, t := range tasks {
		going[t.Seq] = true
	}
	for i, parent := range parents {
		if parent != nil && parent.State != task.Succeeded && (!going[parent.Seq] || needed[parent.Seq]) {
			needed[children[i].Seq] = true
		}
	}
	return needed, nil
}
