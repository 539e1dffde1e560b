package guard

import (
	"math"
	"time"

	"github.com/weirqueue/weir/internal/duration"
)

// Unlimited is the Slots or Retries of an [Allowance] that sets no limit.
const Unlimited = math.MaxInt32

// An Allowance says what may start now.
type Allowance struct {
	Slots         int       // how many more attempts this process may start
	Retries       int       // how many of them may be retries
	Probe         bool      // Slots is 1, and the task should be picked at random among the least tried
	Reject        string    // if set, tasks are to be dead-lettered with this error, with no Admit or End
	Cap           int       // if positive, the most that may run across all workers, for the caller to enforce
	Bulkhead      bool      // it may take only three quarters of the slots while others have work
	Standing      Standing  // whether it shares the bulkhead of the dependencies that may hang
	Shared        bool      // starting anything spends shared state, so must be decided under the store's lock
	SharedRetries bool      // starting a retry does
	Until         time.Time // when time alone lifts what holds work back; zero if only an End or a Load can
	Held          bool      // it is down, open, paused or marked down, and not merely at a limit

	Since     time.Time // when the hold of a scope began
	PerTenant bool      // a tenant may have a hold or a limit of its own, so ask [Set.AllowScope] about each
	HeldTypes []string  // the types to ask it about

	by Control // the control that set Slots
}

// A gate is one control's answer.
type gate struct {
	control        Control
	mode           Mode
	slots, retries int
	since, until   time.Time
	held           bool
	scope          Scope // the tenant or the type that it applies to; zero for the whole dependency
}

func (g gate) admits(retry bool) bool { return g.slots > 0 && (!retry || g.retries > 0) }

// gates appends the answer of each control that is on and sets a limit, holds first.
func (g *guard) gates(gates []gate, now time.Time) []gate {
	p, d := g.policy, g.live
	g.followClock(now)
	g.syncLimiter(now)
	if d.Mark.holds(now) {
		gates = append(gates, gate{control: ControlMarkedDown, mode: Enforce, until: d.Mark.Until, held: true})
	}
	if p.RetryAfter.Mode != Off && d.Pause.holds(now) {
		gates = append(gates, d.Pause.gate(p.RetryAfter.Mode, now))
	}
	if p.Breaker.Mode != Off && d.Breaker.Open {
		gates = append(gates, d.Breaker.gate(ControlBreaker, breakerRules(p.Breaker), now))
	}
	if p.Outage.Mode != Off && d.Outage.Open {
		gates = append(gates, d.Outage.gate(ControlOutage, outageRules(p.Outage), now))
	}
	gates = g.limitGates(gates, true, now)
	if p.Concurrency.Mode != Off {
		free := max(0, p.Concurrency.Max-g.limiter.inFlight)
		gates = append(gates, gate{control: ControlConcurrency, mode: p.Concurrency.Mode, slots: free, retries: free})
	}
	if g.down {
		return gates // probes need neither a token nor a place under a limit that hung calls may fill
	}
	if p.Adaptive.Mode != Off {
		gates = append(gates, g.adaptiveGate(now))
	}
	if p.Budget.Mode != Off {
		budget := budgetBucket(p.Budget, d.Budget).gate(ControlBudget, p.Budget.Mode, now)
		budget.slots = Unlimited
		gates = append(gates, budget)
	}
	return gates
}

// mostGates lets callers keep the gates on the stack.
const mostGates = 12

func (b bucket) gate(control Control, mode Mode, now time.Time) gate {
	tokens := b.tokens(now)
	g := gate{control: control, mode: mode, slots: tokens, retries: tokens}
	if tokens == 0 {
		g.until = b.reaches(1, now)
	}
	return g
}

func (b *breaker) gate(control Control, r rules, now time.Time) gate {
	g := gate{control: control, mode: r.mode, held: true, slots: b.admits(r, false, now), retries: b.admits(r, true, now)}
	switch {
	case g.slots == 0:
		g.until = b.Next
	case g.retries == 0:
		g.until = b.NextRetry
	}
	return g
}

// combine returns what all the gates allow together.
func combine(gates []gate) Allowance {
	a := Allowance{Slots: Unlimited, Retries: Unlimited}
	var retriesAt time.Time
	for i := range gates {
		gate := &gates[i]
		if gate.mode != Enforce {
			continue
		}
		if gate.slots < a.Slots {
			a.Slots, a.by = gate.slots, gate.control
		}
		a.Retries, a.Held, a.Since = min(a.Retries, gate.retries), a.Held || gate.held, duration.Later(a.Since, gate.since)
		if gate.slots == 0 {
			a.Until = duration.Later(a.Until, gate.until)
		} else {
			retriesAt = duration.Later(retriesAt, gate.until)
		}
	}
	switch {
	case a.Slots > 0 && a.Held:
		a.Slots, a.Probe, a.Until = 1, true, retriesAt
	case a.Slots > 0:
		a.Until = retriesAt
	}
	a.Retries = min(a.Retries, a.Slots)
	return a
}

func (g *guard) allow(now time.Time) Allowance {
	p, a := g.policy, combine(g.gates(make([]gate, 0, mostGates), now))
	a.Bulkhead, a.Standing = p.Bulkhead == Enforce, g.standing(now)
	g.noteHolds(&a, now)
	a.PerTenant = a.PerTenant || g.limitsTenants()
	if a.by == ControlMarkedDown && g.live.Mark.Until.IsZero() {
		a.Until = time.Time{}
	}
	if p.Concurrency.Mode == Enforce {
		a.Cap = p.Concurrency.Max
	}
	if g.rejects(now) {
		a.Reject, a.Until = g.rejection(), g.live.Breaker.Next
	}
	a.Shared = a.Slots > 0 && (a.Probe || g.takesMore(now) || p.Rate.Mode == Enforce || p.Quota.Mode == Enforce && g.sharesQuotas(now))
	a.SharedRetries = a.Shared || a.Retries > 0 && p.Budget.Mode == Enforce && budgetScarce(p.Budget, g.live.Budget, now)
	return a
}

// rejects reports whether work fails instead of waiting. It does not while a
// half-open breaker awaits its answer, or during maintenance.
func (g *guard) rejects(now time.Time) bool {
	p, b := &g.policy.Breaker, &g.live.Breaker
	return p.Mode == Enforce && p.OnOpen == Fail && b.Open && b.Probed.IsZero() && now.Before(b.Next) && !g.live.Mark.holds(now)
}

func (g *guard) rejection() string {
	return "the circuit breaker for " + g.name + " is open" + inParentheses(g.live.Breaker.Cause)
}

func (g *guard) withheld(a Allowance, now time.Time) {
	control := a.by
	if !a.Held && a.Retries < a.Slots && g.freeUnderLimit(now) > 0 && budgetBucket(g.policy.Budget, g.live.Budget).tokens(now) == 0 {
		control = ControlBudget
	}
	if control != "" {
		g.rejected.add(control)
	}
	if control == ControlAdaptive {
		g.keptBack(now)
	}
}
