package guard

import (
	"time"

	"github.com/weirqueue/weir/internal/task"
)

// A mark is a hold that a person set.
type mark struct {
	Down   bool      `json:"down"`
	Since  time.Time `json:"since"`
	Until  time.Time `json:"until,omitzero"` // zero until it is marked up
	Reason string    `json:"reason,omitzero"`
	// FallbackEnd takes the place of Until after the clock has been set back.
	FallbackEnd time.Time `json:"fallbackEnd,omitzero"`
}

func (m *mark) holds(now time.Time) bool {
	return m.Down && (m.Until.IsZero() || now.Before(m.Until))
}

// Mark holds a dependency until the given time or, if that is zero, until it
// is marked up. Marking it up also ends every other hold and pause, including those on
// tenants and types, and forgets the quotas that are low.
func (s *Set) Mark(dependency string, down bool, reason string, until, now time.Time) {
	s.mu.Lock()
	defer s.unlock()
	g, reason := s.guard(dependency), task.Clean(reason, maxCause)
	if !down {
		g.forgetAllQuotas(now)
	}
	g.change(true, now, func(d *document) ChangeKind {
		if down {
			d.Mark = mark{Down: true, Since: now, Until: until, Reason: reason}
			return Opened
		}
		held := d.Mark.holds(now) || d.Pause.holds(now) || d.Outage.Open || d.Breaker.Open || d.Holds.anyActive(now)
		d.Holds, d.Streak = holds{}, sharedStreak{}
		d.Mark, d.Pause, d.Outage, d.Breaker = mark{}, pause{}, breaker{Changed: now}, breaker{Changed: now}
		if held {
			return Closed
		}
		return ""
	})
	g.checkJournal(now)
}
