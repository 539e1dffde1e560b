package weir

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"math"
	"reflect"
	"slices"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/worker"
)

// selection is the tasks that f selects, for a change that checks each again under its lock.
func (q *Queue) selection(ctx context.Context, f Filter) lookup.Selection {
	f.Brief = true
	if f.Worker == "" {
		return lookup.Selection{Pages: q.pages(ctx, f), Matches: f.matches}
	}
	// A task that has begun or ended an attempt since it was selected may be another worker's.
	type attempt struct {
		entries int
		worker  string
	}
	seen := map[int64]attempt{}
	note := func(t *task.Task) bool {
		seen[t.Seq] = attempt{t.RunState.Entries, t.Worker}
		return true
	}
	return lookup.Selection{Pages: lookup.Filter(q.pages(ctx, f), note), Matches: func(t *task.Task) bool {
		return f.matches(t) && (t.Worker == f.Worker || seen[t.Seq] == attempt{t.RunState.Entries, t.Worker})
	}}
}

// pages yields the tasks that f selects. No page is empty.
func (q *Queue) pages(ctx context.Context, f Filter) iter.Seq2[[]*task.Task, error] {
	matching := lookup.Filter(func(yield func([]*task.Task, error) bool) {
		scanner, err := q.scanner(ctx, &f, math.MaxInt)
		if err != nil {
			yield(nil, err)
			return
		}
		lookup.Pages(ctx, scanner, f.query())(yield)
	}, f.matches)
	return func(yield func([]*task.Task, error) bool) {
		left := cmp.Or(f.Limit, math.MaxInt)
		for page, err := range matching {
			if len(page) > left {
				page = page[:left]
			}
			left -= len(page)
			if !yield(page, err) || left == 0 {
				return
			}
		}
	}
}

// CountMatches counts the tasks that f selects. It is quick if f has only states, a queue,
// a type, a dependency, a tenant or a batch. Otherwise it reads the tasks.
func (q *Queue) CountMatches(ctx context.Context, f Filter) (counts Counts, err error) {
	f.Brief = true
	byLane := Filter{States: f.States, Queue: f.Queue, Type: f.Type, Dependency: f.Dependency, Tenant: f.Tenant, Batch: f.Batch, Brief: true}
	if reflect.DeepEqual(f, byLane) && f.check() == nil {
		counts, err = lookup.Count(ctx, q.node.Store, f.lane())
		for _, state := range States() {
			if len(f.States) > 0 && !slices.Contains(f.States, state) {
				counts[state] = 0
			}
		}
		return counts, err
	}
	for page, err := range q.pages(ctx, f) {
		if err != nil {
			return Counts{}, err
		}
		for _, t := range page {
			counts[t.State]++
		}
	}
	return counts, nil
}

// scanner finds the tasks that f may select. The caller checks each with [Filter.matches].
func (q *Queue) scanner(ctx context.Context, f *Filter, mostByPrefix int) (lookup.Scanner, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	scanner, err := q.quickestScanner(ctx, f, mostByPrefix)
	if f.Worker == "" || err != nil {
		return scanner, err
	}
	servers, err := worker.List(ctx, q.node)
	leased := map[int64]int64{}
	for i := range servers {
		maps.Copy(leased, servers[i].Leased[f.Worker])
	}
	return lookup.WorkerScanner{Scanner: scanner, Store: q.node.Store, Worker: f.Worker, Leased: leased}, err
}

// quickestScanner uses an index if f has ids, a parent, a key, a tag, or a prefix that up to
// mostByPrefix ids share. Otherwise it is the store's own scan.
func (q *Queue) quickestScanner(ctx context.Context, f *Filter, mostByPrefix int) (lookup.Scanner, error) {
	switch {
	case f.IDs != nil:
		tasks, err := lookup.Find(ctx, q.node.Store, f.IDs, store.Brief)
		return lookup.SeqScanner{Store: q.node.Store, Seqs: lists.Unique(task.Seqs(tasks))}, err
	case f.Parent != "":
		parent, err := lookup.Find(ctx, q.node.Store, []string{f.Parent}, store.Brief)
		if err != nil {
			return nil, err
		}
		seqs, err := lookup.ChildSeqs(ctx, q.node.Store, parent[0])
		return lookup.SeqScanner{Store: q.node.Store, Seqs: seqs}, err
	case f.Key != "":
		return lookup.TermScanner{Store: q.node.Store, Term: task.KeyTerm(f.Key)}, nil
	case f.Tag != "":
		return lookup.TermScanner{Store: q.node.Store, Term: task.TagTerm(f.Tag)}, nil
	case f.IDPrefix != "":
		seqs, all, err := lookup.SeqsByPrefix(ctx, q.node.Store, f.IDPrefix, mostByPrefix)
		if all || err != nil {
			return lookup.SeqScanner{Store: q.node.Store, Seqs: seqs}, err
		}
	}
	return q.node.Store, nil
}
