package weir

import (
	"context"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirqueue/weir/internal/explain"
	"github.com/weirqueue/weir/internal/ledger"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// A Filter selects the tasks that meet all of its non-zero fields.
type Filter struct {
	IDs         []string // each must exist
	IDPrefix    string   // of an id that the user gave; the first 1,000 are looked at
	States      []State
	Queue       string
	Type        string
	Dependency  string
	Tenant      string
	Batch       string
	Cause       string    // dead letters with exactly this Cause
	Error       string    // text in the last error, in either case
	EndedBefore time.Time // finished tasks only

	Newest  bool // list the last enqueued first
	Brief   bool // leave out payloads and results
	Explain bool // fill in Waiting
}

func (f *Filter) lane() task.Lane {
	return task.Lane{Queue: f.Queue, Type: f.Type, Dependency: f.Dependency, Tenant: f.Tenant, Batch: f.Batch}
}

func (f *Filter) query() store.Query {
	query := store.Query{States: f.States, Lane: f.lane(), Cause: f.Cause, EndedBefore: f.EndedBefore, Newest: f.Newest, Detail: store.Full}
	if f.Brief {
		query.Detail = store.Brief
	}
	if f.Cause != "" {
		query.States = []State{DeadLettered}
	} else if !f.EndedBefore.IsZero() && (len(f.States) == 0 || slices.ContainsFunc(f.States, unfinished)) {
		query.States = slices.DeleteFunc(States(), unfinished)
	}
	return query
}

func unfinished(s State) bool { return !s.Finished() }

func (f *Filter) matches(t *task.Task) bool {
	return (len(f.States) == 0 || slices.Contains(f.States, t.State)) && t.Lane.Matches(f.lane()) &&
		(f.Cause == "" || t.Cause == f.Cause) && strings.HasPrefix(t.Name, f.IDPrefix) &&
		(f.EndedBefore.IsZero() || t.State.Finished() && t.EndedAt.Before(f.EndedBefore)) &&
		(f.Error == "" || strings.Contains(strings.ToLower(t.Trail.Error), strings.ToLower(f.Error)))
}

// check refuses text that no task can hold, and that a database may not take as a parameter.
func (f *Filter) check() error {
	for field, text := range map[string]string{
		"queue": f.Queue, "type": f.Type, "dependency": f.Dependency, "tenant": f.Tenant, "batch": f.Batch,
		"cause": strings.ReplaceAll(f.Cause, "\t", " "),
	} {
		if err := task.CheckName(field, text, task.MaxKeyLength); err != nil {
			return err
		}
	}
	return nil
}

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
		views[i].Waiting, err = scene.Task(ctx, tasks[i])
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
