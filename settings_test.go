package weir_test

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/private"
	"github.com/weirqueue/weir/internal/testing/testenv"
	"github.com/weirqueue/weir/internal/testing/teststore"
	"github.com/weirqueue/weir/weirtest"
)

// started returns a queue of a named source that has run once.
func started(t *testing.T, s weir.Store, source string, options ...weir.Option) *weirtest.Queue {
	q := weirtest.On(t, s, append(options, weir.WithSource(source))...)
	q.DrainAll(weir.MaxWait(0))
	return q
}

func TestAProcessWithoutSettingsObeysThoseThatAreStored(t *testing.T) {
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		started(t, open(), "app",
			weir.WithType("note", weir.Backoff(weir.BackoffPolicy{Base: time.Hour})),
			weir.WithQueue("default", weir.QueueLimits{MaxDepth: 4}),
			weir.WithDependency("api", weir.Protection{Rate: weir.RatePolicy{Limit: 1, Per: time.Hour}}))

		q := weirtest.On(t, open())
		add(t, q, "fails")
		for _, id := range []string{"a", "b", "c"} {
			add(t, q, id, weir.Uses("api"))
		}
		_, err := note.Enqueue(t.Context(), q.Queue, "one too many")
		_ = errorOf[*weir.FullError](t, err)

		record(q, func(_ context.Context, id string) error {
			if id == "fails" {
				return errBroken
			}
			return nil
		})
		q.DrainAll()
		failures := q.Task("fails").History
		equal(t, "it backed off for an hour", failures[1].StartedAt.Sub(failures[0].EndedAt) >= time.Hour, true)
		equal(t, "three calls took two hours", q.Task("c").StartedAt.Sub(q.Task("a").StartedAt).Round(time.Hour), 2*time.Hour)
	})
}

func TestOnlyTheStoredRetentionPrunes(t *testing.T) {
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		app := started(t, open(), "app", weir.WithRetention(weir.Retention{Succeeded: 90 * duration.Day}))
		record(app, nil)
		weirtest.Run(app, note, "kept")

		log := &testenv.Output{}
		q := weirtest.On(t, open(), weir.WithLogger(slog.New(slog.NewTextHandler(log, nil))))
		q.Advance(30 * duration.Day)
		record(q, nil)
		weirtest.Run(q, note, "newer")
		// The second task is 61 days old, and would go with the first under the default.
		q.Advance(61 * duration.Day)
		running(t, q)
		eventually(t, "it logged a prune", func() bool { return strings.Contains(log.String(), "pruned") })
		mentions(t, log.String(), "tasks=1 setting=retention.succeeded value=90d source=app")
	})
}

func TestARunningWorkerTakesTheSettingsOfTheNewestStart(t *testing.T) {
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		old := weirtest.On(t, open(), weir.WithSource("app"), weir.WithTenantLimit("acme", 1),
			weir.WithDependency("api", weir.Protection{Concurrency: weir.ConcurrencyPolicy{Max: 1}}))
		release := make(chan struct{})
		ran := record(old, func(context.Context, string) error { <-release; return nil })
		add(t, old, "a", weir.Uses("api"), weir.Tenant("acme"))
		add(t, old, "b", weir.Uses("api"), weir.Tenant("acme"))
		running(t, old)
		defer close(release)
		reaches(t, old, "a", weir.Running)
		equal(t, "the second task", old.Task("b").State, weir.Queued)

		check(t, private.Of(weir.New(open(), weir.WithSource("app"))).PublishSettings(t.Context()))
		eventually(t, "both run at once", func() bool { return len(ran.read()) == 2 })
	})
}

