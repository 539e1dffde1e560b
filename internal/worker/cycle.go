package worker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/planner"
	"github.com/weirqueue/weir/internal/store"
)

const (
	// commitUnknownFor is how long after a failed claim its commit could still land.
	commitUnknownFor = time.Minute
	// Below worthSplitting tasks, a second commit costs what it saves.
	worthSplitting = 128
)

// A commit is the settlements and claims of one transaction, and what came of them.
type commit struct {
	ended  []*Job
	owner  store.Owner
	since  store.Cursor
	offers []Offer
	offer  *Offer
	claims []planner.Claim
	locked bool // its jobs were admitted before the commit

	write   store.Write
	written store.Written
	err     error
	jobs    []*Job
}

// cycle settles what has ended and claims for the free slots, in one commit.
// It reports whether there was anything to write.
func (d *dispatcher) cycle(ctx context.Context) (wrote bool, err error) {
	c := &commit{since: d.heads.Cursor, offers: d.runner.Offers(d.busy, d.stopping())}
	if name := d.session.name.Load(); name != nil && !d.stopping() && !d.queuing() && d.Fault() == "" && !holds(d.config.Paused) {
		d.round++
		c.owner = store.Owner{Worker: *name, Round: d.round}
	} else {
		c.offers = nil
	}
	if c.ended, err = d.takeEnded(ctx); err != nil {
		return false, err
	}
	d.guards.Set.CheckIn(d.node.Now())
	parts := []*commit{c}
	switch {
	case d.plan(c, planner.Fleet{}) != planner.Unlocked || d.guards.Set.Dirty():
		d.prepare(c, 0)
		c.err = d.guards.Locked(ctx, func(tx store.Tx) error { return d.commitLocked(ctx, tx, c) })
	case len(c.ended)+len(c.claims) == 0:
		return false, nil
	default:
		if d.node.Store.ManyWriters() {
			parts = c.halves()
		}
		d.commitUnlocked(ctx, parts)
	}
	woken, woke := d.woken(), false
	for _, c := range parts {
		wrote = wrote || len(c.ended)+len(c.claims) > 0 || c.err != nil
		if c.err != nil {
			err = errors.Join(err, d.undo(ctx, c))
			continue
		}
		woke = woke || c.written.Woke
		d.settled(&c.write, c.ended)
		d.start(c)
		clear(c.write.Changes) // an idle worker must not keep their payloads
	}
	if c.err != nil {
		c.written.Queue = store.QueueHeads{}
	}
	d.useArrivals(c.written.Queue, woken) // last, as a claim may have found a track empty before they came
	if woke {
		d.heads.NextRecheck = store.AtOnce
	}
	return wrote, err
}

// halves splits a large commit in two, each of which stands by itself.
func (c *commit) halves() []*commit {
	wanted := 0
	for i := range c.claims {
		wanted += c.claims[i].Limit
	}
	if max(wanted, len(c.ended)) < worthSplitting {
		return []*commit{c}
	}
	other, half := *c, len(c.ended)/2
	c.ended, other.ended = c.ended[:half], c.ended[half:]
	claims := c.claims
	c.claims, other.claims = nil, nil
	for left := wanted / 2; len(claims) > 0; claims = claims[1:] {
		first, second := claims[0], claims[0]
		first.Limit = min(first.Limit, left)
		left, second.Limit = left-first.Limit, second.Limit-first.Limit
		if first.Limit > 0 || claims[0].Limit == 0 {
			c.claims = append(c.claims, first)
		}
		if second.Limit > 0 {
			other.claims = append(other.claims, second)
		}
	}
	return []*commit{c, &other}
}

// prepare decides c's settlements. Each of a cycle's parts has a buffer for them.
func (d *dispatcher) prepare(c *commit, part int) {
	clear(d.buffers[part])
	c.write.Changes = d.buffers[part][:0]
	d.addSettlements(&c.write, c.ended)
	d.buffers[part] = c.write.Changes
}

// plan picks the claims for the first offer that has any, or returns the lock level that this needs.
func (d *dispatcher) plan(c *commit, fleet planner.Fleet) planner.LockLevel {
	c.claims, c.owner.At = nil, d.node.Now()
	d.planner.Advance(c.owner.At)
	for i := 0; i < len(c.offers) && len(c.claims) == 0; i++ {
		plan := d.planner.Plan(c.offers[i].Offer, fleet, c.owner.At)
		if plan.Needs != planner.Unlocked {
			return plan.Needs
		}
		d.planner.Adopt(plan)
		c.offer, c.claims = &c.offers[i], plan.Claims
	}
	return planner.Unlocked
}

// commitUnlocked is the common cycle, in which no shared state is spent.
func (d *dispatcher) commitUnlocked(ctx context.Context, parts []*commit) {
	for i, c := range parts {
		d.prepare(c, i)
	}
	send := func(c *commit) { c.err = c.send(ctx, d.node.Store, c.write) }
	var others sync.WaitGroup
	for _, c := range parts[1:] {
		others.Go(func() { send(c) })
	}
	send(parts[0])
	others.Wait()
	for _, c := range parts {
		// A pause that was committed before the claim holds for it too. If that cannot
		// be read, the tasks are ours all the same, and the next refresh will say why.
		d.needsReload = d.needsReload || c.written.DocVersion > d.heads.DocVersion
		_ = d.guards.catchUp(ctx, c.written.DocVersion)
		if c.err == nil {
			d.admit(c)
		}
	}
}

// commitLocked is the cycle for when limits across all workers apply.
func (d *dispatcher) commitLocked(ctx context.Context, tx store.Tx, c *commit) error {
	c.locked = true
	settlements := c.write
	if d.plan(c, planner.Fleet{Level: planner.Locked}) == planner.Counted {
		if err := c.send(ctx, tx, settlements); err != nil { // first, so that the counts show the freed slots
			return err
		}
		running, err := tx.LaneCounts(ctx, store.LaneQuery{OnlyRunning: true})
		if err != nil {
			return err
		}
		settlements = store.Write{}
		d.plan(c, planner.Fleet{Level: planner.Counted, Running: running})
	}
	if err := c.send(ctx, tx, settlements); err != nil {
		return err
	}
	d.admit(c)
	return nil
}

// send writes w with c's claims.
func (c *commit) send(ctx context.Context, tx store.Tx, w store.Write) (err error) {
	w.Owner, w.Since, w.Claims = c.owner, c.since, make([]store.Claim, len(c.claims))
	for i := range c.claims {
		w.Claims[i] = c.claims[i].Claim
	}
	if len(w.Changes)+len(w.Claims) > 0 {
		c.written, err = tx.Write(ctx, &w)
	}
	return err
}

// undo follows a commit that failed. It returns the error unless it has dealt with it.
func (d *dispatcher) undo(ctx context.Context, c *commit) error {
	for _, j := range c.jobs {
		if j.guarded {
			d.guards.Set.End(j.ticket, guard.Unstarted, d.node.Now())
		}
	}
	d.stale, d.needsReload, d.ended = true, true, append(d.ended, c.ended...)
	switch {
	case store.Contended(c.err):
		for _, j := range c.ended {
			j.contended = true
		}
		return d.reread(ctx, d.ended)
	case errors.Is(c.err, store.ErrEvicted):
		d.abortForLostLease()
		return nil
	case len(c.claims) > 0:
		d.commitUnknownUntil, d.checkAt = time.Now().Add(commitUnknownFor), time.Time{}
	}
	return c.err
}
