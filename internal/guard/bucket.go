package guard

import (
	"math"
	"time"

	"github.com/weirqueue/weir/internal/duration"
)

// A bucket is a token bucket, which serves both the retry budget and the rate
// limit. It counts what is missing, so its zero value is full, and processes
// that overdraw it together pay the debt back.
type bucket struct {
	Spent     float64   `json:"spent"`
	At        time.Time `json:"at"`
	Size      int       `json:"size"`
	PerSecond float64   `json:"perSecond"`
	Observed  bool      `json:"observed,omitzero"`
}

// sized returns the bucket under the given settings. One that shrinks keeps the tokens that it
// had. Otherwise the burst of a high rate would become a long debt under a low one.
func (b bucket) sized(size int, perSecond float64, mode Mode) bucket {
	b.Spent = max(0, b.Spent-float64(max(0, b.Size-size)))
	b.Size, b.PerSecond, b.Observed = size, perSecond, mode == Observe
	return b
}

func (b bucket) spent(now time.Time) float64 {
	if b.Spent == 0 {
		return 0
	}
	return max(0, b.Spent-max(0, now.Sub(b.At).Seconds())*b.PerSecond)
}

// tokens is the number of whole tokens left.
func (b bucket) tokens(now time.Time) int {
	return int(max(0, float64(b.Size)-b.spent(now)+rounding))
}

// reaches is when a bucket that has fewer tokens will have n.
func (b bucket) reaches(n float64, now time.Time) time.Time {
	return duration.Later(now, b.At).Add(timeToGain(b.spent(now)+n-float64(b.Size), b.PerSecond))
}

func timeToGain(amount, perSecond float64) time.Duration {
	return time.Duration(math.Ceil(min(amount/perSecond, longestSetting.Seconds())*1e6)) * time.Microsecond
}

// spend takes n tokens, or returns them if n is negative.
func (b bucket) spend(n float64, now time.Time) bucket {
	b.Spent, b.At = max(0, b.spent(now)+n), duration.Later(now, b.At)
	return b
}

func rateBucket(p RatePolicy, b bucket) bucket { return b.sized(p.Burst, ratePerSecond(p), p.Mode) }

func ratePerSecond(p RatePolicy) float64 { return float64(p.Limit) / p.Per.Seconds() }

func budgetBucket(p BudgetPolicy, b bucket) bucket { return b.sized(p.Size, p.PerSecond, p.Mode) }

// budgetEarned is what a success adds to the budget. A retry gets its token back
// only if the call before it succeeded too: when half of all calls fail, a
// refund for every lucky retry would double the retries that the budget allows.
func budgetEarned(p BudgetPolicy, paid, afterSuccess bool) float64 {
	if paid && afterSuccess {
		return 1 + p.Ratio
	}
	return p.Ratio
}

// budgetScarce reports whether the budget is so low that processes must agree on each retry.
func budgetScarce(p BudgetPolicy, b bucket, now time.Time) bool {
	return budgetBucket(p, b).spent(now) > float64(p.Size)/2
}

// budgetDrifted reports whether other processes should hear how the budget has moved since it was saved.
func budgetDrifted(p BudgetPolicy, live, saved bucket, now time.Time) bool {
	drift := math.Abs(live.spent(now) - saved.spent(now))
	return drift >= max(1, float64(p.Size)/4) || drift >= 0.5 && budgetScarce(p, live, now)
}
