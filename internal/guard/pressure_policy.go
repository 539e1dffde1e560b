package guard

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
)

// A Level says how hard a queue is pressed.
type Level uint8

// The levels, rising.
const (
	Healthy Level = iota
	Pressed
	Critical
)

var levelNames = []string{Healthy: "healthy", Pressed: "pressure", Critical: "critical"}

// String returns "healthy", "pressure" or "critical".
func (l Level) String() string { return nameOf(l, levelNames) }

// MarshalText implements [encoding.TextMarshaler].
func (l Level) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (l *Level) UnmarshalText(text []byte) error { return parseName(l, "level", text, levelNames) }

// An Action is something that a queue does while it is at a level.
type Action string

// The actions.
const (
	ReduceConcurrency Action = "reduce-concurrency"
	PauseEnqueue      Action = "pause-enqueue"
	ShedLowPriority   Action = "shed-low-priority"
	NewestFirst       Action = "newest-first"
)

var actions = []Action{ReduceConcurrency, PauseEnqueue, ShedLowPriority, NewestFirst}

// The names of what a queue measures itself.
const (
	ReadingDepth     = "depth"
	ReadingErrorRate = "errorRate"
	ReadingOldestAge = "oldestAgeMs"
)

// A PressurePolicy says when a queue is under pressure, and what it does then.
type PressurePolicy struct {
	Mode Mode
	// Pressure's actions also apply at Critical.
	Pressure, Critical LevelPolicy

	Cooldown  time.Duration // how long a level lasts after its thresholds were last met; 30 s
	StepUp    int           // slots that are given back at a time; 1
	StepEvery time.Duration // 1 s
}

// A LevelPolicy has thresholds, any one of which starts the level, and what is
// done while it lasts. A zero threshold is not set.
type LevelPolicy struct {
	Depth     int64              // unfinished tasks
	ErrorRate float64            // the share of the last minute's attempts that failed, from 0 to 1
	OldestAge time.Duration      // of the oldest queued task
	Readings  map[string]float64 // thresholds for readings that the user reports, by name

	Actions     []Action
	Concurrency int // slots that ReduceConcurrency leaves; half of them, or a quarter at Critical
	ShedBelow   int // ShedLowPriority refuses tasks of a lower priority than this; 0
}

// thresholds returns those that are set, by the name of their reading.
func (p *LevelPolicy) thresholds() map[string]float64 {
	all := map[string]float64{
		ReadingDepth: float64(p.Depth), ReadingErrorRate: p.ErrorRate, ReadingOldestAge: p.OldestAge.Seconds() * 1000,
	}
	maps.Copy(all, p.Readings)
	maps.DeleteFunc(all, func(_ string, threshold float64) bool { return threshold == 0 })
	return all
}

func (p *LevelPolicy) has(a Action) bool { return slices.Contains(p.Actions, a) }

// Heeds reports whether any level has a threshold for a reading.
func (p *PressurePolicy) Heeds(reading string) bool {
	return p.Pressure.thresholds()[reading] != 0 || p.Critical.thresholds()[reading] != 0
}

// Validate refuses settings that make no sense.
func (p *PressurePolicy) Validate() error {
	err := errors.Join(
		p.Pressure.validate("pressure"), p.Critical.validate("critical"), within("mode", p.Mode, Off),
		within("cooldown", p.Cooldown, longestSetting), within("stepUp", p.StepUp, largestSetting),
		within("stepEvery", p.StepEvery, longestSetting),
	)
	if p.StepEvery > 0 && p.StepEvery < time.Second { // which is how often a worker looks
		err = errors.Join(err, fmt.Errorf("stepEvery is %v, but must be at least 1s", p.StepEvery))
	}
	lower, upper := p.Pressure.thresholds(), p.Critical.thresholds()
	if len(lower)+len(upper) == 0 {
		return errors.Join(err, errors.New("no level has a threshold"))
	}
	if len(upper) == 0 && len(p.Critical.Actions) > 0 {
		err = errors.Join(err, errors.New("critical has actions but no threshold"))
	}
	for _, name := range slices.Sorted(maps.Keys(upper)) {
		if upper[name] < lower[name] {
			err = errors.Join(err, fmt.Errorf("critical %s is below that of pressure", name))
		}
	}
	return err
}

func (p *LevelPolicy) validate(level string) error {
	err := errors.Join(
		within(level+" depth", p.Depth, math.MaxInt64), within(level+" errorRate", p.ErrorRate, 1),
		within(level+" oldestAge", p.OldestAge, longestSetting), within(level+" concurrency", p.Concurrency, largestSetting),
	)
	for name, threshold := range p.Readings {
		if !(threshold > 0) {
			err = errors.Join(err, fmt.Errorf("%s reading %q is %v, but must be above 0", level, name, threshold))
		}
	}
	for _, a := range p.Actions {
		if !slices.Contains(actions, a) {
			err = errors.Join(err, fmt.Errorf("%s action %q is not one of %v", level, a, actions))
		}
	}
	if p.Concurrency != 0 && !p.has(ReduceConcurrency) {
		err = errors.Join(err, fmt.Errorf("%s has a concurrency but not the action %s", level, ReduceConcurrency))
	}
	if p.ShedBelow != 0 && !p.has(ShedLowPriority) {
		err = errors.Join(err, fmt.Errorf("%s has shedBelow but not the action %s", level, ShedLowPriority))
	}
	return err
}

// upTo returns the policies that apply at a level, lowest first.
func (p *PressurePolicy) upTo(l Level) []*LevelPolicy {
	return []*LevelPolicy{&p.Pressure, &p.Critical}[:l]
}

func (p *PressurePolicy) cooldown() time.Duration { return cmp.Or(p.Cooldown, 30*time.Second) }

// Ceiling is how many of a worker's slots a level leaves in use.
func (p *PressurePolicy) Ceiling(l Level, slots int) int {
	ceiling := unthrottled
	for i, level := range p.upTo(l) {
		if level.has(ReduceConcurrency) && p.Mode == Enforce {
			ceiling = min(ceiling, cmp.Or(level.Concurrency, max(1, slots>>(i+1))))
		}
	}
	return ceiling
}
