package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/machine"
	"github.com/weirqueue/weir/internal/mask"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/planner"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// Why a job's context ends, besides its timeout.
var (
	errCancelled   = errors.New("the task was cancelled")
	errInterrupted = errors.New("interrupted: its worker was stopped")
	errLeaseLost   = errors.New("interrupted: its worker could not reach the store")
)

// An OutcomeError is how something other than a handler's own error says how
// an attempt ended: a panic, a remote worker's crash, an open breaker.
type OutcomeError struct {
	Outcome task.Outcome
	Err     error // the cause, if it is an error
}

func (e *OutcomeError) Error() string { return e.Outcome.Error }

func (e *OutcomeError) Unwrap() error { return e.Err }

// A Job is one attempt at a task. It is also the attempt's context, which it
// builds only when that is first used: quick handlers never pay for a timer.
type Job struct {
	Task   *task.Task // as claimed; never changed
	Runner string     // who runs it, if not the worker itself; set before Finish

	worker    *Worker
	parent    context.Context
	began     time.Time
	deadline  time.Time
	cutShort  bool // the task's deadline, not its timeout, ends the attempt
	ticket    guard.Ticket
	guarded   bool
	learner   quotaLearner
	handler   *Handler
	groupCall *groupCall
	inUserTx  atomic.Bool // its handler tried to complete it in a transaction of its own
	answered  atomic.Bool // a step or a guarded call has shown that its own dependency works
	asParent  asParent

	mu        sync.Mutex
	ctx       context.Context
	cancel    context.CancelCauseFunc
	stopTimer context.CancelFunc
	cause     error
	abortedAt time.Time
	finished  bool
	entered   bool        // see [Job.EnterHandler]
	log       *attemptLog // nil until it writes; fixed once it has finished
	cleanUp   *cleanUp
	steps     *Steps       // nil until it uses them; fixed once it has finished
	progress  *jobProgress // nil until it reports

	// Set by Finish, and then the dispatcher's.
	outcome task.Outcome
	faulted bool // by its worker's machine
	endedAt time.Time

	index     int            // in jobs.active
	group     *planner.Group // the dispatcher's
	stored    *task.Task     // the dispatcher's: the task as the store last showed it
	next      task.State     // the dispatcher's: the state that its outcome leads to
	contended bool           // the dispatcher's: a commit with its outcome has met a conflict

	// Set for a remote worker's job.
	recorded    chan settlement
	noticeDelay time.Duration // how long its worker may take to learn that it should stop, which is the term of its lease
	visiting    bool          // another server claimed it
	lost        atomic.Bool   // the store shows that the attempt has ended
}

type jobKey struct{}

// JobFrom returns the job whose context ctx comes from, or nil.
func JobFrom(ctx context.Context) *Job {
	j, _ := ctx.Value(jobKey{}).(*Job)
	return j
}

// Node is where the job came from.
func (j *Job) Node() *node.Node { return j.worker.node }

// Guards are those of the job's process.
func (j *Job) Guards() *Guards { return j.worker.guards }

// Deadline implements [context.Context].
func (j *Job) Deadline() (time.Time, bool) { return j.deadline, true }

// Done implements [context.Context].
func (j *Job) Done() <-chan struct{} { return j.context().Done() }

// Err implements [context.Context].
func (j *Job) Err() error { return j.context().Err() }

// Value implements [context.Context].
func (j *Job) Value(key any) any {
	if key == (jobKey{}) {
		return j
	}
	return j.context().Value(key)
}

func (j *Job) context() context.Context {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.ctx == nil {
		j.ctx, j.cancel = context.WithCancelCause(j.parent)
		if j.cause != nil || j.finished {
			j.cancel(j.cause)
		}
		j.ctx, j.stopTimer = context.WithDeadline(j.ctx, j.deadline)
	}
	return j.ctx
}

// abort ends the job's context, unless something has already.
func (j *Job) abort(cause error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if now := time.Now(); j.cause == nil && now.Before(j.deadline) {
		j.cause, j.abortedAt = cause, now
		if j.cancel != nil {
			j.cancel(cause)
		}
	}
	if j.cleanUp != nil && endsOwnership(cause) {
		j.cleanUp.lose()
	}
}

// overdue is how long ago the job's context ended; negative if it has not.
func (j *Job) overdue() time.Duration {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.cause != nil {
		return time.Since(j.abortedAt)
	}
	return time.Since(j.deadline)
}

// MaxResult is the limit on a result. A low limit on payloads does not fail work that has been done.
func (j *Job) MaxResult() int { return max(j.Node().Settings.MaxPayload, task.DefaultMaxPayload) }

