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

var actions = []Action{ReduceConcurrency, PauseEnqueue, ShedLowPriority, NewestFirst}

// The names of what a queue measures itself.
const (
	ReadingDepth     = "depth"
	ReadingErrorRate = "errorRate"
	ReadingOldestAge = "oldestAgeMs"
)

// thresholdsOf returns those that are set, by the name of their reading.
func thresholdsOf(p *LevelPolicy) map[string]float64 {
	all := map[string]float64{
		ReadingDepth: float64(p.Depth), ReadingErrorRate: p.ErrorRate, ReadingOldestAge: p.OldestAge.Seconds() * 1000,
	}
	maps.Copy(all, p.Readings)
	maps.DeleteFunc(all, func(_ string, threshold float64) bool { return threshold == 0 })
	return all
}

// HasThreshold reports whether any level has a threshold for a reading.
func HasThreshold(p *PressurePolicy, reading string) bool {
	return thresholdsOf(&p.Pressure)[reading] != 0 || thresholdsOf(&p.Critical)[reading] != 0
}

// CheckPressure refuses settings that make no sense.
func CheckPressure(p *PressurePolicy) error {
	err := errors.Join(
		checkLevel(&p.Pressure, "pressure"), checkLevel(&p.Critical, "critical"), within("mode", p.Mode, Off),
		within("cooldown", p.Cooldown, longestSetting), within("stepUp", p.StepUp, largestSetting),
		within("stepEvery", p.StepEvery, longestSetting),
	)
	if p.StepEvery > 0 && p.StepEvery < time.Second { // which is how often a worker looks
		err = errors.Join(err, fmt.Errorf("stepEvery is %v, but must be at least 1s", p.StepEvery))
	}
	lower, upper := thresholdsOf(&p.Pressure), thresholdsOf(&p.Critical)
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

func checkLevel(p *LevelPolicy, level string) error {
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
	if p.Concurrency != 0 && !slices.Contains(p.Actions, ReduceConcurrency) {
		err = errors.Join(err, fmt.Errorf("%s has a concurrency but not the action %s", level, ReduceConcurrency))
	}
	if p.ShedBelow != 0 && !slices.Contains(p.Actions, ShedLowPriority) {
		err = errors.Join(err, fmt.Errorf("%s has shedBelow but not the action %s", level, ShedLowPriority))
	}
	return err
}

// levelsUpTo returns the policies that apply at a level, lowest first.
func levelsUpTo(p *PressurePolicy, l Level) []*LevelPolicy {
	return []*LevelPolicy{&p.Pressure, &p.Critical}[:l]
}

func cooldownOf(p *PressurePolicy) time.Duration { return cmp.Or(p.Cooldown, 30*time.Second) }
