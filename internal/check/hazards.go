package check

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

func hazardsIn(problems []weirtype.Problem) []weirtype.Hazard {
	hazards := []weirtype.Hazard{}
	for _, p := range problems {
		if p.Hazard {
			hazards = append(hazards, weirtype.Hazard{Kind: string(p.Kind), Message: p.String()})
		}
	}
	return hazards
}

// longTimeouts ignores the default timeout, which is simply shortened to fit a deadline.
func (f *Facts) longTimeouts() (problems []weirtype.Problem) {
	for _, g := range f.Groups {
		current := slices.DeleteFunc(slices.Clone(g.Others), func(t *task.Task) bool { return t.State.Finished() })
		for _, t := range append(current, g.newest()) {
			span := t.Deadline().Sub(t.Since()).Round(time.Second / 10)
			if !t.Deadline().IsZero() && t.Timeout > span && t.Timeout.Milliseconds() != task.Defaults(g.Type).TimeoutMs {
				problems = append(problems, weirtype.Problem{
					Kind: weirtype.ProblemTimeout, Severity: weirtype.SeverityWarning, Hazard: true, Subject: g.Type,
					Title: "The timeout of type " + g.Type + " is too long",
					Detail: fmt.Sprintf("tasks such as %s have a timeout of %s but only %s until their deadline, so an attempt that hangs leaves no time for a retry",
						t.ID(), duration.Format(t.Timeout), duration.Rough(span)),
				})
				break
			}
		}
	}
	return problems
}

// depthWithoutAge finds the queues that stale work can fill. The default depth limit is only a backstop, and does not count.
func (f *Facts) depthWithoutAge() (problems []weirtype.Problem) {
	for _, queue := range slices.Sorted(maps.Keys(f.Shared.Queues)) {
		if limits := f.Shared.Queues[queue]; limits.MaxDepth > 0 && limits.MaxAge == 0 {
			problems = append(problems, weirtype.Problem{
				Kind: weirtype.ProblemSettings, Severity: weirtype.SeverityWarning, Hazard: true, Subject: queue,
				Title:  "Queue " + queue + " has a depth limit but no age limit",
				Detail: fmt.Sprintf("after an outage, %d old tasks can fill it while new ones are refused; set its maxAge, however long", limits.MaxDepth),
			})
		}
	}
	return problems
}
