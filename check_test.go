package weir_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/testing/pgtest"
	"github.com/weirqueue/weir/postgres"
	"github.com/weirqueue/weir/weirtest"
)

func checked(t *testing.T, q *weirtest.Queue) (report weir.CheckReport, kinds []string) {
	t.Helper()
	report, err := q.Check(t.Context())
	check(t, err)
	for _, h := range report.Hazards {
		kinds = append(kinds, h.Kind)
	}
	return report, kinds
}

func TestAHealthyQueueHasNoHazards(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		healthy := func(when string) weir.CheckReport {
			report, _ := checked(t, q)
			equal(t, "hazards "+when, report.Hazards, []weir.Hazard{})
			return report
		}
		healthy("when empty")
		record(q, nil)
		addNumbered(t, q, 1000, weir.DeadlineIn(time.Minute)) // shorter than the default timeout
		add(t, q, "one", weir.Uses("api"))
		q.DrainAll()
		add(t, q, "later", weir.Delay(100*time.Hour))
		q.Advance(24 * time.Hour)
		rows := healthy("when idle").Rows
		equal(t, "samples", []int{rows[0].Samples, rows[1].Samples}, []int{1000, 1})
		equal(t, "which have a suggestion", []bool{rows[0].SuggestedTimeoutMs > 0, rows[1].SuggestedTimeoutMs > 0}, []bool{true, false})
		equal(t, "idempotency", []string{rows[0].Idempotency, rows[1].Idempotency}, []string{"some", "all"})
		equal(t, "overload", rows[1].Overload, []string{"outage hold", "adaptive"})
	})
}

func TestCheckFindsHazards(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		ctx := t.Context()
		expect := func(what string, want ...string) {
			t.Helper()
			_, kinds := checked(t, q)
			equal(t, what, kinds, want)
		}
		check(t, q.SetSchedule(ctx, hourly(step(t, "tick"))))
		add(t, q, "slow", weir.Timeout(48*time.Hour), weir.DeadlineIn(24*time.Hour))
		q.Advance(2 * time.Hour)
		expect("with no worker", "unhandled", "schedule", "timeout")

		note.Handle(q.Queue, func(context.Context, string) error { return nil })
		check(t, q.MarkDown(ctx, "stats", "maintenance", 0))
		check(t, q.MarkDown(ctx, "mail", "maintenance", 0))
		add(t, q, "count", weir.Uses("stats"))
		running(t, q)
		eventually(t, "the tick had run", func() bool { return job(t, q).LastOutcome == "succeeded" })
		reaches(t, q, "slow", weir.Succeeded)
		q.Advance(10 * time.Minute)
		expect("with an optional dependency down")
		add(t, q, "send", weir.Uses("mail"))
		expect("with another down", "backlog")
		check(t, q.MarkDown(ctx, "billing", "maintenance", 0))
		check(t, q.Pause(ctx, "default"))
		expect("with a critical one down, and a pause", "dependency")
	}, weir.WithCriticality("stats", weir.CriticalityOptional), weir.WithCriticality("billing", weir.CriticalityCritical))
}

func TestCheckNamesATransactionThatStarvesVacuum(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), pgtest.Dedicated(t).URL()
	store, err := postgres.Connect(ctx, url)
	check(t, err)
	defer store.Close()
	q := weirtest.On(t, store)
	old, err := pgx.Connect(ctx, url)
	check(t, err)
	defer old.Close(ctx)
	_, err = old.Exec(ctx, "begin isolation level repeatable read; select 1")
	check(t, err)
	pgtest.Exec(t, url, "do $$ begin for i in 1..50000 loop perform txid_current(); commit; end loop; end $$")

	report, kinds := checked(t, q)
	if !slices.Equal(kinds, []string{"store"}) {
		t.Fatalf("got %v", report.Hazards)
	}
	mentions(t, report.Hazards[0].Message, fmt.Sprint("process ", old.PgConn().PID()), "vacuum")
	_, err = old.Exec(ctx, "rollback")
	check(t, err)
	_, kinds = checked(t, q)
	equal(t, "hazards once it has ended", kinds, nil)
}

func TestAHeldTenantOfAnOptionalDependencyIsNoBacklog(t *testing.T) {
	t.Parallel()
	q := weirtest.New(t, weir.WithCriticality("api", weir.CriticalityOptional))
	pauseTenant(t, q, 1)
	add(t, q, "again", weir.Uses("api"), weir.Tenant("shop"))
	q.Advance(2 * time.Minute) // only the second answer is believed for a whole hour
	q.DrainAll(weir.MaxWait(0))
	add(t, q, "held", weir.Uses("api"), weir.Tenant("shop"))
	q.Advance(10 * time.Minute)
	running(t, q)
	var hazards []string
	eventually(t, "a worker was listed", func() bool {
		_, hazards = checked(t, q)
		return !slices.Contains(hazards, "unhandled")
	})
	equal(t, "held", q.Task("held").State, weir.Queued)
	equal(t, "hazards", hazards, nil)
}

func TestAWaitForChildrenIsNoLatency(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		record(q, func(ctx context.Context, id string) (err error) {
			if id == "parent" {
				_, err = note.Enqueue(ctx, q.Queue, "child", weir.AsChild(), weir.Delay(time.Hour))
			}
			return err
		})
		add(t, q, "parent")
		q.DrainAll()
		report, _ := checked(t, q)
		equal(t, "the parent", q.Task("parent").State, weir.Succeeded)
		equal(t, "samples", report.Rows[0].Samples, 1)
	})
}
