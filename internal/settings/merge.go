package settings

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/task"
)

// InForce is what the declarations of all sources come to. It is never changed.
type InForce struct {
	Values       // with the defaults of Retention.Succeeded and DeferLimit filled in
	Declarations Declarations
	Settings     []Setting // each one that is declared or overridden
	Overrides    Overrides
	Ignored      map[string]error // by key: why an override is not applied
}

// A Setting is one declared value.
type Setting struct {
	Key       string    // its path in weir.toml
	Winner    Choice    // what is in force
	Overruled []Choice  // the other values that are declared
	Overrides Overrides // those that have changed it
}

// A Choice is a value, as text, and a source that declares it.
type Choice struct{ Value, Source string }

// Disagreements has a sentence for each setting that sources declare differently.
func (f *InForce) Disagreements() (sentences []string) {
	describe := func(c Choice) string { return c.Value + " in " + c.Source }
	for _, s := range f.Settings {
		if len(s.Overruled) > 0 && len(s.Overrides) == 0 {
			sentences = append(sentences, fmt.Sprintf("%s is %s, which overrules %s.",
				s.Key, describe(s.Winner), strings.Join(lists.Map(s.Overruled, describe), " and ")))
		}
	}
	return sentences
}

// SourceOf says where the value of a setting comes from.
func (f *InForce) SourceOf(key string) string {
	if i := slices.IndexFunc(f.Settings, func(s Setting) bool { return s.Key == key }); i >= 0 {
		return f.Settings[i].Winner.Source
	}
	return "the built-in default"
}

// Merge takes, for each setting, the safest value that any source declares. That
// is the one that repeats less, deletes less, or sends a service less.
func Merge(all Declarations) *InForce {
	f := mergeInherited(all.inherited())
	f.Declarations = all
	return f
}

// mergeInherited is [Merge] for declarations whose dependencies have nothing left to inherit.
func mergeInherited(all Declarations) *InForce {
	f := &InForce{}
	m := merger[Values]{into: &f.Values, settings: &f.Settings}
	for _, d := range slices.Backward(all) { // so that the newest wins among equals
		m.from = append(m.from, declared[Values]{d.Source.Name, &d.Values})
	}
	mergeCrashPolicy(m)
	f.Retention = mergeRetention(part(m, "retention", (*Values).retention))
	choose(m, "deferLimit", func(v *Values) *time.Duration { return &v.DeferLimit }, higher, duration.Format)
	f.DeferLimit = cmp.Or(f.DeferLimit, DefaultDeferLimit)

	f.Backoff = mergeBackoff(part(m, "", func(v *Values) task.Backoff { return v.Backoff }))
	f.TypeBackoff = mergeNamed(m, "types", func(v *Values) map[string]task.Backoff { return v.TypeBackoff }, mergeBackoff)
	f.DependencyBackoff = mergeNamed(m, "dependencies", func(v *Values) map[string]task.Backoff { return v.DependencyBackoff }, mergeBackoff)
	f.Queues = mergeNamed(m, "queues", func(v *Values) map[string]QueueLimits { return v.Queues }, mergeQueue)
	f.Protection = mergeNamed(m, "dependencies", (*Values).protection, mergeProtection)
	f.Tenants = mergeNamed(m, "tenants", func(v *Values) map[string]int { return v.Tenants }, mergeTenant)
	f.Schedules = mergeNamed(m, "schedules", func(v *Values) map[string]string { return v.Schedules }, mergeSchedule)
	slices.SortFunc(f.Settings, func(a, b Setting) int { return cmp.Compare(a.Key, b.Key) })
	return f
}

// mergeCrashPolicy takes the safest action. [InForce.CrashRule] also weighs flags and Go functions.
func mergeCrashPolicy(m merger[Values]) {
	for _, d := range m.from {
		m.into.CrashAction = m.into.CrashAction.Safer(d.value.CrashAction)
	}
	const function = "a Go function"
	policies := part(m, "crashPolicy", func(v *Values) string {
		if v.CrashFunction && v.CrashAction != CrashManual {
			return function
		}
		return string(v.CrashAction)
	})
	safest := []string{string(CrashManual), string(CrashDeadLetter), function, string(CrashFail), string(CrashRequeue)}
	choose(policies, "", itself, func(a, b string) bool { return slices.Index(safest, a) < slices.Index(safest, b) }, plain)
}

// retention makes it explicit that Named covers every succeeded task, so that it is compared with other sources' Succeeded.
func (v *Values) retention() Retention {
	r := v.Retention
	if r.Named != 0 && r.Named < cmp.Or(r.Succeeded, DefaultRetention) {
		r.Succeeded = r.Named
	}
	return r
}

func mergeRetention(m merger[Retention]) Retention {
	choose(m, "succeeded", func(r *Retention) *time.Duration { return &r.Succeeded }, higher, duration.Format)
	choose(m, "named", func(r *Retention) *time.Duration { return &r.Named }, higher, duration.Format)
	choose(m, "deadLettered", func(r *Retention) *time.Duration { return &r.DeadLettered }, higher, duration.Format)
	choose(m, "cancelled", func(r *Retention) *time.Duration { return &r.Cancelled }, higher, duration.Format)
	r := *m.into
	r.Succeeded = cmp.Or(r.Succeeded, DefaultRetention)
	if r.Named != 0 {
		r.Named = max(r.Named, r.Succeeded)
	}
	return r
}

func mergeBackoff(m merger[task.Backoff]) task.Backoff {
	choose(m, "backoff.base", func(b *task.Backoff) *time.Duration { return &b.Base }, higher, duration.Format)
	choose(m, "backoff.cap", func(b *task.Backoff) *time.Duration { return &b.Cap }, higher, duration.Format)
	choose(m, "backoff.fullJitter", func(b *task.Backoff) *bool { return &b.FullJitter }, newest, strconv.FormatBool)
	if m.into.Cap != 0 {
		m.into.Cap = max(m.into.Cap, m.into.Base)
	}
	return *m.into
}

func mergeQueue(m merger[QueueLimits]) QueueLimits {
	choose(m, "maxDepth", func(q *QueueLimits) *int64 { return &q.MaxDepth }, lower, plain)
	choose(m, "maxAge", func(q *QueueLimits) *time.Duration { return &q.MaxAge }, higher, duration.Format)
	return *m.into
}

func mergeTenant(m merger[int]) int {
	return chooseAmong(m, "", itself, func(a, b int) bool { return a != 0 && (b == 0 || a < b) }, func(limit int) string {
		if limit == 0 {
			return "no limit"
		}
		return plain(limit)
	})
}

func mergeSchedule(m merger[string]) string {
	return chooseAmong(m, "", itself, newest, func(digest string) string { return "version " + digest })
}
