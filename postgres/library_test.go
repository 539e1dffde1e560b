package postgres

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/testing/pgtest"
	"github.com/weirqueue/weir/internal/testing/storetest"
)

var job = weir.Define[int]("job")

func newQueue(s weir.Store) *weir.Queue {
	return weir.New(s, weir.WithWorkers(8), weir.WithLogger(slog.New(slog.DiscardHandler)))
}

// work runs q until the test ends.
func work(t *testing.T, q *weir.Queue) {
	var running sync.WaitGroup
	running.Go(func() {
		if err := q.Run(t.Context()); err != nil && !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
	})
	t.Cleanup(running.Wait)
}

func awaitSuccesses(t *testing.T, q *weir.Queue, n int64) {
	t.Helper()
	eventually(t, "the tasks have succeeded", func() bool {
		counts, err := q.Counts(t.Context())
		return err == nil && counts[task.Succeeded] == n && counts.Total() == n
	})
}

// outlasts has handlers finish while the database is away, and checks that none runs again.
func outlasts(t *testing.T, s *Store, leave, comeBack func()) {
	const n = 4
	q, away := newQueue(s), make(chan struct{})
	var started, finished atomic.Int64
	job.Handle(q, func(context.Context, int) error {
		started.Add(1)
		<-away
		finished.Add(1)
		return nil
	})
	must(job.EnqueueMany(t.Context(), q, make([]int, n)))(t)
	work(t, q)
	eventually(t, "the handlers have started", func() bool { return started.Load() == n })
	leave()
	close(away)
	eventually(t, "the handlers have finished", func() bool { return finished.Load() == n })
	if _, err := q.Counts(t.Context()); err == nil {
		t.Fatal("the database still answers")
	}
	comeBack()
	awaitSuccesses(t, q, n)
	must(job.Enqueue(t.Context(), q, 0))(t)
	awaitSuccesses(t, q, n+1)
	if started.Load() != n+1 {
		t.Fatalf("%d tasks ran %d times", n+1, started.Load())
	}
}

func TestOutcomesOutlastADatabaseCrash(t *testing.T) {
	t.Parallel()
	cluster := pgtest.Dedicated(t)
	outlasts(t, connect(t, cluster.URL()), cluster.Crash, func() { check(t, cluster.Start()) })
}

func TestOutcomesOutlastASilentConnection(t *testing.T) {
	t.Parallel()
	proxy := pgtest.NewProxy(t, pgtest.URL(t))
	outlasts(t, connect(t, proxy.URL, timeout(2*time.Second)), proxy.Silence, proxy.Resume)
}

func TestWorkersShareTasksThroughPgBouncer(t *testing.T) {
	t.Parallel()
	url := pgtest.Bouncer(t, pgtest.URL(t))
	var runs atomic.Int64
	for range 3 {
		q := newQueue(connect(t, url))
		job.Handle(q, func(context.Context, int) error { runs.Add(1); return nil })
		work(t, q)
	}
	producer := newQueue(connect(t, url))
	must(job.EnqueueMany(t.Context(), producer, make([]int, 300)))(t)
	awaitSuccesses(t, producer, 300)
	if runs.Load() != 300 {
		t.Fatalf("300 tasks ran %d times", runs.Load())
	}
}

func TestATransactionNeedsNoSecondConnectionOfPgBouncer(t *testing.T) {
	t.Parallel()
	for name, begin := range drivers {
		if name == "RepeatableRead" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := pgtest.BouncerWithPool(t, pgtest.URL(t), 1)
			ctx, operator := t.Context(), weir.New(connect(t, url), weir.WithQueue("default", weir.QueueLimits{MaxDepth: 4}))
			must(job.Enqueue(ctx, operator, 0, weir.ID("first"), weir.UniqueKey("k")))(t)

			s := connect(t, url)
			q := weir.New(s, weir.WithPressure("default", weir.PressurePolicy{
				Pressure: weir.LevelPolicy{Depth: 100, ErrorRate: 0.5, OldestAge: time.Hour},
			}))
			tx := begin(t, s, url)
			enqueue := func(option weir.TaskOption) (weir.Receipt, error) {
				return job.Enqueue(ctx, q, 1, option, weir.InTx(tx.UserTx))
			}
			own, again := must(enqueue(weir.UniqueKey("k")))(t), must(enqueue(weir.UniqueKey("k")))(t)
			if own.Duplicate || again.ID != own.ID {
				t.Errorf("got %+v and %+v, want one new task", own, again)
			}
			must(enqueue(weir.After("first")))(t)
			must(enqueue(weir.IdempotencyKey("i")))(t)
			check(t, q.Signal(ctx, "first", "go", nil, weir.InTx(tx.UserTx)))
			_, err := enqueue(weir.ID("fifth"))
			if _, full := errors.AsType[*weir.FullError](err); !full {
				t.Errorf("got %v, want the limit that the other process stored", err)
			}
			check(t, tx.Commit())
			if counts := must(q.Counts(ctx))(t); counts.Total() != 4 {
				t.Errorf("got %v, want 4 tasks", counts)
			}
		})
	}
}

