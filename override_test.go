package weir_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/testing/teststore"
	"github.com/weirqueue/weir/weirtest"
)

func override(t *testing.T, q *weirtest.Queue, key, value string, span time.Duration) {
	t.Helper()
	_, err := q.Set(t.Context(), key, value, weir.SetOptions{For: span})
	check(t, err)
}

// inForce is a setting's value and source, or "" if it has its default.
func inForce(t *testing.T, q *weirtest.Queue, key string) string {
	t.Helper()
	all, err := q.Settings(t.Context())
	check(t, err)
	for _, s := range all {
		if s.Key == key {
			return strings.TrimSpace(s.Value + " from " + s.Source + " " + s.Ignored)
		}
	}
	return ""
}

func hourlyRate(limit int) weir.Option {
	return weir.WithDependency("api.example.com", weir.Protection{Rate: weir.RatePolicy{Limit: limit, Per: time.Hour}})
}

func TestAnOverrideOutlastsADeployUntilItExpires(t *testing.T) {
	const rate = `dependencies."api.example.com".rate`
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		started(t, open(), "app", hourlyRate(1))
		override(t, weirtest.On(t, open()), "dependencies.api.example.com.rate.limit", "4", 24*time.Hour)

		q := started(t, open(), "app", hourlyRate(2))
		equal(t, "after a deploy", inForce(t, q, rate), "4 per 1h from override")
		problems, err := q.Problems(t.Context())
		check(t, err)
		mentions(t, fmt.Sprint(problems), "A setting is overridden", rate+".limit to 4")
		record(q, nil)
		gap := func(first, second string) time.Duration {
			add(t, q, first, weir.Uses("api.example.com"))
			add(t, q, second, weir.Uses("api.example.com"))
			q.DrainAll()
			return q.Task(second).StartedAt.Sub(q.Task(first).StartedAt).Round(5 * time.Minute)
		}
		equal(t, "overridden", gap("a", "b"), 15*time.Minute)
		q.Advance(24 * time.Hour)
		equal(t, "expired", gap("c", "d"), 30*time.Minute)
		equal(t, "shown", inForce(t, q, rate), "2 per 1h from app")
	})
}

func TestOverridingTheSlotsReachesARunningWorker(t *testing.T) {
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		q, operator := weirtest.On(t, open(), weir.WithWorkers(1)), weirtest.On(t, open())
		var busy atomic.Int64
		release := make(chan struct{})
		record(q, func(context.Context, string) error { busy.Add(1); <-release; return nil })
		for i := range 5 {
			add(t, q, fmt.Sprint(i))
		}
		running(t, q)
		defer close(release)
		eventually(t, "one ran", func() bool { return busy.Load() == 1 })
		override(t, operator, "workers", "3", 0)
		eventually(t, "three ran", func() bool { return busy.Load() == 3 })
		_, err := operator.Unset(t.Context(), "workers")
		check(t, err)
		eventually(t, "it had its own number again", func() bool { return q.Workers() == 1 })
	})
}

func TestAWrongOverrideIsRefused(t *testing.T) {
	t.Parallel()
	q := weirtest.New(t)
	for _, wrong := range [][3]string{
		{"dependencies.a.b.rate.limt", "1", `dependencies."a.b".rate.limt: unknown key: did you mean "limit"?`},
		{"dependencies.api.rat.limit", "1", `did you mean "rate"?`},
		{"dependencies.api.signingSecret", "x", "Only shared settings"},
		{"dependencies.api.rate.limit", "many", "must be a whole number"},
		{"dependencies.api.rate.limit", "", "is required"},
		{"dependencies.api.rate.per", "1m", "no limit"},
		{"dependencies.https://x.com/a.mode", "off", `is named "x.com"`},
		{"dependencies", "{}", "needs a name"},
		{"types.a", "{}", "name a type and a setting"},
		{"queues.*.maxDepth", "1", "name one"},
		{"retention.succeeded", "30", "has no unit"},
		{"retention..succeeded", "30d", "is not a path"},
		{"workers", "0", "must not be zero"},
		{"workers", "-1", "negative"},
		{"workers.a", "1", "is one value"},
		{"crashPolicy", "never", "dead-letter"},
	} {
		_, err := q.Set(t.Context(), wrong[0], wrong[1], weir.SetOptions{})
		mentions(t, errorOf[*weir.InvalidError](t, err).Error(), wrong[2])
	}
	_, err := q.Unset(t.Context(), "workers")
	mentions(t, errorOf[*weir.InvalidError](t, err).Error(), "is not overridden")
	equal(t, "audited", auditLines(t, q), []string{})
}

func TestAnOverrideThatNoLongerFitsIsIgnoredAndShown(t *testing.T) {
	t.Parallel()
	const table = `dependencies."api.example.com".rate`
	open := teststore.SQLite(t)
	override(t, started(t, open(), "app", hourlyRate(9)), table+".per", "1m", 0)
	q := started(t, open(), "app")
	mentions(t, inForce(t, q, table+".per"), "no limit")
	override(t, q, table+".limit", "5", 0)
	equal(t, "with a limit again", inForce(t, q, table), "5 per 1m from override")
	ended, err := q.Unset(t.Context(), table)
	check(t, err)
	equal(t, "ended", len(ended), 2)
}

func TestOverridingTheModeReachesEachControl(t *testing.T) {
	t.Parallel()
	q := started(t, teststore.SQLite(t)(), "app", weir.WithDependency("api", weir.Protection{Mode: weir.ModeObserve, Rate: weir.RatePolicy{Limit: 1, Per: time.Hour}}))
	override(t, q, "dependencies.api:443.mode", "on", 0)
	record(q, nil)
	add(t, q, "a", weir.Uses("api"))
	add(t, q, "b", weir.Uses("api"))
	q.DrainAll()
	equal(t, "between the calls", q.Task("b").StartedAt.Sub(q.Task("a").StartedAt).Round(time.Hour), time.Hour)
	equal(t, "shown", inForce(t, q, "dependencies.api.rate"), "1 per 1h from override")
}

