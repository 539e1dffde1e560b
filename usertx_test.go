package weir_test

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/ncruces/go-sqlite3/driver"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/testing/pgtest"
	"github.com/weirqueue/weir/postgres"
	"github.com/weirqueue/weir/sqlite"
	"github.com/weirqueue/weir/weirtest"
)

// An app is a program with a store and its own connections to the store's database.
type app struct {
	t     *testing.T
	store weir.Store
	db    *sql.DB
	wrap  func(*sql.Tx) weir.Tx
}

func sqliteApp(t *testing.T) *app {
	path := filepath.Join(t.TempDir(), "weir.db")
	s, err := sqlite.Open(t.Context(), path)
	check(t, err)
	return newApp(t, s, s.Tx, "sqlite3", "file:"+path+"?_txlock=immediate&_pragma=busy_timeout(60000)&_pragma=synchronous(FULL)")
}

func postgresApp(t *testing.T) *app {
	address := pgtest.URL(t)
	s, err := postgres.Connect(t.Context(), address)
	check(t, err)
	u, err := url.Parse(address)
	check(t, err)
	query := u.Query()
	query.Del("weir_schema")
	u.RawQuery = query.Encode()
	return newApp(t, s, s.SQLTx, "pgx", u.String())
}

func newApp(t *testing.T, s weir.Store, wrap func(*sql.Tx) weir.Tx, driver, source string) *app {
	db, err := sql.Open(driver, source)
	check(t, err)
	t.Cleanup(func() { check(t, errors.Join(db.Close(), s.Close())) })
	return &app{t: t, store: s, db: db, wrap: wrap}
}

func (a *app) begin() *sql.Tx {
	tx, err := a.db.BeginTx(a.t.Context(), nil)
	check(a.t, err)
	return tx
}

// inEachApp runs test on each kind of store. Each call of open makes another store.
func inEachApp(t *testing.T, test func(t *testing.T, open func(*testing.T) *app)) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) *app{"sqlite": sqliteApp, "postgres": postgresApp} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open)
		})
	}
}

func rewriting(newContext, newSpecs bool) weir.Option {
	return weir.WithEnqueueMiddleware(func(next weir.EnqueueFunc) weir.EnqueueFunc {
		return func(ctx context.Context, specs []weir.Spec) ([]weir.Receipt, error) {
			if newContext {
				ctx = context.Background()
			}
			for i := 0; newSpecs && i < len(specs); i++ {
				specs[i] = weir.Spec{Type: specs[i].Type}
			}
			return next(ctx, specs)
		}
	})
}

func TestInTxSurvivesSpecsAndMiddleware(t *testing.T) {
	inEachApp(t, func(t *testing.T, open func(*testing.T) *app) {
		a, kept := open(t), 0
		for _, middleware := range []weir.Option{weir.WithEnqueueMiddleware(), rewriting(true, false), rewriting(false, true)} {
			q := weirtest.On(t, a.store, middleware)
			for _, commit := range []bool{false, true} {
				tx := a.begin()
				_, err := note.Enqueue(t.Context(), q.Queue, "", weir.InTx(a.wrap(tx)))
				check(t, err)
				specs := make([]weir.Spec, 2)
				for i := range specs {
					specs[i], err = note.Spec("", weir.InTx(a.wrap(tx)))
					check(t, err)
				}
				_, err = q.EnqueueMany(t.Context(), specs)
				check(t, err)
				end := tx.Rollback
				if commit {
					end, kept = tx.Commit, kept+3
				}
				check(t, end())
				equal(t, "tasks", len(q.Tasks(weir.Filter{})), kept)
			}
		}
	})
}

func TestInTxIsRefusedWhereItCannotWork(t *testing.T) {
	inEachApp(t, func(t *testing.T, open func(*testing.T) *app) {
		a, other, ctx := open(t), open(t), t.Context()
		q, tx, otherTx := weirtest.On(t, a.store), a.begin(), other.begin()
		spec, err := note.Spec("", weir.InTx(a.wrap(tx)))
		check(t, err)
		refused := func(why string) func(any, error) {
			return func(_ any, err error) {
				t.Helper()
				mentions(t, fmt.Sprint(err), why)
			}
		}
		refused("another store")(note.Enqueue(ctx, q.Queue, "", weir.InTx(other.wrap(otherTx))))
		refused("nil")(note.Enqueue(ctx, q.Queue, "", weir.InTx(nil)))
		refused("same transaction")(q.EnqueueMany(ctx, []weir.Spec{spec, {Type: "note"}}))
		refused("same transaction")(q.Enqueue(ctx, spec, weir.InTx(other.wrap(otherTx))))
		refused("middleware")(weir.New(a.store, rewriting(true, true)).Enqueue(ctx, spec))
		refused("InTx")(nil, q.EnqueueEach(ctx, []weir.Spec{spec})[0].Err)
		refused("InTx")(nil, q.SetSchedule(ctx, weir.Schedule{Name: "s", Every: time.Hour, Tasks: []weir.Spec{spec}}))
		check(t, errors.Join(tx.Commit(), otherTx.Commit()))
		refused("InTx")(q.EnqueueFrom(ctx, func(yield func(weir.Spec, error) bool) { yield(spec, nil) }))
		equal(t, "tasks", len(q.Tasks(weir.Filter{}))+len(weirtest.On(t, other.store).Tasks(weir.Filter{})), 0)

		record(q, func(ctx context.Context, _ string) error {
			tx := other.begin()
			return errors.Join(weir.Complete(ctx, other.wrap(tx)), tx.Commit())
		})
		mentions(t, weirtest.Run(q, note, "", weir.MaxRetries(0)).Error, "another store")
	})
}

