package guard

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/lists"
)

const (
	// A level that no one has measured for this long is over.
	levelLife = 15 * time.Second
	// A reported reading counts for this long, unless it is replaced.
	readingLife = time.Minute
)

// Against returns the action that refuses a task of this priority, or would if it were in force.
func (p Pressure) Against(priority int) (Action, bool) {
	if slices.Contains(p.Actions, PauseEnqueue) {
		return PauseEnqueue, true
	}
	return ShedLowPriority, priority < p.ShedBelow && slices.Contains(p.Actions, ShedLowPriority)
}

// Pressure is the state of one queue that all processes share. It holds the
// actions too, so that a producer can obey them without having the policy.
type Pressure struct {
	PressureStatus
	MeasuredAt time.Time           `json:"measuredAt,omitzero"`
	Breaches   [Critical]Breach    `json:"breaches,omitzero"` // the latest of each level above Healthy
	Reported   map[string]Reported `json:"reported,omitzero"`
}

// A Breach is a threshold having been met.
type Breach struct {
	Until  time.Time `json:"until,omitzero"` // when its cooldown ends
	Reason string    `json:"reason,omitzero"`
}

// Reported is a reading that came from the user.
type Reported struct {
	Value float64   `json:"value"`
	At    time.Time `json:"at"`
}

// Report returns p with a reading from the user added, and those that have lapsed left out.
func (p Pressure) Report(name string, value float64, now time.Time) Pressure {
	p.Reported = p.current(now)
	p.Reported[name] = Reported{Value: value, At: now}
	return p
}

// current returns a copy of the reported readings that have not lapsed.
func (p Pressure) current(now time.Time) map[string]Reported {
	reported := maps.Collect(maps.All(p.Reported))
	maps.DeleteFunc(reported, func(_ string, r Reported) bool { return now.Sub(r.At).Abs() >= readingLife })
	return reported
}

// Step returns what p becomes given what was measured. A level starts at once,
// and ends when its thresholds have not been met for the cooldown.
func (p Pressure) Step(policy *PressurePolicy, measured map[string]float64, now time.Time) Pressure {
	readings := maps.Clone(measured)
	for name, r := range p.current(now) {
		readings[name] = max(readings[name], r.Value)
	}
	next := PressureStatus{Since: p.Since, Observing: policy.Mode == Observe, WouldRefuse: p.WouldRefuse}
	for i, level := range levelsUpTo(policy, Critical) {
		b, until := &p.Breaches[i], now.Add(cooldownOf(policy))
		if reason := breachOf(level, readings); reason != "" {
			*b = Breach{Until: until, Reason: reason}
			next.Level, next.Reason = Level(i+1), reason
		} else if b.Until.After(now) {
			b.Until = duration.Earlier(b.Until, until) // the clock may have gone back
			next.Level, next.Reason = Level(i+1), "cooling down since "+b.Reason
		}
	}
	for _, level := range levelsUpTo(policy, next.Level) {
		if slices.Contains(level.Actions, ShedLowPriority) && (level.ShedBelow > next.ShedBelow || !slices.Contains(next.Actions, ShedLowPriority)) {
			next.ShedBelow = level.ShedBelow
		}
		next.Actions = lists.Unique(append(next.Actions, level.Actions...))
	}
	if next.Level != p.Level {
		next.Since = now
	}
	p.PressureStatus, p.MeasuredAt = next, now
	return p
}

// Unmeasured returns p as a process that has no policy for the queue must take
// it: the level ends soon after those that measure it have gone.
func (p Pressure) Unmeasured(now time.Time) Pressure {
	if p.Level != Healthy && now.Sub(p.MeasuredAt).Abs() > levelLife {
		p.PressureStatus = PressureStatus{WouldRefuse: p.WouldRefuse}
	}
	return p
}

// RetryAfter is the least time for which the level will last.
func (p Pressure) RetryAfter(now time.Time) time.Duration {
	if p.Level == Healthy {
		return 0
	}
	return max(time.Second, p.Breaches[p.Level-1].Until.Sub(now))
}

// breachOf says which threshold the readings meet, if any.
func breachOf(p *LevelPolicy, readings map[string]float64) string {
	thresholds := thresholdsOf(p)
	for _, name := range slices.Sorted(maps.Keys(thresholds)) {
		value, threshold := readings[name], thresholds[name]
		switch {
		case value < threshold:
		case name == ReadingErrorRate:
			return fmt.Sprintf("the error rate reached %.0f%% (threshold %.4g%%)", 100*value, 100*threshold)
		case name == ReadingOldestAge:
			return fmt.Sprintf("the oldest task's age reached %s (threshold %s)", roughMs(value), roughMs(threshold))
		default:
			return fmt.Sprintf("%s reached %.10g (threshold %.10g)", name, value, threshold)
		}
	}
	return ""
}

func roughMs(ms float64) string { return duration.Rough(time.Duration(ms * float64(time.Millisecond))) }