func TestSourcesDoNotEraseEachOtherAndDisagreeOpenly(t *testing.T) {
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		ctx := t.Context()
		started(t, open(), "billing", weir.WithCrashAction(weir.CrashDeadLetter))
		q := started(t, open(), "mail", weir.WithCrashAction(weir.CrashRequeue))
		const sentence = "crashPolicy is dead-letter in billing, which overrules requeue in mail."
		status, err := q.Status(ctx)
		check(t, err)
		equal(t, "status", status.Disagreements, []string{sentence})
		report, err := q.Check(ctx)
		check(t, err)
		equal(t, "check names it", slices.Contains(report.Hazards, weir.Hazard{Kind: "settings", Message: "Sources disagree about a setting: " + sentence}), true)

		var export bytes.Buffer
		_, err = q.Export(ctx, &export)
		check(t, err)
		check(t, q.ForgetSettings(ctx, "billing"))
		_ = errorOf[*weir.InvalidError](t, q.ForgetSettings(ctx, "billing"))
		inForce := func() weir.SettingValue {
			all, err := q.Settings(ctx)
			check(t, err)
			return all[0].SettingValue
		}
		equal(t, "after forgetting", inForce(), weir.SettingValue{Value: "requeue", Source: "mail"})
		_, err = q.Import(ctx, &export)
		check(t, err)
		equal(t, "after an import", inForce(), weir.SettingValue{Value: "dead-letter", Source: "billing"})
	})
}

func TestAScheduleGoesWhenNoSourceDeclaresIt(t *testing.T) {
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		daily := func(name string) weir.Schedule {
			return weir.Schedule{Name: name, Cron: "@daily", Tasks: []weir.Spec{{Type: "note"}}}
		}
		old := started(t, open(), "app", weir.WithSchedule(daily("dropped")), weir.WithSchedule(daily("twice")))
		started(t, open(), "other", weir.WithSchedule(daily("twice")))
		check(t, old.SetSchedule(t.Context(), daily("by-hand")))
		started(t, open(), "app")
		old.DrainAll(weir.MaxWait(0)) // a worker of the last release must not bring it back

		all, err := old.Schedules(t.Context())
		check(t, err)
		var names []string
		for _, s := range all {
			names = append(names, s.Name)
		}
		equal(t, "schedules", names, []string{"by-hand", "twice"})
	})
}

func TestAScheduleThatADeployDropsComesBackAsItWas(t *testing.T) {
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		report := weir.WithSchedule(weir.Schedule{Name: "report", Cron: "@daily", Tasks: []weir.Spec{{Type: "note"}}})
		q := started(t, open(), "app", report)
		_, err := q.RunSchedule(t.Context(), "report")
		check(t, err)
		check(t, q.PauseSchedule(t.Context(), "report"))
		before, err := q.Schedule(t.Context(), "report")
		check(t, err)

		started(t, open(), "app")
		started(t, open(), "app", report)
		after, err := q.Schedule(t.Context(), "report")
		check(t, err)
		equal(t, "paused", after.Paused, true)
		equal(t, "history", after.History, before.History)

		check(t, q.RemoveSchedule(t.Context(), "report"))
		started(t, open(), "app", report)
		after, err = q.Schedule(t.Context(), "report")
		check(t, err)
		equal(t, "paused after a removal by hand", after.Paused, false)
	})
}

func TestARunningWorkerRestoresItsScheduleOnceThatIsInForceAgain(t *testing.T) {
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		report := func(cron string) weir.Option {
			return weir.WithSchedule(weir.Schedule{Name: "report", Cron: cron, Tasks: []weir.Spec{{Type: "note"}}})
		}
		reader := weir.New(open())
		stored := func(cron string) func() bool {
			return func() bool {
				s, err := reader.Schedule(t.Context(), "report")
				return err == nil && s.Cron == cron
			}
		}
		running(t, weirtest.On(t, open(), weir.WithSource("app"), report("@daily")))
		eventually(t, "it is stored", stored("@daily"))

		// A producer of the last release starts late in a deploy, and then one of this release.
		check(t, private.Of(weir.New(open(), weir.WithSource("app"))).PublishSettings(t.Context()))
		check(t, private.Of(weir.New(open(), weir.WithSource("app"), report("@daily"))).PublishSettings(t.Context()))
		eventually(t, "it is back", stored("@daily"))

		started(t, open(), "other", report("@hourly"))
		eventually(t, "the later source's version is stored", stored("@hourly"))
		started(t, open(), "other")
		eventually(t, "its own version is back", stored("@daily"))
	})
}
