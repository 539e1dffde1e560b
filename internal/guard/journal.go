package guard

import (
	"reflect"
	"slices"
	"time"
)

const (
	// longestJournal bounds memory while the store is out of reach. The updates that
	// are dropped stay in the live state, unless another process saves first.
	longestJournal = 4096
	mostWriters    = 8
)

// A document is what processes share about a dependency. It has enough in it
// for a process without settings to describe the state.
type document struct {
	Outage   breaker      `json:"outage,omitzero"`
	Streak   sharedStreak `json:"streak,omitzero"`
	Holds    holds        `json:"holds,omitzero"`
	Breaker  breaker      `json:"breaker,omitzero"`
	Pause    pause        `json:"pause,omitzero"`
	Mark     mark         `json:"mark,omitzero"`
	Budget   bucket       `json:"budget,omitzero"`
	Rate     bucket       `json:"rate,omitzero"`
	Spending spending     `json:"spending,omitzero"`
	Needed   need         `json:"need,omitzero"`
	Meter    meter        `json:"quotas,omitzero"`
	Fleet    fleet        `json:"fleet,omitzero"`
	// Writers tells the latest writers which of their updates it includes, since
	// one may load its own write before it learns that the commit succeeded.
	Writers []writer `json:"writers,omitempty"`
}

type writer struct {
	ID   string `json:"id"`
	Step int64  `json:"step"`
}

// writtenBy returns d as written by w.
func (d document) writtenBy(w writer) document {
	others := slices.DeleteFunc(slices.Clone(d.Writers), func(o writer) bool { return o.ID == w.ID })
	others = others[max(0, len(others)-mostWriters+1):]
	d.Writers = slices.Concat(others, []writer{w})
	return d
}

// includes returns the last update by the writer that d includes.
func (d *document) includes(id string) int64 {
	if i := slices.IndexFunc(d.Writers, func(w writer) bool { return w.ID == id }); i >= 0 {
		return d.Writers[i].Step
	}
	return 0
}

// onlyRenews reports whether d differs from old only in what a fleet's members have seen, and when.
func (d document) onlyRenews(old document) bool {
	if !d.Fleet.dealsLike(&old.Fleet) {
		return false
	}
	d.Fleet, d.Writers = old.Fleet, old.Writers
	return reflect.DeepEqual(d, old)
}

// idle reports whether d holds nothing back and has nothing to pay back.
func (d *document) idle(now time.Time) bool {
	return !d.Outage.Open && !d.Breaker.Open && !d.Holds.anyActive(now) && !d.Mark.holds(now) && !d.Pause.holds(now) &&
		!now.Before(d.Pause.Asked) && d.Budget.spent(now) == 0 && !d.limiting(now)
}

// limiting reports whether a rate or a quota is partly used.
func (d *document) limiting(now time.Time) bool {
	return d.Rate.spent(now) > 0 || now.Before(d.Spending.end()) || d.Meter.shared(now)
}

// An update is something that happened in this process, as its effect on a document.
type update struct {
	seq       int64
	at        time.Time
	scope     Scope // the tenant or the type that it is about, if any
	apply     func(*document) ChangeKind
	announced bool
}

// A journal is a document as last stored, and the updates that this process has taken since.
type journal struct {
	stored  *document // never changed
	version int64
	updates []update
	live    *document // stored after the updates, and the same document while there are none
}

// noDocument is shared by all the dependencies that have never had trouble, of which there may be very many.
var noDocument = new(document)

func (j *journal) apply(u update) ChangeKind {
	if j.live == j.stored {
		j.live = new(*j.stored)
	}
	return u.apply(j.live)
}

func (j *journal) add(s update) ChangeKind {
	kind := j.apply(s)
	s.announced = kind != ""
	if len(j.updates) == longestJournal {
		j.updates = slices.Delete(j.updates, 0, longestJournal/2)
	}
	j.updates = append(j.updates, s)
	return kind
}

// rebase replays on a newer document the updates that it lacks. Together with
// what others did, an update may now cause a change that it did not at first.
func (j *journal) rebase(d document, version int64, self string, announce func(ChangeKind, Scope, time.Time)) {
	included := d.includes(self)
	j.stored, j.version, j.live = &d, version, &d
	j.updates = slices.DeleteFunc(j.updates, func(s update) bool { return s.seq <= included })
	fresh := !slices.ContainsFunc(j.updates, func(s update) bool { return s.announced })
	for i := range j.updates {
		s := &j.updates[i]
		if kind := j.apply(*s); kind != "" && fresh {
			s.announced = true
			announce(kind, s.scope, s.at)
		}
	}
}
