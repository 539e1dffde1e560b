package planner

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// longTurn is how many slots a group gets at once if its tasks were enqueued together, and there are far
// more groups than slots. They cannot all run at once anyway, and neighbours cost a store much less than
// one task from each group. The group then sits out as many passes, so its share stays the same.
const longTurn = 16

// noTask is the priority of a task that does not exist.
const noTask = math.MinInt32 - 1

// An Offer is capacity for tasks.
type Offer struct {
	Free   int
	Slots  int                   // all the slots that dependencies share; zero if the offer takes none of them
	Accept func(*task.Lane) bool // nil accepts every lane
}

// A LockLevel is how much a worker knows of what the others do.
type LockLevel uint8

// The lock levels.
const (
	Unlocked LockLevel = iota
	Locked             // no other process can spend what the guards allow
	Counted            // locked, and the running tasks of all workers have been counted
)

// A Fleet is what a plan knows of the other workers.
type Fleet struct {
	Level   LockLevel
	Running []store.LaneCount // at the level Counted
}

// A Claim is a [store.Claim], with the group that it serves and what that dependency's guards allowed.
type Claim struct {
	store.Claim
	Group     *Group
	Allowance *guard.Allowance // nil if Limit is 0
	long      bool
}

// A Plan is one sharing out of an offer.
type Plan struct {
	Claims []Claim
	// Needs is the level that the plan must be made again at, or Unlocked if it stands.
	Needs LockLevel

	planner        *Planner
	offer          Offer
	level          LockLevel
	now            time.Time
	isolation      isolation
	free           int
	doubtful       int  // the tasks of doubtful dependencies, running or planned
	suspectsBarred bool // one is running or planned, or waits for slow tasks or for the end of a rest

	next         frontier[candidate]
	turns        []*turn // those that were given a slot
	scratch      walk
	budgets      map[*dependency]*budget
	scopeBudgets map[guard.Scope]*budget
	byDependency map[string]int // tasks running on any worker, at the level Counted
	byTenant     map[string]int // the same
	planned      map[string]int // slots given to each tenant, at that level
	held         []*Group       // to be parked
	refused      []*Group       // whose dependencies are to wait for the shared bulkhead
	sleepers     []*turn        // whose groups are to sleep
}

// A budget is what a plan may still give to one dependency, or to one tenant or type on it.
type budget struct {
	allowance          guard.Allowance
	slots, retries     int
	bulkhead           int // the most slots that a bulkhead would let it have
	given              int
	held               bool // it had no slots from the start
	doubtful, newcomer bool // see sharedBulkhead
	withheld           bool // it had work that a free slot could not take
}

// A candidate is a group that may get one of the next slots.
type candidate struct {
	group *Group
	turn  *turn // nil until the plan reaches the group
}

// A turn is a group's part in a plan.
type turn struct {
	group       *Group
	budget      *budget
	tenantLimit int
	first, last class                 // the tracks that it may use
	accept      func(*task.Lane) bool // the lanes that it may use; nil for all

	scopes   []*budget // of its tenant, and of a type that it probes, if they set limits
	narrowed bool      // its tenant or a type has a hold or a limit
	wakeAt   time.Time // when time alone lifts one of those

	heads  walk  // those that no slot has been given for
	behind int64 // the highest priority that a task behind the other heads may have
	given  int
	long   bool
	floor  int32 // its claims must not run on past tasks of other groups that come first
}

// priority is the highest that the turn's next task may have.
func (t *turn) priority() int64 {
	if h := t.heads.peek(); h != nil {
		return max(int64(h.Priority), t.behind)
	}
	return t.behind
}

// Plan shares out the offer. It changes nothing: see [Planner.Adopt].
func (p *Planner) Plan(offer Offer, fleet Fleet, now time.Time) *Plan {
	is := p.isolation
	if is.state == ranAlone && len(p.ready) > 0 && p.ready[0].priority > is.priority {
		is.state = notIsolating
	}
	is.advance(p.running, now)
	pl := p.plan(offer, fleet, is, now)
	switch {
	case len(pl.Claims) > 0 || pl.Needs != Unlocked:
		return pl
	case is.state == emptied: // no suspect is left, or none may start
		is.state = notIsolating
	case is.rest > 0 && p.running == 0: // there is no other work to rest for
		is.rest = 0
	default:
		return pl
	}
	return p.plan(offer, fleet, is, now)
}

