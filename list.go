package weir

import (
	"context"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/weirqueue/weir/internal/explain"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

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
	for _, t := range tasks {
		if !yield(t, nil) {
			return false
		}
	}
	return true
}

func (q *Queue) views(ctx context.Context, tasks []*task.Task, explained bool) ([]Task, error) {
	views := lists.Map(tasks, view)
	if err := q.addProgress(ctx, tasks, views); err != nil || !explained {
		return views, err
	}
	scene, err := explain.Load(ctx, q.node)
	for i := 0; i < len(tasks) && err == nil; i++ {
		err = views[i].explain(ctx, scene, tasks[i])
	}
	return views, err
}

func bytesOf(tasks []*task.Task) (bytes int) {
	for _, t := range tasks {
		bytes += len(t.Payload) + len(t.Result)
	}
	return bytes
}

// A Page is part of a list.
type Page struct {
	Tasks []Task `json:"tasks"`         // the tasks on this page
	Next  string `json:"next,omitzero"` // the cursor of the next page, or empty at the end
}

// Page returns up to limit of the tasks that f selects, from a cursor that is
// empty or an earlier page's Next. It answers quickly, so when few tasks among
// many match, a page can be short or empty and still have a Next. A page of
// large tasks is short too: it ends once their payloads and results reach 4 MiB.
func (q *Queue) Page(ctx context.Context, f Filter, cursor string, limit int) (Page, error) {
	const (
		searchFor    = 50 * time.Millisecond
		mostByPrefix = 20_000 // each page reads all these ids; a commoner prefix is soon met by a scan
	)
	query := f.query()
	var err error
	if query.Cursor, err = strconv.ParseInt("0"+cursor, 36, 64); err != nil {
		return Page{}, &InvalidError{Field: "cursor", Problem: "is not one that a page gave"}
	}
	query.Limit = max(limit, 1)
	if f.Error != "" || (f.IDPrefix != "" || f.Worker != "") && f.Brief {
		query.Limit = max(limit, 1000) // most may not match
	}
	scanner, err := q.scanner(ctx, &f, mostByPrefix)
	var tasks []*task.Task
	var next int64
	for began := time.Now(); err == nil; query.Cursor = next {
		var page store.Page
		page, err = scanner.Scan(ctx, query)
		tasks, next = append(tasks, slices.DeleteFunc(page.Tasks, func(t *task.Task) bool { return !f.matches(t) })...), page.Next
		if next == 0 || len(tasks) >= limit || bytesOf(tasks) >= store.PageBytes || time.Since(began) > searchFor {
			break
		}
	}
	if err != nil {
		return Page{}, err
	}
	limit = max(limit, 1)
	if len(tasks) > limit {
		tasks, next = tasks[:limit], tasks[limit-1].Seq
	}
	var page Page
	page.Tasks, err = q.views(ctx, tasks, f.Explain)
	if next != 0 {
		page.Next = strconv.FormatInt(next, 36)
	}
	return page, err
}
