package guard

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/ratelimit"
	"github.com/weirqueue/weir/weirtype"
)

// Each process follows the quotas in a meter of its own, which holds nothing back and is not stored. When
// one runs low, that meter is copied into the document. From then on all processes count their calls there.

// mostQuotasShown bounds a dependency's status, since each of its tenants may have quotas.
const mostQuotasShown = 10

// Learn takes in the quotas that a service stated in its answer to a call under the ticket.
// A handler may make several calls under one ticket, and first is true for only one.
func (s *Set) Learn(t Ticket, readings []ratelimit.Reading, first bool, now time.Time) {
	g := t.guard
	if g == nil || len(readings) == 0 {
		return
	}
	s.mu.Lock()
	defer s.unlock()
	if g.policy.Quota.Mode == Off {
		return
	}
	a := &answer{readings: readings, began: t.began, at: now, longest: g.policy.RetryAfter.Max}
	if !first {
		a.began = now
	}
	var own *guard
	if t.scope.Tenant != "" {
		if first && g.ownership.add(&t, a, g.limiter.inFlight) {
			g.forgetQuotas(now)
		}
		own = s.guard(TenantPrefix(g.name) + t.scope.Tenant)
		own.used = now
		own.startMeter(0, now) // how many of the calls in flight are the tenant's is not known
	}
	if t.scope.Tenant == "" || !g.tenantsApart(now) {
		g.startMeter(g.limiter.inFlight, now)
	}
	g.eachMeter(&t, own, now, func(m *meter) {
		if first {
			m.count(-1, a.began)
		}
		m.learn(a)
	})
	g.checkJournal(now)
}

// startMeter readies a meter that knows no quota, and so has not been counting calls.
func (g *guard) startMeter(inFlight int, now time.Time) {
	if !g.meter.knows(now) {
		g.meter = meter{Unanswered: tally{{now, float64(inFlight)}}}
	}
}

// tenantsApart reports whether this process or another has lately found that tenants have their own quotas.
func (g *guard) tenantsApart(now time.Time) bool {
	return g.ownership.separate(now) || now.Before(g.live.Meter.ApartUntil)
}

// poolsQuotas reports whether all tenants are taken to share the dependency's quotas.
func (g *guard) poolsQuotas(now time.Time) bool {
	return !g.tenantsApart(now) && (g.ownership.pooled() || g.sharesQuotas(now))
}

// sharesQuotas reports whether the meter in the document is in force.
func (g *guard) sharesQuotas(now time.Time) bool {
	return g.policy.Quota.Mode != Off && g.live.Meter.shared(now)
}

// countUnanswered adds a call to the meters that follow it, or takes it off. It costs nothing where no quota is known.
func (g *guard) countUnanswered(t *Ticket, own *guard, calls float64, now time.Time) {
	if g.meters(now) || own != nil && own.meters(now) {
		began := t.began
		g.eachMeter(t, own, now, func(m *meter) { m.count(calls, began) })
	}
}

func (g *guard) meters(now time.Time) bool { return g.meter.knows(now) || g.sharesQuotas(now) }

// eachMeter applies a change to the meters that follow a call. own is the guard of its tenant, or nil.
func (g *guard) eachMeter(t *Ticket, own *guard, now time.Time, change func(*meter)) {
	// The meter that is not in force learns as well, so that it is ready if the evidence turns.
	switch {
	case t.scope.Tenant == "" || g.poolsQuotas(now):
		g.changeMeter(now, change)
		if own != nil {
			change(&own.meter)
		}
		return
	case !g.tenantsApart(now):
		change(&g.meter)
	}
	if own != nil {
		own.changeMeter(now, change)
		own.checkJournal(now)
	}
}

func (g *guard) changeMeter(now time.Time, change func(*meter)) {
	if cleared := g.live.Meter.Cleared; g.meter.latest().Before(cleared) && !now.Before(cleared) {
		g.meter.Quotas = nil
	}
	before := g.meter
	change(&g.meter)
	if !g.sharesQuotas(now) {
		g.meterShared = false
		if g.policy.Quota.Mode != Off && !g.meter.lowUntil(now).IsZero() {
			g.shareMeter(g.meter, now)
		}
		return
	}
	if !g.meterShared {
		g.shareMeter(before, now)
	}
	g.change(true, now, func(d *document) ChangeKind {
		change(&d.Meter)
		d.Meter.SharedUntil = duration.Later(d.Meter.SharedUntil, d.Meter.lowUntil(now))
		return ""
	})
}

