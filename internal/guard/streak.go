package guard

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/weirtype"
)

const (
	// A run of failures is the whole dependency's once it spans manyTenants, or manyTypes.
	manyTenants = 3
	manyTypes   = 2
	// quietFor is how long nothing must have succeeded before a few failures count as an outage.
	// A busy service that refuses some of its calls has short runs of failures all the time.
	quietFor = time.Second
	// chance is how likely a scope's run of failures may be, given how often other calls fail, to count as an outage.
	chance = 0.001
	// mostStreaks bounds the tenants and types whose failures a process counts, for each dependency.
	mostStreaks = 4096
)

// A streak is a run of failures with no success between. It starts with a first attempt,
// since a retry was selected for failing.
type streak struct {
	Since    time.Time `json:"since,omitzero"`
	First    int       `json:"first,omitzero"`    // first attempts that failed in any way
	Down     int       `json:"down,omitzero"`     // calls that found the service down, retries included
	TimedOut int       `json:"timedOut,omitzero"` // calls that got no answer, retries included
}

// counts reports whether a failure would add to the streak.
func (s *streak) counts(retry bool, r Result) bool { return !retry || s.First > 0 && r.showsDown() }

func (s *streak) add(t Ticket, r Result) {
	if !s.counts(t.retry, r) {
		return
	}
	s.Since = duration.Soonest(s.Since, t.began)
	if !t.retry {
		s.First++
	}
	if r.timedOut() {
		s.TimedOut++
	} else if r.showsDown() {
		s.Down++
	}
}

// evidence is how many calls showed that the service is down. Timeouts of one task alone show only that it is slow.
func (s *streak) evidence() int {
	if s.First < 2 {
		return s.Down
	}
	return s.Down + s.TimedOut
}

// enoughEvidence is how many calls must find a service down for an outage: 3, by default.
func enoughEvidence(p OutagePolicy) int { return min(p.Failures, max(3, p.Failures*3/10)) }

// A sharedStreak is the streak of a whole dependency, with whose calls were in it.
type sharedStreak struct {
	streak
	// Copies of a document share these lists. They outlast a hold on one scope, so that the next can widen it.
	Tenants []string `json:"tenants,omitempty"`
	Types   []string `json:"types,omitempty"`
	// Sole means that the service was down for a tenant, which is now held, and no other is known to call it.
	Sole bool `json:"sole,omitzero"`
}

// size is zero only for an empty streak, and grows with its failures.
func (s *sharedStreak) size() int { return max(s.First, min(1, len(s.Tenants))) }

func withName(names []string, name string, most int) []string {
	if len(names) == most || slices.Contains(names, name) {
		return names
	}
	return append(slices.Clip(names), name)
}

// successes is what a process remembers of a dependency's successful calls, to set failures against.
type successes struct {
	ended, began   time.Time // the latest of each
	endedHold      time.Time // when one last ended the hold on a tenant or a type
	besideFailure  time.Time // when one last followed a failure in its own scope
	tenants, types lists.LastTwo
	flaky          float64 // the recent share of calls that started a scope's streak
}

// otherTenant reports whether a tenant other than the scope's has been served lately.
func (s *successes) otherTenant(scope Scope, now time.Time) bool {
	return scope.Tenant != "" && s.tenants.Besides(scope.Tenant, now, forgetAfter)
}

// otherType is the same for types.
func (s *successes) otherType(scope Scope, now time.Time) bool {
	return scope.Type != "" && s.types.Besides(scope.Type, now, forgetAfter)
}

// flakyWeight is the weight of one call in [successes.flaky].
const flakyWeight = 1.0 / 64

// endStreaks follows a success.
func (g *guard) endStreaks(t Ticket, now time.Time) {
	s := &g.successes
	s.ended, s.began, s.flaky = now, duration.Later(s.began, t.began), s.flaky*(1-flakyWeight)
	s.tenants.Add(t.scope.Tenant, now)
	s.types.Add(t.scope.Type, now)
	if g.followsFailure(t) {
		s.besideFailure = now
	}
	if len(g.streaks) > 0 {
		delete(g.streaks, t.scope.tenant())
		delete(g.streaks, t.scope.taskType())
	}
	if g.live.Streak.size() > 0 {
		g.change(false, now, func(d *document) ChangeKind {
			d.Streak = sharedStreak{}
			return ""
		})
	}
}

// followsFailure reports whether a call began during a run of failures in its own scope.
func (g *guard) followsFailure(t Ticket) bool {
	if s := &g.live.Streak; s.First > 0 && t.began.After(s.Since) && slices.Contains(s.Tenants, t.scope.Tenant) && slices.Contains(s.Types, t.scope.Type) {
		return true
	}
	own := t.scope.tenant()
	if t.scope.Tenant == "" {
		own = t.scope.taskType()
	}
	s, failing := g.streaks[own]
	return failing && t.began.After(s.Since)
}

// overtook reports whether a call that began no earlier succeeded while this one ran. The service
// was then up, and a slow failure is the task's own. A broken connection may be how the service went down.
func (s *successes) overtook(t Ticket, r Result) bool {
	return r.showsDown() && r.Class != weirtype.AnswerConnection && !s.began.Before(t.began) && s.ended.After(t.began)
}

