package guard

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/lists"
)

const (
	longestSetting = 365 * duration.Day
	largestSetting = 1_000_000_000
	mostFailures   = 1000 // a breaker remembers the time of each
)

// ModesOf points to every mode in a policy.
func ModesOf(p *Policy) []*Mode {
	return []*Mode{
		&p.Mode, &p.Budget.Mode, &p.Outage.Mode, &p.Adaptive.Mode, &p.RetryAfter.Mode, &p.Quota.Mode,
		&p.Bulkhead, &p.Rate.Mode, &p.TenantRate.Mode, &p.Concurrency.Mode, &p.Breaker.Mode,
	}
}

// CheckPolicy refuses settings that make no sense.
func CheckPolicy(p Policy) error {
	err := errors.Join(
		within("budget size", p.Budget.Size, largestSetting),
		within("budget ratio", p.Budget.Ratio, largestSetting),
		within("budget perSecond", p.Budget.PerSecond, largestSetting),
		within("outage failures", p.Outage.Failures, mostFailures),
		within("outage probeInterval", p.Outage.ProbeInterval, longestSetting),
		within("adaptive initial", p.Adaptive.Initial, largestSetting),
		within("adaptive min", p.Adaptive.Min, cmp.Or(p.Adaptive.Initial, largestSetting)),
		within("retryAfter max", p.RetryAfter.Max, longestSetting),
		checkRate("rate", &p.Rate),
		checkRate("tenantRate", &p.TenantRate),
		within("concurrency max", p.Concurrency.Max, largestSetting),
		within("breaker failureThreshold", p.Breaker.FailureThreshold, mostFailures),
		within("breaker failureWindow", p.Breaker.FailureWindow, longestSetting),
		within("breaker resetTimeout", p.Breaker.ResetTimeout, longestSetting),
		within("breaker halfOpenRequests", p.Breaker.HalfOpenRequests, mostFailures),
		within("breaker onOpen", p.Breaker.OnOpen, Fail),
		within("mode", slices.Max(lists.Map(ModesOf(&p), func(m *Mode) Mode { return *m })), Off),
	)
	if p.Breaker.FailureThreshold == 0 && p.Breaker != (BreakerPolicy{Mode: p.Breaker.Mode}) {
		err = errors.Join(err, errors.New("breaker has settings but no failureThreshold"))
	}
	return err
}

func checkRate(name string, r *RatePolicy) error {
	err := errors.Join(
		within(name+" limit", r.Limit, largestSetting), within(name+" per", r.Per, longestSetting), within(name+" burst", r.Burst, largestSetting),
		within(name+" perSecond", r.PerSecond, largestSetting), within(name+" perMinute", r.PerMinute, largestSetting),
		within(name+" perHour", r.PerHour, largestSetting), within(name+" perDay", r.PerDay, largestSetting),
	)
	if r.Limit == 0 && (r.Per != 0 || r.Burst != 0) {
		err = errors.Join(err, errors.New(name+" has settings but no limit"))
	}
	return err
}

// HasRate reports whether a policy states any limit.
func HasRate(r RatePolicy) bool { return r != RatePolicy{Mode: r.Mode} }

func within[T ~int | ~int64 | ~uint8 | ~float64](name string, v, most T) error {
	if v >= 0 && v <= most {
		return nil
	}
	return fmt.Errorf("%s is %v, but must be from 0 to %v", name, v, most)
}

// ResolvePolicy fills in the defaults and gives each control the mode that it really has.
func ResolvePolicy(p Policy) Policy {
	mode := func(own Mode, set bool) Mode {
		if !set {
			return Off
		}
		return max(Enforce, p.Mode, own)
	}
	p.Budget = BudgetPolicy{
		Mode: mode(p.Budget.Mode, true), Size: cmp.Or(p.Budget.Size, 100),
		Ratio: cmp.Or(p.Budget.Ratio, 0.1), PerSecond: cmp.Or(p.Budget.PerSecond, 10),
	}
	p.Adaptive = AdaptivePolicy{Mode: mode(p.Adaptive.Mode, true), Initial: cmp.Or(p.Adaptive.Initial, max(8, p.Adaptive.Min)), Min: cmp.Or(p.Adaptive.Min, 1)}
	p.RetryAfter = RetryAfterPolicy{Mode: mode(p.RetryAfter.Mode, true), Max: LongestWait(p)}
	p.Quota.Mode, p.Bulkhead = mode(p.Quota.Mode, true), mode(p.Bulkhead, true)
	p.Concurrency.Mode = mode(p.Concurrency.Mode, p.Concurrency.Max > 0)

	for _, r := range [...]*RatePolicy{&p.Rate, &p.TenantRate} {
		r.Mode, r.Per = mode(r.Mode, HasRate(*r)), cmp.Or(r.Per, time.Second)
		r.Burst = cmp.Or(r.Burst, max(1, min(r.Limit, int(ratePerSecond(*r)/20))))
	}

	b := &p.Breaker
	b.Mode, b.FailureWindow = mode(b.Mode, b.FailureThreshold > 0), cmp.Or(b.FailureWindow, time.Minute)
	b.ResetTimeout, b.HalfOpenRequests = cmp.Or(b.ResetTimeout, 30*time.Second), cmp.Or(b.HalfOpenRequests, 1)

	p.Outage = OutagePolicy{
		Mode: mode(p.Outage.Mode, b.Mode != Enforce), Failures: cmp.Or(p.Outage.Failures, 10), ProbeInterval: cmp.Or(p.Outage.ProbeInterval, time.Second),
	}
	return p
}
