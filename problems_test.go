package weir_test

import (
	"context"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/weirtest"
)

func TestTheStatusAndTheCheckListTheSameProblems(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		ctx := t.Context()
		add(t, q, "parent")
		add(t, q, "child", weir.After("parent"))
		add(t, q, "grandchild", weir.After("child"))
		check(t, q.Cancel(ctx, "parent"))
		check(t, q.MarkDown(ctx, "mail", "maintenance", 0))
		check(t, q.SetSchedule(ctx, hourly(weir.Spec{Type: "orphan"})))
		record(q, nil)
		for range 2 { // the second tick finds the first unfinished
			q.Advance(time.Hour)
			q.DrainAll(weir.MaxWait(0))
		}
		status, err := q.Status(ctx)
		check(t, err)
		var titles []string
		for _, p := range status.Problems {
			titles = append(titles, p.Title)
		}
		equal(t, "problems", titles, []string{
			"No worker is running", "2 tasks cannot run until you act", "Schedule job skipped 1 tick", "mail is marked-down, with 0 unfinished tasks",
		})
		equal(t, "the task to act on", status.Problems[1].Subject, "parent")
		report, hazards := checked(t, q)
		equal(t, "the number in the check", len(report.Problems), len(titles))
		equal(t, "hazards", hazards, []string{"unhandled", "stranded", "schedule"})
	})
}

func TestAStrandedTaskIsNotHiddenByOlderOnes(t *testing.T) {
	t.Parallel()
	q := weirtest.New(t)
	problems := func() []weir.Problem {
		status, err := q.Status(t.Context())
		check(t, err)
		return status.Problems
	}
	addNumbered(t, q, 1200, weir.AfterSignal("go"))
	add(t, q, "alone")
	check(t, q.Cancel(t.Context(), "alone"))
	equal(t, "problems while nothing waits for the failure", problems(), []weir.Problem{})
	add(t, q, "first")
	add(t, q, "second", weir.After("first"))
	check(t, q.Cancel(t.Context(), "first"))
	equal(t, "title", problems()[0].Title, "At least 1 task cannot run until you act")
	report, _ := checked(t, q)
	equal(t, "the task to act on", report.Problems[0].Subject, "first")
}

func TestEveryAncestorOfAFailedChildIsCountedAsStranded(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		record(q, func(ctx context.Context, id string) error {
			if id == "top+++" {
				return weir.Permanent(errBroken)
			}
			_, err := note.Enqueue(ctx, q.Queue, id+"+", weir.ID(id+"+"), weir.AsChild())
			return err
		})
		add(t, q, "top")
		add(t, q, "report", weir.After("top"))
		q.DrainAll()
		report, _ := checked(t, q)
		equal(t, "title", report.Problems[0].Title, "4 tasks cannot run until you act")
		equal(t, "the task to act on", report.Problems[0].Subject, "top+++")
	})
}
