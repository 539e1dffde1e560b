package weir_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/steps"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/testing/teststore"
	"github.com/weirqueue/weir/weirtest"
)

// step runs a step that writes its name in the journal, and returns its effect key.
func (j *journal) step(ctx context.Context, name string, options ...weir.StepOption) (string, error) {
	return weir.Step(ctx, name, func(ctx context.Context) (string, error) {
		j.write(name)
		return weir.EffectKey(ctx), nil
	}, options...)
}

func (j *journal) steps(ctx context.Context, names ...string) error {
	for _, name := range names {
		if _, err := j.step(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func TestAStepRunsOnceAndHasItsOwnEffectKey(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		var ran, keys journal
		record(q, func(ctx context.Context, _ string) error {
			a, _ := ran.step(ctx, "a")
			keys.write(a)
			_, err := weir.Step(ctx, "b", func(ctx context.Context) (int, error) {
				keys.write(weir.EffectKey(ctx))
				return 0, errBroken
			})
			return err
		})
		add(t, q, "x", weir.MaxRetries(1))
		q.DrainAll()
		equal(t, "steps that ran", ran.read(), []string{"a"})
		k := keys.read()
		equal(t, "keys of the retry", k[2:], k[:2])
		equal(t, "a and b share a key", k[0] == k[1], false)
		equal(t, "error", q.Task("x").Error, `step "b": broken`)

		check(t, q.Replay(t.Context(), "x"))
		q.DrainAll()
		equal(t, "after a replay", ran.read(), []string{"a"})
		check(t, q.Replay(t.Context(), "x", weir.StartOver()))
		q.DrainAll()
		equal(t, "after starting over", ran.read(), []string{"a", "a"})
		equal(t, "keys after starting over", keys.read()[10:], k[:2])
	})
}

func TestADeployMayAddDropAndReorderSteps(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		var ran journal
		record(q, func(ctx context.Context, _ string) error {
			return errors.Join(ran.steps(ctx, "a", "b", "c"), weir.Sleep(ctx, "dropped", time.Hour))
		})
		add(t, q, "x", weir.MaxRetries(0))
		q.DrainAll(weir.MaxWait(time.Minute))
		record(q, func(ctx context.Context, _ string) error { return ran.steps(ctx, "c", "new", "a") })
		q.DrainAll()
		equal(t, "steps that ran", ran.read(), []string{"a", "b", "c", "new"})
		equal(t, "history", outcomes(q.Task("x")), []string{"waiting", "succeeded"})
	})
}

func TestACursorSurvivesAnErrorAPanicAndAStop(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		var loaded journal
		stoppable := make(chan struct{})
		record(q, func(ctx context.Context, _ string) error {
			page, err := weir.LoadCursor[int](ctx)
			check(t, err)
			loaded.write(fmt.Sprint(page))
			if page == 0 {
				close(stoppable)
				<-ctx.Done()
			}
			check(t, weir.SaveCursor(ctx, page+1))
			switch page {
			case 0, 1:
				return errBroken
			case 2:
				panic("broken")
			}
			return nil
		})
		add(t, q, "x")
		stop := running(t, q)
		<-stoppable
		stop()
		q.DrainAll()
		equal(t, "cursors", loaded.read(), []string{"0", "1", "2", "3"})
		equal(t, "history", outcomes(q.Task("x")), []string{"interrupted", "failed", "panicked", "succeeded"})
	}, weir.WithGrace(time.Millisecond))
}

func TestAnEndedAttemptCannotStore(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		var first context.Context
		record(q, func(ctx context.Context, _ string) error {
			if first == nil {
				first = context.WithoutCancel(ctx)
				return errBroken
			}
			_, err := new(journal).step(first, "late")
			equal(t, "a late step is refused", errors.Is(err, weir.ErrNotOwner), true)
			equal(t, "a late cursor is refused", errors.Is(weir.SaveCursor(first, 1), weir.ErrNotOwner), true)
			return nil
		})
		add(t, q, "x")
		q.DrainAll()
		got := q.Task("x")
		equal(t, "attempts, steps and cursor", []int{got.Attempts, len(got.Steps), len(got.Cursor)}, []int{2, 0, 0})
	})
}