func TestDatabaseClockDecides(t *testing.T) {
	t.Parallel()
	// The server's clock is put five minutes ahead by a function that hides the built-in one.
	url := pgtest.URL(t)
	_, schema := pgtest.Split(t, url)
	pgtest.Exec(t, url, SchemaSQL(schema)+`create function `+schema+`.clock_timestamp() returns timestamptz
		language sql as $$ select pg_catalog.clock_timestamp() + interval '5 minutes' $$`)
	q := newQueue(connect(t, url+"&search_path="+schema+",pg_catalog"))
	job.Handle(q, func(ctx context.Context, _ int) error { return ctx.Err() })
	work(t, q)
	soon := time.Now().Add(4 * time.Minute)
	id := must(job.Enqueue(t.Context(), q, 0, weir.RunAt(soon), weir.Timeout(time.Minute), weir.MaxRetries(0)))(t).ID
	awaitSuccesses(t, q, 1)
	if got := must(q.Get(t.Context(), id))(t); got.EnqueuedAt.Before(soon) {
		t.Fatalf("enqueued at %v, which is the worker's time", got.EnqueuedAt)
	}
}

// drivers begin each kind of transaction that a user may have.
var drivers = map[string]func(testing.TB, *Store, string) storetest.UserTx{
	"Pgx": beginPgx,
	"RepeatableRead": func(t testing.TB, s *Store, url string) storetest.UserTx {
		return beginPgxAt(t, s, url, pgx.RepeatableRead)
	},
	"SQLWithPgx": func(t testing.TB, s *Store, url string) storetest.UserTx { return beginSQL(t, s, "pgx", url) },
	"SQLWithPq":  func(t testing.TB, s *Store, url string) storetest.UserTx { return beginSQL(t, s, "postgres", url) },
}

// eachDriver runs test with each of the drivers.
func eachDriver(t *testing.T, test func(t *testing.T, s *Store, begin func() storetest.UserTx)) {
	t.Parallel()
	for name, begin := range drivers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := pgtest.URL(t)
			s := connect(t, url)
			test(t, s, func() storetest.UserTx { return begin(t, s, url) })
		})
	}
}

func TestOpenTransactionsBlockNoOne(t *testing.T) {
	eachDriver(t, func(t *testing.T, s *Store, begin func() storetest.UserTx) {
		q := newQueue(s)
		job.Handle(q, func(context.Context, int) error { return nil })
		work(t, q)
		dropped, kept := begin(), begin()
		must(job.Enqueue(t.Context(), q, 1, weir.InTx(dropped.UserTx), weir.ID("dropped")))(t)
		must(job.Enqueue(t.Context(), q, 2, weir.InTx(kept.UserTx), weir.ID("kept")))(t)
		must(job.Enqueue(t.Context(), q, 3, weir.ID("outside")))(t)
		awaitSuccesses(t, q, 1)

		check(t, errors.Join(dropped.Rollback(), kept.Commit()))
		awaitSuccesses(t, q, 2)
		if got := must(q.Get(t.Context(), "kept"))(t); string(got.Payload) != "2" {
			t.Fatalf("the payload is %s", got.Payload)
		}
		if _, err := job.Enqueue(t.Context(), q, 4, weir.InTx(kept.UserTx)); err == nil {
			t.Fatal("a transaction that had ended took a task")
		}
	})
}

func TestRaceForAKeyWhoseFirstHolderRollsBack(t *testing.T) {
	eachDriver(t, func(t *testing.T, s *Store, begin func() storetest.UserTx) {
		q, first, key := newQueue(s), begin(), weir.IdempotencyKey("k")
		must(job.Enqueue(t.Context(), q, 1, weir.InTx(first.UserTx), key))(t)
		receipts, errs := make([]weir.Receipt, 50), make([]error, 50)
		var callers sync.WaitGroup
		for i := range receipts {
			options, commit := []weir.TaskOption{key}, func() error { return nil }
			if i%10 == 0 {
				tx := begin()
				options, commit = append(options, weir.InTx(tx.UserTx)), tx.Commit
			}
			callers.Go(func() {
				receipts[i], errs[i] = job.Enqueue(t.Context(), q, 1, options...)
				errs[i] = errors.Join(errs[i], commit())
			})
		}
		must(job.Enqueue(t.Context(), q, 2, weir.IdempotencyKey("another")))(t)
		check(t, first.Rollback())
		callers.Wait()
		check(t, errors.Join(errs...))
		wantQueued(t, s, 2)
		holder := must(q.Get(t.Context(), receipts[0].ID))(t)
		for _, r := range receipts {
			if r.ID != holder.ID {
				t.Fatalf("one caller got the id %s and another %s", holder.ID, r.ID)
			}
		}
	})
}

func TestCompleteCountsOnlyIfItsTransactionCommits(t *testing.T) {
	eachDriver(t, func(t *testing.T, s *Store, begin func() storetest.UserTx) {
		q := newQueue(s)
		job.Handle(q, func(ctx context.Context, _ int) error {
			tx := begin()
			if err := weir.CompleteWith(ctx, tx.UserTx, "done"); err != nil || weir.JobFrom(ctx).Attempt() == 1 {
				return errors.Join(err, tx.Rollback())
			}
			return errors.Join(tx.Commit(), errors.New("too late to matter"))
		})
		id := must(job.Enqueue(t.Context(), q, 0))(t).ID
		work(t, q)
		awaitSuccesses(t, q, 1)
		if got := must(q.Get(t.Context(), id))(t); got.State != task.Succeeded || got.Attempts != 2 || string(got.Result) != `"done"` {
			t.Fatalf("got %+v, want a success at the second attempt", got)
		}
	})
}
