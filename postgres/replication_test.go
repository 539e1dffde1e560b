package postgres

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/testing/pgtest"
)

// keepCancellingWaits ends every wait for the standby until stop is called.
func keepCancellingWaits(t *testing.T, primary *pgtest.Cluster) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			if err := primary.CancelWaits(); err != nil {
				t.Error(err)
			}
		}
	})
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

func TestNothingIsAcknowledgedWhileTheSynchronousStandbyIsDown(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"Timeout", "Cancel", "CancelBehindPgBouncer"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			primary, standby := pgtest.Replicated(t, pgtest.Synchronous, "client_min_messages=error", "synchronous_commit=off")
			address := primary.URL()
			if name == "CancelBehindPgBouncer" {
				address = pgtest.Bouncer(t, address)
			}
			patient, hasty := newQueue(connect(t, address)), connect(t, address, timeout(3*time.Second))
			q, ctx := newQueue(hasty), t.Context()
			standby.Stop()
			stopCancelling := func() {}
			if name != "Timeout" {
				stopCancelling = keepCancellingWaits(t, primary)
			}
			wantUnknown := func(what string, err error) {
				if !errors.Is(err, ErrOutcomeUnknown) {
					t.Fatalf("%s: got %v, want ErrOutcomeUnknown", what, err)
				}
			}
			wantUnknown("an enqueue", second(job.Enqueue(ctx, q, 1, weir.ID("a"))))
			eventually(t, "the primary shows the task", func() bool { return second(patient.Get(ctx, "a")) == nil })
			wantUnknown("a resend", second(job.Enqueue(ctx, q, 1, weir.ID("a"))))
			wantUnknown("a change that finds nothing to do", hasty.Atomically(ctx, store.LockTasks, func(store.Tx) error { return nil }))

			stopCancelling()
			check(t, standby.Start())
			if !must(job.Enqueue(ctx, patient, 1, weir.ID("a")))(t).Duplicate {
				t.Fatal("the resend is no duplicate")
			}
			primary.Crash()
			check(t, standby.Promote())
			wantQueued(t, connect(t, standby.URL()), 1)
		})
	}
}

func TestCancelledWaitIsTakenUpAgain(t *testing.T) {
	t.Parallel()
	primary, standby := pgtest.Replicated(t, pgtest.Synchronous)
	s, tasks := connect(t, primary.URL(), timeout(2*time.Minute)), newTasks(2)
	if got := must(s.Hazards(t.Context()))(t).Certain; got != nil {
		t.Errorf("with its standby, the primary has the hazards %q", got)
	}
	standby.Stop()
	written := make(chan error, 1)
	go func() { written <- second(s.Write(t.Context(), &store.Write{Insert: tasks})) }()
	eventually(t, "the primary shows the tasks", func() bool {
		check(t, primary.CancelWaits())
		return counts(t, s).Total() == 2
	})
	eventually(t, "the missing standby is a hazard", func() bool {
		return strings.Contains(fmt.Sprint(must(s.Hazards(t.Context()))(t).Certain), "no standby that")
	})
	if len(written) > 0 {
		t.Fatalf("the write returned %v without the standby", <-written)
	}
	check(t, standby.Start())
	check(t, <-written)
	wantStored(t, s, tasks)
}

// beforeWrite is a store that calls a function before each Write.
type beforeWrite struct {
	*Store
	do func()
}

func (s beforeWrite) Write(ctx context.Context, w *store.Write) (store.Written, error) {
	s.do()
	return s.Store.Write(ctx, w)
}

func TestResendAddsTheTaskThatAFailoverHasJustLost(t *testing.T) {
	t.Parallel()
	old, next := pgtest.Replicated(t)
	address := pgtest.NewProxy(t, old.URL())
	s := connect(t, address.URL)
	eventually(t, "the standby has the tables", func() bool { return next.Exec("select from weir.meta") == nil })
	check(t, next.Promote())
	must(job.Enqueue(t.Context(), newQueue(s), 1, weir.ID("a")))(t)
	q := newQueue(beforeWrite{s, sync.OnceFunc(func() {
		address.MoveTo(next)
		old.Crash()
		eventually(t, "the store has found the new primary", func() bool { return second(s.QueueHeads(t.Context(), "")) == nil })
	})})
	if must(job.Enqueue(t.Context(), q, 1, weir.ID("a")))(t).Duplicate {
		t.Error("the resend was taken for a duplicate")
	}
	wantQueued(t, connect(t, next.URL()), 1)
}