func (p *Planner) plan(offer Offer, fleet Fleet, is isolation, now time.Time) *Plan {
	pl := &Plan{
		planner: p, offer: offer, level: fleet.Level, now: now, isolation: is, free: offer.Free,
		suspectsBarred: p.suspects+is.slowTasks > 0 || is.rest > 0, doubtful: p.shared.running,
	}
	if is.holdsOthers() || len(p.ready) == 0 {
		return pl
	}
	if is.state == emptied {
		pl.free = 1
	}
	if fleet.Level == Counted {
		pl.byDependency, pl.byTenant, pl.planned = map[string]int{}, map[string]int{}, map[string]int{}
		for _, lane := range fleet.Running {
			pl.byDependency[lane.Lane.Dependency] += int(lane.Counts[task.Running])
			pl.byTenant[lane.Lane.Tenant] += int(lane.Counts[task.Running])
		}
	}
	pl.budgets = make(map[*dependency]*budget, min(pl.free, len(p.ready)))
	pl.next.push(candidate{group: p.ready[0].item.groups[0].item}, p.ready[0].order)
	for pl.free > 0 && len(pl.next) > 0 && !pl.refusedEnough() {
		pl.visit(pl.next.pop())
	}
	pl.Claims = make([]Claim, 0, len(pl.turns))
	for _, t := range pl.turns {
		pl.claimFor(t)
	}
	if len(pl.Claims) > 0 {
		pl.addChecks()
	}
	if pl.Needs != Unlocked {
		pl.Claims = nil
	}
	return pl
}

// Adopt records that a plan stands. It parks what the plan found held, and tells the guards what they kept back.
func (p *Planner) Adopt(pl *Plan) {
	p.isolation = pl.isolation
	for dep, b := range pl.budgets {
		dep.bulkhead, dep.probing = b.bulkhead, b.allowance.Probe
		if b.withheld {
			dep.wakeAt, p.wakeAt = b.allowance.Until, duration.Soonest(p.wakeAt, b.allowance.Until)
		}
		switch a := b.allowance; {
		case dep.name == "" || !b.withheld:
		case b.given >= a.Slots || a.Retries == 0:
			p.config.Guards.Withheld(dep.name, a, pl.now)
		case a.Bulkhead && dep.running >= b.bulkhead:
			p.config.Guards.Exceeded(dep.name, guard.ControlBulkhead)
		case a.Cap > 0 && pl.byDependency[dep.name] >= a.Cap:
			p.config.Guards.Exceeded(dep.name, guard.ControlConcurrency)
		}
	}
	if slices.ContainsFunc(pl.Claims, func(c Claim) bool { return c.Limit > 0 && !c.Allowance.Held }) {
		p.workedAt = pl.now
	}
	p.adoptBulkhead(pl)
	for _, t := range pl.sleepers {
		p.sleep(t.group, cmp.Or(duration.Soonest(t.wakeAt, t.budget.allowance.Until), pl.now.Add(defaultSleep)))
	}
	for _, g := range pl.held {
		dep := g.dependency
		if pl.budgets[dep].held {
			dep.parked = true
		} else {
			g.parked, dep.parkedGroups = true, append(dep.parkedGroups, g)
		}
		p.parked[dep] = struct{}{}
		p.reorder(g)
	}
}

// visit gives a slot to the first turn, if it can use one, and puts it back if it may have more tasks.
func (pl *Plan) visit(e entry[candidate]) {
	t := e.item.turn
	if t == nil {
		t = &turn{group: e.item.group}
		if !pl.open(t) {
			return
		}
	}
	if !pl.hasCapacity(t) {
		t.budget.withheld = t.budget.withheld || t.budget.slots <= 0 || !t.narrowed
		return
	}
	if t.priority() == int64(e.priority) { // or else its best tracks are held, and its place is further back
		pl.give(t, e.priority)
		e.running, e.pass = int32(t.group.running+t.given), math.MaxUint64
	}
	if priority := t.priority(); priority > noTask {
		e.priority = int32(priority)
		pl.next.push(candidate{t.group, t}, e.order)
	}
}

