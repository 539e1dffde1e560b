package settings

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/lists"
)

// A Kind says how a source got its name.
type Kind string

// The kinds of source. They are stored.
const (
	Named   Kind = "named"   // by the user
	File    Kind = "file"    // by the path of a settings file
	Program Kind = "program" // by the import path of a main package
)

// A Source is who declares settings.
type Source struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
	// Target is a file's path with its symbolic links resolved. It joins the paths of one file, and a name that the file is given later.
	Target string `json:"target,omitzero"`
	// Host and Types tell apart sources that got the same name by chance.
	Host  string   `json:"host,omitzero"`
	Types []string `json:"types,omitempty"` // those that a file names, or that a program runs
}

// Same reports whether two starts are of one source, so that the later replaces the earlier.
func (s *Source) Same(other *Source) bool {
	if s.Target != "" && s.Target == other.Target && s.Host == other.Host && (s.Kind != Named || other.Kind != Named) {
		return true
	}
	if s.Kind != other.Kind || s.Name != other.Name {
		return false
	}
	shareAType := slices.ContainsFunc(s.Types, func(t string) bool { return slices.Contains(other.Types, t) })
	switch s.Kind {
	case File: // two applications' containers may each have an /app/weir.toml
		return shareAType || s.Host == other.Host || len(s.Types) == 0 || len(other.Types) == 0
	case Program: // one binary may have several roles, such as "app web" and "app billing"
		return shareAType || len(s.Types)+len(other.Types) == 0
	}
	return true
}

// A Declaration is what one start of a source declares.
type Declaration struct {
	Source    Source    `json:"source"`
	Process   string    `json:"process"` // random, and the same for all queues of a process
	StartedAt time.Time `json:"startedAt"`
	Values    Values    `json:"values"`
}

// Empty reports whether it declares nothing.
func (d *Declaration) Empty() bool { return d.Values.Equal(&Values{}) }

// Equal reports whether two sets of values declare the same.
func (v *Values) Equal(other *Values) bool {
	a, _ := json.Marshal(v) // values are checked when they are declared
	b, _ := json.Marshal(other)
	return bytes.Equal(a, b)
}

// replaces reports whether d takes the place of old, unless old is newer.
func (d *Declaration) replaces(old *Declaration) bool {
	if d.Process == old.Process && d.StartedAt.Equal(old.StartedAt) && d.Source.Name == old.Source.Name && d.Values.Equal(&old.Values) {
		return true // its own, from before it had all its handlers
	}
	if d.Source.Kind == Program && d.Process == old.Process && !d.Values.Equal(&old.Values) {
		return false // a second queue in one process is not a new start of the program
	}
	return d.Source.Same(&old.Source)
}

// Declarations are those of every source. They are stored as one document.
type Declarations []Declaration

// Validate refuses values that no source could have declared.
func (all Declarations) Validate() (err error) {
	for _, d := range all {
		if wrong := d.Values.Validate(); wrong != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", d.Source.Name, wrong))
		}
	}
	return err
}

// Superseded reports whether d's source has declared other values since d. A
// start that is still to come was stored under a wrong clock, and does not count.
func (all Declarations) Superseded(d *Declaration, now time.Time) bool {
	return slices.ContainsFunc(all, func(other Declaration) bool {
		return d.replaces(&other) && !other.Values.Equal(&d.Values) && other.StartedAt.After(d.StartedAt) && !other.StartedAt.After(now)
	})
}

// With returns the declarations with d in place of its source's earlier ones.
func (all Declarations) With(d *Declaration, now time.Time) Declarations {
	if all.Superseded(d, now) {
		return all
	}
	others := slices.DeleteFunc(slices.Clone(all), func(old Declaration) bool {
		return d.replaces(&old) || all.outdatedCopy(&old, d)
	})
	if d.Empty() && len(others) == len(all) {
		return all
	}
	return append(others, *d) // an empty one stays, so that an earlier start cannot bring its values back
}

// outdatedCopy reports whether old is what d's program declared, in a role without handlers, from the
// options that d has now changed. Such a role may be a one-off command that never starts again.
func (all Declarations) outdatedCopy(old, d *Declaration) bool {
	if old.Source.Kind != Program || old.Source.Name != d.Source.Name || len(old.Source.Types) > 0 || old.Values.Equal(&d.Values) {
		return false
	}
	return slices.ContainsFunc(all, func(earlier Declaration) bool { return d.replaces(&earlier) && earlier.Values.Equal(&old.Values) })
}

// Has reports whether storing d would change no value, nor the types that its process is known by.
func (all Declarations) Has(d *Declaration) bool {
	found := d.Empty()
	for i := range all {
		if d.replaces(&all[i]) {
			gainedTypes := all[i].Process == d.Process && !slices.Equal(all[i].Source.Types, d.Source.Types)
			if gainedTypes || !all[i].Values.Equal(&d.Values) {
				return false
			}
			found = true
		}
	}
	return found
}

// Without returns the declarations of all sources but those with this name.
func (all Declarations) Without(name string) Declarations {
	return slices.DeleteFunc(slices.Clone(all), func(d Declaration) bool { return d.Source.Name == name })
}

// Join adds those of more whose sources are not yet there.
func (all Declarations) Join(more Declarations) Declarations {
	joined := slices.Clone(all)
	for _, d := range more {
		if !slices.ContainsFunc(all, func(own Declaration) bool { return own.Source.Same(&d.Source) }) {
			joined = append(joined, d)
		}
	}
	return joined
}

// DroppedSchedules names the schedules that some source declares in all, and none in next.
func (all Declarations) DroppedSchedules(next Declarations) (names []string) {
	for _, d := range all {
		for name := range d.Values.Schedules {
			if !slices.ContainsFunc(next, func(n Declaration) bool { return n.Values.Schedules[name] != "" }) {
				names = append(names, name)
			}
		}
	}
	return lists.Unique(names)
}
