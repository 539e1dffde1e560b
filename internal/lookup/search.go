package lookup

import (
	"cmp"
	"context"
	"slices"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// firstPage is short, so that a search for a common tag soon has something to show.
const firstPage = 64

// A TermScanner finds every task that has a search term and meets the query.
// It returns others too, so the caller must check each task.
type TermScanner struct {
	Store Scanner
	Term  task.SearchTerm
}

// Scan reads the search index. A million tasks may have the term while few of them meet the query,
// so it also tries the query alone, and returns the page that gets further.
func (s TermScanner) Scan(ctx context.Context, q store.Query) (store.Page, error) {
	if q.Cursor == 0 {
		q.Limit = min(q.Limit, firstPage)
	}
	byTerm, err := s.Store.Scan(ctx, store.Query{Term: s.Term, Newest: q.Newest, Cursor: q.Cursor, Limit: q.Limit, Detail: q.Detail})
	misses := func(t *task.Task) bool {
		return len(q.States) > 0 && !slices.Contains(q.States, t.State) || !t.Lane.Matches(q.Lane)
	}
	if err != nil || byTerm.Next == 0 || !slices.ContainsFunc(byTerm.Tasks, misses) {
		return byTerm, err
	}
	byQuery, err := s.Store.Scan(ctx, q)
	if byQuery.Next == 0 || (byQuery.Next < byTerm.Next) == q.Newest {
		return byQuery, err
	}
	return byTerm, err
}

// A WorkerScanner keeps the tasks whose latest attempt was on one worker.
type WorkerScanner struct {
	Scanner Scanner
	Store   store.Tx
	Worker  string
	Leased  map[int64]int64 // if it is remote: the round of each task that it runs, by seq. Those tasks name its server.
}

// Scan reads the history of the tasks whose status names no worker.
func (s WorkerScanner) Scan(ctx context.Context, q store.Query) (store.Page, error) {
	page, err := s.Scanner.Scan(ctx, q)
	if err != nil {
		return page, err
	}
	unknown := task.Seqs(slices.DeleteFunc(slices.Clone(page.Tasks), func(t *task.Task) bool { return t.Worker != "" || t.RunState.Entries == 0 }))
	workers := make(map[int64]string, len(unknown))
	for len(unknown) > 0 {
		seqs, err := FitPage(ctx, s.Store, unknown, store.Full)
		if err != nil {
			return page, err
		}
		history, err := s.Store.History(ctx, seqs)
		if err != nil {
			return page, err
		}
		for seq, entries := range history {
			for _, entry := range entries {
				workers[seq] = cmp.Or(entry.Worker, workers[seq])
			}
		}
		unknown = unknown[len(seqs):]
	}
	page.Tasks = slices.DeleteFunc(page.Tasks, func(t *task.Task) bool {
		if round, leased := s.Leased[t.Seq]; leased && t.State == task.Running && t.Round == round {
			return false
		}
		return cmp.Or(t.Worker, workers[t.Seq]) != s.Worker
	})
	return page, nil
}

// A SeqScanner scans a known list of tasks. It leaves the query's conditions to the caller.
type SeqScanner struct {
	Store store.Store
	Seqs  []int64 // rising
}

// Scan implements [Scanner].
func (s SeqScanner) Scan(ctx context.Context, query store.Query) (page store.Page, err error) {
	left := s.after(query.Cursor, query.Newest)
	var seqs []int64
	n := min(len(left), query.Limit)
	if query.Newest {
		seqs = slices.Clone(left[len(left)-n:])
		slices.Reverse(seqs)
	} else {
		seqs = left[:n]
	}
	seqs, err = FitPage(ctx, s.Store, seqs, query.Detail)
	if err != nil {
		return page, err
	}
	if len(seqs) < len(left) {
		page.Next = seqs[len(seqs)-1]
	}
	page.Tasks, err = s.Store.Tasks(ctx, seqs, query.Detail)
	return page, err
}

// after returns the seqs that a scan has yet to reach.
func (s SeqScanner) after(cursor int64, newest bool) []int64 {
	if cursor == 0 {
		return s.Seqs
	}
	if newest {
		end, _ := slices.BinarySearch(s.Seqs, cursor)
		return s.Seqs[:end]
	}
	start, _ := slices.BinarySearch(s.Seqs, cursor+1)
	return s.Seqs[start:]
}
