package guard

import (
	"slices"
	"time"
)

const (
	// A member checks in this often while its calls end, so that others can judge them too.
	checkInEvery = 200 * time.Millisecond
	// An idle member checks in every renewEvery. One that is silent for memberLease is taken to be gone.
	renewEvery  = 1500 * time.Millisecond
	memberLease = 4 * time.Second
	// turnLength is how long a member keeps its place while another has no slot at all.
	turnLength = 2 * time.Second
	// wantedFor is how long a process counts as having work after it last showed that.
	wantedFor = time.Second
	// smallestLot keeps a low limit in few hands, since each holder writes to the store.
	smallestLot = 4
)

// A fleet is the one adaptive limit of the processes that call a dependency in trouble.
//
// While all is well, each process has a limiter of its own and shares nothing. The first to lower its
// limit becomes a fleet's only member, which invites the others. With two members or more, they feed
// their calls to the fleet's limiter and split its limit. The fleet ends once the limit has stopped
// falling and keeps no work back.
type fleet struct {
	Limiter   limiter   `json:"limiter"`
	Lowered   time.Time `json:"lowered"`            // when the limit last fell
	Restarted time.Time `json:"restarted,omitzero"` // when a hold last ended
	Members   []member  `json:"members,omitempty"`  // in the order in which they get slots; never changed in place
}

// A member is a process's part in a fleet, as of its last check-in.
type member struct {
	ID    string    `json:"id"`
	Slots int       `json:"slots,omitzero"` // how much of the limit it uses
	Wants bool      `json:"wants,omitzero"` // the limit keeps its work back
	Turn  time.Time `json:"turn"`           // when its turn began
	Seen  time.Time `json:"seen"`
}

// gone is also true after the clock was set back.
func (m member) gone(now time.Time) bool { return now.Sub(m.Seen).Abs() >= memberLease }

func (m member) starved() bool { return m.Wants && m.Slots == 0 }

// size counts the members that are still there.
func (f *fleet) size(now time.Time) (n int) {
	for _, m := range f.Members {
		if !m.gone(now) {
			n++
		}
	}
	return n
}

func (f *fleet) index(id string) int {
	return slices.IndexFunc(f.Members, func(m member) bool { return m.ID == id })
}

// heldByOthers adds up the slots of all members but one.
func (f *fleet) heldByOthers(id string) (slots int) {
	for _, m := range f.Members {
		if m.ID != id {
			slots += m.Slots
		}
	}
	return slots
}

// room is how many calls a member may have in flight. The limit is dealt out in lots, in the members'
// order, to those that can use them. A slot that another member still holds is not free yet.
func (f *fleet) room(id string) int {
	limit, n := f.Limiter.Limit, len(f.Members)
	if f.index(id) < 0 {
		return 0
	}
	lot := max((limit+n-1)/n, min(smallestLot, (limit+smallestLot-1)/smallestLot))
	own := 0
	for left, dealt := limit, 0; left > 0; dealt += lot {
		for _, m := range f.Members {
			take := min(lot, left)
			if m.ID == id {
				own += take
			} else if !m.Wants {
				take = min(take, max(0, m.Slots-dealt))
			}
			left -= take
		}
	}
	return max(0, min(own, limit-f.heldByOthers(id)))
}

// dealsLike reports whether each member has the same room in both fleets.
func (f *fleet) dealsLike(other *fleet) bool {
	return slices.EqualFunc(f.Members, other.Members, func(a, b member) bool { return a.ID == b.ID && f.room(a.ID) == other.room(a.ID) })
}

// wants reports whether the limit keeps any member's work back.
func (f *fleet) wants() bool {
	return slices.ContainsFunc(f.Members, func(m member) bool { return m.Wants })
}

// filling reports whether members have yet to take up much of the limit, as after it has grown.
func (f *fleet) filling() bool { return 5*f.heldByOthers("") < 4*f.Limiter.Limit && f.wants() }

// dropGone forgets the members that are gone, and the window that awaits their calls.
func (f *fleet) dropGone(now time.Time) {
	if f.size(now) < len(f.Members) {
		f.Members = slices.DeleteFunc(slices.Clone(f.Members), func(m member) bool { return m.gone(now) })
		f.Limiter.nextWindow()
	}
}

// join adds a member, with the limiter that it has used so far. The load that it
// brings is added to the limit, so that only evidence lowers what the fleet sends.
func (f *fleet) join(m member, own limiter) {
	f.dropGone(m.Seen)
	switch l := &f.Limiter; {
	case f.index(m.ID) >= 0:
		return
	case len(f.Members) == 0:
		f.Limiter, f.Lowered = own, m.Seen
	default:
		l.merge(own, m.Slots)
	}
	f.Members = append(slices.Clip(f.Members), m)
}

// checkIn brings a member up to date. One that has had its turn goes to the back, and an idle one leaves.
func (f *fleet) checkIn(m member) {
	now := m.Seen
	i := f.index(m.ID)
	if i < 0 {
		return
	}
	old, others := f.Members[i], slices.Delete(slices.Clone(f.Members), i, i+1)
	switch {
	case old.Slots == 0:
		m.Turn = now
	case now.Sub(old.Turn) >= turnLength && slices.ContainsFunc(others, member.starved):
		m.Turn, i = now, len(others)
	default:
		m.Turn = old.Turn
	}
	f.Members = others
	if m.Slots > 0 || m.Wants {
		f.Members = slices.Insert(others, i, m)
	}
	f.dropGone(now)
	if now.Sub(f.Lowered) >= throttledFor && !f.wants() {
		f.Members = nil
	}
}
