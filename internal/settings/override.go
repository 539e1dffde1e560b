package settings

import (
	"errors"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// OverrideSource is the source of a value that an override has changed.
const OverrideSource = "override"

// MostOverrides is how many a store holds.
const MostOverrides = 1000

// Overrides are what operators have set, the oldest first. They are stored as one document.
type Overrides []weirtype.Override

// Live returns those that have not expired.
func (all Overrides) Live(now time.Time) Overrides {
	return slices.DeleteFunc(slices.Clone(all), func(o weirtype.Override) bool { return duration.Due(o.ExpiresAt, now) })
}

// NextExpiry is when the first of them ends, or zero.
func (all Overrides) NextExpiry() (at time.Time) {
	for _, o := range all {
		at = duration.Soonest(at, o.ExpiresAt)
	}
	return at
}

// Misdated reports whether one that expires was set under a clock that has since been set back.
func (all Overrides) Misdated(now time.Time) bool {
	return slices.ContainsFunc(all, func(o weirtype.Override) bool { return misdated(o, now) })
}

func misdated(o weirtype.Override, now time.Time) bool {
	return !o.ExpiresAt.IsZero() && duration.Ahead(o.SetAt, now) > 0
}

// Tidied returns the live ones. Each that is misdated lasts its own length again, from now.
func (all Overrides) Tidied(now time.Time) Overrides {
	live := all.Live(now)
	for i, o := range live {
		if misdated(o, now) {
			live[i].SetAt, live[i].ExpiresAt = now, now.Add(o.ExpiresAt.Sub(o.SetAt))
		}
	}
	return live
}

// Without returns all but those of a key, and of the keys within it.
func (all Overrides) Without(key string) Overrides {
	return slices.DeleteFunc(slices.Clone(all), func(o weirtype.Override) bool { return within(o.Key, key) })
}

// With returns the overrides with o last, in place of those that it leaves no value to. A table
// replaces only the overrides of the keys that it has.
func (all Overrides) With(o weirtype.Override) Overrides {
	all = slices.DeleteFunc(slices.Clone(all), func(old weirtype.Override) bool { return old.Key == o.Key })
	for _, a := range assignmentsOf(o) {
		all = all.Without(a.key.String())
	}
	return append(all, o)
}

// Join adds those of more whose keys have none yet.
func (all Overrides) Join(more Overrides) Overrides {
	more = slices.Clone(more)
	for _, own := range all {
		more = more.Without(own.Key)
	}
	return append(more, all...)
}

// Validate refuses overrides that no one could have set.
func (all Overrides) Validate() (err error) {
	if len(all) > MostOverrides {
		return task.Invalidf("", "there can be at most %d overrides: unset some", MostOverrides)
	}
	for _, o := range all {
		_, wrongKey := ParseKey(o.Key)
		err = errors.Join(err, wrongKey, task.RequireName("value", o.Value, task.MaxKeyLength), task.CheckName("reason", o.Reason, task.MaxKeyLength))
	}
	return err
}