func TestMisusedStepsAreDeadLetteredWithTheCause(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		large := func(ctx context.Context, name string, size int) error {
			_, err := weir.Step(ctx, name, func(context.Context) (string, error) { return strings.Repeat("x", size), nil })
			return err
		}
		cases := map[string]func(context.Context) error{
			"for a second time":    func(ctx context.Context) error { return new(journal).steps(ctx, "a", "a") },
			"is required":          func(ctx context.Context) error { return weir.Sleep(ctx, "", 1) },
			"the limit of 1048576": func(ctx context.Context) error { return large(ctx, "a", 1<<20) },
			"the limit of 65536":   func(ctx context.Context) error { return weir.SaveCursor(ctx, make([]byte, 64<<10)) },
			"can have 16 MiB in all": func(ctx context.Context) (err error) {
				for i := 0; err == nil; i++ {
					err = large(ctx, fmt.Sprint(i), 1<<20-2)
				}
				return err
			},
		}
		record(q, func(ctx context.Context, cause string) error { return cases[cause](ctx) })
		for cause := range cases {
			add(t, q, cause, weir.Timeout(time.Hour))
		}
		q.DrainAll()
		for cause := range cases {
			got := q.Task(cause)
			equal(t, cause, []any{got.State, got.Attempts, strings.Contains(got.Error, cause)}, []any{weir.DeadLettered, 1, true})
		}
		_, err := new(journal).step(t.Context(), "a")
		mentions(t, err.Error(), "needs the context of a handler")
	})
}

func TestATaskHasOnlySoManyStepsAndSignals(t *testing.T) {
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		s := open()
		q := weirtest.On(t, s)
		var ran journal
		record(q, func(ctx context.Context, _ string) error {
			if err := weir.Sleep(ctx, "first", time.Hour); err != nil {
				return err
			}
			return ran.steps(ctx, "last", "more")
		})
		add(t, q, "x")
		q.DrainAll(weir.MaxWait(0))
		found, err := lookup.Find(t.Context(), s, []string{"x"}, store.Brief)
		check(t, err)
		var w store.Write // in one commit, for speed
		for kind, n := range map[store.ValueKind]int{store.ValueStep: steps.MaxSteps - 2, store.ValueSignal: steps.MaxSignals - 1} {
			for i := range n {
				key := store.ValueKey{Seq: found[0].Seq, Kind: kind, Name: fmt.Sprint(i)}
				w.Values = append(w.Values, store.ValuePut{Value: store.Value{ValueKey: key, Data: []byte("{}")}})
			}
		}
		_, err = s.Write(t.Context(), &w)
		check(t, err)

		check(t, q.Signal(t.Context(), "x", "last", 1))
		check(t, q.Signal(t.Context(), "x", "last", 1))
		mentions(t, fmt.Sprint(q.Signal(t.Context(), "x", "more", 1)), "can have 1000 signals")
		q.DrainAll()
		equal(t, "steps that ran", ran.read(), []string{"last"})
		mentions(t, q.Task("x").Error, "can have 10000 steps")
	})
}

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

func TestTasksWaitUnclaimedAtAStepWhoseDependencyIsHeld(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		const tasks = 40
		var ran journal
		starts := record(q, func(ctx context.Context, _ string) error {
			if err := ran.steps(ctx, "reserve"); err != nil {
				return err
			}
			_, err := ran.step(ctx, "charge", weir.StepUses("bank"))
			return err
		})
		check(t, q.MarkDown(t.Context(), "bank", "maintenance", 0))
		for i := range tasks {
			add(t, q, fmt.Sprint(i), weir.MaxRetries(0), weir.Uses([]string{"", "shop"}[i%2]))
		}
		for range 3 {
			q.DrainAll(weir.MaxWait(time.Minute))
			q.Advance(48 * time.Hour)
		}
		equal(t, "attempts during the hold", len(starts.read()), tasks)
		waiting := q.Task("1")
		equal(t, "state", []any{waiting.State, waiting.Attempts}, []any{weir.Queued, 0})
		mentions(t, waiting.Waiting, `at step "charge", which calls bank`, "maintenance")

		check(t, q.MarkDown(t.Context(), "shop", "closed", 0))
		check(t, q.MarkUp(t.Context(), "bank"))
		q.DrainAll(weir.MaxWait(time.Minute))
		equal(t, "steps that ran", len(ran.read()), 2*tasks)
		equal(t, "with no dependency of its own", outcomes(q.Task("0")), []string{"waiting", "succeeded"})
		equal(t, "its dependency afterwards", q.Task("0").Dependency, "")
		mentions(t, q.Task("1").Waiting, "closed")

		check(t, q.MarkUp(t.Context(), "shop"))
		equal(t, "succeeded at last", q.DrainAll().Counts[weir.Succeeded], tasks)
		equal(t, "steps that ran at last", len(ran.read()), 2*tasks)
	})
}