// blame counts a failure, and holds the narrowest scope that explains the failures so far.
func (g *guard) blame(t Ticket, r Result, now time.Time) {
	if g.policy.Outage.Mode == Off || t.probe || t.began.Before(g.live.Outage.Changed) {
		return
	}
	if t.holdProbe || g.inOutage(t.scope, now) {
		if r.isFailure() {
			g.widen(t.scope, r, now)
		}
		return
	}
	if r.showsDown() && g.relapsing(now) {
		t.retry = false
	}
	if r.isFailure() && !g.successes.overtook(t, r) && g.blameStreak(t, r, now) {
		return
	}
	if r.isFailure() && g.successes.otherTenant(t.scope, now) && g.blameScope(t.scope.tenant(), t, r, now) {
		return
	}
	// A Retry-After counts here: one that a type draws for tenant after tenant is about the type.
	if g.successes.otherType(t.scope, now) && (r.isFailure() || t.scope.Tenant != "") {
		g.blameScope(t.scope.taskType(), t, r, now)
	}
}

// widen holds the whole dependency if a held tenant's failure shows that a second type fails too.
// The tenant and the first type were held in one run of failures, so no other call may be left to show it.
func (g *guard) widen(failed Scope, r Result, now time.Time) {
	s := &g.live.Streak
	if g.live.Outage.Open || len(s.Types) != 1 || s.Types[0] == failed.Type || !slices.Contains(s.Tenants, failed.Tenant) {
		return
	}
	if h := g.live.Holds.of(Scope{Type: s.Types[0]}); h != nil && h.down(now) {
		g.startHold(Scope{}, h.Outage.Since, r, now)
	}
}

// relapsing reports whether a hold has ended lately, or by hand with no success since.
// The outage may have left only retries in the queue, so they count as first attempts,
// until failures are seen beside successes. Those that go on failing are then bad tasks.
func (g *guard) relapsing(now time.Time) bool {
	s := &g.successes
	ended := duration.Later(g.live.Outage.Changed, s.endedHold)
	return now.Sub(ended) < forgetAfter && !s.besideFailure.After(ended) || s.ended.Before(g.live.Outage.Changed)
}

// blameStreak adds to the streak that all processes share, and reports whether that began a hold.
func (g *guard) blameStreak(t Ticket, r Result, now time.Time) bool {
	if !g.live.Streak.counts(t.retry, r) {
		return false
	}
	quiet := now.Sub(g.successes.ended) >= quietFor
	g.change(quiet && r.showsDown(), now, func(d *document) ChangeKind { // the retry may run in another process
		if s := &d.Streak; !d.Outage.Open {
			s.add(t, r)
			s.Tenants, s.Types = withName(s.Tenants, t.scope.Tenant, manyTenants), withName(s.Types, t.scope.Type, manyTypes)
		}
		return ""
	})
	s, p := g.live.Streak, g.policy.Outage
	if s.First < p.Failures && (!quiet || s.evidence() < enoughEvidence(p)) {
		return false
	}
	scope := g.narrowest(t.scope, &s, now)
	sole := scope.Tenant != "" && r.showsDown() && !g.successes.otherTenant(scope, now)
	g.change(true, now, func(d *document) ChangeKind {
		d.Streak.streak, d.Streak.Sole = streak{}, sole
		return ""
	})
	g.startHold(scope, s.Since, r, now)
	return true
}

// narrowest returns the scope that a streak is about, given that of its last call.
func (g *guard) narrowest(last Scope, s *sharedStreak, now time.Time) Scope {
	oneType := len(s.Types) < manyTypes && g.successes.otherType(last, now)
	switch {
	case last.Tenant != "" && len(s.Tenants) == 1:
		return last.tenant()
	case oneType:
		return last.taskType()
	case last.Tenant != "" && len(s.Tenants) < manyTenants:
		return last.tenant()
	}
	return Scope{}
}

// blameScope adds to the streak of a tenant or a type that fails while others succeed, and reports whether
// that began a hold. Each process counts these for itself, so that stray failures cost no commit.
func (g *guard) blameScope(scope Scope, t Ticket, r Result, now time.Time) bool {
	s, known := g.streaks[scope]
	if !s.counts(t.retry, r) {
		return false
	}
	if !known {
		g.successes.flaky += flakyWeight * (1 - g.successes.flaky)
		if g.streaks == nil || len(g.streaks) == mostStreaks {
			g.streaks = map[Scope]streak{}
		}
	}
	s.add(t, r)
	g.streaks[scope] = s
	p, n := g.policy.Outage, s.evidence()
	down := n >= enoughEvidence(p) && now.Sub(s.Since) >= quietFor && math.Pow(g.successes.flaky, float64(n)) < chance
	if s.First < p.Failures && !down || !g.successes.ended.After(s.Since) {
		return false
	}
	g.startHold(scope, s.Since, r, now)
	return true
}

// startHold begins the outage hold of a tenant or a type or, for the zero scope, of the whole dependency.
func (g *guard) startHold(scope Scope, since time.Time, r Result, now time.Time) {
	rules, why, since := outageRules(g.policy.Outage), r.failure(), duration.Earlier(since, now)
	start := func(b *breaker) ChangeKind {
		if b.Open {
			return ""
		}
		b.open(rules, since, why, now)
		return Opened
	}
	if scope == (Scope{}) {
		g.change(true, now, func(d *document) ChangeKind { return start(&d.Outage) })
		return
	}
	delete(g.streaks, scope)
	if scope.Tenant != "" { // its failures are explained, so they do not count against a type
		maps.DeleteFunc(g.streaks, func(other Scope, _ streak) bool { return other.Tenant == "" })
	}
	g.changeHold(scope, now, func(h *hold) ChangeKind { return start(&h.Outage) })
}
