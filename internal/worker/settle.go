package worker

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/activity"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

const (
	// checkEvery is how soon a running job learns that it was cancelled or lost.
	checkEvery = 200 * time.Millisecond
	// stuckAfter is how long a handler may outlive its context before it is shown as stuck.
	stuckAfter = time.Second
	// heldRetry is how often to try settling a task that a user's transaction holds.
	heldRetry = 50 * time.Millisecond
)

// takeEnded returns the ended jobs, in order of seq since a store writes
// neighbours together. It leaves those that a user's open transaction holds.
func (d *dispatcher) takeEnded(ctx context.Context) (ended []*Job, err error) {
	if err := d.logs.flushEnded(ctx, d.ended); err != nil {
		return nil, err
	}
	var held []*Job
	if slices.ContainsFunc(d.ended, func(j *Job) bool { return j.completionUnknown() || j.asParent.inUserTx.Load() }) {
		if held, err = d.settleUserTxs(ctx); err != nil {
			return nil, err
		}
	}
	ended, d.ended = d.ended, held
	slices.SortFunc(ended, func(a, b *Job) int { return cmp.Compare(a.Task.Seq, b.Task.Seq) })
	// A remote worker may settle twice at once, and a commit changes each task once.
	var previous int64
	return slices.DeleteFunc(ended, func(j *Job) bool {
		repeat := j.Task.Seq == previous
		if previous = j.Task.Seq; repeat {
			d.ended = append(d.ended, j)
		}
		return repeat
	}), nil
}

// completionUnknown reports whether the transaction in which the handler completed its task is yet to be seen committed.
func (j *Job) completionUnknown() bool {
	return j.inUserTx.Load() && !j.stored.Flags.Has(task.Completed)
}

// mayBeHeld reports whether a transaction of the handler may still be open, and hold the task.
func (j *Job) mayBeHeld() bool {
	return j.completionUnknown() || j.contended && j.asParent.inUserTx.Load()
}

// settleUserTxs settles alone each job whose transaction may still be open, so that it holds up no other.
func (d *dispatcher) settleUserTxs(ctx context.Context) (held []*Job, err error) {
	if err := d.reread(ctx, d.ended); err != nil {
		return nil, err
	}
	var rest []*Job
	for _, j := range d.ended {
		if !j.mayBeHeld() || err != nil {
			rest = append(rest, j)
			continue
		}
		if j.outcome.Kind == task.KindSucceeded && j.completionUnknown() {
			j.outcome = task.Outcome{Kind: task.KindFailed, Error: "the transaction that completed the task did not commit"}
		}
		var w store.Write
		d.addSettlements(&w, []*Job{j})
		switch _, err = d.node.Store.Write(ctx, &w); {
		case err == nil:
			d.settled(&w, []*Job{j})
		case store.Contended(err):
			held, err = append(held, j), nil
		default:
			rest = append(rest, j)
		}
	}
	d.ended = rest
	if err != nil {
		d.ended = append(d.ended, held...)
	}
	return held, err
}

func (d *dispatcher) addSettlements(w *store.Write, jobs []*Job) {
	for _, j := range jobs {
		if change, ok := d.node.Apply(j.stored, j.outcome, j.endedAt); ok {
			w.Changes, j.next = append(w.Changes, change), change.To.State
			if j.next == task.Blocked || j.outcome.Wait.NeedsRecheck() {
				w.Rechecks = append(w.Rechecks, store.RecheckPut{At: store.AtOnce, Task: j.Task})
			}
			if j.log != nil {
				w.Logs = append(w.Logs, d.logs.rest(j.log))
			}
		}
	}
	if len(jobs) > 0 {
		activity.CountChanges(w, d.node.Now())
	}
}

// settled follows the commit of w, which has the jobs' settlements.
func (d *dispatcher) settled(w *store.Write, jobs []*Job) {
	for _, bucket := range w.Activity {
		d.worked.Add(bucket.ActivityCounts)
	}
	for i := range w.Changes {
		if c := &w.Changes[i]; c.To.State == task.DeadLettered {
			d.node.Settings.Log.WarnContext(d.parent, "task dead-lettered", "id", c.Task.ID(), "type", c.Task.Lane.Type, "error", c.To.RunState.Error)
		}
	}
	d.node.Events.Changed(d.parent, w.Changes)
	for _, j := range jobs {
		if j.outcome.Kind == task.KindReleased {
			d.planner.HandedBack(j.Task)
			d.needsReload = true // for whatever made it release the task
		}
		j.tell(settlement{state: j.next})
	}
}

