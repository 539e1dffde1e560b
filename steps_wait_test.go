package weir_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/testing/teststore"
	"github.com/weirqueue/weir/weirtest"
)

// A fastClockStore has a clock that is ahead until it is corrected.
type fastClockStore struct {
	weir.Store
	corrected atomic.Bool
}

func (s *fastClockStore) Now() time.Time {
	if s.corrected.Load() {
		return s.Store.Now()
	}
	return s.Store.Now().AddDate(1, 0, 0)
}

func TestAWaitCountsFromWhenTheClockWasSetBack(t *testing.T) {
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		s := &fastClockStore{Store: open()}
		q := weirtest.On(t, s)
		record(q, func(ctx context.Context, id string) error {
			if id == "await" {
				_, err := weir.Await[int](ctx, "paid", time.Hour)
				return err
			}
			return weir.Sleep(ctx, "nap", time.Hour)
		})
		add(t, q, "sleep")
		add(t, q, "await", weir.MaxRetries(0))
		statesAfter := func(d time.Duration) []weir.State {
			q.Advance(d)
			q.DrainAll(weir.MaxWait(0))
			return []weir.State{q.Task("sleep").State, q.Task("await").State}
		}
		statesAfter(0)
		s.corrected.Store(true)
		statesAfter(0)
		equal(t, "before the end", statesAfter(50*time.Minute), []weir.State{weir.Scheduled, weir.Scheduled})
		equal(t, "after it", statesAfter(20*time.Minute), []weir.State{weir.Succeeded, weir.DeadLettered})
		mentions(t, q.Task("await").Error, "did not come in time")
	})
}

func TestALongSleepSpendsNothing(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		snoozed := false
		record(q, func(ctx context.Context, _ string) error {
			if err := weir.Sleep(ctx, "week", 7*24*time.Hour); err != nil || snoozed {
				return err
			}
			snoozed = true
			return weir.Snooze(time.Second) // the limit on deferrals counts from the end of the sleep
		})
		add(t, q, "x", weir.MaxRetries(0))
		q.DrainAll(weir.MaxWait(time.Hour))
		mentions(t, q.Task("x").Waiting, `it is sleeping in "week" for another`)
		q.DrainAll()
		got := q.Task("x")
		equal(t, "history", outcomes(got), []string{"waiting", "deferred", "succeeded"})
		equal(t, "days slept", got.EndedAt.Sub(got.EnqueuedAt)/(24*time.Hour), 7)
	})
}

// awaitPaid handles notes by awaiting a signal, and writes down what came of that.
func awaitPaid(q *weirtest.Queue, timeout time.Duration, after func(ctx context.Context, id string, err error) error) *journal {
	var got journal
	record(q, func(ctx context.Context, id string) error {
		amount, err := weir.Await[int](ctx, "paid", timeout)
		if !weir.IsWaiting(err) {
			got.write(fmt.Sprint(id, " ", amount, " ", err))
		}
		if after != nil {
			return after(ctx, id, err)
		}
		return err
	})
	return &got
}

func TestASignalIsNeverLost(t *testing.T) {
	for name, timeout := range map[string]time.Duration{"timeout": 72 * time.Hour, "none": 0} {
		t.Run(name, func(t *testing.T) {
			onEach(t, func(t *testing.T, q *weirtest.Queue) {
				got := awaitPaid(q, timeout, func(ctx context.Context, id string, err error) error {
					if id == "during" && err != nil {
						check(t, q.Signal(ctx, id, "paid", 2))
					}
					return err
				})
				add(t, q, "early")
				check(t, q.Signal(t.Context(), "early", "paid", 1))
				check(t, q.Signal(t.Context(), "early", "paid", 9))
				q.DrainAll(weir.MaxWait(time.Hour))
				add(t, q, "during")
				q.DrainAll(weir.MaxWait(time.Hour))
				add(t, q, "late", weir.MaxRetries(0))
				add(t, q, "anyway", weir.After("late"), weir.RunAlways(), weir.AfterSignal("paid"))
				check(t, q.Signal(t.Context(), "late", "other", 9))
				q.DrainAll(weir.MaxWait(time.Hour))
				mentions(t, q.Task("late").Waiting, `waiting for the signal "paid"`)
				check(t, q.Signal(t.Context(), "late", "paid", 3))
				q.DrainAll(weir.MaxWait(time.Hour))
				equal(t, "awaited before its start", q.Task("anyway").Awaits, "paid")
				check(t, q.Signal(t.Context(), "anyway", "paid", nil))
				q.DrainAll(weir.MaxWait(time.Hour))
				equal(t, "payloads", got.read(), []string{"early 1 <nil>", "during 2 <nil>", "late 3 <nil>", "anyway 0 <nil>"})

				check(t, q.Signal(t.Context(), "late", "paid", 3))
				_ = errorOf[*weir.StateError](t, q.Signal(t.Context(), "late", "new", 3))
				_ = errorOf[*weir.InvalidError](t, q.Signal(t.Context(), "late", "large", make([]byte, 256<<10)))
				equal(t, "to no task", errors.Is(q.Signal(t.Context(), "nobody", "paid", 3), weir.ErrNotFound), true)
			})
		})
	}
}

