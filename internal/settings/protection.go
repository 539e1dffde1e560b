package settings

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/guard"
)

// protection returns the entries with each mode "on" left out. Once they have inherited, the two mean the same.
func (v *Values) protection() map[string]guard.Policy {
	entries := make(map[string]guard.Policy, len(v.Protection))
	for name, p := range v.Protection {
		for _, mode := range guard.ModesOf(&p) {
			if *mode == guard.Enforce {
				*mode = 0
			}
		}
		entries[name] = p
	}
	return entries
}

// mergeProtection takes the strictest of each control. A source that says anything
// about a dependency's protection thereby asks for it to be on, unless it says otherwise.
func mergeProtection(m merger[guard.Policy]) guard.Policy {
	type policy = guard.Policy
	chooseAmong(m, "mode", func(p *policy) *guard.Mode { return &p.Mode }, lower, guard.Mode.String)
	mergeMode(m, "budget.mode", func(p *policy) *guard.Mode { return &p.Budget.Mode })
	mergeMode(m, "outage.mode", func(p *policy) *guard.Mode { return &p.Outage.Mode })
	mergeMode(m, "adaptive.mode", func(p *policy) *guard.Mode { return &p.Adaptive.Mode })
	mergeMode(m, "retryAfter.mode", func(p *policy) *guard.Mode { return &p.RetryAfter.Mode })
	mergeMode(m, "quota.mode", func(p *policy) *guard.Mode { return &p.Quota.Mode })
	mergeMode(m, "bulkhead", func(p *policy) *guard.Mode { return &p.Bulkhead })

	choose(m, "budget.size", func(p *policy) *int { return &p.Budget.Size }, lower, plain)
	choose(m, "budget.ratio", func(p *policy) *float64 { return &p.Budget.Ratio }, lower, plain)
	choose(m, "budget.perSecond", func(p *policy) *float64 { return &p.Budget.PerSecond }, lower, plain)
	choose(m, "outage.failures", func(p *policy) *int { return &p.Outage.Failures }, lower, plain)
	choose(m, "outage.probeInterval", func(p *policy) *time.Duration { return &p.Outage.ProbeInterval }, higher, duration.Format)
	choose(m, "adaptive.initial", func(p *policy) *int { return &p.Adaptive.Initial }, lower, plain)
	choose(m, "adaptive.min", func(p *policy) *int { return &p.Adaptive.Min }, lower, plain)
	choose(m, "retryAfter.max", func(p *policy) *time.Duration { return &p.RetryAfter.Max }, higher, duration.Format)
	if a := &m.into.Adaptive; a.Initial != 0 {
		a.Min = min(a.Min, a.Initial)
	}
	mergeLimits(m)
	return *m.into
}

// mergeMode compares the modes that a control really has, since the less strict of its own and the policy's applies.
func mergeMode(m merger[guard.Policy], key string, field func(*guard.Policy) *guard.Mode) {
	if slices.ContainsFunc(m.from, func(d declared[guard.Policy]) bool { return *field(d.value) > guard.Enforce }) {
		modes := part(m, key, func(p *guard.Policy) guard.Mode { return max(p.Mode, *field(p)) })
		*field(m.into) = chooseAmong(modes, "", itself, lower, guard.Mode.String)
	}
}

// mergeLimits takes each of the optional controls whole from one source, as its fields make sense only together.
func mergeLimits(m merger[guard.Policy]) {
	limits := part(m, "", func(p *guard.Policy) (l guard.Policy) {
		if p.Concurrency.Max > 0 {
			l.Concurrency = guard.ConcurrencyPolicy{Mode: max(p.Mode, p.Concurrency.Mode), Max: p.Concurrency.Max}
		}
		if p.Breaker.FailureThreshold > 0 {
			l.Breaker = p.Breaker
			l.Breaker.Mode = max(p.Mode, p.Breaker.Mode)
		}
		return l
	})
	limits.into = m.into
	m.into.Rate = mergeRate(part(m, "rate", func(p *guard.Policy) guard.RatePolicy { return withMode(p.Rate, p.Mode) }))
	m.into.TenantRate = mergeRate(part(m, "tenantRate", func(p *guard.Policy) guard.RatePolicy { return withMode(p.TenantRate, p.Mode) }))
	choose(limits, "concurrency", func(p *guard.Policy) *guard.ConcurrencyPolicy { return &p.Concurrency }, fewerAtOnce, concurrencyText)
	choose(limits, "breaker", func(p *guard.Policy) *guard.BreakerPolicy { return &p.Breaker }, saferBreaker, breakerText)
}

