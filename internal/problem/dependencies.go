package problem

import (
	"fmt"
	"slices"
	"time"

	"github.com/weirqueue/weir/weirtype"
)

// dependencySeverities has each state that is a problem. Alerts call an error an outage.
var dependencySeverities = map[weirtype.DependencyState]weirtype.Severity{
	weirtype.DependencyDown:       weirtype.SeverityError,
	weirtype.DependencyOpen:       weirtype.SeverityError,
	weirtype.DependencyHalfOpen:   weirtype.SeverityError,
	weirtype.DependencyFailing:    weirtype.SeverityWarning,
	weirtype.DependencyPartlyHeld: weirtype.SeverityWarning,
	weirtype.DependencyPaused:     weirtype.SeverityWarning,
	weirtype.DependencyThrottled:  weirtype.SeverityWarning,
	weirtype.DependencyMarkedDown: weirtype.SeverityInfo,
}

func (f *Facts) dependencies() (problems []Problem) {
	for i := range f.Dependencies {
		d := &f.Dependencies[i]
		if severity, troubled := dependencySeverities[d.State]; troubled {
			problems = append(problems, Problem{
				Kind: weirtype.ProblemDependency, Severity: severity, Hazard: d.hazardous(f.Now),
				Subject: d.Dependency, Tasks: d.Counts.Unfinished(), Detail: d.Reason,
				Title: fmt.Sprintf("%s is %s, with %s", d.Dependency, d.State, plural(d.Counts.Unfinished(), "unfinished task")),
			})
		}
	}
	return problems
}

// hazardous reports whether a dependency's state is bad enough for how much it matters.
func (d *Dependency) hazardous(now time.Time) bool {
	failing := dependencySeverities[d.State] == weirtype.SeverityError || d.State == weirtype.DependencyFailing
	// A hold keeps tasks from becoming dead letters, so nothing else would tell of an operation that stays broken.
	failing = failing || slices.ContainsFunc(d.Holds, func(h weirtype.Hold) bool {
		return h.Type != "" && h.Held && h.State == weirtype.DependencyDown && now.Sub(h.Since) >= hazardAfter
	})
	return failing && d.Criticality != weirtype.CriticalityOptional || d.Held && d.Criticality == weirtype.CriticalityCritical
}
