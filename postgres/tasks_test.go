package postgres

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/testing/pgtest"
)

// scanAll returns all that q selects, in rising order of seq.
func scanAll(ctx context.Context, s *Store, q store.Query) (tasks []*task.Task, err error) {
	for more := true; more && err == nil; more = q.Cursor != 0 {
		var page store.Page
		page, err = s.Scan(ctx, q)
		tasks, q.Cursor = append(tasks, page.Tasks...), page.Next
	}
	if q.Newest {
		slices.Reverse(tasks)
	}
	return tasks, err
}

// wantPages reads the store a few tasks at a time.
func wantPages(t *testing.T, s *Store, q store.Query, want []*task.Task) {
	t.Helper()
	for _, newest := range []bool{false, true} {
		q.Limit, q.Newest, q.Detail = 37, newest, store.Full
		got := must(scanAll(t.Context(), s, q))(t)
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Fatalf("newest first: %t\n%s", newest, diff)
		}
	}
}

func TestTasksAreMovedAndDeletedWithoutTrace(t *testing.T) {
	t.Parallel()
	s, random := connect(t, pgtest.URL(t)), rand.New(rand.NewPCG(3, 4))
	tasks := newTasks(300)
	for i, tk := range tasks {
		tk.Priority, tk.MaxRetries, tk.Name = int32(i/200), i, fmt.Sprint("n", i)
		tk.State, tk.EndedAt = task.Succeeded, fromMicros(1+random.Int64N(1000))
		tk.Payload = fmt.Appendf(nil, "<%d>", i)
		if i%90 == 80 {
			tk.Payload = bytes.Repeat(tk.Payload, 3000)
		}
	}
	for insert(t, s, tasks); len(tasks) > 0; {
		wantPages(t, s, store.Query{}, tasks)
		early := store.Query{States: []task.State{task.Succeeded}, EndedBefore: fromMicros(300)}
		wantPages(t, s, early, slices.DeleteFunc(slices.Clone(tasks), func(tk *task.Task) bool { return !tk.EndedAt.Before(early.EndedBefore) }))
		var w store.Write
		moved := task.Lane{Queue: "q", Batch: fmt.Sprint(len(tasks))}
		tasks = slices.DeleteFunc(tasks, func(tk *task.Task) bool {
			fate := random.IntN(len(tasks))
			if fate < 60 {
				w.Delete = append(w.Delete, tk)
			} else if fate < 80 {
				w.Changes = append(w.Changes, task.Change{Task: new(*tk), To: tk.Status, Lane: &moved})
				tk.Lane = moved
			}
			return fate < 60
		})
		check(t, s.Atomically(t.Context(), store.LockTasks, func(tx store.Tx) error { return second(tx.Write(t.Context(), &w)) }))
		var left int64
		check(t, s.read(t.Context(), query(`select count(*) from weir.body, unnest($1) as gone where position(gone in payload) > 0`,
			lists.Map(w.Delete, func(tk *task.Task) []byte { return tk.Payload })).into(&left)))
		if left > 0 {
			t.Fatalf("%d deleted payloads are still stored", left)
		}
	}
}

func TestNoTaskHasAnAbsurdSeq(t *testing.T) {
	t.Parallel()
	s := connect(t, pgtest.URL(t))
	insert(t, s, newTasks(2))
	for _, seq := range []int64{math.MinInt64, 0, math.MaxInt64} {
		if found := must(s.Tasks(t.Context(), []int64{seq}, store.Brief))(t); len(found) > 0 {
			t.Errorf("the seq %d found task %d", seq, found[0].Seq)
		}
	}
}

func TestProducersNeverShareASeq(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	s := connect(t, url)
	writers := []store.BaseTx{s, s, beginPgx(t, s, url).UserTx, beginSQL(t, s, "postgres", url).UserTx}
	seqs := make([][]int64, len(writers))
	var producers sync.WaitGroup
	for i, writer := range writers {
		producers.Go(func() {
			for n := range 100 {
				w := store.Write{Insert: newTasks(1 + n%5)}
				if _, err := writer.Write(t.Context(), &w); err != nil {
					t.Error(err)
				}
				seqs[i] = append(seqs[i], seqsOf(w.Insert)...)
			}
		})
	}
	producers.Wait()
	all := slices.Sorted(slices.Values(slices.Concat(seqs...)))
	if n := len(all); len(slices.Compact(all)) != n {
		t.Fatal("two tasks got one seq")
	}
}
