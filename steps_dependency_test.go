package weir_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/weirtest"
)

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
