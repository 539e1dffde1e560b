package alert

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/alertstate"
	"github.com/weirqueue/weir/internal/mask"
	"github.com/weirqueue/weir/internal/private"
	"github.com/weirqueue/weir/internal/task"
)

func processName(host string, pid int) string { return fmt.Sprintf("%s/%d", host, pid) }

// readSnapshot reads the store, and the last span of its timeline. The caller sets the snapshot's time.
func readSnapshot(ctx context.Context, q *weir.Queue, span time.Duration) (s snapshot, err error) {
	status, err := q.Status(ctx)
	if err == nil && status.Omitted.Problems > 0 {
		status.Problems, err = q.Problems(ctx)
	}
	if err != nil {
		return s, err
	}
	for _, p := range status.Problems {
		s.troubles = append(s.troubles, troublesOf(p)...)
	}
	for _, w := range status.Workers {
		if w.Alive {
			s.workers = append(s.workers, processName(w.Host, w.PID))
		}
	}
	periods, err := private.Of(q).Timeline(ctx, span)
	s.periods = slices.DeleteFunc(periods, func(p private.Period) bool { return p.DeadLettered == 0 })
	return s, err
}

// troublesOf says what alerts make of a problem. Dead letters are counted apart, as each new one matters.
func troublesOf(p weir.Problem) []alertstate.Trouble {
	grave := p.Severity == weir.SeverityError
	switch {
	case p.Kind == weir.ProblemDependency && grave:
		return []alertstate.Trouble{{Kind: alertstate.Outage, Subject: p.Subject, Reason: p.Detail}}
	case p.Kind == weir.ProblemPressure:
		troubles := []alertstate.Trouble{{Kind: alertstate.Pressure, Subject: p.Subject, Reason: p.Detail}}
		if grave { // it is under pressure too, so easing off is not a new alert
			troubles = append(troubles, alertstate.Trouble{Kind: alertstate.Pressure, Subject: p.Subject, Critical: true, Reason: p.Detail})
		}
		return troubles
	case grave || p.Hazard:
		return []alertstate.Trouble{{Kind: alertstate.Problem, Problem: p.Kind, Subject: p.Subject, Reason: p.String()}}
	}
	return nil
}

// firstSeen has the time since which this process has seen each problem without a break.
type firstSeen map[string]time.Time

// unconfirmed notes the troubles, and names the problems that are too new for an alert.
// They come and go while workers start and stop, as "No worker is running" does.
func (seen *firstSeen) unconfirmed(troubles []alertstate.Trouble, now time.Time) map[string]bool {
	current, names := firstSeen{}, map[string]bool{}
	for _, t := range troubles {
		if name := t.Name(); t.Kind == alertstate.Problem {
			current[name] = cmp.Or((*seen)[name], now)
			names[name] = now.Sub(current[name]) < confirmDelay
		}
	}
	*seen = current
	return names
}

// addDetails adds the commonest causes to an alert, and the latest dead letters that ended after since.
func addDetails(ctx context.Context, q *weir.Queue, a *Alert, since time.Time) (err error) {
	const mostCauses, mostFailures, searched = 5, 3, 1000
	if a.Causes, err = q.DeadLetters(ctx, mostCauses); err != nil {
		return err
	}
	var dead []weir.Task
	for t, err := range q.List(ctx, weir.Filter{States: []weir.State{weir.DeadLettered}, Newest: true, Brief: true}) {
		if err != nil {
			return err
		}
		dead = append(dead, t)
		if len(dead) == searched {
			break
		}
	}
	dead = slices.DeleteFunc(dead, func(t weir.Task) bool { return t.EndedAt.Before(since) || t.EndedAt.After(a.At) })
	slices.SortStableFunc(dead, func(a, b weir.Task) int { return b.EndedAt.Compare(a.EndedAt) })
	for _, t := range dead[:min(int64(len(dead)), a.DeadLetters, mostFailures)] {
		output, err := lastOutput(ctx, q, t.ID)
		if err != nil {
			return err
		}
		a.Failures = append(a.Failures, Failure{ID: t.ID, Type: t.Type, Error: t.Error, Output: output})
	}
	return nil
}

// quotedBytes is how much of a task's output an alert quotes.
const quotedBytes = 2000

// lastOutput returns the end of a task's output. Some output is stored unmasked, and an alert goes to another system.
func lastOutput(ctx context.Context, q *weir.Queue, id string) (string, error) {
	const lookBack = 16 << 10 // a credential is known by its name, which may lie before the part that is quoted
	var output strings.Builder
	err := q.WriteLogs(ctx, &output, id, weir.LogOptions{TailBytes: lookBack + quotedBytes})
	text := mask.Text(strings.ReplaceAll(output.String(), "\r\n", "\n"))
	return task.Clean(text[max(0, len(text)-quotedBytes):], 4*quotedBytes), err
}
