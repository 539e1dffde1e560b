// Package guard protects the services that tasks call. Each control is a state
// machine that does no I/O and reads no clock; a [Set] combines them.
package guard

import (
	"math"
	"time"
)

// A ChangeKind says which way a dependency changed.
type ChangeKind string

// The kinds of change.
const (
	Opened     ChangeKind = "open"
	HalfOpened ChangeKind = "half-open"
	Closed     ChangeKind = "closed"
	Throttled  ChangeKind = "throttled"
)

// A Change is a change in how a dependency is treated.
type Change struct {
	Dependency string
	Kind       ChangeKind
	Reason     string
	At         time.Time
}

// Unlimited is the Slots or Retries of an [Allowance] that sets no limit.
const Unlimited = math.MaxInt32

// An Allowance says what may start now.
type Allowance struct {
	Slots         int
	Retries       int
	Probe         bool
	Reject        string
	Cap           int
	Bulkhead      bool
	Shared        bool
	SharedRetries bool
	Until         time.Time
	Held          bool
}

// A Ticket stands for one call.
type Ticket struct{}

// A Save is the documents to write.
type Save struct{ Docs map[string][]byte }

// A Set guards every dependency of one process.
type Set struct{}

func NewSet(policy func(dependency string) Policy, notify func(Change)) *Set { return &Set{} }
func (s *Set) Allow(dependency string, now time.Time) Allowance {
	return Allowance{Slots: Unlimited, Retries: Unlimited, Bulkhead: true}
}
func (s *Set) Begin(dependency string, retry bool, now time.Time) Ticket              { return Ticket{} }
func (s *Set) End(t Ticket, r Result, now time.Time)                                  {}
func (s *Set) Withheld(dependency string, a Allowance, now time.Time)                 {}
func (s *Set) Load(dependency string, doc []byte, version int64) error                { return nil }
func (s *Set) Dirty() bool                                                            { return false }
func (s *Set) Unsaved(now time.Time) Save                                             { return Save{} }
func (s *Set) Saved(save Save, version int64)                                         {}
func (s *Set) Mark(dependency string, down bool, reason string, until, now time.Time) {}
func (s *Set) Status(dependency string, now time.Time) Status {
	return Status{Dependency: dependency, State: StateHealthy}
}
func (s *Set) Local(now time.Time, most int) []Status { return nil }
func (s *Set) Forget(now time.Time)                   {}