// open finds the tracks that the turn may use, and reports whether it can take a slot.
func (pl *Plan) open(t *turn) bool {
	g := t.group
	t.behind, t.last, t.accept, t.tenantLimit = noTask, suspect, pl.offer.Accept, pl.planner.config.TenantLimit(g.tenant)
	if pl.isolation.state == emptied {
		t.first = suspect
	}
	t.heads.begin(t, t.first, t.last)
	if t.heads.peek() == nil {
		pl.expand(g, true)
		return false
	}
	b := pl.budget(g.dependency)
	t.budget = b
	if b.slots > 0 && pl.behindBulkhead(b) {
		pl.expand(g, false)
		pl.refused = append(pl.refused, g)
		return false
	}
	pl.expand(g, b.slots > 0)
	if b.slots > 0 {
		pl.narrow(t)
	}
	t.last = pl.lastClass(t.retries())
	t.heads.begin(t, t.first, t.last)
	if t.heads.peek() != nil && pl.hasCapacity(t) {
		return true
	}
	// Park the group only if the next plan would find it held too, whatever becomes of this plan's claims.
	tenantFull := t.tenantLimit > 0 && max(g.running, pl.byTenant[g.tenant]) >= t.tenantLimit
	tiersHeld := t.heads.peek() == nil && t.first == fresh && pl.offer.Accept == nil
	if t.narrowed && (tiersHeld || slices.ContainsFunc(t.scopes, func(b *budget) bool { return b.held })) {
		pl.sleepers = append(pl.sleepers, t)
		return false
	}
	b.withheld = true
	if b.held || tenantFull || tiersHeld {
		pl.held = append(pl.held, g)
	}
	return false
}

// lastClass is the last class of tracks that may be used while that many retries are allowed.
func (pl *Plan) lastClass(retries int) class {
	switch {
	case retries <= 0:
		return fresh
	case pl.suspectsBarred:
		return retry
	}
	return suspect
}

// expand adds to the frontier the groups that may come after g. It leaves out those of g's dependency unless siblings is set.
func (pl *Plan) expand(g *Group, siblings bool) {
	dep := g.dependency
	if siblings {
		for _, child := range dep.groups.children(g.position) {
			pl.next.push(candidate{group: child.item}, child.order)
		}
	}
	if g.position == 1 {
		for _, child := range pl.planner.ready.children(dep.position) {
			pl.next.push(candidate{group: child.item.groups[0].item}, child.order)
		}
	}
}

// give gives the turn a slot for a task of the priority, or a long turn.
func (pl *Plan) give(t *turn, priority int32) {
	slots, g := 1, t.group
	if t.given == 0 {
		pl.turns = append(pl.turns, t)
		t.long = g.contiguous && pl.planner.readyGroups > 2*max(pl.offer.Slots, pl.offer.Free)
		if t.long {
			slots = longTurn
		}
	}
	t.floor = math.MinInt32
	if len(pl.next) > 0 {
		t.floor = int32(min(int64(priority), int64(pl.next.peek().priority)+1))
	}
	for ; slots > 0 && pl.free > 0 && pl.hasCapacity(t) && t.priority() == int64(priority); slots-- {
		if h := t.heads.peek(); h != nil && h.Priority == priority {
			t.behind = max(t.behind, int64(h.Priority)-h.Gap)
			t.heads.skip()
		}
		t.given++
		t.budget.given++
		t.spend(1, 0)
		pl.free--
		if t.budget.doubtful {
			pl.doubtful++
		}
		if pl.planned != nil {
			pl.planned[g.tenant]++
		}
	}
}

// budget asks the dependency's guards, once for each plan.
func (pl *Plan) budget(dep *dependency) *budget {
	if b := pl.budgets[dep]; b != nil {
		return b
	}
	p, a := pl.planner, guard.Allowance{Slots: guard.Unlimited, Retries: guard.Unlimited}
	if dep.name != "" {
		a = p.config.Guards.Allow(dep.name, pl.now)
	}
	if a.Reject != "" {
		a = guard.Allowance{Slots: guard.Unlimited, Retries: guard.Unlimited, Reject: a.Reject, Held: true}
	}
	// With no other work left, probes that overlap would keep a drain from ever ending.
	if a.Probe && len(p.contenders) == 0 && p.heldTooLong(dep, pl.now) {
		a = guard.Allowance{Held: true}
	}
	b := &budget{allowance: a, slots: a.Slots, retries: a.Retries, bulkhead: pl.bulkheadOf(dep)}
	pl.judge(dep, b)
	if a.Cap > 0 {
		b.slots = min(b.slots, a.Cap-max(dep.running, pl.byDependency[dep.name]))
	}
	if a.Bulkhead {
		b.slots = min(b.slots, b.bulkhead-dep.running)
	}
	b.held, pl.budgets[dep] = b.slots <= 0, b
	return b
}

func (pl *Plan) hasCapacity(t *turn) bool {
	g := t.group
	return t.slots() > 0 && !pl.behindBulkhead(t.budget) && (t.tenantLimit == 0 || max(g.running+t.given, pl.byTenant[g.tenant]+pl.planned[g.tenant]) < t.tenantLimit)
}