// shareMeter adds the process's unanswered calls to the document. The first process to do so also brings its quotas.
func (g *guard) shareMeter(own meter, now time.Time) {
	g.meterShared = true
	g.change(true, now, func(d *document) ChangeKind {
		m := &d.Meter
		if !m.shared(now) {
			m.Quotas, m.Unanswered, m.SharedUntil = own.Quotas, own.Unanswered, own.lowUntil(now)
			return ""
		}
		for _, calls := range own.Unanswered {
			m.count(calls.Amount, calls.Last)
		}
		return ""
	})
}

// forgetQuotas drops what all processes have learned, so that the next answers decide.
func (g *guard) forgetQuotas(now time.Time) {
	g.meter = meter{}
	if g.live.Meter.shared(now) {
		cleared := meter{Cleared: now, ApartUntil: g.ownership.separateUntil}
		g.change(true, now, func(d *document) ChangeKind {
			d.Meter = cleared
			return ""
		})
		g.checkJournal(now)
	}
}

// forgetAllQuotas does so for the dependency and for each of its tenants.
func (g *guard) forgetAllQuotas(now time.Time) {
	g.forgetQuotas(now)
	for _, own := range g.set.tenants[g.name] {
		own.forgetQuotas(now)
	}
}

// describeQuota says which quota holds work back, if one does.
func (g *guard) describeQuota(now time.Time) (_ condition, holds bool) {
	calls, until, q := g.live.Meter.room(now)
	if calls > 0 || !g.sharesQuotas(now) {
		return condition{}, false
	}
	whose := g.name + "'s quota"
	if g.tenant != "" {
		whose = g.tenant + "'s quota at " + g.dependency()
	}
	return condition{mode: g.policy.Quota.Mode, Status: Status{State: StateThrottled, Until: until,
		Reason: fmt.Sprintf("%s is used up (%s, limit %.0f); next call %s", whose, q.Name, q.Limit, in(until, now))}}, true
}

// quotas describes the scarcest quotas of the dependency and its tenants.
func (g *guard) quotas(now time.Time) (all []weirtype.Quota) {
	tenants := g.set.tenants[g.name]
	if g.poolsQuotas(now) || len(tenants) == 0 {
		return ScarcestQuotas(g.appendQuotas(nil, now))
	}
	if g.sharesQuotas(now) {
		all = g.appendQuotas(all, now)
	}
	for _, own := range tenants {
		all = own.appendQuotas(all, now)
		if len(all) > 8*mostQuotasShown {
			all = ScarcestQuotas(all)
		}
	}
	return ScarcestQuotas(all)
}

func (g *guard) appendQuotas(all []weirtype.Quota, now time.Time) []weirtype.Quota {
	m := &g.meter
	if g.sharesQuotas(now) {
		m = &g.live.Meter
	}
	for q := range m.current(now) {
		all = append(all, weirtype.Quota{Name: q.Name, Tenant: g.tenant, Limit: q.Limit, Remaining: q.Remaining, StatedAt: q.At, ResetsAt: q.Reset})
	}
	return all
}

// ScarcestQuotas keeps the latest statement of each quota, and of those the few with the smallest share left. It changes all.
func ScarcestQuotas(all []weirtype.Quota) []weirtype.Quota {
	type quota = weirtype.Quota
	slices.SortFunc(all, func(a, b quota) int {
		return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Name, b.Name), b.StatedAt.Compare(a.StatedAt))
	})
	all = slices.CompactFunc(all, func(a, b quota) bool { return a.Tenant == b.Tenant && a.Name == b.Name })
	slices.SortStableFunc(all, func(a, b quota) int { return cmp.Compare(a.Remaining/a.Limit, b.Remaining/b.Limit) })
	return all[:min(len(all), mostQuotasShown)]
}
