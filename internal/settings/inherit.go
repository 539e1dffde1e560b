package settings

import (
	"cmp"
	"slices"

	"github.com/weirqueue/weir/internal/guard"
)

// inherited returns the declarations, each with what its named dependencies inherit from its entry for all.
func (all Declarations) inherited() Declarations {
	all = slices.Clone(all)
	for i := range all {
		all[i].Values.inherit()
	}
	return all
}

// inherit replaces v's map of dependencies, and does not write to the old one.
func (v *Values) inherit() {
	inherited := make(map[string]guard.Policy, len(v.Protection))
	for name, own := range v.Protection {
		inherited[name] = Inherit(own, v.Protection[""])
	}
	v.Protection = inherited
}

// Inherit fills in what a dependency's own policy leaves out from the policy for all.
func Inherit(own, all guard.Policy) guard.Policy {
	inherited := guard.ModesOf(&all)
	for i, mode := range guard.ModesOf(&own) {
		fill(mode, *inherited[i])
	}
	fill(&own.Budget.Size, all.Budget.Size)
	fill(&own.Budget.Ratio, all.Budget.Ratio)
	fill(&own.Budget.PerSecond, all.Budget.PerSecond)
	fill(&own.Outage.Failures, all.Outage.Failures)
	fill(&own.Outage.ProbeInterval, all.Outage.ProbeInterval)
	fill(&own.RetryAfter.Max, all.RetryAfter.Max)
	fill(&own.Concurrency.Max, all.Concurrency.Max)
	// An inherited value gives way, so that the least limit is not above the first.
	if a := &own.Adaptive; all.Adaptive.Initial != 0 {
		fill(&a.Initial, max(all.Adaptive.Initial, a.Min))
	}
	fill(&own.Adaptive.Min, min(all.Adaptive.Min, cmp.Or(own.Adaptive.Initial, all.Adaptive.Min)))
	inheritRate(&own.Rate, &all.Rate)
	inheritRate(&own.TenantRate, &all.TenantRate)
	if own.Breaker.FailureThreshold == 0 { // its fields make sense only together
		all.Breaker.Mode = own.Breaker.Mode
		own.Breaker = all.Breaker
	}
	return own
}

func inheritRate(own, all *guard.RatePolicy) {
	if own.Limit == 0 { // these three make sense only together
		own.Limit, own.Per, own.Burst = all.Limit, all.Per, all.Burst
	}
	fill(&own.PerSecond, all.PerSecond)
	fill(&own.PerMinute, all.PerMinute)
	fill(&own.PerHour, all.PerHour)
	fill(&own.PerDay, all.PerDay)
}

func fill[T comparable](own *T, inherited T) { *own = cmp.Or(*own, inherited) }
