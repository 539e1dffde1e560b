package problem

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/weirqueue/weir/internal/activity"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/explain"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

func (f *Facts) queues() (problems []Problem) {
	const manyErrors = 0.25
	for i := range f.Queues {
		q := &f.Queues[i]
		add := func(kind weirtype.ProblemKind, severity weirtype.Severity, title, detail string) {
			problems = append(problems, Problem{
				Kind: kind, Severity: severity, Hazard: kind == weirtype.ProblemBacklog,
				Subject: q.Name, Tasks: q.Counts.Unfinished(), Title: "Queue " + q.Name + " " + title, Detail: detail,
			})
		}
		if b := f.backlogs[q.Name]; b.notDraining(q.OldestAge) {
			add(weirtype.ProblemBacklog, weirtype.SeverityError, "is not draining", fmt.Sprintf(
				"it has %d queued, the oldest for %s, and in the last %s %d arrived and %d ended",
				b.queued, duration.Rough(q.OldestAge), duration.Rough(b.window), b.activity.Arrived, b.activity.Finished()))
		}
		switch q.Pressure.Level {
		case weirtype.LevelCritical:
			add(weirtype.ProblemPressure, weirtype.SeverityError, "is under critical pressure", PressureText(q.Pressure))
		case weirtype.LevelPressure:
			add(weirtype.ProblemPressure, weirtype.SeverityWarning, "is under pressure", PressureText(q.Pressure))
		case weirtype.LevelHealthy:
		}
		if q.ErrorRate >= manyErrors {
			add(weirtype.ProblemFailing, weirtype.SeverityWarning, "has failing attempts", fmt.Sprintf("%.0f%% in the last minute", 100*q.ErrorRate))
		}
		if a := f.recent[q.Name]; a.Refused+a.Shed > 0 {
			add(weirtype.ProblemRefused, weirtype.SeverityWarning, "turned tasks away",
				fmt.Sprintf("%d refused and %d shed in the last %s", a.Refused, a.Shed, duration.Rough(hazardAfter)))
		}
		if f.paused(q.Name) {
			add(weirtype.ProblemPaused, weirtype.SeverityInfo, "is paused", "it holds "+plural(q.Counts.Unfinished(), "unfinished task"))
		}
	}
	return problems
}

// PressureText says why a queue is at its level, and what follows.
func PressureText(p weirtype.PressureStatus) string {
	text := p.Reason
	if len(p.Actions) > 0 {
		text += "; actions: " + strings.Join(lists.Convert[string](p.Actions), ", ")
	}
	if p.Observing {
		text += fmt.Sprintf(" (observed only: %s would have been refused)", plural(p.WouldRefuse, "task"))
	}
	return text
}

// A backlog is the tasks of one queue that ought to be draining.
type backlog struct {
	queued, running int64
	window          time.Duration     // long enough for several of the queue's tasks to end; zero if none has waited long
	activity        weirtype.Activity // in the window
}

func (b backlog) notDraining(oldest time.Duration) bool {
	if b.queued == 0 || b.window == 0 || oldest < b.window {
		return false
	}
	ended := b.activity.Finished()
	// A queue that keeps up also ends as many as arrive, but has little waiting.
	deep := float64(b.queued) > float64(ended)/b.window.Minutes()
	growing := b.activity.Arrived >= max(ended, 10)
	return growing && deep || ended+b.running == 0
}

func (f *Facts) readBacklogs(ctx context.Context, s store.Store) error {
	mayWait := explain.Holding{}
	for i := range f.Dependencies {
		if d := &f.Dependencies[i]; d.Criticality == weirtype.CriticalityOptional {
			mayWait.Add(&d.DependencyStatus)
		}
	}
	f.backlogs = map[string]backlog{}
	for i := range f.Lanes {
		if l := &f.Lanes[i]; l.Counts.Unfinished() > 0 && !f.paused(l.Lane.Queue) && !mayWait.Holds(&l.Lane) && f.Handled(l.Lane) {
			b := f.backlogs[l.Lane.Queue]
			f.backlogs[l.Lane.Queue] = backlog{queued: b.queued + l.Counts[task.Queued], running: b.running + l.Counts[task.Running]}
		}
	}
	for i := range f.Queues {
		q := &f.Queues[i]
		if b := f.backlogs[q.Name]; b.queued > 0 && q.OldestAge >= hazardAfter {
			if err := f.readWindow(ctx, s, q.Name, &b); err != nil {
				return err
			}
			f.backlogs[q.Name] = b
		}
	}
	return nil
}

// readWindow gives a queue of slow tasks longer to show that it drains.
func (f *Facts) readWindow(ctx context.Context, s store.Store, queue string, b *backlog) error {
	const samples = 30
	succeeded, err := firstPage(ctx, s, store.Query{States: []task.State{task.Succeeded}, Lane: task.Lane{Queue: queue}, Newest: true, Limit: samples})
	if err != nil {
		return err
	}
	var mean time.Duration
	for _, t := range succeeded {
		mean += t.EndedAt.Sub(t.StartedAt) / time.Duration(len(succeeded))
	}
	b.window, b.activity = min(max(hazardAfter, 5*mean), activity.Retention), f.recent[queue]
	if b.window == hazardAfter {
		return nil
	}
	byQueue, err := activityByQueue(ctx, s, f.Now.Add(-b.window))
	b.activity = byQueue[queue]
	return err
}
