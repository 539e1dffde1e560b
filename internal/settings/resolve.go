package settings

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/weirqueue/weir/internal/bind"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/weirtype"
)

// Resolve returns what is in force: the safest of the declared values, with the overrides in their place.
// An override that does not fit the declared values, as can happen after a deploy, is left out.
func Resolve(all Declarations, overrides Overrides) *InForce {
	declared := Merge(all)
	if len(overrides) == 0 {
		return declared
	}
	ordered := overrides.inOrder()
	values := mergeInherited(all.beforeMerging(ordered)).Values
	ignored := values.override(ordered)
	values.Retention.followOverrides(ordered, ignored)
	f := mergeInherited(Declarations{{Source: Source{Name: OverrideSource}, Values: values}}) // this fills in what follows from them
	f.Workers, f.Declarations, f.Overrides, f.Ignored = values.Workers, all, overrides, ignored
	f.Settings = f.describeOverrides(declared.Settings)
	return f
}

// inOrder puts the overrides for all names first, because a new entry starts as a copy of theirs.
func (all Overrides) inOrder() Overrides {
	return slices.SortedStableFunc(slices.Values(all), func(a, b weirtype.Override) int {
		return strings.Count(b.Key, `"*"`) - strings.Count(a.Key, `"*"`)
	})
}

// An assignment is the value that an override gives to one key, which is not that of a table.
type assignment struct {
	key   bind.Key
	value any
}

// assignmentsOf has one assignment for each value in o's table, or only one if o's value is no table.
func assignmentsOf(o weirtype.Override) []assignment {
	k, err := ParseKey(o.Key)
	if err != nil {
		return nil
	}
	return flatten(k, bind.ParseValue(o.Value))
}

func flatten(k bind.Key, value any) (all []assignment) {
	table, isTable := value.(map[string]any)
	if !isTable {
		return []assignment{{k, value}}
	}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		all = append(all, flatten(k.With(name), table[name])...)
	}
	return all
}

// beforeMerging applies to each source the overrides whose values are copied elsewhere, and then lets it inherit.
// The settings for all dependencies go into the named ones, a dependency's mode into its controls,
// and the retention of named tasks into that of the others.
func (all Declarations) beforeMerging(overrides Overrides) Declarations {
	assignments := slices.Concat(lists.Map(overrides, assignmentsOf)...)
	all = slices.Clone(all)
	for i := range all {
		v := &all[i].Values
		v.Protection = maps.Clone(v.Protection)
		_, hasAny := v.Protection[""]
		for _, a := range assignments {
			if a.isCopiedBy(v, hasAny) {
				_ = v.set(a.key, a.value) // it fails again in override, which reports it
			}
		}
		v.inherit()
		if !hasAny { // or the source would seem to ask for the protection of dependencies that it does not name
			delete(v.Protection, "")
		}
	}
	return all
}

// isCopiedBy reports whether a source's values would pass the assignment on to other settings.
func (a assignment) isCopiedBy(v *Values, hasAny bool) bool {
	k := a.key
	if len(k) < 3 || k[0] != "dependencies" || isBackoffOfEntry(k) {
		return slices.Equal(k, bind.Key{"retention", "named"})
	}
	_, named := v.Protection[k[1]]
	return k[1] == anyName || k[2] == "mode" && (named || hasAny)
}

// followOverrides keeps a declared retention of named tasks, which covers all that succeeded, from cutting an override short.
func (r *Retention) followOverrides(all Overrides, ignored map[string]error) {
	sets := func(key string) bool {
		return slices.ContainsFunc(all, func(o weirtype.Override) bool { return ignored[o.Key] == nil && affects(assignedKeys(o), key) })
	}
	if r.Named != 0 && sets("retention.succeeded") && !sets("retention.named") {
		r.Named = max(r.Named, r.Succeeded)
	}
}

func assignedKeys(o weirtype.Override) []string {
	return lists.Map(assignmentsOf(o), func(a assignment) string { return a.key.String() })
}

// affects reports whether one of the assigned keys is that of a setting, or of a part of it.
func affects(assigned []string, setting string) bool {
	return slices.ContainsFunc(assigned, func(key string) bool { return len(key) >= len(setting) && within(key, setting) })
}

// override applies the overrides, and returns what is wrong with each that it left out, by key.
func (v *Values) override(all Overrides) map[string]error {
	pending := slices.Clone(all)
	for { // one may fit only once a later one applies, as rate.per needs rate.limit
		ignored, before := map[string]error{}, len(pending)
		pending = slices.DeleteFunc(pending, func(o weirtype.Override) bool {
			k, err := ParseKey(o.Key)
			if err == nil {
				err = v.set(k, bind.ParseValue(o.Value))
			}
			if err != nil {
				ignored[o.Key] = err
			} else if o.Key == crashPolicyKey {
				v.CrashFunction = false
			}
			return err == nil
		})
		if len(pending) == 0 || len(pending) == before {
			return ignored
		}
	}
}

// describeOverrides returns the declared settings, with the values of f in place of those that are overridden.
func (f *InForce) describeOverrides(declared []Setting) []Setting {
	byKey := make(map[string]Setting, len(declared))
	for _, s := range declared {
		byKey[s.Key] = s
	}
	for _, o := range f.Overrides {
		if f.Ignored[o.Key] != nil {
			continue
		}
		var changed []Setting
		assigned := assignedKeys(o)
		for _, s := range f.Settings {
			if affects(assigned, s.Key) {
				changed = append(changed, s)
			}
		}
		if changed == nil { // merging does not describe it
			changed = []Setting{{Key: o.Key, Winner: Choice{o.Value, OverrideSource}}}
		}
		for _, s := range changed {
			old, known := byKey[s.Key]
			if known && len(old.Overrides) == 0 {
				old.Overruled = append([]Choice{old.Winner}, old.Overruled...)
			}
			byKey[s.Key] = Setting{Key: s.Key, Winner: s.Winner, Overruled: old.Overruled, Overrides: append(old.Overrides, o)}
		}
	}
	for _, s := range f.Settings { // these inherit an overridden value
		if old, known := byKey[s.Key]; known && (within(s.Key, "dependencies") || within(s.Key, "retention")) && old.Winner.Value != s.Winner.Value {
			byKey[s.Key] = s
		}
	}
	return slices.SortedFunc(maps.Values(byKey), func(a, b Setting) int { return cmp.Compare(a.Key, b.Key) })
}

const crashPolicyKey = "crashPolicy"

// CrashRule is [Declarations.CrashRule], unless the policy is overridden. Only a recovery by hand with a policy of its own beats that.
func (f *InForce) CrashRule(c *Crash) CrashRule {
	if f.Ignored[crashPolicyKey] != nil || !slices.ContainsFunc(f.Overrides, func(o weirtype.Override) bool { return o.Key == crashPolicyKey }) {
		return f.Declarations.CrashRule(c)
	}
	overridden := Crash{ByHand: c.ByHand}
	if c.ByHand {
		overridden.Self.LocalAction = c.Self.LocalAction
	}
	return Declarations{{Source: Source{Name: OverrideSource}, Values: Values{CrashAction: f.CrashAction}}}.CrashRule(&overridden)
}