// afterRead is a store that calls a function after each reading of tasks.
type afterRead struct {
	*Store
	do func([]*task.Task)
}

func (s afterRead) Tasks(ctx context.Context, seqs []int64, detail store.Detail) ([]*task.Task, error) {
	tasks, err := s.Store.Tasks(ctx, seqs, detail)
	s.do(tasks)
	return tasks, err
}

func TestASettlementThatAFailoverUndoesIsWrittenAgain(t *testing.T) {
	t.Parallel()
	old, next := pgtest.Replicated(t, pgtest.Synchronous)
	address := pgtest.NewProxy(t, old.URL())
	var runs atomic.Int64
	var sawSuccess atomic.Bool
	q := newQueue(afterRead{connect(t, address.URL, timeout(3*time.Second)), func(tasks []*task.Task) {
		if len(tasks) == 1 && tasks[0].State == task.Succeeded {
			sawSuccess.Store(true)
		}
	}})
	job.Handle(q, func(context.Context, int) error {
		if runs.Add(1) == 1 {
			next.Stop()
		}
		return nil
	})
	must(job.Enqueue(t.Context(), q, 1))(t)
	work(t, q)
	eventually(t, "the worker has seen its unconfirmed settlement", sawSuccess.Load)

	old.Crash()
	check(t, errors.Join(next.Start(), next.Promote()))
	standby := must(next.NewStandby())(t)
	t.Cleanup(func() { check(t, standby.Close()) })
	address.MoveTo(next)
	awaitSuccesses(t, newQueue(connect(t, next.URL())), 1)
	if n := runs.Load(); n != 1 {
		t.Errorf("the task ran %d times", n)
	}
}

func TestUsersTransactionWaitsForTheStandby(t *testing.T) {
	t.Parallel()
	primary, standby := pgtest.Replicated(t, pgtest.Synchronous, "synchronous_commit=off")
	s, observer := connect(t, primary.URL()), dial(t, primary.URL())
	standby.Stop()
	for _, what := range []string{"a task", "its duplicate"} {
		tx := beginPgx(t, s, primary.URL())
		must(job.Enqueue(t.Context(), newQueue(s), 1, weir.ID("a"), weir.InTx(tx.UserTx)))(t)
		committed := make(chan error, 1)
		go func() { committed <- tx.Commit() }()
		eventually(t, "the commit of "+what+" waits", func() (waits bool) {
			check(t, observer.QueryRow(t.Context(),
				"select exists (select from pg_stat_activity where wait_event = 'SyncRep' and query = 'commit')").Scan(&waits))
			return waits
		})
		check(t, primary.CancelWaits())
		check(t, <-committed)
	}
}

func TestWorkFollowsASwitchover(t *testing.T) {
	t.Parallel()
	for name, demote := range map[string]func(old, next *pgtest.Cluster) error{
		"OldPrimaryIsAStandby": func(old, next *pgtest.Cluster) error {
			old.Stop()
			return errors.Join(next.Promote(), old.Follow(next))
		},
		"OldPrimaryIsReadOnly": func(old, next *pgtest.Cluster) error {
			return errors.Join(old.Exec("alter system set default_transaction_read_only = on"), old.Exec("select pg_reload_conf()"), next.Promote())
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			old, next := pgtest.Replicated(t)
			address := pgtest.NewProxy(t, old.URL())
			worker, producer := newQueue(connect(t, address.URL)), newQueue(connect(t, address.URL))
			job.Handle(worker, func(context.Context, int) error { return nil })
			work(t, worker)
			must(job.Enqueue(t.Context(), producer, 0))(t)
			awaitSuccesses(t, newQueue(awaitReplica(t, next)), 1)

			check(t, demote(old, next))
			eventually(t, "the worker's reads fail, as a health check's would", func() bool {
				return errors.Is(second(worker.Counts(t.Context())), errReadOnly)
			})
			awaitSuccesses(t, producer, 1) // which leaves it connected to the old primary
			address.MoveTo(next)
			must(job.Enqueue(t.Context(), producer, 0))(t)
			awaitSuccesses(t, producer, 2)
		})
	}
}

