package guard

import (
	"cmp"
	"fmt"
	"time"

	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/lists"
)

// rounding forgives the errors of floating point.
const rounding = 1e-9

// rateWindows are the periods for which a [RatePolicy] can state a total.
var rateWindows = [...]struct {
	length time.Duration
	name   string
}{{time.Second, "a second"}, {time.Minute, "a minute"}, {time.Hour, "an hour"}, {duration.Day, "a day"}}

// windowLimits returns the limit for each of rateWindows, or zero.
func windowLimits(p *RatePolicy) [len(rateWindows)]int {
	return [...]int{p.PerSecond, p.PerMinute, p.PerHour, p.PerDay}
}

// A spending is what has started in each of rateWindows. They slide, so
// their limits hold wherever the service's own windows begin.
type spending [len(rateWindows)]tally

// end is when the last of it stops counting.
func (s *spending) end() (end time.Time) {
	for i, spent := range s {
		if len(spent) > 0 {
			end = duration.Later(end, spent.last().Add(rateWindows[i].length))
		}
	}
	return end
}

func (s *spending) last() (last time.Time) {
	for _, spent := range s {
		last = duration.Later(last, spent.last())
	}
	return last
}

func (s *spending) followClock(now time.Time) {
	back := setBack(now, s.last())
	for i, spent := range s {
		if len(spent) > 0 {
			s[i] = lists.Map(spent, func(e tallyEntry) tallyEntry { return tallyEntry{back.moved(e.Last), e.Amount} })
		}
	}
}

// A room is what the tightest limit of a rate leaves.
type room struct {
	calls  int
	until  time.Time // when there is room for a call, if there is none
	window int       // the index in rateWindows of the limit that has none, or -1 for the even pace
}

// roomFor counts the calls that may start, if the first costs first and the others cost mean.
func (d *document) roomFor(p *RatePolicy, first, mean float64, now time.Time) room {
	r := room{calls: Unlimited, window: -1}
	if p.Limit > 0 {
		// A costly call starts as any other does, and those after it wait the longer.
		b, need := rateBucket(*p, d.Rate), min(first, 1)
		r.calls = callsIn(float64(b.Size)-b.spent(now), need, mean)
		if r.calls == 0 {
			r.until = b.reaches(need, now)
		}
	}
	for i, limit := range windowLimits(p) {
		if limit == 0 {
			continue
		}
		// A call that costs more than the limit has the window to itself.
		length, need := rateWindows[i].length, min(first, float64(limit))
		spent := d.Spending[i].after(now.Add(-length))
		left := float64(limit) - spent.sum()
		r.calls = min(r.calls, callsIn(left, need, mean))
		for ; len(spent) > 0 && left+rounding < need; spent = spent[1:] {
			left += spent[0].Amount
			if free := spent[0].Last.Add(length); free.After(r.until) {
				r.until, r.window = free, i
			}
		}
	}
	return r
}

// callsIn counts the calls that fit in an amount, if the first needs first and the others cost mean.
func callsIn(amount, first, mean float64) int {
	if amount+rounding < first {
		return 0
	}
	return int(min(1+(amount+rounding-first)/mean, Unlimited-1))
}

// rate is the policy of the rate that this guard keeps.
func (g *guard) rate() *RatePolicy {
	if g.tenant != "" {
		return &g.policy.TenantRate
	}
	return &g.policy.Rate
}

// rateRoom is the room for calls whose costs are not known yet, as they are not until their tasks are claimed.
func (g *guard) rateRoom(now time.Time) room {
	mean := cmp.Or(g.meanCost, 1)
	return g.live.roomFor(g.rate(), cmp.Or(g.live.Needed.Cost, min(mean, 1)), mean, now)
}

func (g *guard) rateGate(now time.Time) gate {
	r := g.rateRoom(now)
	return gate{control: ControlRate, mode: g.rate().Mode, slots: r.calls, retries: r.calls, until: r.until}
}

// affords reports whether the rate has room for a task. If not, later ones wait until it has, so that cheap ones do not starve it.
func (g *guard) affords(n need, now time.Time) bool {
	if g.rate().Mode != Enforce {
		return true
	}
	if g.live.roomFor(g.rate(), max(n.Cost, g.live.Needed.Cost), 1, now).calls > 0 {
		return true
	}
	g.noteCost(n.Cost)
	if g.live.Needed == (need{}) {
		g.change(true, now, func(d *document) ChangeKind { d.Needed = n; return "" })
	}
	return false
}

func (g *guard) noteCost(cost float64) {
	const weight = 0.2
	g.meanCost = cmp.Or(g.meanCost, cost)
	g.meanCost += weight * (cost - g.meanCost)
}

// chargeRate counts a call that starts, and reports whether it did. A rate that only observes leaves out those that it would have held.
func (g *guard) chargeRate(cost float64, now time.Time) bool {
	p := g.rate()
	if p.Mode == Off || p.Mode == Observe && g.live.roomFor(p, cost, 1, now).calls == 0 {
		return false
	}
	g.noteCost(cost)
	g.spendRate(cost, now, now)
	return true
}

// spendRate adds the cost of a call that began then, or returns it if it is negative.
func (g *guard) spendRate(cost float64, began, now time.Time) {
	const steps = 20
	p := g.rate()
	g.change(true, now, func(d *document) ChangeKind {
		d.Needed = need{}
		if p.Limit > 0 {
			d.Rate = rateBucket(*p, d.Rate).spend(cost, now)
		}
		for i, limit := range windowLimits(p) {
			if length := rateWindows[i].length; limit > 0 {
				d.Spending[i] = d.Spending[i].after(now.Add(-length)).plus(cost, began, length/steps)
			}
		}
		return ""
	})
}

// describeRate says what the rate holds back, if it holds anything.
func (g *guard) describeRate(now time.Time) (_ condition, holds bool) {
	p := g.rate()
	r := g.rateRoom(now)
	if p.Mode == Off || r.calls > 0 {
		return condition{}, false
	}
	limit := fmt.Sprintf("%d per %s", p.Limit, duration.Format(p.Per))
	if r.window >= 0 {
		limit = fmt.Sprintf("%d %s", windowLimits(p)[r.window], rateWindows[r.window].name)
	}
	subject := g.name + " is at its"
	if g.tenant != "" {
		subject = fmt.Sprintf("%s's calls to %s are at their", g.tenant, g.dependency())
	}
	return condition{mode: p.Mode, Status: Status{State: StateThrottled, Until: r.until,
		Reason: fmt.Sprintf("%s rate limit of %s; next call %s", subject, limit, in(r.until, now))}}, true
}