func TestAnOutageAtAStepCostsNoTask(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		const tasks = 1000
		var calls atomic.Int64
		back := q.Now().Add(2 * time.Minute)
		starts := record(q, func(ctx context.Context, _ string) error {
			_, err := weir.Step(ctx, "charge", func(context.Context) (bool, error) {
				if q.Now().Before(back) {
					calls.Add(1)
					return false, weir.Unavailable(errBroken)
				}
				return true, nil
			}, weir.StepUses("bank"))
			return err
		})
		_, err := note.EnqueueMany(t.Context(), q.Queue, make([]string, tasks))
		check(t, err)
		equal(t, "succeeded", q.DrainAll().Counts[weir.Succeeded], tasks)
		if started := len(starts.read()); started > 2*tasks+int(calls.Load())+100 || calls.Load() > tasks/2 {
			t.Errorf("%d tasks made %d calls in the outage, and started %d times", tasks, calls.Load(), started)
		}
	}, weir.WithWorkers(64))
}

func TestStepsKeepToTheirDependencysLimit(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		var inFlight atomic.Int64
		call := func(ctx context.Context) (int, error) {
			defer inFlight.Add(-1)
			equal(t, "calls at once", inFlight.Add(1), 1)
			return weir.Call(ctx, "bank", func(context.Context) (int, error) { time.Sleep(time.Millisecond); return 1, nil })
		}
		record(q, func(ctx context.Context, _ string) (err error) {
			for i := 0; i < 2 && err == nil; i++ {
				_, err = weir.Step(ctx, fmt.Sprint(i), call, weir.StepUses("bank"))
			}
			return err
		})
		for i := range 12 {
			add(t, q, fmt.Sprint(i), weir.MaxRetries(0))
		}
		equal(t, "succeeded", q.DrainAll().Counts[weir.Succeeded], 12)
	}, weir.WithDependency("bank", weir.Protection{Concurrency: weir.ConcurrencyPolicy{Max: 1}}))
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

func TestStepsAndWaitsAreExported(t *testing.T) {
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		from, to := weirtest.On(t, open()), weirtest.New(t)
		var ran journal
		for _, q := range []*weirtest.Queue{from, to} {
			record(q, func(ctx context.Context, _ string) error {
				check(t, errors.Join(ran.steps(ctx, "a"), weir.SaveCursor(ctx, 7)))
				_, err := weir.Await[int](ctx, "paid", 72*time.Hour)
				return err
			})
		}
		add(t, from, "x")
		from.DrainAll(weir.MaxWait(time.Hour))
		check(t, from.Signal(t.Context(), "x", "paid", 1))
		var file bytes.Buffer
		_, err := from.Export(t.Context(), &file)
		check(t, err)
		_, err = to.Import(t.Context(), &file)
		check(t, err)
		before, after := from.Task("x"), to.Task("x")
		equal(t, "values", []any{after.Steps, after.Signals, string(after.Cursor)}, []any{before.Steps, before.Signals, "7"})
		to.DrainAll(weir.MaxWait(time.Hour))
		equal(t, "state and steps that ran", []any{to.Task("x").State, ran.read()}, []any{weir.Succeeded, []string{"a"}})
	})
}

