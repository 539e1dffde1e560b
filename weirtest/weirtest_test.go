package weirtest_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/weirtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var charge = weir.Define[int]("charge")

func TestBackoffPassesWithoutSleeping(t *testing.T) {
	q := weirtest.New(t)
	charge.Handle(q.Queue, func(context.Context, int) error { return errors.New("declined") })
	task := weirtest.Run(q, charge, 100) // eleven attempts and minutes of backoff
	if task.State != weir.DeadLettered || task.Attempts != 11 {
		t.Errorf("it ended %s after %d attempts", task.State, task.Attempts)
	}
	if took := task.EndedAt.Sub(task.EnqueuedAt); took < 150*time.Second {
		t.Errorf("only %v passed by the queue's clock", took)
	}
}

func TestAdvanceMakesADelayedTaskDue(t *testing.T) {
	q := weirtest.New(t)
	charge.Handle(q.Queue, func(context.Context, int) error { return nil })
	if _, err := charge.Enqueue(t.Context(), q.Queue, 1, weir.Delay(time.Hour)); err != nil {
		t.Fatal(err)
	}
	before := q.DrainAll(weir.MaxWait(0)).Worked.Succeeded
	q.Advance(time.Hour)
	if after := q.DrainAll(weir.MaxWait(0)).Worked.Succeeded; before != 0 || after != 1 {
		t.Errorf("%d ran before it was due and %d after", before, after)
	}
}

func TestAdvancePassesTheTicksOfADeclaredSchedule(t *testing.T) {
	report := weir.Define[string]("report")
	spec, err := report.Spec("daily")
	if err != nil {
		t.Fatal(err)
	}
	q := weirtest.New(t, weir.WithSchedule(weir.Schedule{Name: "report", Cron: "@daily", Tasks: []weir.Spec{spec}}))
	q.Advance(24 * time.Hour)
	q.DrainAll()
	weirtest.RequireEnqueued(q, report, "daily")
}
