package guard

import (
	"math"
	"time"
)

func (p BudgetPolicy) of(b bucket) bucket { return b.sized(p.Size, p.PerSecond, p.Mode) }

// earned is what a success adds to the budget. A retry gets its token back
// only if the call before it succeeded too: when half of all calls fail, a
// refund for every lucky retry would double the retries that the budget allows.
func (p BudgetPolicy) earned(paid, afterSuccess bool) float64 {
	if paid && afterSuccess {
		return 1 + p.Ratio
	}
	return p.Ratio
}

// scarce reports whether the budget is so low that processes must agree on each retry.
func (p BudgetPolicy) scarce(b bucket, now time.Time) bool {
	return p.of(b).spent(now) > float64(p.Size)/2
}

// drifted reports whether other processes should hear how the budget has moved since it was saved.
func (p BudgetPolicy) drifted(live, saved bucket, now time.Time) bool {
	drift := math.Abs(live.spent(now) - saved.spent(now))
	return drift >= max(1, float64(p.Size)/4) || drift >= 0.5 && p.scarce(live, now)
}