// reread compares jobs with the store. It aborts those that were cancelled, and
// lets go of those that are no longer ours.
func (d *dispatcher) reread(ctx context.Context, jobs []*Job) error {
	seqs, detail := make([]int64, len(jobs)), store.Brief
	for i, j := range jobs {
		seqs[i] = j.Task.Seq
		if j.inUserTx.Load() {
			detail = store.Full // for the result
		}
	}
	current, err := lookup.BySeq(ctx, d.node.Store, seqs, detail)
	isLost := func(j *Job) bool { return current[j.Task.Seq] == nil || !current[j.Task.Seq].SameAttempt(j.Task) }
	if err == nil && slices.ContainsFunc(jobs, func(j *Job) bool { return isLost(j) && slices.Contains(d.ended, j) }) {
		// A settlement can be visible before it is durable. If the job were forgotten and a
		// failover then undid the settlement, the task would run again with no trace in its history.
		err = d.node.Store.Atomically(ctx, store.LockTasks, func(tx store.Tx) (err error) {
			current, err = lookup.BySeq(ctx, tx, seqs, detail)
			return err
		})
	}
	if err != nil {
		return err
	}
	lost := map[*Job]bool{}
	for _, j := range jobs {
		t := current[j.Task.Seq]
		if isLost(j) {
			lost[j] = true
			j.lost.Store(true)
			j.abort(ErrNotOwner)
			j.tell(settlement{err: ErrNotOwner})
			if t != nil && t.State.Finished() { // perhaps by a commit of ours whose answer was lost
				d.node.Events.FoundEnded(t)
			}
			continue
		}
		// A handler may have completed its task after the detail was chosen. The next look then reads its result.
		if detail == store.Full || t.Flags != j.stored.Flags && !t.Flags.Has(task.Completed) {
			j.stored = new(*j.Task)
			j.stored.Flags, j.stored.Result = t.Flags, t.Result
		}
		if t.Flags.Has(task.CancelRequested) {
			j.abort(errCancelled)
		}
	}
	d.ended = slices.DeleteFunc(d.ended, func(j *Job) bool { return lost[j] })
	return nil
}

// check looks, now and then, for what others have done to our running tasks.
func (d *dispatcher) check(ctx context.Context) error {
	if d.busy == 0 && d.commitUnknownUntil.IsZero() || time.Now().Before(d.checkAt) {
		return nil
	}
	if err := d.releaseUnknown(ctx); err != nil {
		return err
	}
	young := time.Now().Add(-checkEvery / 2) // most will have ended by the next check
	if running := slices.DeleteFunc(d.jobs.running(), func(j *Job) bool { return j.began.After(young) }); len(running) > 0 {
		if err := d.reread(ctx, running); err != nil {
			return err
		}
		if err := d.flagStuck(ctx, running); err != nil {
			return err
		}
	}
	d.checkAt = time.Now().Add(checkEvery)
	return nil
}

// flagStuck marks the jobs whose handlers ignore their context. They stay
// running, so they count against limits and no retry overlaps them.
func (d *dispatcher) flagStuck(ctx context.Context, running []*Job) error {
	for _, j := range running {
		if j.stored.Flags.Has(task.Stuck) || j.overdue() < stuckAfter+j.noticeDelay+j.cleanUpTime() {
			continue
		}
		change := task.Flag(j.stored, task.Stuck)
		_, err := d.node.Store.Write(ctx, &store.Write{Changes: []task.Change{change}})
		if store.Contended(err) {
			continue
		} else if err != nil {
			return err
		}
		j.stored = new(*j.stored)
		j.stored.Status = change.To
		d.node.Settings.Log.WarnContext(ctx, "task is stuck: its handler ignores its context", "id", j.Task.ID(), "type", j.Task.Lane.Type)
	}
	return nil
}

// releaseUnknown gives back the tasks that a claim took although it seemed to fail.
// Once a stop has left leases behind, it cannot tell their tasks from those, and does nothing.
func (d *dispatcher) releaseUnknown(ctx context.Context) error {
	name := d.session.name.Load()
	if d.commitUnknownUntil.IsZero() || name == nil || d.leftLeases.Load() {
		return nil
	}
	type attempt struct{ seq, round int64 }
	known := map[attempt]bool{}
	for _, j := range append(d.jobs.all(), d.ended...) {
		known[attempt{j.Task.Seq, j.Task.Round}] = true
	}
	for page, err := range lookup.Pages(ctx, d.node.Store, store.Query{States: []task.State{task.Running}, Worker: *name}) {
		if err != nil {
			return err
		}
		for _, t := range page {
			if !known[attempt{t.Seq, t.Round}] {
				d.ended = append(d.ended, &Job{Task: t, stored: t, outcome: task.Outcome{Kind: task.KindReleased}, endedAt: d.node.Now()})
			}
		}
	}
	if time.Now().After(d.commitUnknownUntil) {
		d.commitUnknownUntil = time.Time{}
	}
	return nil
}
