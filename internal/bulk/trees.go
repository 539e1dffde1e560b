package bulk

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// A Descent changes the descendants of the tasks that it is shown.
type Descent struct {
	parents []*task.Task // whose children have yet to be changed
	seen    map[int64]bool
}

// Add has the descent go through t's descendants, if it has any that have not succeeded.
func (d *Descent) Add(t *task.Task) {
	if !t.HasChildren() || t.State == task.Succeeded || d.seen[t.Seq] {
		return
	}
	if d.seen == nil {
		d.seen = map[int64]bool{}
	}
	d.seen[t.Seq], d.parents = true, append(d.parents, &task.Task{Seq: t.Seq, Nonce: t.Nonce})
}

// Change applies decide to the descendants, from the top down, and returns how many it changed.
// A task's children are listed after its own change is committed, so a cancelled task cannot add one unseen.
// It goes on after ctx has ended, since the tasks at the top have been changed by then.
func (d *Descent) Change(ctx context.Context, node *node.Node, decide Decision) (int, error) {
	return d.change(context.WithoutCancel(ctx), node, decide)
}

func (d *Descent) change(ctx context.Context, node *node.Node, decide Decision) (int, error) {
	if len(d.parents) == 0 {
		return 0, nil
	}
	all := lookup.Selection{Pages: d.pages(ctx, node.Store), Matches: func(*task.Task) bool { return true }}
	return changeAll(ctx, node, all, func(t *task.Task, now time.Time) (task.Change, bool) {
		d.Add(t)
		return decide(t, now)
	}, nil)
}

// pages yields the children of the tasks that are added, before or meanwhile. Only their seqs are set.
func (d *Descent) pages(ctx context.Context, s store.Store) iter.Seq2[[]*task.Task, error] {
	return func(yield func([]*task.Task, error) bool) {
		var children []*task.Task
		for len(d.parents)+len(children) > 0 {
			for ; len(d.parents) > 0 && len(children) < lookup.PageSize; d.parents = d.parents[1:] {
				seqs, err := lookup.ChildSeqs(ctx, s, d.parents[0])
				if err != nil {
					yield(nil, err)
					return
				}
				for _, seq := range seqs {
					children = append(children, &task.Task{Seq: seq})
				}
			}
			page := children[:min(len(children), lookup.PageSize)]
			children = children[len(page):]
			if len(page) > 0 && !yield(page, nil) {
				return
			}
		}
	}
}

// ChangeTrees applies decide to the selected tasks, and then to the descendants of those that it changed.
func ChangeTrees(ctx context.Context, node *node.Node, selected lookup.Selection, decide Decision) (int, error) {
	var d Descent
	n, err := changeAll(ctx, node, selected, func(t *task.Task, now time.Time) (task.Change, bool) {
		c, ok := decide(t, now)
		if ok {
			d.Add(t)
		}
		return c, ok
	}, nil)
	more, descentErr := d.Change(ctx, node, decide)
	return n + more, cmp.Or(err, descentErr)
}
