package guard

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// unthrottled is the ceiling of a [Throttle] that holds nothing back.
const unthrottled = math.MaxInt

// A Throttle is a ceiling on one worker's slots. It falls at once and rises by
// steps. It is kept apart from the number of slots, so that a change to one leaves the other.
// Its zero value holds nothing back.
type Throttle struct {
	holding  bool
	ceiling  int
	raisedAt time.Time
}

// Limit is how many of slots may be used.
func (t *Throttle) Limit(slots int) int {
	if t.holding {
		return min(slots, t.ceiling)
	}
	return slots
}

// Set puts the ceiling at n.
func (t *Throttle) Set(n int) { *t = Throttle{holding: true, ceiling: n} }

// Step moves the ceiling towards target.
func (t *Throttle) Step(policy *PressurePolicy, target, slots int, now time.Time) {
	if target < unthrottled && (!t.holding || target <= t.ceiling) {
		t.Set(target)
	} else if t.holding && now.Sub(t.raisedAt).Abs() >= cmp.Or(policy.StepEvery, time.Second) {
		t.ceiling, t.raisedAt = min(target, t.ceiling+cmp.Or(policy.StepUp, 1)), now
		t.holding = target < unthrottled || t.ceiling < slots
	}
}

// Ceiling is how many of a worker's slots a level leaves in use.
func Ceiling(p *PressurePolicy, l Level, slots int) int {
	ceiling := unthrottled
	for i, level := range levelsUpTo(p, l) {
		if slices.Contains(level.Actions, ReduceConcurrency) && p.Mode < Observe {
			ceiling = min(ceiling, cmp.Or(level.Concurrency, max(1, slots>>(i+1))))
		}
	}
	return ceiling
}