// BenchmarkSteps reports the steps a second of 64 slots whose tasks have five steps each.
func BenchmarkSteps(b *testing.B) {
	for name, opener := range map[string]func(testing.TB) teststore.Opener{"sqlite": teststore.SQLite, "postgres": teststore.Postgres} {
		b.Run(name, func(b *testing.B) {
			q := weir.New(opener(b)(), weir.WithWorkers(64))
			note.Handle(q, func(ctx context.Context, text string) (err error) {
				for _, name := range [...]string{"a", "b", "c", "d", "e"} {
					if _, err = weir.Step(ctx, name, func(context.Context) (string, error) { return text, nil }); err != nil {
						break
					}
				}
				return err
			})
			_, err := note.EnqueueMany(b.Context(), q, make([]string, b.N))
			check(b, err)
			b.ResetTimer()
			summary, err := q.Drain(b.Context())
			check(b, err)
			equal(b, "succeeded", summary.Counts[weir.Succeeded], int64(b.N))
			b.ReportMetric(5*float64(b.N)/b.Elapsed().Seconds(), "steps/s")
		})
	}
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

func TestAStepThatSucceedsOnASecondTryTakesNoBlame(t *testing.T) {
	t.Parallel()
	q := weirtest.New(t)
	record(q, func(ctx context.Context, _ string) error {
		for _, failure := range []error{errBroken, nil} {
			_, err := weir.Step(ctx, "mail", func(context.Context) (int, error) { return 0, failure }, weir.StepUses("smtp"))
			equal(t, "the step failed", err != nil, failure != nil)
		}
		return weir.Unavailable(errBroken)
	})
	verdict := weirtest.Attempt(q, note, "x", weir.Uses("bank"))
	equal(t, "the dependency that its retry waits under", verdict.Task.Dependency, "bank")
}

func TestOnlyOneTenantWaitsAtAStepThatFailsForThem(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		const each = 60
		var refused atomic.Int64
		revoked := true
		record(q, func(ctx context.Context, tenant string) error {
			_, err := weir.Step(ctx, "sync", func(context.Context) (int, error) {
				if revoked && tenant == "shop-17" {
					refused.Add(1)
					return 0, &weir.StatusError{Code: 401}
				}
				return 0, nil
			}, weir.StepUses("api"))
			return err
		})
		for _, tenant := range []string{"shop-17", "shop-18"} {
			_, err := note.EnqueueMany(t.Context(), q.Queue, slices.Repeat([]string{tenant}, each), weir.Uses("db"), weir.Tenant(tenant))
			check(t, err)
		}
		left := q.DrainAll(weir.MaxWait(5 * time.Second)).Counts
		equal(t, "succeeded and unfinished", [2]int64{left[weir.Succeeded], left.Unfinished()}, [2]int64{each, each})
		equal(t, "most of their calls were held back", refused.Load() < each/2, true)
		waiting := q.Tasks(weir.Filter{States: []weir.State{weir.Queued}})[0]
		mentions(t, q.Task(waiting.ID).Waiting, `at step "sync"`, "shop-17's calls to api have got 401 since")

		revoked = false
		equal(t, "succeeded", q.DrainAll().Counts[weir.Succeeded], 2*each)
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

func TestAReplayedTaskDoesNotTakeThePlaceOfANewOneWithItsUniqueKey(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		var ran journal
		record(q, func(ctx context.Context, _ string) error {
			return errors.Join(ran.steps(ctx, "read the pages"), weir.Permanent(errBroken))
		})
		add(t, q, "first", weir.UniqueKey("index"))
		q.DrainAll()
		check(t, q.Replay(t.Context(), "first"))
		add(t, q, "second", weir.UniqueKey("index"))
		q.DrainAll()
		equal(t, "times that the pages were read", len(ran.read()), 2)
	})
}

func TestAHandlerForManyTasksHasNoEffectKeyOfItsOwn(t *testing.T) {
	t.Parallel()
	q := weirtest.New(t)
	var keys journal
	note.HandleMany(q.Queue, 2, time.Minute, func(ctx context.Context, items []weir.Item[string]) error {
		keys.write(weir.EffectKey(ctx))
		for _, item := range items {
			item.Done(nil)
		}
		return nil
	})
	add(t, q, "a")
	add(t, q, "b")
	q.DrainAll()
	equal(t, "keys", keys.read(), []string{""})
}

