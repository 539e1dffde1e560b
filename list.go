package weir

import (
	"context"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/weirqueue/weir/internal/explain"
	"github.com/weirqueue/weir/internal/ledger"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// byID returns the tasks that f names, in its order, and whether it names any.
func (q *Queue) byID(ctx context.Context, f *Filter) (tasks []*task.Task, named bool, err error) {
	const mostByPrefix = 1000
	switch detail := f.query().Detail; {
	case len(f.IDs) > 0:
		tasks, err = q.ledger.Find(ctx, slices.Compact(slices.Sorted(slices.Values(f.IDs))), detail)
	case f.IDPrefix != "":
		tasks, err = q.ledger.Named(ctx, f.IDPrefix, mostByPrefix, detail)
	default:
		return nil, false, f.check()
	}
	slices.SortFunc(tasks, func(a, b *task.Task) int { return int(a.Seq - b.Seq) })
	if f.Newest {
		slices.Reverse(tasks)
	}
	return tasks, true, err
}

func (q *Queue) pages(ctx context.Context, f Filter) iter.Seq2[[]*task.Task, error] {
	return ledger.Filter(func(yield func([]*task.Task, error) bool) {
		switch tasks, named, err := q.byID(ctx, &f); {
		case err != nil:
			yield(nil, err)
		case named:
			ledger.InPages(tasks)(yield)
		default:
			query := f.query()
			if !f.Brief {
				query.Limit = 100 // payloads can be large
			}
			ledger.Pages(ctx, q.ledger.Store, query)(yield)
		}
	}, f.matches)
}

// List yields the tasks that f selects, in the order in which they were
// enqueued. It reads a page at a time, and ends after an error.
func (q *Queue) List(ctx context.Context, f Filter) iter.Seq2[Task, error] {
	return func(yield func(Task, error) bool) {
		for page, err := range q.pages(ctx, f) {
			var views []Task
			if err == nil {
				views, err = q.views(ctx, page, f.Explain)
			}
			if !yieldAll(views, err, yield) {
				return
			}
		}
	}
}

func yieldAll(tasks []Task, err error, yield func(Task, error) bool) bool {
	if err != nil {
		yield(Task{}, err)
		return false
	}
	return !slices.ContainsFunc(tasks, func(t Task) bool { return !yield(t, nil) })
}

func viewAll(tasks []*task.Task) []Task {
	views := make([]Task, len(tasks))
	for i, t := range tasks {
		views[i] = view(t)
	}
	return views
}

func (q *Queue) views(ctx context.Context, tasks []*task.Task, explained bool) ([]Task, error) {
	views := viewAll(tasks)
	if !explained {
		return views, nil
	}
	scene, err := explain.Load(ctx, q.ledger)
	for i := 0; i < len(tasks) && err == nil; i++ {
		views[i].Waiting, views[i].Stranded, err = scene.Task(ctx, tasks[i])
	}
	return views, err
}

// A Page is part of a list.
type Page struct {
	Tasks []Task `json:"tasks"`
	Next  string `json:"next,omitzero"` // the cursor of the next page; empty at the end
}

// Page returns up to limit of the tasks that f selects, from a cursor that is
// empty or an earlier page's Next. It answers quickly, so when few tasks among
// many match, a page can be short or empty and still have a Next.
func (q *Queue) Page(ctx context.Context, f Filter, cursor string, limit int) (Page, error) {
	const searchFor = 50 * time.Millisecond
	query := f.query()
	var err error
	if query.Cursor, err = strconv.ParseInt("0"+cursor, 36, 64); err != nil {
		return Page{}, &InvalidError{Field: "cursor", Problem: "is not one that a page gave"}
	}
	if query.Limit = max(limit, 1); f.Error != "" {
		query.Limit = max(limit, 1000) // most will not match
	}
	tasks, named, err := q.byID(ctx, &f)
	tasks = slices.DeleteFunc(tasks, func(t *task.Task) bool {
		return !f.matches(t) || query.Cursor != 0 && (t.Seq == query.Cursor || t.Seq < query.Cursor != f.Newest)
	})
	var next int64
	for began := time.Now(); !named && err == nil; query.Cursor = next {
		var page store.Page
		page, err = q.ledger.Store.Scan(ctx, query)
		tasks, next = append(tasks, slices.DeleteFunc(page.Tasks, func(t *task.Task) bool { return !f.matches(t) })...), page.Next
		if next == 0 || len(tasks) >= limit || time.Since(began) > searchFor {
			break
		}
	}
	if err != nil {
		return Page{}, err
	}
	if limit = max(limit, 1); len(tasks) > limit {
		tasks, next = tasks[:limit], tasks[limit-1].Seq
	}
	var page Page
	if page.Tasks, err = q.views(ctx, tasks, f.Explain); next != 0 {
		page.Next = strconv.FormatInt(next, 36)
	}
	return page, err
}
