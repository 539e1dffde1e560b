package guard

import "time"

// A need is a task that found no room under a rate. The tasks behind it wait until there is room for it.
type need struct {
	Seq  int64   `json:"seq"`
	Cost float64 `json:"cost"`
}

// A Need is a task for which a rate keeps room.
type Need struct {
	Seq   int64
	guard *guard
}

// Needs lists the tasks that the rates keep room for, and that cost more than the default.
func (s *Set) Needs() (all []Need) {
	s.mu.Lock()
	defer s.unlock()
	for _, g := range s.guards {
		if n := g.live.Needed; n.Cost > 1 {
			all = append(all, Need{n.Seq, g})
		}
	}
	return all
}

// DropNeed stops keeping room for a task that will not start, so that cheaper ones can.
func (s *Set) DropNeed(n Need, now time.Time) {
	s.mu.Lock()
	defer s.unlock()
	n.guard.change(true, now, func(d *document) ChangeKind {
		if d.Needed.Seq == n.Seq {
			d.Needed = need{}
		}
		return ""
	})
	n.guard.checkJournal(now)
}
