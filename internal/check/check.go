// Package check reviews a queue's settings against how its tasks really behave.
// [Gather] reads a bounded sample of the store; [Facts.Review] does no I/O.
package check

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/problem"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// ValidateCriticality refuses any other word.
func ValidateCriticality(c weirtype.Criticality) error {
	if c != weirtype.CriticalityCritical && c != weirtype.CriticalityNormal && c != weirtype.CriticalityOptional {
		return &task.InvalidError{Field: "criticality", Problem: fmt.Sprintf("must be critical, normal or optional, not %q", c)}
	}
	return nil
}

// The fewest samples from which each suggestion is made.
const (
	SamplesForTimeout = 1000
	SamplesForSlots   = 30
)

// Review works out the report. It adds the problems that only samples show to those that are given.
func (f *Facts) Review(problems []weirtype.Problem) weirtype.CheckReport {
	r := weirtype.CheckReport{Rows: []weirtype.CheckRow{}, Omitted: max(0, len(f.Groups)-mostRows), Notes: f.Store.Possible}
	r.Problems = problem.Ranked(problems, f.longTimeouts(), f.depthWithoutAge())
	r.Hazards = hazardsIn(r.Problems)
	for _, g := range f.Groups[:len(f.Groups)-r.Omitted] {
		r.Rows = append(r.Rows, f.row(g))
	}
	slices.SortFunc(r.Rows, func(a, b weirtype.CheckRow) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Dependency, b.Dependency))
	})
	return r
}

// CriticalityOf looks a dependency up in what was declared, where "" stands for all others.
func CriticalityOf(declared map[string]weirtype.Criticality, dependency string) weirtype.Criticality {
	if dependency == "" {
		return ""
	}
	return cmp.Or(declared[dependency], declared[""], weirtype.CriticalityNormal)
}

func (f *Facts) row(g *Group) weirtype.CheckRow {
	newest := g.newest()
	latencies, mean := g.latencies()
	r := weirtype.CheckRow{
		Type: g.Type, Dependency: g.Dependency, Criticality: CriticalityOf(f.Criticality, g.Dependency),
		TimeoutMs: newest.Timeout.Milliseconds(), MaxRetries: newest.MaxRetries,
		Idempotency: g.idempotency(), Overload: f.overload(newest.Lane), Samples: len(latencies),
	}
	if r.Samples == 0 {
		return r
	}
	r.P50Ms, r.P99Ms = milliseconds(quantile(latencies, 0.5)), milliseconds(quantile(latencies, 0.99))
	if r.Samples >= SamplesForTimeout {
		slowest := quantile(latencies, 0.999)
		// Twice, as the sample lacks the attempts that were cut off; in whole seconds, as a pause can cost one.
		r.P999Ms, r.SuggestedTimeoutMs = milliseconds(slowest), ((2 * slowest).Truncate(time.Second) + time.Second).Milliseconds()
	}
	if r.Samples >= SamplesForSlots {
		const headroom = 1.25
		r.SuggestedSlots = max(1, int(math.Ceil(headroom*g.arrivalRate(f.Now)*mean.Seconds()))) // Little's law
	}
	return r
}

func quantile(sorted []time.Duration, q float64) time.Duration {
	return sorted[int(math.Ceil(q*float64(len(sorted))))-1]
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// overload lists what is in force for a lane, beyond the default depth limit.
func (f *Facts) overload(lane task.Lane) []string {
	controls := []string{}
	add := func(on bool, format string, args ...any) {
		if on {
			controls = append(controls, fmt.Sprintf(format, args...))
		}
	}
	if lane.Dependency != "" {
		p := guard.ResolvePolicy(f.Shared.ProtectionOf(lane.Dependency))
		add(p.Breaker.Mode == guard.Enforce, "breaker (%s)", p.Breaker.OnOpen)
		add(p.Outage.Mode == guard.Enforce, "outage hold")
		add(p.Adaptive.Mode == guard.Enforce, "adaptive")
		add(p.Rate.Mode == guard.Enforce, "rate")
		add(p.TenantRate.Mode == guard.Enforce, "tenant rate")
		add(p.Concurrency.Mode == guard.Enforce, "%d at once", p.Concurrency.Max)
	}
	limits := f.Shared.Queues[lane.Queue]
	add(limits.MaxDepth > 0, "depth %d", limits.MaxDepth)
	add(limits.MaxAge > 0, "maximum age")
	if p := f.Settings.Pressure[lane.Queue]; p != nil && p.Mode < guard.Observe {
		for _, action := range lists.Unique(slices.Concat(p.Pressure.Actions, p.Critical.Actions)) {
			add(true, "%s", action)
		}
	}
	return controls
}
