// Package alertstate is the stored form of what an alert rule has seen and sent.
// Package alert keeps it up to date, and an erase takes a customer out of it.
package alertstate

import (
	"fmt"
	"time"

	"github.com/weirqueue/weir/weirtype"
)

// A Kind is something that can be alerted on.
type Kind string

// The kinds.
const (
	DeadLetters Kind = "dead-letters"
	Outage      Kind = "outage" // of a dependency, or of the store
	Pressure    Kind = "pressure"
	Problem     Kind = "problem" // any other that is an error or a hazard
)

// Kinds lists them all.
func Kinds() []Kind { return []Kind{DeadLetters, Outage, Pressure, Problem} }

// A State is what one rule has seen and sent. The processes that have the rule share it through the store.
type State struct {
	Open map[string]OpenTrouble `json:"open,omitempty"` // by name

	// Dead letters are counted in the timeline, since the number in the store also falls, with replays.
	CountFrom   time.Time       `json:"countFrom,omitzero"`
	Counted     map[int64]int64 `json:"counted,omitempty"` // by the Unix time of the period
	Unsent      int64           `json:"untold,omitzero"`
	UnsentSince time.Time       `json:"untoldSince,omitzero"`
	SentAt      time.Time       `json:"toldAt,omitzero"`

	Outbox   []Delivery `json:"outbox,omitempty"`
	Watchers []string   `json:"watchers,omitempty"` // the live workers that have the rule, the oldest first
}

// An OpenTrouble has been reported, and is not yet over.
type OpenTrouble struct {
	Trouble
	AbsentSince time.Time `json:"calmSince,omitzero"`
}

// A Delivery is an alert that has yet to reach its receiver.
type Delivery struct {
	News      News      `json:"alert"`
	Since     time.Time `json:"since,omitzero"` // its dead letters did not end before this
	Tries     int       `json:"tries,omitzero"`
	NotBefore time.Time `json:"notBefore,omitzero"`
	TryID     string    `json:"claim,omitzero"` // set while a try is under way
}

// News is what has changed since the last alert.
type News struct {
	At          time.Time `json:"at"`
	Began       []Trouble `json:"began,omitzero"`
	Ended       []Trouble `json:"ended,omitzero"`
	DeadLetters int64     `json:"deadLetters,omitzero"` // new ones
}

// A Trouble is an outage, pressure on a queue, or another problem.
type Trouble struct {
	Kind     Kind                 `json:"kind"`
	Problem  weirtype.ProblemKind `json:"problem,omitzero"`  // is set for the kind "problem"
	Subject  string               `json:"subject"`           // the dependency, the queue or the subject of the problem
	Critical bool                 `json:"critical,omitzero"` // pressure at that level
	Reason   string               `json:"reason"`
	Since    time.Time            `json:"since"`          // when it was first seen
	Until    time.Time            `json:"until,omitzero"` // when it was first seen to be over
}

// Name tells the trouble apart from the others that are open.
func (t *Trouble) Name() string {
	switch {
	case t.Kind == Problem && t.Subject == "":
		return fmt.Sprintf("%s problem", t.Problem)
	case t.Kind == Problem:
		return fmt.Sprintf("%s problem (%s)", t.Problem, t.Subject)
	case t.Critical:
		return "critical pressure on queue " + t.Subject
	case t.Kind == Pressure:
		return "pressure on queue " + t.Subject
	}
	return "outage of " + t.Subject
}
