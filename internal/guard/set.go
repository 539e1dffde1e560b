// Package guard protects the services that tasks call. Each control is a state
// machine that does no I/O and reads no clock. A [Set] combines them for every
// dependency of a process, and shares them with others as JSON documents.
package guard

import (
	"crypto/rand"
	"sync"
	"time"
)

// forgetAfter is how long a healthy dependency stays in memory unused.
const forgetAfter = 10 * time.Minute

// A ChangeKind says which way a dependency changed.
type ChangeKind string

// The kinds of change.
const (
	Opened     ChangeKind = "open"      // it is down, its breaker opened, or it was marked down
	HalfOpened ChangeKind = "half-open" // probing began
	Closed     ChangeKind = "closed"    // work resumed
	Throttled  ChangeKind = "throttled" // it asked for a pause, its limit was cut, or its retry budget ran out
)

// A Change is a change in how a dependency is treated.
type Change struct {
	Dependency   string
	Tenant, Type string // one is set if the change is only about it
	Kind         ChangeKind
	State        State // what it has become
	Reason       string
	At           time.Time
}

// A Set guards every dependency of one process. It is safe for concurrent use.
type Set struct {
	policy func(dependency string) Policy
	notify func(Change)
	id     string

	mu        sync.Mutex
	guards    map[string]*guard
	dirty     map[string]*guard
	tenants   map[string]map[string]*guard // those that are for tenants, by dependency and tenant
	sharing   map[string]*guard            // those that are part of a fleet
	checkedIn time.Time                    // with those fleets
	latest    policies                     // those of the last dependency that was new
	updates   int64                        // taken so far, for all dependencies
	changes   []Change                     // to announce once mu is released
}

// NewSet returns a Set that asks policy, with its lock held, about each
// dependency that it meets. It calls notify, without the lock, for each change
// that this process causes.
func NewSet(policy func(dependency string) Policy, notify func(Change)) *Set {
	return &Set{
		policy: policy, notify: notify, id: rand.Text()[:12], guards: map[string]*guard{}, tenants: map[string]map[string]*guard{},
		dirty: map[string]*guard{}, sharing: map[string]*guard{},
	}
}

func (s *Set) unlock() {
	changes := s.changes
	s.changes = nil
	s.mu.Unlock()
	for _, c := range changes {
		s.notify(c)
	}
}

func (s *Set) guard(dependency string) *guard {
	g := s.guards[dependency]
	if g == nil {
		g = s.peek(dependency)
		s.keep(g)
	}
	return g
}

// peek is guard for a caller that only reads. A new guard is not kept.
func (s *Set) peek(dependency string) *guard {
	g := s.guards[dependency]
	if g == nil {
		g = &guard{set: s, name: dependency, policies: s.policiesOf(dependency), journal: journal{stored: noDocument, live: noDocument}}
		_, g.tenant = SplitName(dependency)
		g.silence.standing = Untried
		g.limiter = newLimiter(g.policy.Adaptive)
	}
	return g
}

func (s *Set) policiesOf(name string) policies {
	dependency, _ := SplitName(name)
	if given := s.policy(dependency); s.latest.given == nil || given != *s.latest.given {
		s.latest = policies{given: new(given), policy: new(ResolvePolicy(given))}
	}
	return s.latest
}

// Reconfigure asks again for the policy of each dependency. Calls under way and what has been learnt stay.
func (s *Set) Reconfigure() {
	s.mu.Lock()
	defer s.unlock()
	for name, g := range s.guards {
		g.policies = s.policiesOf(name)
		g.limiter.policy = g.policy.Adaptive
		g.limiter.Limit = max(g.limiter.Limit, g.policy.Adaptive.Min)
	}
}

// Allow says what may start now. It is cheap, and reserves nothing.
func (s *Set) Allow(dependency string, now time.Time) Allowance {
	s.mu.Lock()
	defer s.unlock()
	return s.guard(dependency).allow(now)
}

// End records how a call ended. It ignores the zero Ticket. It reports whether the call is
// excused: it found the service down during an outage hold, so its task should not pay for it.
func (s *Set) End(t Ticket, r Result, now time.Time) (excused bool) {
	if t.guard == nil {
		return false
	}
	s.mu.Lock()
	defer s.unlock()
	return t.guard.end(t, r, now)
}

// Withheld records that there were free slots and queued work that a kept back.
func (s *Set) Withheld(dependency string, a Allowance, now time.Time) {
	s.mu.Lock()
	defer s.unlock()
	s.guard(dependency).withheld(a, now)
}

// Exceeded records that work met a limit that the caller applies: the bulkhead
// or the cap across workers. It was kept back, unless the control only observes.
func (s *Set) Exceeded(dependency string, limit Control) {
	s.mu.Lock()
	defer s.unlock()
	g := s.guard(dependency)
	switch {
	case limit != ControlBulkhead, g.policy.Bulkhead == Enforce:
		g.rejected.add(limit)
	case g.policy.Bulkhead == Observe:
		g.wouldHold.add(limit)
	}
}

// Forget drops idle, healthy dependencies from memory.
func (s *Set) Forget(now time.Time) {
	s.mu.Lock()
	defer s.unlock()
	for name, g := range s.guards {
		if g.limiter.inFlight == 0 && now.Sub(g.used) > forgetAfter && s.dirty[name] == nil && g.live.idle(now) &&
			len(g.live.Breaker.recent(breakerRules(g.policy.Breaker), now)) == 0 {
			s.remove(g)
		}
	}
}