func TestSignalsThatRaceTheWaitAllArrive(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		const tasks = 60
		sent := make(chan error, tasks)
		awaitPaid(q, 0, func(_ context.Context, id string, err error) error {
			if err != nil {
				go func() { sent <- q.Signal(t.Context(), id, "paid", 1) }()
			}
			return err
		})
		running(t, q)
		for i := range tasks {
			add(t, q, fmt.Sprint(i))
		}
		for i := range tasks {
			check(t, <-sent)
			reaches(t, q, fmt.Sprint(i), weir.Succeeded)
		}
	})
}

func TestATimeoutIsTypedAndRecorded(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		got := awaitPaid(q, 72*time.Hour, func(ctx context.Context, id string, err error) error {
			if !weir.IsWaiting(err) {
				equal(t, "name", errorOf[*weir.SignalTimeoutError](t, err).Name, "paid")
				check(t, q.Signal(ctx, id, "paid", 1))
			}
			return err
		})
		add(t, q, "x", weir.MaxRetries(1))
		q.DrainAll()
		const timedOut = `x 0 the signal "paid" did not come in time`
		equal(t, "outcomes", got.read(), []string{timedOut, timedOut})
		equal(t, "recorded", q.Task("x").Steps[0].TimedOut, true)
	})
}

func TestASignalSharesTheFateOfTheUsersTransaction(t *testing.T) {
	inEachApp(t, func(t *testing.T, open func(*testing.T) *app) {
		a := open(t)
		q := weirtest.On(t, a.store)
		got := awaitPaid(q, 0, nil)
		add(t, q, "x")
		q.DrainAll()
		undone := a.begin()
		check(t, errors.Join(q.Signal(t.Context(), "x", "paid", 1, weir.InTx(a.wrap(undone))), undone.Rollback()))
		kept := a.begin()
		check(t, errors.Join(q.Signal(t.Context(), "x", "paid", 2, weir.InTx(a.wrap(kept))), kept.Commit()))
		q.DrainAll()
		equal(t, "payloads", got.read(), []string{"x 2 <nil>"})
	})
}

func TestTimeSpentWaitingIsNoBacklog(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		var lateBy atomic.Int64
		q.Subscribe(func(e weir.Event) {
			if e.Kind == weir.EventSucceeded {
				lateBy.Store(max(lateBy.Load(), int64(e.StartedAt.Sub(e.DueAt))))
			}
		})
		record(q, func(ctx context.Context, id string) error {
			if id == "sleep" {
				return weir.Sleep(ctx, "nap", 72*time.Hour)
			}
			_, err := weir.Await[int](ctx, "paid", 0)
			return err
		})
		add(t, q, "await")
		add(t, q, "sleep")
		add(t, q, "approval", weir.AfterSignal("paid"))
		q.DrainAll(weir.MaxWait(time.Hour))
		check(t, q.Pause(t.Context(), "default"))
		q.Advance(72 * time.Hour)
		for _, id := range []string{"await", "approval"} {
			check(t, q.Signal(t.Context(), id, "paid", 1))
		}
		q.DrainAll(weir.MaxWait(0))
		q.Advance(time.Minute)
		status, err := q.Status(t.Context())
		check(t, err)
		equal(t, "queued", status.Counts[weir.Queued], 3)
		equal(t, "minutes for which the oldest has been due", status.Queues[0].OldestAgeMs/time.Minute.Milliseconds(), 1)

		check(t, q.Resume(t.Context(), "default"))
		equal(t, "succeeded", q.DrainAll().Counts[weir.Succeeded], 3)
		equal(t, "minutes from due to started", lateBy.Load()/int64(time.Minute), 1)
	})
}