func TestAnOverriddenCrashPolicyBeatsASaferOne(t *testing.T) {
	t.Parallel()
	open := teststore.SQLite(t)
	q := started(t, open(), "app", weir.WithCrashAction(weir.CrashDeadLetter))
	add(t, q, "a")
	claimAll(t, open())()
	override(t, q, "crashPolicy", "requeue", 0)
	record(q, nil)
	q.DrainAll()
	equal(t, "history", outcomes(q.Task("a")), []string{"crashed", "succeeded"})
}

func TestAnOverriddenCrashPolicyBeatsALessSafeOne(t *testing.T) {
	t.Parallel()
	for policy, want := range map[string]weir.State{"dead-letter": weir.DeadLettered, "manual": weir.Running} {
		open := teststore.SQLite(t)
		q := started(t, open(), "app", weir.WithCrashAction(weir.CrashRequeue))
		add(t, q, "a")
		claimAll(t, open())()
		override(t, q, "crashPolicy", policy, 0)
		record(q, nil)
		q.DrainAll()
		equal(t, policy, q.Task("a").State, want)
	}
}

func TestOverridingATableKeepsTheOverridesOfItsOtherKeys(t *testing.T) {
	t.Parallel()
	q := weirtest.New(t)
	override(t, q, "dependencies.api.rate.limit", "1", 0)
	override(t, q, "dependencies.api.rate.per", "1h", 0)
	override(t, q, "dependencies.api.rate", "{ limit = 600 }", 0)
	equal(t, "the rate", inForce(t, q, "dependencies.api.rate"), "600 per 1h from override")
	_, err := q.Unset(t.Context(), "dependencies.api.rate.limit")
	mentions(t, errorOf[*weir.InvalidError](t, err).Error(), "is not overridden")
}

func TestLoweringARateLeavesNoDebt(t *testing.T) {
	t.Parallel()
	q := weirtest.New(t, weir.WithDependency("api", weir.Protection{Rate: weir.RatePolicy{Limit: 1000}}))
	record(q, nil)
	for i := range 100 {
		add(t, q, fmt.Sprint(i), weir.Uses("api"))
	}
	q.DrainAll()
	override(t, q, "dependencies.api.rate", `{ limit = 1, per = "1m" }`, 0)
	add(t, q, "next", weir.Uses("api"))
	q.DrainAll()
	if wait := q.Task("next").StartedAt.Sub(q.Task("next").EnqueuedAt); wait > 2*time.Minute {
		t.Errorf("at one call a minute, the next call came after %v", wait)
	}
}

func TestABreakerEndsWithItsOverride(t *testing.T) {
	t.Parallel()
	q := weirtest.New(t)
	override(t, q, "dependencies.api.breaker", `{ failureThreshold = 1, resetTimeout = "24h" }`, time.Hour)
	record(q, func(context.Context, string) error { return errors.New("no") })
	add(t, q, "a", weir.Uses("api"), weir.MaxRetries(0))
	q.DrainAll()
	held := func() bool {
		d, err := q.Dependency(t.Context(), "api")
		check(t, err)
		return d.Held
	}
	equal(t, "held under the override", held(), true)
	q.Advance(2 * time.Hour)
	equal(t, "held after it", held(), false)
}

func TestTasksStopWaitingBehindACostlyOneThatCannotStart(t *testing.T) {
	for name, remove := range map[string]func(*weirtest.Queue) error{
		"cancelled": func(q *weirtest.Queue) error { return q.Cancel(t.Context(), "costly") },
		"paused":    func(q *weirtest.Queue) error { return q.Pause(t.Context(), "bulk") },
	} {
		t.Run(name, func(t *testing.T) {
			teststore.Each(t, func(t *testing.T, open teststore.Opener) {
				q := weirtest.On(t, open(), weir.WithDependency("api", weir.Protection{Rate: weir.RatePolicy{PerDay: 100}}))
				record(q, nil)
				add(t, q, "first", weir.Uses("api"), weir.Cost(50))
				q.DrainAll()
				add(t, q, "costly", weir.Uses("api"), weir.Cost(90), weir.InQueue("bulk"))
				stop := running(t, q)
				eventually(t, "it waited for room", func() bool { return strings.Contains(q.Task("costly").Waiting, "rate limit") })
				stop()
				add(t, q, "behind", weir.Uses("api"))
				check(t, remove(q))
				running(t, q)
				reaches(t, q, "behind", weir.Succeeded)
			})
		})
	}
}

func TestANewMaximumAgeReachesTasksThatAreHeld(t *testing.T) {
	for name, declared := range map[string]time.Duration{"where there was none": 0, "lower": 24 * time.Hour, "higher": time.Minute} {
		t.Run(name, func(t *testing.T) {
			teststore.Each(t, func(t *testing.T, open teststore.Opener) {
				q := weirtest.On(t, open(), weir.WithQueue("default", weir.QueueLimits{MaxAge: declared}))
				check(t, q.Pause(t.Context(), "default"))
				add(t, q, "old")
				override(t, q, "queues.default.maxAge", "1h", 0)
				q.Advance(30 * time.Minute)
				q.DrainAll(weir.MaxWait(0))
				add(t, q, "young")
				q.Advance(45 * time.Minute)
				running(t, q)
				mentions(t, reaches(t, q, "old", weir.DeadLettered).Error, "maximum age of 1h")
				equal(t, "the young one", q.Task("young").State, weir.Queued)
			})
		})
	}
}
