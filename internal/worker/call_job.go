package worker

import (
	"context"
	"time"

	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/pace"
	"github.com/weirqueue/weir/internal/task"
)

const (
	// A handler waits this long for capacity under a limit, since a deferral repeats all that it has done so far.
	capacityWait = time.Second
	capacityPoll = 20 * time.Millisecond
	// longestHoldDeferral brings a deferred task back soon after a hold that is lifted early.
	longestHoldDeferral = time.Minute
)

// inJob makes the call for a handler. The queue is the one layer that retries.
func (c *Call[T]) inJob(ctx context.Context, j *Job) (value T, err error) {
	var ticket guard.Ticket
	var refused *guard.RefusedError
	if own, covered := j.covers(c.Dependency); covered && c.Guards == j.Guards() {
		// The job's own ticket covers the call, and the job's outcome is its result.
		refused = c.Guards.Set.Recheck(own, j.Node().Now())
	} else {
		ticket, refused = c.awaitCapacity(ctx, guard.ScopeOf(&j.Task.Lane), j.Task.Tries() > 0)
	}
	if refused != nil {
		return value, deferral(refused, j.Node().Now())
	}
	if value, err = c.attempt(ctx, ticket, 0); err == nil {
		j.noteAnswer(c.Dependency)
	}
	return value, err
}

func (c *Call[T]) awaitCapacity(ctx context.Context, scope guard.Scope, retry bool) (guard.Ticket, *guard.RefusedError) {
	maxWait := capacityWait
	if deadline, ok := ctx.Deadline(); ok {
		maxWait = min(maxWait, time.Until(deadline)/2) // timing out would cost an attempt
	}
	for giveUp := time.Now().Add(maxWait); ; {
		ticket, refused := c.try(scope, retry)
		if refused == nil || refused.Held {
			return ticket, refused
		}
		wait := capacityPoll
		if refused.Control == guard.ControlRate || refused.Control == guard.ControlBudget {
			wait = refused.Until.Sub(c.Guards.node.Now())
		}
		if wait > time.Until(giveUp) || pace.Sleep(ctx, wait) != nil {
			return ticket, refused
		}
	}
}

// deferral turns a refusal into the outcome of its task. Where the end of a hold is
// not known, the task backs off, so that thousands do not return for each probe.
func deferral(refused *guard.RefusedError, now time.Time) error {
	if refused.Final {
		return &OutcomeError{Outcome: task.Outcome{Kind: task.KindRejected, Error: refused.Reason}, Err: refused}
	}
	snooze := &task.VerdictError{Ruling: task.Snooze, Err: refused}
	if refused.Held && refused.Control != guard.ControlOutage && !refused.Until.IsZero() {
		snooze.Delay = min(refused.Until.Sub(now), longestHoldDeferral)
	}
	return snooze
}
