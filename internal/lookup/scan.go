package lookup

import (
	"context"
	"iter"
	"slices"

	"github.com/weirqueue/weir/internal/audit"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// PageSize is how many tasks a long job takes at a time: enough to spread the
// cost of a commit, and few enough that workers hardly notice the lock.
const PageSize = 1000

// A Scanner reads tasks a page at a time, as a store does.
type Scanner interface {
	Scan(ctx context.Context, q store.Query) (store.Page, error)
}

// A Selection is tasks that were found without a lock. Each may have changed
// since, so a bulk change asks Matches again under its lock.
type Selection struct {
	Pages   iter.Seq2[[]*task.Task, error]
	Matches func(*task.Task) bool
	Audit   *audit.Entry // if set, each commit that changes some of the tasks records this
}

// Lock is that of a transaction that changes some of the tasks.
func (s *Selection) Lock() store.Lock {
	if s.Audit == nil {
		return store.LockTasks
	}
	return store.LockTasks | store.LockDocs
}

// Record tells the audit log that tx has changed so many of the tasks.
func (s *Selection) Record(ctx context.Context, tx store.Tx, changed int) error {
	if s.Audit == nil || changed == 0 {
		return nil
	}
	s.Audit.Count = changed
	return s.Audit.Record(ctx, tx)
}

// Pages yields each page of a scan. No page is empty.
func Pages(ctx context.Context, tx Scanner, q store.Query) iter.Seq2[[]*task.Task, error] {
	if q.Limit == 0 {
		q.Limit = PageSize
	}
	return func(yield func([]*task.Task, error) bool) {
		for q := q; ; {
			page, err := tx.Scan(ctx, q)
			if (err != nil || len(page.Tasks) > 0) && !yield(page.Tasks, err) {
				return
			}
			q.Cursor = page.Next
			if err != nil || page.Next == 0 {
				return
			}
		}
	}
}

// Filter keeps the tasks for which keep holds.
func Filter(pages iter.Seq2[[]*task.Task, error], keep func(*task.Task) bool) iter.Seq2[[]*task.Task, error] {
	return func(yield func([]*task.Task, error) bool) {
		for page, err := range pages {
			page = slices.DeleteFunc(page, func(t *task.Task) bool { return !keep(t) })
			if (err != nil || len(page) > 0) && !yield(page, err) {
				return
			}
		}
	}
}

// Linked yields the tasks that one comes after or, if successors is set, that come after it.
func Linked(ctx context.Context, tx store.Tx, seq int64, successors bool, detail store.Detail) iter.Seq2[[]*task.Task, error] {
	return func(yield func([]*task.Task, error) bool) {
		for after := int64(0); ; {
			edges, err := tx.Edges(ctx, store.EdgeQuery{From: []store.EdgeCursor{{Seq: seq, After: after}}, Successors: successors, Limit: PageSize})
			if err != nil {
				yield(nil, err)
			}
			if len(edges) == 0 {
				return
			}
			seqs := make([]int64, len(edges))
			for i, edge := range edges {
				seqs[i] = edge.Predecessor
				if successors {
					seqs[i] = edge.Successor
				}
			}
			var tasks []*task.Task
			if seqs, err = FitPage(ctx, tx, seqs, detail); err == nil {
				after = seqs[len(seqs)-1]
				tasks, err = tx.Tasks(ctx, seqs, detail)
			}
			if !yield(tasks, err) || err != nil || len(seqs) == len(edges) && len(edges) < PageSize {
				return
			}
		}
	}
}

// FitPage returns as many of the first seqs as may be read at once in such detail.
func FitPage(ctx context.Context, tx store.Tx, seqs []int64, detail store.Detail) ([]int64, error) {
	if detail == store.Brief {
		return seqs, nil
	}
	n, err := tx.Fit(ctx, seqs)
	return seqs[:n], err
}

// Count adds up the lanes that match a pattern.
func Count(ctx context.Context, tx store.QueueReader, pattern task.Lane) (task.Counts, error) {
	lanes, err := tx.LaneCounts(ctx, store.LaneQuery{Lane: pattern, Summed: true})
	return store.Total(lanes), err
}
