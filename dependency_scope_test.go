package weir_test

import (
	"context"
	"fmt"
	"net"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/weirtest"
)

var errRefused = &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}

func TestRareTasksSurviveALongOutage(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		err              error
		length           time.Duration
		tenants, guarded bool
	}{
		"one service":   {err: weir.Unavailable(errBroken), length: 6 * time.Hour},
		"many tenants":  {err: errRefused, length: 30 * time.Minute, tenants: true},
		"guarded calls": {err: errRefused, length: 10 * time.Minute, guarded: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			q := weirtest.New(t)
			end := q.Now().Add(c.length)
			call := func(context.Context) (string, error) {
				if q.Now().Before(end) {
					return "", c.err
				}
				return "answer", nil
			}
			note.Handle(q.Queue, func(ctx context.Context, _ string) (err error) {
				_, err = weir.Call(ctx, "api", call)
				return err
			})
			for delay := time.Duration(0); delay < c.length; delay += 5 * time.Minute {
				options := []weir.TaskOption{weir.Delay(delay)}
				if !c.guarded {
					options = append(options, weir.Uses("api"))
				}
				if c.tenants {
					options = append(options, weir.Tenant(fmt.Sprint("shop-", delay)))
				}
				_, err := note.Enqueue(t.Context(), q.Queue, "", options...)
				check(t, err)
			}
			counts := q.DrainAll().Counts
			equal(t, "dead or unfinished", counts[weir.DeadLettered]+counts.Unfinished(), 0)
		})
	}
}

func TestWhatAnOutageDoesNotExcuse(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		err     error
		retries int
		excused bool // for a time
	}{
		"a plain error":        {errBroken, 3, false},
		"no retries":           {errRefused, 0, false},
		"past the defer limit": {errRefused, 3, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			q := weirtest.New(t, weir.WithDeferLimit(time.Minute))
			calls := record(q, func(context.Context, string) error { return c.err })
			addUsing(t, q, 12, weir.MaxRetries(c.retries))
			equal(t, "dead", q.DrainAll().Counts[weir.DeadLettered], 12)
			for _, dead := range q.Tasks(weir.Filter{}) {
				equal(t, "attempts", dead.Attempts, c.retries+1)
			}
			equal(t, "more calls than attempts", len(calls.read()) > 12*(c.retries+1), c.excused)
		})
	}
}

func TestOneTenantIsHeldExplainedAndReleased(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		var events journal
		q.Subscribe(func(e weir.Event) {
			if e.Kind == weir.EventOpen {
				events.write(e.Tenant)
			}
		})
		revoked := true
		record(q, func(_ context.Context, tenant string) error {
			if revoked && tenant == "shop-17" {
				return &weir.StatusError{Code: 401}
			}
			return nil
		})
		for _, tenant := range []string{"shop-17", "shop-18"} {
			_, err := note.EnqueueMany(t.Context(), q.Queue, slices.Repeat([]string{tenant}, 100), weir.Uses("api"), weir.Tenant(tenant))
			check(t, err)
		}
		left := q.DrainAll(weir.MaxWait(5 * time.Second)).Counts
		equal(t, "succeeded and unfinished", [2]int64{left[weir.Succeeded], left.Unfinished()}, [2]int64{100, 100})
		waiting := q.Tasks(weir.Filter{States: []weir.State{weir.Queued}})[0]
		mentions(t, q.Task(waiting.ID).Waiting, "shop-17's calls to api have got 401 since")
		d := dependencyOf(t, q.Queue, "api")
		if d.State != weir.DependencyPartlyHeld || d.Held || len(d.Holds) != 1 || d.Holds[0].Tenant != "shop-17" {
			t.Errorf("the dependency is %+v", d)
		}
		equal(t, "events", events.read(), []string{"shop-17"})

		revoked = false
		check(t, q.MarkUp(t.Context(), "api"))
		equal(t, "holds", len(dependencyOf(t, q.Queue, "api").Holds), 0)
		equal(t, "succeeded", q.DrainAll().Counts[weir.Succeeded], 200)
	})
}

func TestATypeThatStaysHeldIsAHazard(t *testing.T) {
	t.Parallel()
	q := weirtest.New(t)
	record(q, nil)
	refund := weir.Define[int]("refund", weir.Uses("api"))
	refund.Handle(q.Queue, func(context.Context, int) error { return weir.Unavailable(errBroken) })
	add(t, q, "served", weir.Uses("api"))
	q.DrainAll()
	_, err := refund.EnqueueMany(t.Context(), q.Queue, make([]int, 20))
	check(t, err)
	hazard := func(after time.Duration) bool {
		q.DrainAll(weir.MaxWait(after))
		problems, err := q.Problems(t.Context())
		check(t, err)
		return slices.ContainsFunc(problems, func(p weir.Problem) bool { return p.Subject == "api" && p.Hazard })
	}
	equal(t, "at first", hazard(time.Minute), false)
	equal(t, "later", hazard(6*time.Minute), true)
	equal(t, "state", dependencyOf(t, q.Queue, "api").State, weir.DependencyPartlyHeld)
}

func TestTasksThatNeverRanSayNothingOfTheirDependency(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		record(q, func(context.Context, string) error { return weir.Permanent(errBroken) })
		add(t, q, "late", weir.Uses("api"), weir.Deadline(q.Now().Add(time.Hour)))
		q.Advance(2 * time.Hour)
		q.DrainAll()
		equal(t, "the task", q.Task("late").State, weir.DeadLettered)
		equal(t, "the dependency", dependencyOf(t, q.Queue, "api").State, weir.DependencyUnknown)
	})
}
