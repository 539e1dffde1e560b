package planner

import (
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/task"
)

// defaultSleep is how long a group sleeps if its guards cannot say when it may run.
const defaultSleep = time.Second

// narrow applies the holds and limits of the turn's tenant, and of the types in its group.
// If a held type is due for a probe that the group can supply, the turn is only for that.
func (pl *Plan) narrow(t *turn) {
	g, a := t.group, &t.budget.allowance
	if a.PerTenant && g.tenant != "" {
		t.add(pl.scopeBudget(guard.Scope{Dependency: g.dependencyName, Tenant: g.tenant}))
	}
	if len(a.HeldTypes) == 0 {
		return
	}
	offered := func(lane *task.Lane) bool { return pl.offer.Accept == nil || pl.offer.Accept(lane) }
	for _, name := range a.HeldTypes {
		b := pl.scopeBudget(guard.Scope{Dependency: g.dependencyName, Type: name})
		t.wakeAt = duration.Soonest(t.wakeAt, b.allowance.Until)
		if b.slots <= 0 {
			continue
		}
		t.accept = func(lane *task.Lane) bool { return lane.Type == name && offered(lane) }
		pl.scratch.begin(t, t.first, pl.lastClass(min(t.retries(), b.retries)))
		if pl.scratch.peek() != nil {
			t.add(b)
			return
		}
	}
	t.accept = func(lane *task.Lane) bool { return !slices.Contains(a.HeldTypes, lane.Type) && offered(lane) }
	t.narrowed = true
}

// add makes the turn spend from a scope's budget too.
func (t *turn) add(b *budget) {
	if b.allowance.Slots < guard.Unlimited {
		t.scopes, t.narrowed, t.wakeAt = append(t.scopes, b), true, duration.Soonest(t.wakeAt, b.allowance.Until)
	}
}

// scopeBudget asks the guards of a tenant or a type, once for each plan.
func (pl *Plan) scopeBudget(scope guard.Scope) *budget {
	if b := pl.scopeBudgets[scope]; b != nil {
		return b
	}
	p := pl.planner
	a := p.config.Guards.AllowScope(scope, pl.now)
	// With no other work left, probes that overlap would keep a drain from ever ending.
	if a.Probe && pl.now.Sub(p.workedAt) > linger && p.scopeHeldTooLong(&a, pl.now) {
		a = guard.Allowance{Held: true}
	}
	if pl.scopeBudgets == nil {
		pl.scopeBudgets = map[guard.Scope]*budget{}
	}
	b := &budget{allowance: a, slots: a.Slots, retries: a.Retries, held: a.Slots == 0}
	pl.scopeBudgets[scope] = b
	return b
}

// scopeHeldTooLong reports whether this worker has waited MaxWait for a scope's hold to end.
func (p *Planner) scopeHeldTooLong(a *guard.Allowance, now time.Time) bool {
	return now.Sub(duration.Later(a.Since, p.startedAt)) > p.config.MaxWait
}

// slots is how many more tasks the turn's budgets allow.
func (t *turn) slots() int {
	n := t.budget.slots
	for _, b := range t.scopes {
		n = min(n, b.slots)
	}
	return n
}

// retries is how many of them may be retries.
func (t *turn) retries() int {
	n := t.budget.retries
	for _, b := range t.scopes {
		n = min(n, b.retries)
	}
	return n
}

// spend takes from each of the turn's budgets.
func (t *turn) spend(slots, retries int) {
	t.budget.slots, t.budget.retries = t.budget.slots-slots, t.budget.retries-retries
	for _, b := range t.scopes {
		b.slots, b.retries = b.slots-slots, b.retries-retries
	}
}

// allowance is that of the turn's dependency, with what its scopes add to the terms of a claim.
func (t *turn) allowance() *guard.Allowance {
	if len(t.scopes) == 0 {
		return &t.budget.allowance
	}
	a := t.budget.allowance
	for _, b := range t.scopes {
		own := &b.allowance
		a.Probe, a.Held = a.Probe || own.Probe, a.Held || own.Held
		a.Shared, a.SharedRetries = a.Shared || own.Shared, a.SharedRetries || own.SharedRetries
	}
	return &a
}

// sleep parks a group that its own scope holds. Unlike other parked groups, it costs
// nothing when another tenant's task ends: there may be thousands of both.
func (p *Planner) sleep(g *Group, until time.Time) {
	p.sleeping.set(g, &g.sleepPosition, order{seq: until.UnixNano()})
	p.reorder(g)
}

// wake undoes sleep. The caller then reorders the group.
func (p *Planner) wake(g *Group) { p.sleeping.remove(&g.sleepPosition) }

// nextWake is when the first sleeping group may run, or zero.
func (p *Planner) nextWake() time.Time {
	if len(p.sleeping) == 0 {
		return time.Time{}
	}
	return time.Unix(0, p.sleeping[0].seq)
}
