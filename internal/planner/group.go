package planner

import (
	"time"

	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// The planner keeps three levels of heaps: dependencies, the groups of each, and the tracks of each group.

// A track is one that has queued tasks, as far as the planner knows. Its head is never later than the real one.
type track struct {
	store.Head
	group    *Group
	position int
}

// A class is the tiers that are held back together.
type class uint8

const (
	fresh class = iota
	retry
	suspect
	classes
)

func classOf(tier task.Tier) class {
	switch tier {
	case task.Fresh:
		return fresh
	case task.Suspect:
		return suspect
	}
	return retry
}

func orderOf(h *store.Head) order { return order{priority: h.Priority, seq: h.Seq} }

// A Group is the tracks that take one turn between them.
type Group struct {
	groupKey
	dependency    *dependency
	tracks        [classes]heap[*track]
	position      int
	parked        bool
	sleepPosition int // in [Planner.sleeping]
	running       int
	pass          uint64 // the one in which it next has a turn
	contiguous    bool   // its next task was enqueued right after its last
	denseFrom     int64  // that task's seq, if its last claim also took a long run of consecutive seqs
	idleSince     time.Time
}

type groupKey struct {
	dependencyName, tenant string
	pick                   store.Pick
}

// A dependency is what its groups share. Tasks that have none share one too.
type dependency struct {
	name         string
	groups       heap[*Group] // those that have tracks and are not parked
	position     int
	parked       bool
	parkedGroups []*Group
	wakeAt       time.Time // when time alone frees what is parked
	running      int
	bulkhead     int  // as in the last plan
	probing      bool // in the last plan
	doubtful     bool // its tasks count against the shared bulkhead
	newcomer     bool // its first call runs in a slot that the shared bulkhead keeps
	waiting      bool // for room in the shared bulkhead
	waitPosition int
	firstSeen    time.Time
	lastWork     time.Time
	heldSince    time.Time // as this worker has seen it, with no success since
}

// order is the group's place among the others, if it has any tracks.
func (g *Group) order() (o order, queued bool) {
	for _, tracks := range g.tracks {
		if len(tracks) > 0 && (!queued || tracks[0].compare(o) < 0) {
			o, queued = tracks[0].order, true
		}
	}
	o.running, o.pass = int32(g.running), g.pass
	return o, queued
}

func (p *Planner) groupOf(lane *task.Lane) *Group {
	key := groupKey{dependencyName: lane.Dependency, tenant: lane.Tenant}
	if p.config.NewestFirst != nil && p.config.NewestFirst(lane.Queue) {
		key.pick = store.PickNewest
	}
	g := p.groups[key]
	if g == nil {
		g = &Group{groupKey: key, dependency: p.dependency(lane.Dependency)}
		p.groups[key] = g
	}
	return g
}

func (p *Planner) dependency(name string) *dependency {
	dep := p.dependencies[name]
	if dep == nil {
		dep = &dependency{name: name}
		p.dependencies[name] = dep
	}
	return dep
}

// setHead adds a track, moves its head or, if h has no seq, removes it. The caller then reorders the group.
func (p *Planner) setHead(g *Group, h store.Head) {
	t, tracks := p.tracks[h.Track], &g.tracks[classOf(h.Tier)]
	if h.Seq == 0 {
		if t != nil {
			tracks.remove(&t.position)
			delete(p.tracks, h.Track)
		}
		return
	}
	if t == nil {
		t = &track{group: g}
		p.tracks[h.Track] = t
	}
	t.Head, g.idleSince = h, time.Time{}
	tracks.set(t, &t.position, orderOf(&h))
}

// reorder follows any change in what decides the group's turn.
func (p *Planner) reorder(g *Group) {
	dep := g.dependency
	if dep.position > 0 {
		p.readyGroups -= len(dep.groups)
	}
	if o, queued := g.order(); queued && !g.parked && g.sleepPosition == 0 {
		dep.groups.set(g, &g.position, o)
	} else {
		dep.groups.remove(&g.position)
	}
	if len(dep.groups) > 0 && dep.waiting {
		p.shared.waiting.set(dep, &dep.waitPosition, dep.groups[0].order)
	} else {
		p.shared.waiting.remove(&dep.waitPosition)
		dep.waiting = false
	}
	if len(dep.groups) > 0 && !dep.parked && !dep.waiting {
		p.ready.set(dep, &dep.position, dep.groups[0].order)
		p.readyGroups += len(dep.groups)
	} else {
		p.ready.remove(&dep.position)
	}
}

// unpark puts the dependency and all its groups back in the heaps.
func (p *Planner) unpark(dep *dependency) {
	delete(p.parked, dep)
	dep.parked = false
	if len(dep.groups) > 0 {
		p.reorder(dep.groups[0].item)
	}
	for _, g := range dep.parkedGroups {
		g.parked = false
		p.reorder(g)
	}
	dep.parkedGroups = dep.parkedGroups[:0]
}

// UnparkFew unparks everything, unless that is so much that it should wait for [Planner.SetHeads].
// It is for when other workers may have freed a limit.
func (p *Planner) UnparkFew() {
	const few = 32
	if len(p.parked) > few {
		return
	}
	for dep := range p.parked {
		if len(dep.parkedGroups) <= few {
			p.unpark(dep)
		}
	}
}

// Advance unparks what time alone has freed, and what the shared bulkhead has room for. It comes before each plan.
func (p *Planner) Advance(now time.Time) {
	p.now = now
	p.admitWaiting(now)
	for duration.Due(p.nextWake(), now) {
		g := p.sleeping[0].item
		p.wake(g)
		p.reorder(g)
	}
	if !duration.Due(p.wakeAt, now) {
		return
	}
	p.wakeAt = time.Time{}
	for dep := range p.parked {
		if duration.Due(dep.wakeAt, now) {
			p.unpark(dep)
		} else {
			p.wakeAt = duration.Soonest(p.wakeAt, dep.wakeAt)
		}
	}
}

// WakeAt is when [Planner.Advance] next has something to do, or zero.
func (p *Planner) WakeAt() time.Time { return duration.Soonest(p.wakeAt, p.nextWake()) }