func TestATaskThatCallsItsDependencyAndThenWaitsEndsAnOutage(t *testing.T) {
	for name, options := range map[string][]weir.StepOption{"retries": nil, "plain step": nil, "step that names it": {weir.StepUses("bank")}, "guarded call": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const tasks = 30
			q := weirtest.New(t)
			var calls atomic.Int64
			back := q.Now().Add(time.Minute)
			charge := func(context.Context) (int64, error) {
				if q.Now().Before(back) {
					return 0, weir.Unavailable(errBroken)
				}
				return calls.Add(1), nil
			}
			record(q, func(ctx context.Context, _ string) error {
				_, err := weir.Step(ctx, "charge", func(ctx context.Context) (int64, error) {
					if name == "guarded call" {
						return weir.Call(ctx, "bank", charge)
					}
					return charge(ctx)
				}, options...)
				if err == nil {
					_, err = weir.Await[int](ctx, "address", 0)
				}
				return err
			})
			_, err := note.EnqueueMany(t.Context(), q.Queue, make([]string, tasks), weir.Uses("bank"))
			check(t, err)
			if name != "retries" { // only first attempts are then left
				q.DrainAll(weir.MaxWait(10 * time.Second))
				_, err = q.CancelAll(t.Context(), weir.Filter{})
				check(t, err)
				q.Advance(time.Minute)
				_, err = note.EnqueueMany(t.Context(), q.Queue, make([]string, tasks), weir.Uses("bank"))
				check(t, err)
			}
			q.DrainAll()
			equal(t, "calls that worked", calls.Load(), tasks)
			equal(t, "the dependency is held", dependencyOf(t, q.Queue, "bank").Held, false)
		})
	}
}

func TestAWaitAfterAnotherStepThanTheFailingOneIsNoSuccess(t *testing.T) {
	t.Parallel()
	const tasks = 30
	q := weirtest.New(t)
	var ran journal
	record(q, func(ctx context.Context, id string) error {
		if err := ran.steps(ctx, "prepare"); err != nil || id == "new" {
			return cmp.Or(err, weir.Sleep(ctx, "nap", 24*time.Hour))
		}
		_, err := weir.Step(ctx, "charge", func(context.Context) (int, error) { return 0, weir.Unavailable(errBroken) })
		return err
	})
	for _, id := range []string{"old", "new"} {
		_, err := note.EnqueueMany(t.Context(), q.Queue, slices.Repeat([]string{id}, tasks), weir.Uses("bank"))
		check(t, err)
		q.DrainAll(weir.MaxWait(time.Minute))
		equal(t, "the dependency is held after the "+id+" tasks", dependencyOf(t, q.Queue, "bank").Held, true)
		_, err = q.CancelAll(t.Context(), weir.Filter{})
		check(t, err)
	}
}

func TestATasksCostCountsForItsOwnDependencyAndNotForThatOfAStep(t *testing.T) {
	for limited, want := range map[string]time.Duration{"mail": 0, "model": 4 * time.Hour} {
		t.Run(limited, func(t *testing.T) {
			t.Parallel()
			const tasks = 5
			q := weirtest.New(t, weir.WithDependency(limited, weir.Protection{Rate: weir.RatePolicy{Limit: 1, Per: time.Second}}))
			var ran journal
			record(q, func(ctx context.Context, _ string) error {
				_, err := ran.step(ctx, "send", weir.StepUses("mail"))
				return err
			})
			check(t, q.MarkDown(t.Context(), "mail", "", 24*time.Hour))
			back := q.Now().Add(24 * time.Hour)
			_, err := note.EnqueueMany(t.Context(), q.Queue, make([]string, tasks), weir.Uses("model"), weir.Cost(time.Hour.Seconds()))
			check(t, err)
			equal(t, "succeeded", q.DrainAll().Counts[weir.Succeeded], tasks)
			equal(t, "time after the hold", q.Now().Sub(back).Round(time.Hour), want)
		})
	}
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