// awaitReplica opens the store on a standby, once that has it.
func awaitReplica(t *testing.T, standby *pgtest.Cluster) *Store {
	eventually(t, "the standby has the tables", func() bool { return standby.Exec("select from weir.meta") == nil })
	return connect(t, standby.URL())
}

func TestWritesFindThePrimaryAmongSeveralHosts(t *testing.T) {
	t.Parallel()
	primary, standby := pgtest.Replicated(t)
	connect(t, primary.URL())
	awaitReplica(t, standby)
	both := must(url.Parse(standby.URL()))(t)
	both.Host += "," + must(url.Parse(primary.URL()))(t).Host
	insert(t, connect(t, both.String()), newTasks(1))
	s := connect(t, both.String())
	check(t, s.Atomically(t.Context(), store.LockTasks, func(tx store.Tx) error {
		return second(tx.Write(t.Context(), &store.Write{Insert: newTasks(1)}))
	}))
	wantQueued(t, s, 2)
}

func TestCallsToAFormerPrimaryAreCutShort(t *testing.T) {
	t.Parallel()
	old, next := pgtest.Replicated(t)
	address := pgtest.NewProxy(t, old.URL())
	s := connect(t, address.URL, timeout(time.Hour))
	awaitReplica(t, next)
	ended := make(chan error, 1)
	hang := query("select pg_sleep(3600) where inet_server_port()::text = $1", must(url.Parse(old.URL()))(t).Port())
	go func() { ended <- s.read(t.Context(), hang) }()
	observer := dial(t, old.URL())
	eventually(t, "the call hangs", func() (hangs bool) {
		check(t, observer.QueryRow(t.Context(), "select exists (select from pg_stat_activity where wait_event = 'PgSleep')").Scan(&hangs))
		return hangs
	})
	check(t, next.Promote())
	address.MoveTo(next)
	s.pool.reset() // as a missed heartbeat does
	insert(t, s, newTasks(1))
	eventually(t, "the call has ended", func() bool { return len(ended) > 0 })
	check(t, <-ended)
}

func TestSnapshotOfAStandbyHidesNoTask(t *testing.T) {
	t.Parallel()
	primary, standby := pgtest.Replicated(t)
	writer := connect(t, primary.URL())
	reader := awaitReplica(t, standby)
	early := beginPgx(t, writer, primary.URL())
	first := insert(t, early, newTasks(1))[0]
	insert(t, writer, newTasks(1))
	eventually(t, "the standby has the later task", func() bool { return counts(t, reader).Total() == 1 })
	since := must(reader.QueueHeads(t.Context(), ""))(t).Cursor
	check(t, early.Commit())
	eventually(t, "the standby has both tasks", func() bool { return counts(t, reader).Total() == 2 })
	check(t, standby.Promote())
	if heads := must(reader.QueueHeads(t.Context(), since))(t).Heads; len(heads) != 1 || heads[0].Seq != first.Seq {
		t.Fatalf("the heads are %v, want the task %d", heads, first.Seq)
	}
}

func TestUsersTransactionFindsThePrimaryAmongSeveralHosts(t *testing.T) {
	t.Parallel()
	primary, standby := pgtest.Replicated(t)
	observer := connect(t, primary.URL())
	awaitReplica(t, standby)
	both := must(url.Parse(standby.URL()))(t)
	both.Host += "," + must(url.Parse(primary.URL()))(t).Host
	s := connect(t, both.String())
	tx := beginPgx(t, s, primary.URL())
	must(job.Enqueue(t.Context(), newQueue(s), 1, weir.InTx(tx.UserTx)))(t)
	check(t, tx.Commit())
	wantQueued(t, observer, 1)
}