func withMode(r guard.RatePolicy, ofPolicy guard.Mode) guard.RatePolicy {
	r.Mode = max(r.Mode, ofPolicy)
	return r
}

// mergeRate takes the slowest even pace, and the lowest limit for each window.
func mergeRate(m merger[guard.RatePolicy]) guard.RatePolicy {
	type rate = guard.RatePolicy
	m.from = slices.DeleteFunc(m.from, func(d declared[rate]) bool { return !guard.HasRate(*d.value) })
	if len(m.from) == 0 {
		return rate{}
	}
	mode := slices.MinFunc(m.from, func(a, b declared[rate]) int { return cmp.Compare(a.value.Mode, b.value.Mode) }).value.Mode
	paces := part(m, "", func(r *rate) rate {
		if r.Limit == 0 {
			return rate{}
		}
		return rate{Mode: r.Mode, Limit: r.Limit, Per: r.Per, Burst: r.Burst}
	})
	choose(paces, "", itself, slowerRate, rateText)
	if paces.into.Mode == mode { // a limit that its own source does not enforce is not enforced for another
		*m.into = *paces.into
	}
	m.into.Mode = mode
	m.from = slices.DeleteFunc(m.from, func(d declared[rate]) bool { return d.value.Mode != mode })
	text := func(limit int) string { return plain(limit) + modeText(mode) }
	choose(m, "perSecond", func(r *rate) *int { return &r.PerSecond }, lower, text)
	choose(m, "perMinute", func(r *rate) *int { return &r.PerMinute }, lower, text)
	choose(m, "perHour", func(r *rate) *int { return &r.PerHour }, lower, text)
	choose(m, "perDay", func(r *rate) *int { return &r.PerDay }, lower, text)
	return *m.into
}

func slowerRate(a, b guard.RatePolicy) bool {
	perSecond := func(r guard.RatePolicy) float64 { return float64(r.Limit) / cmp.Or(r.Per, time.Second).Seconds() }
	return cmp.Or(cmp.Compare(a.Mode, b.Mode), cmp.Compare(perSecond(a), perSecond(b)), cmp.Compare(a.Burst, b.Burst)) < 0
}

func fewerAtOnce(a, b guard.ConcurrencyPolicy) bool {
	return cmp.Or(cmp.Compare(a.Mode, b.Mode), cmp.Compare(a.Max, b.Max)) < 0
}

// saferBreaker prefers a breaker that dead-letters nothing, and then one that opens sooner and for longer.
func saferBreaker(a, b guard.BreakerPolicy) bool {
	return cmp.Or(cmp.Compare(a.Mode, b.Mode), cmp.Compare(a.OnOpen, b.OnOpen),
		cmp.Compare(a.FailureThreshold, b.FailureThreshold), cmp.Compare(b.ResetTimeout, a.ResetTimeout)) < 0
}

func rateText(r guard.RatePolicy) string {
	return fmt.Sprintf("%d per %s", r.Limit, duration.Format(cmp.Or(r.Per, time.Second))) + detail("burst", r.Burst, plain) + modeText(r.Mode)
}

func concurrencyText(c guard.ConcurrencyPolicy) string { return plain(c.Max) + modeText(c.Mode) }

func breakerText(b guard.BreakerPolicy) string {
	return fmt.Sprintf("%d failures", b.FailureThreshold) + detail("failureWindow", b.FailureWindow, duration.Format) +
		detail("resetTimeout", b.ResetTimeout, duration.Format) + detail("halfOpenRequests", b.HalfOpenRequests, plain) +
		detail("onOpen", b.OnOpen, guard.OnOpen.String) + modeText(b.Mode)
}

func modeText(mode guard.Mode) string { return detail("mode", mode, guard.Mode.String) }

// detail is text for a field that is set.
func detail[V comparable](name string, value V, text func(V) string) string {
	var zero V
	if value == zero {
		return ""
	}
	return ", " + name + " " + text(value)
}
