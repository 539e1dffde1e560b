package postgres

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/testing/pgtest"
	"github.com/weirqueue/weir/internal/testing/storetest"
)

// succeeded returns a queue on s in which two tasks have succeeded, and the first one's id.
func succeeded(t *testing.T, s store.Store) (*weir.Queue, string) {
	q := newQueue(s)
	job.Handle(q, func(context.Context, int) error { return nil })
	id := must(job.Enqueue(t.Context(), q, 0))(t).ID
	must(job.Enqueue(t.Context(), q, 0))(t)
	must(q.Drain(t.Context()))(t)
	return q, id
}

func wantPruned(t *testing.T, q *weir.Queue, want int) {
	t.Helper()
	if got := must(q.Prune(t.Context(), weir.Filter{}, weir.PruneOptions{}))(t); got != want {
		t.Fatalf("pruned %d tasks, want %d", got, want)
	}
}

func wantChildToRun(t *testing.T, q *weir.Queue) {
	t.Helper()
	if worked := must(q.Drain(t.Context()))(t).Worked; worked.Succeeded != 1 {
		t.Fatalf("the child did not run: %+v", worked)
	}
}

func TestPruneSparesTheParentOfAnUncommittedChild(t *testing.T) {
	eachDriver(t, func(t *testing.T, s *Store, begin func() storetest.UserTx) {
		q, parent := succeeded(t, s)
		tx := begin()
		must(job.Enqueue(t.Context(), q, 1, weir.InTx(tx.UserTx), weir.After(parent)))(t)
		wantPruned(t, q, 1)
		check(t, tx.Commit())
		wantChildToRun(t, q)
	})
}

// beforeEdges is a user's transaction that calls do just before it writes edges.
type beforeEdges struct {
	store.UserTx
	do func()
}

func (g beforeEdges) Write(ctx context.Context, w *store.Write) (store.Written, error) {
	if len(w.Edges) > 0 {
		g.do()
	}
	return g.UserTx.Write(ctx, w)
}

func TestChildOfAParentPrunedMeanwhileIsRefused(t *testing.T) {
	eachDriver(t, func(t *testing.T, s *Store, begin func() storetest.UserTx) {
		q, parent := succeeded(t, s)
		_, err := job.Enqueue(t.Context(), q, 1, weir.After(parent), weir.InTx(beforeEdges{begin().UserTx, func() { wantPruned(t, q, 2) }}))
		if _, unknown := errors.AsType[*weir.InvalidError](err); !unknown && !errors.Is(err, weir.ErrRaced) {
			t.Fatalf("got %v, want a refusal", err)
		}
	})
}

// beforeDelete is a store whose transactions call do just before they delete tasks.
type beforeDelete struct {
	*Store
	do func()
}

type txBeforeDelete struct {
	store.Tx
	do func()
}

func (s *beforeDelete) Atomically(ctx context.Context, lock store.Lock, fn func(store.Tx) error) error {
	return s.Store.Atomically(ctx, lock, func(tx store.Tx) error { return fn(txBeforeDelete{tx, s.do}) })
}

func (tx txBeforeDelete) Write(ctx context.Context, w *store.Write) (store.Written, error) {
	if len(w.Delete) > 0 {
		tx.do()
	}
	return tx.Tx.Write(ctx, w)
}

func TestPruneSparesTheParentOfAChildCommittedMeanwhile(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	s := &beforeDelete{Store: connect(t, url)}
	q, parent := succeeded(t, s)
	s.do = sync.OnceFunc(func() {
		tx := beginPgx(t, s.Store, url)
		must(job.Enqueue(t.Context(), q, 1, weir.InTx(tx.UserTx), weir.After(parent)))(t)
		check(t, tx.Commit())
	})
	wantPruned(t, q, 1)
	wantChildToRun(t, q)
}

func TestParentIsHeldButNotTheTaskAddedWithIt(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	s, tasks := connect(t, url), newTasks(2)
	for _, tk := range tasks {
		tk.State = task.Succeeded
	}
	insert(t, s, tasks)
	user := beginPgx(t, s, url)
	edge := store.Edge{Successor: insert(t, user, newTasks(1))[0].Seq, Predecessor: tasks[0].Seq}
	must(user.Write(t.Context(), &store.Write{Edges: []store.Edge{edge}}))(t)
	for i, want := range []error{store.ErrConflict, nil} {
		err := s.Atomically(t.Context(), store.LockTasks, func(tx store.Tx) error {
			return second(tx.Write(t.Context(), &store.Write{Delete: tasks[i : i+1]}))
		})
		if !errors.Is(err, want) {
			t.Errorf("deleting task %d: got %v, want %v", i, err, want)
		}
	}
}

func TestBatchOpensWhileAParentIsHeld(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	s := connect(t, url)
	q, specs := newQueue(s), []weir.Spec{{ID: "member", Type: "job", Payload: []byte("1")}, {ID: "parent", Type: "job", Payload: []byte("2")}}
	job.Handle(q, func(context.Context, int) error { return nil })
	must(q.EnqueueMany(t.Context(), specs))(t)
	tx := beginPgx(t, s, url)
	must(job.Enqueue(t.Context(), q, 3, weir.InTx(tx.UserTx), weir.After("parent")))(t)
	batch := must(q.OpenBatch(t.Context(), "input", func(yield func(weir.Spec, error) bool) { yield(specs[0], nil) }, false))(t)
	check(t, tx.Commit())
	if worked := must(batch.Drain(t.Context()))(t).Worked; worked.Succeeded != 1 {
		t.Fatalf("the member did not run: %+v", worked)
	}
}
