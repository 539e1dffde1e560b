package worker

import (
	"context"
	"fmt"
	"time"

	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/ratelimit"
	"github.com/weirqueue/weir/internal/task"
)

// A settlement is what became of a job's outcome: the state that was committed, or why none was.
type settlement struct {
	state task.State
	err   error
}

// tell passes the first settlement of a job to whoever waits for it.
func (j *Job) tell(r settlement) {
	if j.recorded != nil {
		select {
		case j.recorded <- r:
		default:
		}
	}
}

// FinishOwn ends a lease's attempt as [Job.Finish] does, and returns its job for [Remote.Await].
// It does no I/O, and returns nil unless this server holds the lease.
func (r *Remote) FinishOwn(token string, output []byte, err error, quotas []ratelimit.Reading) *Job {
	l := r.take(token)
	if l == nil {
		return nil
	}
	l.Job.learnRemote(quotas, l.Job.Node().Now())
	if !l.Job.Finish(output, err) {
		return nil
	}
	return l.Job
}

// FinishVisiting is [Remote.FinishOwn] for a lease that another server gave.
func (r *Remote) FinishVisiting(ctx context.Context, token string, output []byte, failure error, quotas []ratelimit.Reading) (*Job, error) {
	j, err := r.findVisit(ctx, token, true)
	if err != nil {
		return nil, err
	}
	lane, own := &j.Task.Lane, j.Task.OwnDependency()
	if failure != nil && (lane.Dependency != "" || j.usesSteps()) {
		if err := r.worker.guards.load(ctx, j.Node().Store, 0); err != nil {
			return nil, err
		}
	}
	result, _ := j.conclude(output, failure)
	if at := j.outcome.StoppedAt; at != nil && at.Dependency != own {
		result.Heard = at.Dependency // as the step ended
	} else if own != "" {
		j.outcome.Excused = j.hear(own, j.Task.StartedAt, &result) || j.outcome.Excused
	}
	if lane.Dependency != "" || failure != nil { // a failure may be that of a step with a dependency
		if err := saveNote(ctx, j.Node(), j.Task, noteEnded, leaseNote{At: j.endedAt, Result: result, Quotas: quotas}); err != nil {
			return nil, err
		}
	}
	r.worker.jobs.finish(j)
	r.worker.Nudge()
	return j, nil
}

// Await waits until a finished job's outcome is committed, and returns its task's new state.
func (r *Remote) Await(ctx context.Context, j *Job) (task.State, error) {
	select {
	case got := <-j.recorded:
		return got.state, got.err
	case <-ctx.Done():
		return 0, fmt.Errorf("the outcome is not yet recorded: %w", context.Cause(ctx))
	case <-r.gone:
		j.tell(settlement{err: fmt.Errorf("the outcome was not recorded: %w", ErrStopped)})
		got := <-j.recorded
		return got.state, got.err
	}
}

// learnRemote takes in the quotas that a remote worker passed on, of a call under the job's own ticket.
func (j *Job) learnRemote(quotas []ratelimit.Reading, at time.Time) {
	if len(quotas) == 0 {
		return
	}
	j.mu.Lock()
	ticket := j.ticket
	j.mu.Unlock()
	j.Guards().Set.Learn(ticket, quotas, !j.learner.told.Swap(true), at)
}

func (j *Job) usesSteps() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.steps != nil
}

// foreignCall describes a call of the job whose ticket another server holds.
func (j *Job) foreignCall(dependency string, began time.Time) guard.ForeignCall {
	scope := guard.ScopeOf(&j.Task.Lane)
	scope.Dependency = dependency
	return guard.ForeignCall{Scope: scope, Began: began, Retry: j.Task.Tries() > 0}
}

// hear tells this server's guards how such a call ended. The holder learns of it too late to excuse the task.
func (j *Job) hear(dependency string, began time.Time, result *guard.Result) (excused bool) {
	return j.Guards().Set.Hear(j.foreignCall(dependency, began), result, j.Node().Now())
}
