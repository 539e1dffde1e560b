package guard

import (
	"strings"
	"time"
)

// A tenant's rate and quotas at a dependency are kept by a guard of its own. So each tenant has a
// small document, and a call rewrites only its own. Such a guard uses none of the other controls.

// tenantSeparator is in no name, since it is a control character.
const tenantSeparator = "\t"

// TenantPrefix begins the names under which the states of a dependency's tenants are stored.
func TenantPrefix(dependency string) string { return dependency + tenantSeparator }

// SplitName returns whose state is stored under a name. The tenant is "" for the dependency's own.
func SplitName(name string) (dependency, tenant string) {
	dependency, tenant, _ = strings.Cut(name, tenantSeparator)
	return dependency, tenant
}

func (g *guard) dependency() string {
	dependency, _ := SplitName(g.name)
	return dependency
}

// keep adds a guard to the set.
func (s *Set) keep(g *guard) {
	s.guards[g.name] = g
	if g.tenant == "" {
		return
	}
	if s.tenants[g.dependency()] == nil {
		s.tenants[g.dependency()] = map[string]*guard{}
	}
	s.tenants[g.dependency()][g.tenant] = g
}

// remove undoes keep.
func (s *Set) remove(g *guard) {
	delete(s.guards, g.name)
	siblings := s.tenants[g.dependency()]
	delete(siblings, g.tenant)
	if len(siblings) == 0 {
		delete(s.tenants, g.dependency())
	}
}

// limitsTenants reports whether some tenant may have a rate or a quota.
func (g *guard) limitsTenants() bool {
	return g.policy.TenantRate.Mode != Off || len(g.set.tenants[g.name]) > 0
}

// ofTenant returns the guard of a tenant that has a rate or has learned a quota, or nil.
func (g *guard) ofTenant(tenant string) *guard {
	own := g.set.tenants[g.name][tenant]
	if own == nil && tenant != "" && g.policy.TenantRate.Mode != Off {
		return g.set.guard(TenantPrefix(g.name) + tenant)
	}
	return own
}

// limitGates appends the gates of this guard's rate and quotas.
func (g *guard) limitGates(gates []gate, withQuotas bool, now time.Time) []gate {
	if g.rate().Mode != Off {
		gates = append(gates, g.rateGate(now))
	}
	if withQuotas && g.sharesQuotas(now) {
		calls, until, _ := g.live.Meter.room(now)
		gates = append(gates, gate{control: ControlQuota, mode: g.policy.Quota.Mode, slots: calls, retries: calls, until: until})
	}
	return gates
}

// tenantGates appends the gates of a tenant's rate and quotas.
func (g *guard) tenantGates(gates []gate, tenant string, now time.Time) []gate {
	own := g.ofTenant(tenant)
	if own == nil {
		return gates
	}
	own.followClock(now)
	first := len(gates)
	gates = own.limitGates(gates, !g.poolsQuotas(now), now)
	for i := first; i < len(gates); i++ {
		gates[i].scope = Scope{Dependency: g.name, Tenant: tenant}
	}
	return gates
}

// limitConditions says which of this guard's rate and quotas hold work back.
func (g *guard) limitConditions(withQuotas bool, now time.Time) (all []condition) {
	if c, holds := g.describeRate(now); holds {
		all = append(all, c)
	}
	if c, holds := g.describeQuota(now); holds && withQuotas {
		all = append(all, c)
	}
	if len(all) == 2 && all[1].Until.After(all[0].Until) {
		all[0], all[1] = all[1], all[0]
	}
	return all
}

// TenantLimited says which rate or quota of its own a tenant waits for, and until when. It is zero if there is none.
func (s *Set) TenantLimited(scope Scope, now time.Time) Status {
	s.mu.Lock()
	defer s.unlock()
	return s.peek(scope.Dependency).tenantLimited(scope.Tenant, now)
}

func (g *guard) tenantLimited(tenant string, now time.Time) Status {
	if own := g.set.tenants[g.name][tenant]; own != nil {
		for _, c := range own.limitConditions(!g.poolsQuotas(now), now) {
			if c.mode == Enforce {
				return c.Status
			}
		}
	}
	return Status{}
}

// Admit records the start of a task that was allowed, unless a rate or a quota has no room
// for it after all. That can happen since a task's cost is not known before it is claimed.
// Each ticket must be ended once.
func (s *Set) Admit(scope Scope, seq int64, cost float64, retry bool, now time.Time) (_ Ticket, admitted bool) {
	s.mu.Lock()
	defer s.unlock()
	g := s.guard(scope.Dependency)
	own := g.ofTenant(scope.Tenant)
	if n := (need{seq, cost}); !g.hasRoom(n, true, now) || own != nil && !own.hasRoom(n, !g.poolsQuotas(now), now) {
		return Ticket{}, false
	}
	return g.begin(scope, cost, retry, now), true
}

func (g *guard) hasRoom(n need, withQuotas bool, now time.Time) bool {
	if withQuotas && g.policy.Quota.Mode == Enforce && g.sharesQuotas(now) {
		if calls, _, _ := g.live.Meter.room(now); calls == 0 {
			return false
		}
	}
	affords := g.affords(n, now)
	if !affords {
		g.checkJournal(now)
	}
	return affords
}

// charge counts a call that starts against the rates and quotas of the dependency, and of its tenant.
func (g *guard) charge(t *Ticket, now time.Time) {
	t.paced, t.answersBefore = g.chargeRate(t.cost, now), g.ownership.answers
	own := g.ofTenant(t.scope.Tenant)
	if own != nil {
		t.tenantPaced, own.used = own.chargeRate(t.cost, now), now
		own.checkJournal(now)
	}
	g.countUnanswered(t, own, 1, now)
}

// refund undoes charge, for a call that was not made.
func (g *guard) refund(t *Ticket, now time.Time) {
	own, began := g.ofTenant(t.scope.Tenant), t.began
	if t.paced {
		g.spendRate(-t.cost, began, now)
	}
	if t.tenantPaced && own != nil {
		own.spendRate(-t.cost, began, now)
		own.checkJournal(now)
	}
	g.countUnanswered(t, own, -1, now)
}