func (j *Job) compact(result []byte) ([]byte, error) { return task.CompactJSON(result, j.MaxResult()) }

// Finish ends the attempt with what its handler returned. Only the first call counts.
func (j *Job) Finish(output []byte, err error) bool {
	result, first := j.conclude(output, err)
	if first {
		j.worker.noteFault(j)
		j.handIn(result)
	}
	return first
}

// conclude sets the job's outcome, and returns what that says of its dependency.
func (j *Job) conclude(output []byte, err error) (_ guard.Result, first bool) {
	// Read before the lock, as they run the user's code.
	outcome, result := j.outcomeOf(output, err)
	blamed, excused, faulted := guard.Blamed(err), guard.Excused(err), err != nil && machine.IsFault(err)
	first, cause := j.close()
	if !first {
		return result, false
	}
	j.outcome, result = j.overrule(outcome, result, cause)
	j.faulted, j.outcome.Excused = faulted, excused
	j.deferIfFaulted()
	result = j.endSteps(result)
	if j.waitsAfterAnswer() {
		result = guard.ResultOf(nil)
	}
	if blamed != "" && blamed != j.Task.OwnDependency() { // even a timeout was then another's doing
		result = guard.Result{}
	}
	j.noteFailure(result)
	j.outcome.Worker, j.endedAt = j.Runner, j.Node().Now()
	return result, true
}

// close ends the job's context and log. It also returns why the job was aborted, if it was.
func (j *Job) close() (first bool, cause error) {
	j.mu.Lock()
	if j.finished {
		j.mu.Unlock()
		return false, nil
	}
	j.finished = true
	cause, cancel, stopTimer, reported := j.cause, j.cancel, j.stopTimer, j.progress != nil
	j.mu.Unlock()
	if reported {
		j.worker.progress.forget(j)
	}
	if cancel != nil {
		stopTimer()
		cancel(nil)
	}
	if j.log != nil {
		j.worker.logs.close(j.log)
	}
	return true, cause
}

// handIn passes a job that has ended to its guard and to the dispatcher.
func (j *Job) handIn(result guard.Result) {
	if j.guarded && j.worker.guards.Set.End(j.ticket, result, j.endedAt) {
		j.outcome.Excused = true
	}
	j.worker.jobs.finish(j)
	j.worker.Nudge()
}

// outcomeOf reads what the handler returned, for the task and for its dependency.
func (j *Job) outcomeOf(output []byte, err error) (task.Outcome, guard.Result) {
	output, bad := j.compact(output)
	if err == nil && bad != nil { // running it again would only repeat its effects
		err = &task.VerdictError{Ruling: task.Permanent, Err: fmt.Errorf("it ran, but its result %w", bad)}
	}
	if err == nil {
		return task.OutcomeOf(output, nil), guard.ResultOf(nil)
	}
	dependency, blamed := j.Task.OwnDependency(), guard.Blamed(err)
	outcome, result := task.OutcomeOf(output, err), guard.ResultFor(dependency, err)
	if ruling, _ := task.RulingOf(err); ruling != task.Snooze && outcome.Delay > 0 {
		outcome.Delay = min(outcome.Delay, guard.LongestWait(j.Node().Protection(cmp.Or(blamed, dependency))))
	}
	if told, ok := errors.AsType[*OutcomeError](err); ok {
		outcome, result = told.Outcome, (guard.Result{})
		if outcome.Kind == task.KindReleased {
			result = guard.Unstarted
		}
	}
	const longestError = 8 << 10
	outcome.Error = mask.Text(task.Clean(outcome.Error, longestError))
	result.Error = outcome.Error
	return outcome, result
}

// overrule replaces the verdict of a handler whose context had ended.
func (j *Job) overrule(o task.Outcome, result guard.Result, cause error) (task.Outcome, guard.Result) {
	switch {
	case o.Kind == task.KindReleased:
	case errors.Is(cause, errCancelled):
		return task.Outcome{Kind: task.KindCancelled, Output: o.Output}, guard.Result{}
	case o.Kind == task.KindWaiting: // it has nothing under way to lose
	case cause != nil && o.Kind != task.KindSucceeded:
		return task.Outcome{Kind: task.KindInterrupted, Error: cause.Error(), Output: o.Output}, guard.Result{}
	case cause == nil && time.Until(j.deadline) <= 0:
		o = task.Outcome{Kind: task.KindTimedOut, Error: "timed out", Output: o.Output}
		if j.cutShort {
			return o, guard.Result{} // it had less time than it should have: no evidence
		}
		o.Error += " after " + duration.Format(j.Task.Timeout)
		return o, guard.Result{Signal: guard.Unavailable, Class: weirtype.AnswerTimeout, Error: o.Error}
	}
	return o, result
}
