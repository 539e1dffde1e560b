package worker

import (
	"time"

	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/task"
)

// admit makes a job of each claimed task. Those that may not run after all get their outcome at once.
func (d *dispatcher) admit(c *commit) {
	now, total := d.node.Now(), 0
	for _, tasks := range c.written.Claimed {
		total += len(tasks)
	}
	c.jobs = make([]*Job, 0, total)
	for i, tasks := range c.written.Claimed {
		claim := &c.claims[i]
		dependency := claim.Heads[0].Lane.Dependency
		var current guard.Allowance // a hold may have begun since the plan
		if len(tasks) > 0 && dependency != "" && !claim.Allowance.Held {
			current = d.guards.Set.Allow(dependency, now)
		}
		for _, t := range tasks {
			// Jobs share no allocation, or a slow one would keep the others' payloads and results in memory.
			j := &Job{Task: t, stored: t, worker: d.Worker, parent: d.parent, group: claim.Group}
			c.jobs = append(c.jobs, j)
			expiry, late := task.Expired(t, d.node.MaxAge(t.Lane.Queue), now)
			scope := guard.ScopeOf(&t.Lane)
			nowHeld := current.Held || (current.PerTenant || current.HeldTypes != nil) && d.guards.Set.AllowScope(scope, now).Held
			switch {
			case late:
				j.outcome = expiry
			case claim.Allowance.Reject != "":
				j.outcome = task.Outcome{Kind: task.KindRejected, Error: claim.Allowance.Reject}
			case nowHeld || d.stopping() || d.guards.Paused(t.Lane.Queue), !d.config.ForRemote && !d.planner.MayStart(t, now):
				j.outcome = task.Outcome{Kind: task.KindReleased}
			case dependency != "":
				j.ticket, j.guarded = d.guards.Set.Admit(scope, t.Seq, t.Cost(), t.Tries() > 0, now)
				if !j.guarded {
					j.outcome = task.Outcome{Kind: task.KindReleased}
				}
			}
		}
	}
}

// start hands the committed jobs to the runner.
func (d *dispatcher) start(c *commit) {
	for i, tasks := range c.written.Claimed {
		d.planner.Claimed(&c.claims[i], tasks, c.written.Heads[i])
	}
	now, clock := d.node.Now(), time.Now()
	runnable := c.jobs[:0]
	fenced := d.session.name.Load() == nil // the lease ran out during the commit, so nothing would stop them
	for _, j := range c.jobs {
		if fenced || c.locked && d.guards.Set.Recheck(j.ticket, now) != nil { // or a hold began during the commit
			d.guards.Set.End(j.ticket, guard.Unstarted, now)
			j.outcome = task.Outcome{Kind: task.KindReleased}
		}
		if j.outcome.Kind != "" {
			j.endedAt, d.ended = now, append(d.ended, j)
			continue
		}
		j.Task.StartedAt = now // the claim may have waited for a lock
		j.setDeadline(now, clock)
		if j.Task.RunState.Detour != nil {
			j.reserveTicket()
		}
		d.planner.Started(j.group, j.Task)
		runnable = append(runnable, j)
	}
	if len(runnable) == 0 {
		return
	}
	if d.busy == 0 {
		d.checkAt = clock.Add(checkEvery)
	}
	d.busy, d.started = d.busy+len(runnable), len(runnable)
	d.node.Events.Started(d.parent, lists.Map(runnable, func(j *Job) *task.Task { return j.Task }))
	d.node.Events.Outbox.KeepPace()
	d.jobs.start(runnable)
	c.offer.Start(runnable)
}

// setDeadline counts on the process's own clock, which does not jump.
func (j *Job) setDeadline(now, clock time.Time) {
	limit := j.Task.Timeout
	if deadline := j.Task.Deadline(); !deadline.IsZero() && deadline.Sub(now) < limit {
		limit, j.cutShort = deadline.Sub(now), true
	}
	j.began, j.deadline = clock, clock.Add(limit)
}
