package guard

import (
	"time"

	"github.com/weirqueue/weir/internal/ratelimit"
)

// A ForeignCall is a call whose ticket another process holds. A remote worker may tell any server how it ended.
type ForeignCall struct {
	Scope Scope
	Began time.Time
	Retry bool
}

func (s *Set) standIn(c ForeignCall) Ticket {
	return Ticket{guard: s.guard(c.Scope.Dependency), scope: c.Scope, began: c.Began, retry: c.Retry}
}

// Hear does the part of [Set.End] that cannot wait for the ticket's holder: a failure may begin a hold, and is
// then excused. It marks r, so that the holder does not count it a second time.
func (s *Set) Hear(c ForeignCall, r *Result, now time.Time) (excused bool) {
	s.mu.Lock()
	defer s.unlock()
	t := s.standIn(c)
	g := t.guard
	if r.Heard != g.name {
		r.Heard = g.name
		weighed := *r
		if g.policy.RetryAfter.Mode != Enforce {
			weighed.RetryAfter = 0
		}
		g.weigh(t, weighed, now)
		g.used = now
		g.checkJournal(now)
	}
	return g.excuses(c.Scope, *r, now)
}

// HearQuotas is [Set.Learn] without the ticket. The call counts as unanswered until the answer to a later one.
func (s *Set) HearQuotas(c ForeignCall, readings []ratelimit.Reading, now time.Time) {
	if len(readings) == 0 {
		return
	}
	s.mu.Lock()
	t := s.standIn(c)
	t.guard.used = now
	s.unlock()
	s.Learn(t, readings, false, now)
}
