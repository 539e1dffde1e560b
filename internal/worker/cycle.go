package worker

import (
	"context"
	"errors"
	"time"

	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/ledger"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// doubtFor is how long after a failed claim its commit could still land.
const doubtFor = time.Minute

// An exchange is one cycle's claims, and what came of them.
type exchange struct {
	owner   store.Owner
	offers  []Offer
	offer   *Offer
	claims  []claim
	claimed [][]*task.Task
	jobs    []*Job
	locked  bool // its jobs were admitted before the commit
}

// cycle settles what has ended and claims for the free room, in one commit.
// It reports whether there was anything to write.
func (d *dispatcher) cycle(ctx context.Context) (wrote bool, err error) {
	x := exchange{offers: d.runner.Offers(d.busy, d.stopping())}
	if name := d.session.name.Load(); name != nil && !d.stopping() {
		d.round++
		x.owner = store.Owner{Worker: *name, Round: d.round}
	} else {
		x.offers = nil
	}
	held, err := d.prepareSettlements(ctx)
	if err != nil {
		return false, err
	}
	changes, flows := d.write.Changes, d.write.Flows

	switch need := d.plan(&x, knowledge{}); {
	case need != needNothing || d.guards.Set.Dirty():
		err = d.guards.Locked(ctx, func(tx store.Tx) error { return d.exchangeLocked(ctx, tx, &x) })
	case len(changes)+len(x.claims) > 0:
		err = d.exchange(ctx, &x)
	default:
		d.ended = held
		return false, nil
	}
	d.write.Changes, d.write.Flows = changes, flows
	if err != nil {
		d.ended = append(d.ended, held...)
		return true, d.undo(ctx, &x, err)
	}
	d.settled(&d.write)
	for _, j := range d.ended {
		j.tell(record{state: j.next})
	}
	clear(d.ended)
	d.ended = append(d.ended[:0], held...)
	d.start(&x)
	return len(changes)+len(x.claims) > 0, nil
}

// plan picks the claims for the first offer that has any.
func (d *dispatcher) plan(x *exchange, known knowledge) need {
	x.claims, x.owner.At = nil, d.ledger.Now()
	for i := range x.offers {
		var need need
		x.offer = &x.offers[i]
		if x.claims, need = d.planner.plan(x.offer, known, x.owner.At); need != needNothing || len(x.claims) > 0 {
			return need
		}
	}
	return needNothing
}

// exchange is the common cycle, in which no shared state is spent.
func (d *dispatcher) exchange(ctx context.Context, x *exchange) error {
	written, err := d.send(ctx, d.ledger.Store, x)
	if err != nil {
		return err
	}
	// A pause that was committed before the claim holds for it too. If that cannot
	// be read, the tasks are ours all the same, and the next look will say why.
	if written.DocVersion > d.outlook.DocVersion {
		d.stale = true
		_ = d.guards.catchUp(ctx, written.DocVersion)
	}
	d.admit(x)
	return nil
}

// exchangeLocked is the cycle for when limits across all workers apply.
func (d *dispatcher) exchangeLocked(ctx context.Context, tx store.Tx, x *exchange) error {
	x.locked = true
	known := knowledge{locked: true}
	if d.plan(x, known) == needCounts {
		if _, err := d.send(ctx, tx, x); err != nil { // settle first, so that the counts show the room
			return err
		}
		d.write.Changes, d.write.Flows = nil, nil
		running, err := tx.Census(ctx, store.CensusQuery{OnlyRunning: true})
		if err != nil {
			return err
		}
		known.count(running)
		d.plan(x, known)
	}
	if _, err := d.send(ctx, tx, x); err != nil {
		return err
	}
	d.admit(x)
	return nil
}

func (d *dispatcher) send(ctx context.Context, tx store.Tx, x *exchange) (store.Written, error) {
	d.write.Owner, d.write.Claims = x.owner, d.write.Claims[:0]
	for _, c := range x.claims {
		d.write.Claims = append(d.write.Claims, c.Claim)
	}
	if len(d.write.Changes)+len(x.claims) == 0 {
		return store.Written{}, nil
	}
	written, err := tx.Write(ctx, &d.write)
	x.claimed = written.Claimed
	return written, err
}

// admit makes a job of each claimed task. Those that may not run after all get their outcome at once.
func (d *dispatcher) admit(x *exchange) {
	now, total := d.ledger.Now(), 0
	for _, tasks := range x.claimed {
		total += len(tasks)
	}
	slab := make([]Job, total)
	x.jobs = make([]*Job, 0, total)
	for i, tasks := range x.claimed {
		c := &x.claims[i]
		dependency := c.group.dependency.name
		heldSince := dependency != "" && !c.allowance.Held && d.guards.Set.Allow(dependency, now).Held
		for _, t := range tasks {
			j := &slab[len(x.jobs)]
			j.Task, j.stored, j.worker, j.parent, j.group = t, t, d.Worker, d.parent, c.group
			x.jobs = append(x.jobs, j)
			expiry, late := task.Expired(t, d.ledger.MaxAge(t.Lane.Queue), now)
			switch {
			case late:
				j.outcome = expiry
			case c.allowance.Reject != "":
				j.outcome = task.Outcome{Kind: task.KindRejected, Error: c.allowance.Reject}
			case heldSince || d.stopping() || d.guards.Paused(t.Lane.Queue):
				j.outcome, d.stale = task.Outcome{Kind: task.KindReleased}, true
			case dependency != "":
				j.ticket, j.guarded = d.guards.Set.Begin(dependency, t.Attempts > 0, now), true
			}
		}
	}
}

// start hands the committed jobs to the runner.
func (d *dispatcher) start(x *exchange) {
	for i, tasks := range x.claimed {
		if d.planner.claimed(&x.claims[i], tasks) {
			d.stale = true
		}
	}
	now, clock := d.ledger.Now(), time.Now()
	runnable := x.jobs[:0]
	fenced := d.session.name.Load() == nil // the lease ran out during the commit, so nothing would stop them
	for _, j := range x.jobs {
		if fenced || x.locked && d.guards.Set.Recheck(j.ticket, now) != nil { // or a hold began during the commit
			d.guards.Set.End(j.ticket, guard.Unstarted, now)
			j.outcome, d.stale = task.Outcome{Kind: task.KindReleased}, true
		}
		if j.outcome.Kind != "" {
			j.endedAt, d.ended = now, append(d.ended, j)
			continue
		}
		j.Task.StartedAt = now // the claim may have waited for a lock
		j.setDeadline(now, clock)
		d.planner.started(j)
		d.ledger.Events.Started(j.Task)
		runnable = append(runnable, j)
	}
	if len(runnable) == 0 {
		return
	}
	if d.busy == 0 {
		d.checkAt = clock.Add(checkEvery)
	}
	d.busy, d.started = d.busy+len(runnable), len(runnable)
	d.jobs.start(runnable)
	x.offer.Start(runnable)
}

// setDeadline counts on the process's own clock, which does not jump.
func (j *Job) setDeadline(now, clock time.Time) {
	limit := j.Task.Timeout
	if deadline := j.Task.Deadline(); !deadline.IsZero() && deadline.Sub(now) < limit {
		limit, j.cut = deadline.Sub(now), true
	}
	j.deadline = clock.Add(limit)
}

// undo follows a cycle that failed. It returns err unless it has dealt with it.
func (d *dispatcher) undo(ctx context.Context, x *exchange, err error) error {
	for _, j := range x.jobs {
		if j.guarded {
			d.guards.Set.End(j.ticket, guard.Unstarted, d.ledger.Now())
		}
	}
	d.stale = true
	switch {
	case ledger.Contended(err):
		return d.reread(ctx, d.ended)
	case errors.Is(err, store.ErrEvicted):
		d.fenceOff()
		return nil
	case len(x.claims) > 0:
		d.doubtUntil, d.checkAt = time.Now().Add(doubtFor), time.Time{}
	}
	return err
}
