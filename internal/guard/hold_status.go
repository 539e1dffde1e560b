package guard

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirqueue/weir/weirtype"
)

// describeHolds lists the tenants and types that are held, or would be but for observe mode, the longest held first.
func (g *guard) describeHolds(now time.Time) (all []weirtype.Hold) {
	for _, h := range g.live.Holds.All {
		if described, on := g.describeHold(h, now); on {
			all = append(all, described)
		}
	}
	slices.SortStableFunc(all, func(a, b weirtype.Hold) int { return a.Since.Compare(b.Since) })
	return all
}

func (g *guard) describeHold(h *hold, now time.Time) (described weirtype.Hold, on bool) {
	calls := g.callsOf(h.scope())
	described = weirtype.Hold{Tenant: h.Tenant, Type: h.Type}
	switch p, b := &h.Pause, &h.Outage; {
	case p.holds(now) && g.policy.RetryAfter.Mode != Off:
		described.State, described.Since, described.Until = StatePaused, p.Since, p.Until
		described.Held = !p.Observed && g.policy.RetryAfter.Mode == Enforce
		described.Reason = fmt.Sprintf("%s were asked to pause%s; they resume %s", calls, inParentheses(p.Cause), in(p.Until, now))
	case h.down(now) && g.policy.Outage.Mode != Off:
		next, probe := b.nextProbe(now)
		described.State, described.Since, described.Until = StateDown, b.Since, next
		described.Held = !b.Observed && g.policy.Outage.Mode == Enforce
		described.Reason = fmt.Sprintf("%s have %s; %s", calls, b.failedSince(now), probe)
	default:
		return described, false
	}
	if !described.Held {
		described.Reason += observedOnly
	}
	return described, true
}

// callsOf names the calls of a tenant or a type.
func (g *guard) callsOf(scope Scope) string {
	if scope.Tenant != "" {
		return scope.Tenant + "'s calls to " + g.name
	}
	return fmt.Sprintf("calls to %s by %s tasks", g.name, scope.Type)
}

// failedSince is, for example, "got 401 since 14:02", in the time zone of the process that asks.
func (b *breaker) failedSince(now time.Time) string {
	const sameDay = 12 * time.Hour
	layout := "15:04"
	if now.Sub(b.Since) > sameDay {
		layout = "2 Jan 15:04"
	}
	what, cause := "failed", b.Cause
	if b.Status != 0 {
		what = "got " + strconv.Itoa(b.Status)
	}
	if cause == "HTTP "+strconv.Itoa(b.Status) {
		cause = ""
	}
	return what + " since " + b.Since.Local().Format(layout) + inParentheses(cause)
}

// holdCondition sums up the holds in the first of them, if there is any.
func (g *guard) holdCondition(now time.Time) (c condition, on bool) {
	var first weirtype.Hold
	more := 0
	for _, h := range g.live.Holds.All {
		if !on {
			first, on = g.describeHold(h, now)
		} else if h.down(now) || h.Pause.holds(now) {
			more++
		}
	}
	c.Status = Status{State: StatePartlyHeld, Since: first.Since, Until: first.Until, Reason: strings.TrimSuffix(first.Reason, observedOnly)}
	if more > 0 {
		c.Reason += fmt.Sprintf("; other tenants or types that are held: %d", more)
	} else if g.live.Streak.Sole && first.State == StateDown {
		c.State, c.Held = StateDown, true
	}
	c.mode = Enforce
	if !first.Held {
		c.mode = Observe
	}
	return c, on
}

// holdChange describes a change in the hold on a tenant or a type.
func (g *guard) holdChange(kind ChangeKind, scope Scope, at time.Time) Change {
	c := Change{Dependency: g.name, Tenant: scope.Tenant, Type: scope.Type, Kind: kind, At: at, State: StateHealthy, Reason: g.callsOf(scope) + " succeed again"}
	if h := g.live.Holds.of(scope); h != nil && kind != Closed {
		if described, on := g.describeHold(h, at); on {
			c.State, c.Reason = StatePartlyHeld, described.Reason
		}
	}
	return c
}
