package guard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/task"
)

// Status describes a dependency. What processes share is right even in one that has only loaded documents.
func (s *Set) Status(dependency string, now time.Time) Status {
	s.mu.Lock()
	defer s.unlock()
	g := s.peek(dependency)
	status := g.status(now)
	status.Holds = g.describeHolds(now)
	return status
}

// Local describes up to most of the dependencies that this process has called
// or held back, the troubled and then the busiest first.
func (s *Set) Local(now time.Time, most int) []Status {
	s.mu.Lock()
	defer s.unlock()
	var best []rankedGuard // kept in order, since sorting them all would hold the lock for too long
	for _, g := range s.guards {
		if g.tenant != "" || g.used.IsZero() && len(g.rejected) == 0 {
			continue
		}
		r := rankedGuard{g, (g.live != noDocument || g.limiter.throttled(now)) && g.describe(now).Reason != ""}
		if len(best) < most || most > 0 && r.compare(best[most-1]) < 0 {
			best = best[:min(len(best), most-1)]
			i, _ := slices.BinarySearchFunc(best, r, rankedGuard.compare)
			best = slices.Insert(best, i, r)
		}
	}
	var statuses []Status
	for _, c := range best {
		statuses = append(statuses, Unproven(c.status(now), task.Counts{}))
	}
	return statuses
}

type rankedGuard struct {
	*guard
	troubled bool
}

func (a rankedGuard) compare(b rankedGuard) int {
	switch {
	case a.troubled == b.troubled:
		return cmp.Or(b.limiter.inFlight-a.limiter.inFlight, cmp.Compare(b.calls, a.calls), cmp.Compare(a.name, b.name))
	case a.troubled:
		return -1
	}
	return 1
}

func (g *guard) status(now time.Time) Status {
	s := g.describe(now)
	if g.policy.Budget.Mode != Off {
		budget := g.budget()
		s.Budget, s.BudgetSize = budget.tokens(now), budget.Size
	}
	if n := g.live.Fleet.size(now); n > 1 {
		s.Limit, s.SharedBy = g.live.Fleet.Limiter.Limit, n
	} else if g.policy.Adaptive.Mode != Off && !g.used.IsZero() {
		s.Limit = g.limiter.Limit
	}
	s.InFlight, s.LatencyMs = g.limiter.inFlight, float64(g.latency.Microseconds())/1000
	s.Quotas = g.quotas(now)
	s.Calls, s.Failures = g.calls, g.failures
	s.Answers, s.Latencies = g.answers.byClass(), g.answers.histogram()
	s.Rejected, s.WouldHold = maps.Clone(g.rejected), maps.Clone(g.wouldHold)
	return s
}

// budget is the retry budget under the settings of whoever last spent from it.
func (g *guard) budget() bucket {
	if g.live.Budget.Size == 0 {
		return budgetBucket(g.policy.Budget, g.live.Budget)
	}
	return g.live.Budget
}

// describe gives the most serious thing that holds the dependency or, if nothing
// does, the most serious that would but for observe mode.
func (g *guard) describe(now time.Time) Status {
	s := Status{State: StateHealthy}
	for _, c := range g.conditions(now) {
		if c.mode == Enforce {
			s = c.Status
			break
		}
		if c.mode == Observe && s.Reason == "" {
			s = c.Status
			s.Held, s.Reason = false, s.Reason+observedOnly
		}
	}
	s.Dependency = g.name
	return s
}

const observedOnly = " (observed only: nothing is held)"

// A condition is something amiss with a dependency, and the mode of the control that found it.
type condition struct {
	Status
	mode Mode
}

func (g *guard) conditions(now time.Time) (all []condition) {
	p, d := g.policy, g.live
	add := func(own Mode, observed bool, s Status) {
		if observed {
			own = max(own, Observe)
		}
		all = append(all, condition{s, own})
	}
	if d.Mark.holds(now) {
		all = append(all, condition{d.Mark.describe(g.name, now), Enforce})
	}
	if d.Pause.holds(now) {
		add(p.RetryAfter.Mode, d.Pause.Observed, d.Pause.describe(g.name, now))
	}
	if d.Breaker.Open {
		add(p.Breaker.Mode, d.Breaker.Observed, d.Breaker.describeClassic(g.name, now))
	}
	if d.Outage.Open {
		add(p.Outage.Mode, d.Outage.Observed, d.Outage.describeOutage(g.name, now))
	}
	if c, on := g.holdCondition(now); on {
		all = append(all, c)
	}
	all = append(all, g.limitConditions(true, now)...)
	if budget := g.budget(); budget.tokens(now) == 0 {
		add(p.Budget.Mode, budget.Observed, Status{State: StateThrottled, Until: budget.reaches(1, now),
			Reason: "the retry budget for " + g.name + " is empty, so retries wait their turn"})
	}
	if l := g.limiterInForce(now); l.throttled(now) {
		add(p.Adaptive.Mode, false, Status{State: StateThrottled,
			Reason: fmt.Sprintf("%s shows signs of overload, so calls are limited to %d at once", g.name, l.Limit)})
	}
	return all
}

func (m *mark) describe(name string, now time.Time) Status {
	end := "it stays down until it is marked up"
	if !m.Until.IsZero() {
		end = "work resumes " + in(m.Until, now)
	}
	return Status{State: StateMarkedDown, Held: true, Since: m.Since, Until: m.Until,
		Reason: fmt.Sprintf("%s was marked down %s ago%s; %s", name, duration.Rough(now.Sub(m.Since)), inParentheses(m.Reason), end)}
}

func (p *pause) describe(name string, now time.Time) Status {
	return Status{State: StatePaused, Held: true, Since: p.Since, Until: p.Until,
		Reason: fmt.Sprintf("%s asked for a pause%s; work resumes %s", name, inParentheses(p.Cause), in(p.Until, now))}
}

// nextProbe returns when an outage hold next lets a task through, and says so.
func (b *breaker) nextProbe(now time.Time) (next time.Time, text string) {
	next = b.Next
	if next.Before(now) { // no untried task was there to take it
		next = b.NextRetry
	}
	if next.After(now) {
		return next, "next probe " + in(next, now)
	}
	return next, "the next task that is due will probe it"
}

func (b *breaker) describeOutage(name string, now time.Time) Status {
	next, probe := b.nextProbe(now)
	return Status{State: StateDown, Held: true, Since: b.Since, Until: next,
		Reason: fmt.Sprintf("%s has been down for %s%s; %s", name, duration.Rough(now.Sub(b.Since)), inParentheses(b.Cause), probe)}
}

func (b *breaker) describeClassic(name string, now time.Time) Status {
	if !b.Probed.IsZero() || !now.Before(b.Next) {
		return Status{State: StateHalfOpen, Held: true, Since: b.Since,
			Reason: fmt.Sprintf("the circuit breaker for %s is half-open%s; trial calls will decide", name, inParentheses(b.Cause))}
	}
	return Status{State: StateOpen, Held: true, Since: b.Since, Until: b.Next,
		Reason: fmt.Sprintf("the circuit breaker for %s has been open for %s%s; half-open %s",
			name, duration.Rough(now.Sub(b.Since)), inParentheses(b.Cause), in(b.Next, now))}
}

func in(t, now time.Time) string { return "in " + duration.Rough(t.Sub(now)) }

func inParentheses(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}