func TestAnOptionThatCannotBeADefaultIsRefused(t *testing.T) {
	for name, option := range map[string]weir.TaskOption{
		"ID": weir.ID("a"), "Delay": weir.Delay(time.Hour), "RunAt": weir.RunAt(time.Now()), "Deadline": weir.Deadline(time.Now()),
		"DeadlineIn": weir.DeadlineIn(time.Hour), "IdempotencyKey": weir.IdempotencyKey("k"), "UniqueKey": weir.UniqueKey("k"),
		"OrderingKey": weir.OrderingKey("k"), "After": weir.After("a"), "RunAlways": weir.RunAlways(), "Tenant": weir.Tenant("a"),
		"WaitForRoom": weir.WaitForRoom(), "Compensating": weir.Compensating(), "InheritDeadline": weir.InheritDeadline(),
	} {
		for _, defaults := range []weir.Option{weir.WithType("note", option), weir.WithDependency("api", weir.Protection{}, option)} {
			equal(t, "the option that is named", errorOf[*weir.InvalidError](t, weir.CheckOptions(defaults)).Field, name)
		}
	}
	_ = errorOf[*weir.InvalidError](t, weir.CheckOptions(weir.WithDependency("api", weir.Protection{}, weir.Uses("other"))))
}

func TestAUniqueKeyInATransactionLeavesATaskThatStartsAfterTheCommit(t *testing.T) {
	t.Parallel()
	a := postgresApp(t)
	q := weirtest.On(t, a.store)
	ran := record(q, nil)
	add(t, q, "before", weir.UniqueKey("k"))
	tx := a.begin()
	for _, text := range []string{"inside", "inside again"} {
		_, err := note.Enqueue(t.Context(), q.Queue, text, weir.UniqueKey("k"), weir.InTx(a.wrap(tx)))
		check(t, err)
	}
	q.DrainAll()
	check(t, tx.Commit())
	q.DrainAll()
	equal(t, "runs", ran.read(), []string{"before", "inside"})
}

func TestAUniqueKeyIsFreeOnceItsTaskHasStarted(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		record(q, func(context.Context, string) error { return errBroken })
		add(t, q, "first", weir.UniqueKey("k"))
		q.DrainAll(weir.MaxWait(0))
		receipt, err := note.Enqueue(t.Context(), q.Queue, "second", weir.UniqueKey("k"))
		check(t, err)
		equal(t, "a duplicate of a task that is retrying", receipt.Duplicate, false)
	}, weir.WithBackoff(weir.BackoffPolicy{Base: time.Hour, Cap: time.Hour}))
}

func TestCompleteCoversABatchOrOneItem(t *testing.T) {
	inEachApp(t, func(t *testing.T, open func(*testing.T) *app) {
		a := open(t)
		q := weirtest.On(t, a.store)
		states := func(complete func(context.Context, []weir.Item[string], *sql.Tx) error) (states []weir.State) {
			note.HandleMany(q.Queue, 3, time.Hour, func(ctx context.Context, items []weir.Item[string]) error {
				slices.SortFunc(items, func(a, b weir.Item[string]) int { return strings.Compare(a.Payload, b.Payload) })
				return complete(ctx, items, a.begin())
			})
			receipts, err := note.EnqueueMany(t.Context(), q.Queue, []string{"a", "b", "c"}, weir.MaxRetries(0))
			check(t, err)
			q.DrainAll()
			for _, r := range receipts {
				states = append(states, q.Task(r.ID).State)
			}
			return states
		}
		const yes, no = weir.Succeeded, weir.DeadLettered
		equal(t, "all but one that failed", states(func(ctx context.Context, items []weir.Item[string], tx *sql.Tx) error {
			items[0].Done(errBroken)
			return errors.Join(weir.Complete(ctx, a.wrap(tx)), tx.Commit(), errBroken)
		}), []weir.State{no, yes, yes})
		equal(t, "rolled back", states(func(ctx context.Context, _ []weir.Item[string], tx *sql.Tx) error {
			return errors.Join(weir.Complete(ctx, a.wrap(tx)), tx.Rollback())
		}), []weir.State{no, no, no})
		equal(t, "one item", states(func(ctx context.Context, items []weir.Item[string], tx *sql.Tx) error {
			return errors.Join(items[1].Complete(ctx, a.wrap(tx)), tx.Commit())
		}), []weir.State{no, yes, no})
	})
}

