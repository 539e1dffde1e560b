package guard

import (
	"slices"
	"time"
)

const (
	// longestJournal bounds memory while the store is out of reach. What is
	// dropped stays in the live state, unless another process saves first.
	longestJournal = 4096
	mostWriters    = 8
)

// A document is what processes share about a dependency. It says enough to be
// described by one that has no settings.
type document struct {
	Outage  breaker `json:"outage,omitzero"`
	Breaker breaker `json:"breaker,omitzero"`
	Pause   pause   `json:"pause,omitzero"`
	Mark    mark    `json:"mark,omitzero"`
	Budget  bucket  `json:"budget,omitzero"`
	Rate    bucket  `json:"rate,omitzero"`
	// Writers tells the latest writers which of their steps it includes, since
	// one may load its own write before it learns that the commit succeeded.
	Writers []writer `json:"writers,omitempty"`
}

type writer struct {
	ID   string `json:"id"`
	Step int64  `json:"step"`
}

// signed returns d as written by w.
func (d document) signed(w writer) document {
	others := slices.DeleteFunc(slices.Clone(d.Writers), func(o writer) bool { return o.ID == w.ID })
	others = others[max(0, len(others)-mostWriters+1):]
	d.Writers = slices.Concat(others, []writer{w})
	return d
}

// includes returns the last step by the writer that d includes.
func (d *document) includes(id string) int64 {
	if i := slices.IndexFunc(d.Writers, func(w writer) bool { return w.ID == id }); i >= 0 {
		return d.Writers[i].Step
	}
	return 0
}

// idle reports whether d holds nothing back and has nothing to pay back.
func (d *document) idle(now time.Time) bool {
	return !d.Outage.Open && !d.Breaker.Open && !d.Mark.holds(now) && !d.Pause.holds(now) &&
		!now.Before(d.Pause.Asked) && d.Budget.spent(now) == 0 && d.Rate.spent(now) == 0
}

// A step is something that happened in this process, as its effect on a document.
type step struct {
	seq       int64
	at        time.Time
	apply     func(*document) ChangeKind
	announced bool
}

// A journal is a document as last stored, and the steps that this process has taken since.
type journal struct {
	stored  document
	version int64
	steps   []step
	live    document // stored, after the steps
}

func (j *journal) add(s step) ChangeKind {
	kind := s.apply(&j.live)
	s.announced = kind != ""
	if len(j.steps) == longestJournal {
		j.steps = slices.Delete(j.steps, 0, longestJournal/2)
	}
	j.steps = append(j.steps, s)
	return kind
}

// rebase replays on a newer document the steps that it lacks. Together with
// what others did, a step may now cause a change that it did not at first.
func (j *journal) rebase(d document, version int64, self string, announce func(ChangeKind, time.Time)) {
	included := d.includes(self)
	j.stored, j.version, j.live = d, version, d
	j.steps = slices.DeleteFunc(j.steps, func(s step) bool { return s.seq <= included })
	fresh := !slices.ContainsFunc(j.steps, func(s step) bool { return s.announced })
	for i := range j.steps {
		s := &j.steps[i]
		if kind := s.apply(&j.live); kind != "" && fresh {
			s.announced = true
			announce(kind, s.at)
		}
	}
}