func TestASignalThatWasSentUnderAWrongClockIsInTime(t *testing.T) {
	t.Parallel()
	s := &fastClockStore{Store: teststore.SQLite(t)()}
	q := weirtest.On(t, s)
	got := awaitPaid(q, time.Hour, nil)
	add(t, q, "x", weir.MaxRetries(0))
	check(t, q.Signal(t.Context(), "x", "paid", 1))
	s.corrected.Store(true)
	q.DrainAll()
	equal(t, "payloads", got.read(), []string{"x 1 <nil>"})
}

func TestATaskThatAwaitsASignalBeforeItsStartCanBeGivenATime(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		ran := record(q, nil)
		add(t, q, "x", weir.AfterSignal("go"))
		edited, err := q.Edit(t.Context(), "x", weir.Edit{RunAt: q.Now().Add(time.Hour)})
		check(t, err)
		equal(t, "awaited before the signal", edited.Awaits, "go")
		check(t, q.Signal(t.Context(), "x", "go", nil))
		q.DrainAll(weir.MaxWait(0))
		equal(t, "awaited after it", q.Task("x").Awaits, "")
		mentions(t, q.Task("x").Waiting, "scheduled to start in")
		_, err = q.Edit(t.Context(), "x", weir.Edit{Now: true})
		check(t, err)
		q.DrainAll(weir.MaxWait(0))
		equal(t, "runs", ran.read(), []string{"x"})
	})
}

func TestAnEventSaysThatATaskGoesOnAfterAWait(t *testing.T) {
	t.Parallel()
	q := weirtest.New(t)
	var starts journal
	q.Subscribe(func(e weir.Event) {
		if e.Kind == weir.EventStarted {
			starts.write(fmt.Sprint(e.Attempt, e.Resumed))
		}
	})
	record(q, func(ctx context.Context, _ string) error { return cmp.Or(weir.Sleep(ctx, "nap", time.Hour), errBroken) })
	add(t, q, "x", weir.MaxRetries(1), weir.AfterSignal("go"))
	check(t, q.Signal(t.Context(), "x", "go", nil))
	q.DrainAll()
	equal(t, "starts", starts.read(), []string{"1 false", "1 true", "2 false"})
}

func TestAnImportedTaskThatAwaitsASignalDoesNotWaitForItsPredecessorAgain(t *testing.T) {
	t.Parallel()
	from, to := weirtest.New(t), weirtest.New(t)
	awaitPaid(from, time.Hour, nil)
	add(t, from, "first", weir.Delay(24*time.Hour))
	add(t, from, "cleanup", weir.After("first"), weir.RunAlways())
	check(t, from.Cancel(t.Context(), "first"))
	from.DrainAll(weir.MaxWait(0))
	check(t, from.Replay(t.Context(), "first"))
	var export bytes.Buffer
	_, err := from.Export(t.Context(), &export)
	check(t, err)
	_, err = to.Import(t.Context(), &export)
	check(t, err)

	got := awaitPaid(to, time.Hour, nil)
	check(t, to.Signal(t.Context(), "cleanup", "paid", 1))
	to.DrainAll(weir.MaxWait(0))
	equal(t, "payloads", got.read(), []string{"cleanup 1 <nil>"})
}

func TestAQueueOfSleepersHasNoTimeUntilItIsEmpty(t *testing.T) {
	t.Parallel()
	q := weirtest.New(t)
	record(q, func(ctx context.Context, id string) error {
		return weir.Sleep(ctx, "nap", map[string]time.Duration{"long": time.Hour}[id])
	})
	add(t, q, "long")
	add(t, q, "none")
	q.DrainAll(weir.MaxWait(0))
	running(t, q)
	eventually(t, "a worker had joined", func() bool {
		status, err := q.Status(t.Context())
		return err == nil && len(status.Workers) > 0
	})
	equal(t, "time until it is empty", defaultQueue(t, q).TimeToEmptyMs, nil)
}