func TestWeirtestSeesIntoAnOpenTransaction(t *testing.T) {
	inEachApp(t, func(t *testing.T, open func(*testing.T) *app) {
		a := open(t)
		q := weirtest.On(t, a.store)
		add(t, q, "committed")
		sqlTx := a.begin()
		tx := a.wrap(sqlTx)
		_, err := note.Enqueue(t.Context(), q.Queue, "hello", weir.InTx(tx))
		check(t, err)
		weirtest.RequireEnqueued(q.InTx(tx), note, "hello") // tx is store.Tx(sqlTx)
		weirtest.RequireNotEnqueued(q, note, "hello")       // not yet committed
		equal(t, "tasks in the view", len(q.InTx(tx).Tasks(weir.Filter{})), 2)
		check(t, sqlTx.Rollback())
		weirtest.RequireNotEnqueued(q, note, "hello")
	})
}

// A slowReadStore runs a function before its first read of tasks after that was set.
type slowReadStore struct {
	weir.Store
	before atomic.Pointer[func()]
}

func (s *slowReadStore) Tasks(ctx context.Context, seqs []int64, detail store.Detail) ([]*task.Task, error) {
	if before := s.before.Swap(nil); before != nil {
		(*before)()
	}
	return s.Store.Tasks(ctx, seqs, detail)
}

func TestAResultIsKeptIfItCommitsWhileTheWorkerLooksAtItsTask(t *testing.T) {
	inEachApp(t, func(t *testing.T, open func(*testing.T) *app) {
		a := open(t)
		slow := &slowReadStore{Store: a.store}
		q := weirtest.On(t, slow)
		record(q, func(ctx context.Context, _ string) error {
			done := make(chan error)
			slow.before.Store(new(func() {
				tx := a.begin()
				done <- errors.Join(weir.CompleteWith(ctx, a.wrap(tx), "receipt"), tx.Commit())
			}))
			return <-done
		})
		add(t, q, "x")
		q.DrainAll()
		equal(t, "result", string(q.Task("x").Result), `"receipt"`)
	})
}

func TestAnOpenTransactionWithChildrenHoldsUpOnlyTheirParent(t *testing.T) {
	t.Parallel()
	a := postgresApp(t)
	q, tx, returned := weirtest.On(t, a.store, weir.WithWorkers(1)), a.begin(), make(chan struct{})
	record(q, func(ctx context.Context, id string) (err error) {
		if id == "parent" {
			defer close(returned)
			_, err = note.Enqueue(ctx, q.Queue, "child", weir.ID("child"), weir.AsChild(), weir.InTx(a.wrap(tx)))
		}
		return err
	})
	add(t, q, "parent")
	running(t, q)
	t.Cleanup(func() { _ = tx.Rollback() }) // or a failed test would wait for the parent
	<-returned
	add(t, q, "other")
	reaches(t, q, "other", weir.Succeeded)
	equal(t, "the parent", q.Task("parent").State, weir.Running)
	check(t, tx.Commit())
	reaches(t, q, "parent", weir.Succeeded)
	equal(t, "the child", q.Task("child").State, weir.Succeeded)
}

func TestCompleteWorksBesideStepsWaitsAndChildrenInAFullQueue(t *testing.T) {
	inEachApp(t, func(t *testing.T, open func(*testing.T) *app) {
		a := open(t)
		q := weirtest.On(t, a.store, weir.WithQueue("default", weir.QueueLimits{MaxDepth: 1}))
		var ran journal
		var tries atomic.Int64
		starts := record(q, func(ctx context.Context, id string) error {
			if id == "child" {
				return nil
			}
			if err := cmp.Or(ran.steps(ctx, "charge"), weir.Sleep(ctx, "nap", time.Hour)); err != nil {
				return err
			}
			_, err := weir.Step(ctx, "book", func(ctx context.Context) (int, error) {
				tx := a.begin()
				err := weir.CompleteWith(ctx, a.wrap(tx), "receipt")
				_, added := note.Enqueue(ctx, q.Queue, "child", weir.AsChild(), weir.InTx(a.wrap(tx)))
				if tries.Add(1) == 1 {
					return 0, errors.Join(errBroken, tx.Rollback())
				}
				return 0, errors.Join(err, added, tx.Commit())
			})
			return cmp.Or(err, weir.Sleep(ctx, "too late", time.Hour))
		})
		add(t, q, "parent")
		equal(t, "succeeded", q.DrainAll().Counts[weir.Succeeded], 2)
		equal(t, "starts", starts.read(), []string{"parent", "parent", "parent", "child"})
		equal(t, "charges", len(ran.read()), 1)
		equal(t, "result", string(q.Task("parent").Result), `"receipt"`)
	})
}
