package planner

import (
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

const (
	// linger is how long a dependency still counts as having work after its last
	// task. Its next task then finds a slot, though it arrives when none is queued.
	linger     = 3 * time.Second
	sweepEvery = 500 * time.Millisecond
	// mostSpare bounds [Planner.spare].
	mostSpare = 256
	// denseRun is how many consecutive seqs a claim must get before the next one counts on more.
	denseRun = 16
)

// SetHeads replaces what the planner knows of the queued tasks, and unparks everything.
func (p *Planner) SetHeads(heads []store.Head, now time.Time) {
	p.isolation.sawQueue(heads)
	clear(p.parked)
	p.tracks, p.ready, p.readyGroups, p.wakeAt, p.sweptAt = make(map[task.Track]*track, len(heads)), nil, 0, time.Time{}, time.Time{}
	p.sleeping, p.shared.waiting = nil, nil
	for _, g := range p.groups {
		g.tracks, g.position, g.parked, g.sleepPosition = [classes]heap[*track]{}, 0, false, 0
	}
	for _, dep := range p.dependencies {
		dep.groups, dep.parkedGroups, dep.position, dep.parked = nil, nil, 0, false
		dep.waiting, dep.waitPosition = false, 0
	}
	p.AddHeads(heads, now)
}

// AddHeads takes in tasks that have been queued since the planner last heard from the store.
func (p *Planner) AddHeads(arrivals []store.Head, now time.Time) {
	if p.startedAt.IsZero() {
		p.startedAt = now
	}
	for _, h := range arrivals {
		var g *Group
		if t := p.tracks[h.Track]; t != nil {
			g, h = t.group, merged(t.Head, h)
		} else {
			g = p.groupOf(&h.Lane)
			g.parked = false // the new track may not be held as the others are
			p.wake(g)
			p.noteWork(g.dependency, now)
		}
		p.setHead(g, h)
		p.reorder(g)
	}
	if now.Sub(p.sweptAt).Abs() >= sweepEvery {
		p.sweep(now)
	}
}

// merged is the head of a track that has the tasks of both a and b.
func merged(a, b store.Head) store.Head {
	if orderOf(&b).compare(orderOf(&a)) < 0 {
		a, b = b, a
	}
	if a.Seq == b.Seq {
		a.Gap = min(a.Gap, b.Gap)
	} else {
		a.Gap = min(a.Gap, int64(a.Priority)-int64(b.Priority))
	}
	return a
}

func (p *Planner) noteWork(dep *dependency, now time.Time) {
	dep.firstSeen, dep.lastWork = duration.Soonest(dep.firstSeen, now), now
	p.considerContender(dep, now)
}

func (p *Planner) considerContender(dep *dependency, now time.Time) {
	if len(p.contenders) < 2 && !slices.Contains(p.contenders, dep) && (dep.name == "" || !p.config.Guards.Allow(dep.name, now).Held) {
		p.contenders = append(p.contenders, dep)
	}
}

// sweep forgets what no longer has work, and finds the contenders anew.
func (p *Planner) sweep(now time.Time) {
	p.sweptAt, p.contenders = now, p.contenders[:0]
	for key, g := range p.groups {
		if _, queued := g.order(); queued || g.running > 0 {
			g.dependency.lastWork = now
			continue
		}
		if g.idleSince.IsZero() {
			g.idleSince, g.dependency.lastWork = now, now
		}
		if g.pass <= p.pass || now.Sub(g.idleSince) > linger { // until then, it has had its turn in this pass
			delete(p.groups, key)
		}
	}
	for name, dep := range p.dependencies {
		if now.Sub(dep.lastWork) <= linger {
			p.considerContender(dep, now)
		} else if dep.heldSince.IsZero() {
			delete(p.dependencies, name)
		}
	}
}

// Claimed records what a claim got, and the heads of its tracks after it.
func (p *Planner) Claimed(c *Claim, tasks []*task.Task, heads []store.Head) {
	g := c.Group
	for i, h := range heads {
		was := &c.Heads[i]
		h.Track = was.Track
		if i == 0 && c.Limit > 0 && len(tasks) == 0 && h.Seq != 0 && orderOf(&h).compare(orderOf(was)) <= 0 {
			// Another worker is taking that task. If it fails to, SetHeads brings the task back.
			h = store.Head{Track: was.Track, Priority: was.Priority, Seq: was.Seq + 1}
		}
		p.setHead(g, h)
	}
	switch {
	case c.Limit == 0:
	case len(tasks) == 0:
		p.spare, g.denseFrom = min(mostSpare, 2*p.spare+1), 0
	default:
		p.spare = max(0, p.spare-1)
		p.pass = max(p.pass, g.pass)
		g.pass = p.pass + 1
		if c.long {
			g.pass = p.pass + uint64(len(tasks))
		}
		next, _ := g.order()
		g.contiguous, g.denseFrom = next.seq == tasks[len(tasks)-1].Seq+1, 0
		if g.contiguous && len(tasks) >= denseRun && next.seq == tasks[0].Seq+int64(len(tasks)) && p.spare == 0 && c.Pick == store.PickOldest {
			g.denseFrom = next.seq
		}
	}
	p.reorder(g)
}
