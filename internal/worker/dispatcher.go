package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/pace"
	"github.com/weirqueue/weir/internal/planner"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// A dispatcher is the one goroutine that claims and settles.
type dispatcher struct {
	*Worker
	runner  Runner
	parent  context.Context // of every job
	working context.Context // ends when claiming must stop
	planner *planner.Planner
	timer   *time.Timer
	lease   time.Duration

	round   int64
	busy    int    // jobs started and not yet collected
	started int    // jobs started by the last cycle
	ended   []*Job // collected and not yet settled
	buffers [2][]task.Change
	worked  store.ActivityCounts

	view

	checkAt            time.Time // when to compare the running jobs with the store
	commitUnknownUntil time.Time // a claim may have been committed without our knowing
	drain              drain
}

func newDispatcher(working context.Context, w *Worker, runner Runner) *dispatcher {
	rules := planner.Config{
		Guards: w.guards.Set, NewestFirst: w.config.Newest, MaxWait: w.config.maxWait(),
		TenantLimit: func(tenant string) int { return w.node.Shared().TenantLimit(tenant) },
	}
	return &dispatcher{
		Worker: w, runner: runner, parent: context.WithoutCancel(working), working: working,
		planner: planner.New(rules), timer: time.NewTimer(pollEvery), lease: w.session.Lease(),
	}
}

func (d *dispatcher) stopping() bool { return d.working.Err() != nil }

// run cycles until the work is done. It rides out failures of the store, for as
// long as a drain may wait or, otherwise, until ctx ends.
func (d *dispatcher) run(ctx context.Context) error {
	defer d.timer.Stop()
	pause := task.Backoff{Base: 50 * time.Millisecond, Cap: 2 * time.Second, FullJitter: true}
	var failingSince time.Time
	for failures := 0; ; {
		done, err := d.runOnce(ctx)
		if done {
			return nil
		}
		if err == nil {
			if failures > 0 {
				d.node.Settings.Log.InfoContext(ctx, "the store is back")
			}
			failures = 0
			continue
		}
		if d.stopping() && d.busy+len(d.ended) == 0 {
			return nil
		}
		failures++
		if failures == 1 {
			failingSince = time.Now()
			d.node.Settings.Log.WarnContext(ctx, "the store failed; trying again", "error", err)
		}
		givenUp := d.givesUp(err, time.Since(failingSince))
		if givenUp || errors.Is(err, store.ErrClosed) || pace.Sleep(ctx, task.BackoffDelay(pause, failures, time.Now().UnixNano())) != nil {
			return fmt.Errorf("working the store, with %d attempts not yet recorded: %w", d.busy+len(d.ended), err)
		}
	}
}

// givesUp reports whether a drain has waited long enough for a store that fails with err.
func (d *dispatcher) givesUp(err error, failingFor time.Duration) bool {
	maxWait := d.config.MaxWait
	if _, gone := errors.AsType[store.GoneError](err); gone {
		maxWait = 0
	}
	return d.config.Drain && maxWait >= 0 && d.busy == 0 && failingFor > max(maxWait, unwindTime)
}

// runOnce does one cycle, or waits for a reason to.
func (d *dispatcher) runOnce(ctx context.Context) (done bool, err error) {
	d.collect()
	if err := d.check(ctx); err != nil {
		return false, err
	}
	// The first refresh may find tasks that fell due while no one ran, and the second queues them in their places.
	for i := 0; i < 2 && !d.stopping(); i++ {
		if err := d.refreshHeads(ctx); err != nil {
			return false, err
		}
		if !duration.Due(d.nextPromotion(), d.refreshedAt) {
			break
		}
	}
	wrote, err := d.cycle(ctx)
	d.isolating.Store(d.planner.Isolating())
	if wrote || err != nil || d.queuing() {
		return false, err
	}
	if d.maybeStale && !d.stopping() {
		d.stale = true
		return false, nil
	}
	if d.busy+len(d.ended) == 0 {
		if d.stopping() {
			return true, nil
		}
		if d.config.Drain {
			if done, err := d.drained(ctx); done || err != nil {
				return done, err
			}
		}
	}
	return false, d.wait(ctx)
}

// collect takes in the jobs that have finished, and frees their slots.
func (d *dispatcher) collect() {
	if d.started > 1 {
		pace.Gather(d.jobs.uncollected, d.busy)
	}
	had := len(d.ended)
	d.started, d.ended = 0, d.jobs.collect(d.ended)
	for _, j := range d.ended[had:] {
		if j.visiting {
			continue
		}
		d.busy--
		j.noteChildren()
		d.planner.Finished(j.group, j.Task, j.outcome.Kind == task.KindSucceeded)
	}
}

// wait returns when there may be something to do.
func (d *dispatcher) wait(ctx context.Context) error {
	pause := checkEvery
	if !d.stopping() {
		if skipper, ok := d.node.Store.(store.Skipper); ok && d.busy == 0 && d.config.Drain && d.drain.delivered == nil && !d.stale && !d.needsReload && len(d.wake) == 0 {
			if at := duration.Soonest(duration.Soonest(d.heads.NextDue, d.heads.NextRecheck), d.planner.WakeAt()); !at.IsZero() {
				skipper.SkipTo(at)
				d.refreshedAt, d.reloadedAt = time.Time{}, time.Time{}
				return nil
			}
		}
		pause = duration.Soonest(d.nextRefresh(), d.planner.WakeAt()).Sub(d.node.Now())
	}
	if d.busy > 0 {
		pause = min(pause, time.Until(d.checkAt))
	}
	if len(d.ended) > 0 {
		pause = min(pause, heldRetry)
	}
	d.timer.Reset(min(pause, pollEvery)) // the clock may have been set back just now
	select {
	case <-d.nudge:
	case <-d.wake:
		d.stale = true
	case <-d.drain.delivered:
		d.drain.delivered = nil
	case <-d.timer.C:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}
