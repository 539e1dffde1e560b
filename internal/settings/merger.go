package settings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/weirqueue/weir/internal/bind"
)

// A merger merges one part of the settings, a T, from the sources that declare it.
type merger[T any] struct {
	key      string
	from     []declared[T]
	into     *T
	settings *[]Setting
}

type declared[T any] struct {
	source string
	value  *T
}

// part returns a merger for a part of m.
func part[T, P any](m merger[T], key string, get func(*T) P) merger[P] {
	p := merger[P]{key: joinKey(m.key, key), into: new(P), settings: m.settings}
	for _, d := range m.from {
		p.from = append(p.from, declared[P]{d.source, new(get(d.value))})
	}
	return p
}

// mergeNamed merges a map entry by entry. For a source with no entry for a name, its entry "" applies.
func mergeNamed[P any](m merger[Values], section string, get func(*Values) map[string]P, merge func(merger[P]) P) map[string]P {
	merged := map[string]P{}
	for _, d := range m.from {
		maps.Copy(merged, get(d.value))
	}
	for name := range merged {
		p := merger[P]{key: bind.Key{section, cmp.Or(name, anyName)}.String(), into: new(P), settings: m.settings}
		for _, d := range m.from {
			if value, ok := ownOrAny(get(d.value), name); ok {
				p.from = append(p.from, declared[P]{d.source, &value})
			}
		}
		merged[name] = merge(p)
	}
	return merged
}

// choose merges a field whose zero value means that it is not declared.
func choose[T any, V comparable](m merger[T], key string, field func(*T) *V, safer func(a, b V) bool, text func(V) string) {
	var zero V
	m.from = slices.DeleteFunc(slices.Clone(m.from), func(d declared[T]) bool { return *field(d.value) == zero })
	if len(m.from) > 0 {
		chooseAmong(m, key, field, safer, text)
	}
}

// chooseAmong merges a field that every one of m's sources declares, and records the setting.
func chooseAmong[T any, V comparable](m merger[T], key string, field func(*T) *V, safer func(a, b V) bool, text func(V) string) V {
	winner := m.from[0]
	for _, d := range m.from[1:] {
		if safer(*field(d.value), *field(winner.value)) {
			winner = d
		}
	}
	value := *field(winner.value)
	s := Setting{Key: joinKey(m.key, key), Winner: Choice{text(value), winner.source}}
	for _, d := range m.from {
		if other := text(*field(d.value)); other != s.Winner.Value {
			s.Overruled = append(s.Overruled, Choice{other, d.source})
		}
	}
	*field(m.into), *m.settings = value, append(*m.settings, s)
	return value
}

func lower[V cmp.Ordered](a, b V) bool { return a < b }

func higher[V cmp.Ordered](a, b V) bool { return a > b }

// newest is for values of which none is safer.
func newest[V any](V, V) bool { return false }

func itself[V any](v *V) *V { return v }

func plain[V any](v V) string { return fmt.Sprint(v) }

func joinKey(table, key string) string {
	if table == "" || key == "" {
		return table + key
	}
	return table + "." + key
}
