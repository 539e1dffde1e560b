// Package alert tells people of dead letters, outages and pressure. It looks at
// the store now and then, so it sees what any worker did and holds up none.
package alert

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/task"
)

// A Kind is something that can be alerted on.
type Kind string

// The kinds.
const (
	DeadLetters Kind = "dead-letters"
	Outage      Kind = "outage" // of a dependency, or of the store
	Pressure    Kind = "pressure"
)

// Kinds lists them all.
func Kinds() []Kind { return []Kind{DeadLetters, Outage, Pressure} }

const (
	// calmFor is how long a trouble must stay away to be over, so that one that flaps is one alert.
	calmFor = 15 * time.Second
	// defaultEvery is the least time between two alerts of dead letters.
	defaultEvery = 5 * time.Minute
	// In an outage dead letters are no news, so they wait this long or for its end.
	everyInOutage = time.Hour
	mostLines     = 10
)

// An Alert is all that has changed since the last one.
type Alert struct {
	Text        string             `json:"text"` // all of it, for people
	At          time.Time          `json:"at"`
	Began       []Trouble          `json:"began,omitzero"`
	Ended       []Trouble          `json:"ended,omitzero"`
	DeadLetters int64              `json:"deadLetters,omitzero"` // new ones
	Causes      []weir.DeadLetters `json:"causes,omitzero"`      // the largest groups, old and new
}

// A Trouble is a state that lasts.
type Trouble struct {
	Kind     Kind      `json:"kind"`
	Subject  string    `json:"subject"`           // the dependency or the queue
	Critical bool      `json:"critical,omitzero"` // pressure at that level
	Reason   string    `json:"reason"`
	Since    time.Time `json:"since"` // when it was first seen
}

func (t *Trouble) name() string {
	switch {
	case t.Critical:
		return "critical pressure on queue " + t.Subject
	case t.Kind == Pressure:
		return "pressure on queue " + t.Subject
	}
	return "outage of " + t.Subject
}

// A sight is what one look at the store found.
type sight struct {
	at          time.Time
	troubles    []Trouble
	blind       bool  // the store did not answer, so other troubles may go on unseen
	deadLetters int64 // since the last look
	causes      []weir.DeadLetters
}

// A tracker turns sights into one rule's alerts. It does no I/O.
type tracker struct {
	on          []Kind
	every       time.Duration
	open        map[string]*openTrouble
	deadLetters int64 // not yet told
	toldAt      time.Time
}

type openTrouble struct {
	Trouble
	seenAt time.Time
}

// see returns the alert that s calls for, if any.
func (t *tracker) see(s *sight) (Alert, bool) {
	a := Alert{At: s.at}
	for _, trouble := range s.troubles {
		if !slices.Contains(t.on, trouble.Kind) {
			continue
		}
		if trouble.Since = s.at; t.open[trouble.name()] == nil {
			t.open[trouble.name()], a.Began = &openTrouble{Trouble: trouble}, append(a.Began, trouble)
		}
		t.open[trouble.name()].seenAt = s.at
	}
	wait := t.every
	for _, name := range slices.Sorted(maps.Keys(t.open)) {
		if trouble := t.open[name]; !s.blind && s.at.Sub(trouble.seenAt) >= calmFor {
			a.Ended = append(a.Ended, trouble.Trouble)
			delete(t.open, name)
		} else if trouble.Kind == Outage {
			wait = max(wait, everyInOutage)
		}
	}
	if slices.Contains(t.on, DeadLetters) {
		t.deadLetters += s.deadLetters
	}
	news := len(a.Began)+len(a.Ended) > 0
	if !news && (t.deadLetters == 0 || s.at.Sub(t.toldAt) < wait) {
		return a, false
	}
	if a.DeadLetters, t.deadLetters, t.toldAt = t.deadLetters, 0, s.at; a.DeadLetters > 0 {
		a.Causes = s.causes
	}
	a.Text = a.describe()
	return a, true
}

func (a *Alert) describe() string {
	var lines []string
	for _, t := range a.Began {
		lines = append(lines, fmt.Sprintf("%s: %s", t.name(), task.FirstLine(t.Reason)))
	}
	for _, t := range a.Ended {
		lines = append(lines, fmt.Sprintf("%s is over, after about %s", t.name(), duration.Rough(max(a.At.Sub(t.Since)-calmFor, time.Second))))
	}
	if len(lines) > mostLines {
		lines = append(lines[:mostLines], fmt.Sprintf("and %d more", len(lines)-mostLines))
	}
	if a.DeadLetters > 0 {
		line := fmt.Sprintf("new dead letters: %d", a.DeadLetters)
		if len(a.Causes) > 0 {
			line += fmt.Sprintf("; the commonest error of all is that of task %s: %s", a.Causes[0].Example, task.FirstLine(a.Causes[0].Error))
		}
		lines = append(lines, line)
	}
	return "Weir: " + strings.Join(lines, "\n")
}
