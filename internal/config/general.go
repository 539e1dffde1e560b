package config

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/suggest"
)

// General is the settings at the top of the file. What is not set is zero.
type General struct {
	Workers     int
	Grace       *time.Duration
	MaxPayload  int
	DeferLimit  time.Duration
	KeyCleanup  time.Duration
	CrashPolicy string
	Backoff     weir.BackoffPolicy
	Retention   weir.Retention
	Tenants     map[string]int // the most tasks that each may run at once
}

func (f *File) readGeneral() error {
	var err error
	set := func(name string, given bool, option weir.Option) {
		if given && err == nil {
			err = f.add(key{name}, option)
		}
	}
	set("workers", f.Workers != 0, weir.WithWorkers(f.Workers))
	set("maxPayload", f.MaxPayload != 0, weir.WithMaxPayload(f.MaxPayload))
	set("deferLimit", f.DeferLimit != 0, weir.WithDeferLimit(f.DeferLimit))
	set("keyCleanup", f.KeyCleanup != 0, weir.WithKeyCleanup(f.KeyCleanup))
	set("backoff", f.Backoff != weir.BackoffPolicy{}, weir.WithBackoff(f.Backoff))
	set("retention", f.Retention != weir.Retention{}, weir.WithRetention(f.Retention))
	if f.Grace != nil {
		set("grace", true, weir.WithGrace(*f.Grace))
	}
	return cmp.Or(err, f.checkCrashPolicy(), each("tenants", f.Tenants, func(k key, name string, limit int) error {
		return f.add(k, weir.WithTenantLimit(goName(name), limit))
	}))
}

// crashPolicies are the values of crashPolicy.
var crashPolicies = map[string]weir.Option{
	"requeue": always(weir.CrashRequeue), "fail": always(weir.CrashFail),
	"dead-letter": always(weir.CrashDeadLetter), "manual": weir.WithManualRecovery(),
}

func always(action weir.CrashAction) weir.Option {
	return weir.WithCrashPolicy(func(weir.Task) weir.CrashAction { return action })
}

func (f *File) checkCrashPolicy() error {
	if f.CrashPolicy == "" || crashPolicies[f.CrashPolicy] != nil {
		return nil
	}
	return f.errorf(key{"crashPolicy"}, "%q is unknown: %s", f.CrashPolicy, suggest.Hint(f.CrashPolicy, slices.Sorted(maps.Keys(crashPolicies))))
}
