package worker

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/mask"
	"github.com/weirqueue/weir/internal/steps"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// stepCalls is what an attempt knows of the calls that its steps make.
type stepCalls struct {
	// reserved is the ticket of a task that was claimed on a [task.Detour]. It is for the step that the task waited at.
	reserved *guard.Ticket
	// stopped has the steps that were refused or have failed, the latest last.
	stopped []stoppedCall
	// failedPlain is the latest step that failed and names no dependency, unless it has finished since.
	failedPlain string
}

type stoppedCall struct {
	task.StepCall
	excused bool // see [guard.Set.End]
}

// reserveTicket keeps the ticket of a job on a detour for its step. The rest of the attempt says nothing of that dependency.
func (j *Job) reserveTicket() {
	j.Steps().calls.reserved = new(j.ticket)
	j.ticket, j.guarded = guard.Ticket{}, false
}

// covers returns the job's own ticket, if that is for the dependency.
func (j *Job) covers(dependency string) (guard.Ticket, bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.ticket, j.guarded && dependency == j.Task.OwnDependency()
}

// try asks for a ticket to call a dependency for the job.
func (j *Job) try(dependency string) (guard.Ticket, *guard.RefusedError) {
	call := Call[struct{}]{Guards: j.Guards(), Dependency: dependency}
	return call.try(guard.ScopeOf(&j.Task.Lane), j.Task.Tries() > 0)
}

// admit decides whether a step may call its dependency now. It returns a ticket unless another covers the call. It needs mu.
func (s *Steps) admit(ctx context.Context, call task.StepCall) (ticket guard.Ticket, err error) {
	j := s.job
	if call.Dependency == "" || attemptFrom(ctx).dependency == call.Dependency {
		return ticket, nil
	}
	var refused *guard.RefusedError
	if own, covered := j.covers(call.Dependency); covered {
		refused = j.Guards().Set.Recheck(own, j.Node().Now())
	} else if reserved := s.calls.reserved; reserved != nil && call.Dependency == j.Task.Lane.Dependency {
		if refused = j.Guards().Set.Recheck(*reserved, j.Node().Now()); refused == nil {
			ticket, s.calls.reserved = *reserved, nil
		}
	} else {
		ticket, refused = j.try(call.Dependency)
	}
	if refused == nil {
		return ticket, nil
	}
	s.calls.stopped = append(s.calls.stopped, stoppedCall{StepCall: call})
	return ticket, waitFor(refused, j)
}

// waitFor turns a refusal into a wait in a lane of the dependency.
func waitFor(refused *guard.RefusedError, j *Job) error {
	if refused.Final {
		return deferral(refused, j.Node().Now())
	}
	return &task.Wait{For: task.WaitForDependency, Name: refused.Dependency}
}

// close ends an open step, and tells its dependency's guard. It returns nil if the step was not open.
func (s *Steps) close(name string, result *guard.Result, failed bool) *openStep {
	key := steps.Key(weirtype.StepRun, name)
	s.mu.Lock()
	open := s.open[key]
	delete(s.open, key)
	s.mu.Unlock()
	if open == nil || open.Dependency == "" {
		return open
	}
	excused := s.endCall(open, result)
	s.job.Guards().Refresh()
	if failed {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.calls.stopped = append(s.calls.stopped, stoppedCall{open.StepCall, excused})
	}
	return open
}

// endCall tells the guard of a step's dependency how its call ended. If the task's own ticket covers it, the attempt's outcome does that.
func (s *Steps) endCall(open *openStep, result *guard.Result) (excused bool) {
	j := s.job
	if open.foreign && open.Dependency != j.Task.OwnDependency() {
		return j.hear(open.Dependency, open.began, result)
	}
	return j.Guards().Set.End(open.ticket, *result, j.Node().Now())
}

// Fail ends a step whose work failed with err. No result is stored, so a later attempt runs it again.
func (s *Steps) Fail(name string, err error) error {
	outcome := task.OutcomeOf(nil, err)
	s.mu.Lock()
	open := s.open[steps.Key(weirtype.StepRun, name)]
	if outcome.Kind != task.KindWaiting && !outcome.NoEffect {
		s.unsure[name] = outcome.Error
	}
	if open != nil && open.Dependency == "" {
		s.calls.failedPlain = name
	}
	s.mu.Unlock()
	result := guard.ResultOf(err)
	if open != nil {
		result = guard.ResultFor(open.Dependency, err)
	}
	result.Error = mask.Text(result.Error)
	if open = s.close(name, &result, true); open != nil && !open.foreign || !s.remote() {
		return nil
	}
	if err := task.RequireName("name", name, task.MaxNameLength); err != nil {
		return misuse(err)
	}
	return s.saveValue(store.ValueLease, noteFailed(name), leaseNote{At: s.job.Node().Now(), Result: result}.encode(s.job.Task))
}

// forgetFailures follows a finished step, which may have failed earlier in the attempt.
func (s *Steps) forgetFailures(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.unsure, name)
	if s.calls.failedPlain == name {
		s.calls.failedPlain = ""
	}
	s.calls.stopped = slices.DeleteFunc(s.calls.stopped, func(call stoppedCall) bool { return call.Step == name })
}

// refuseUnsafeWait turns a wait into a failure, if a step that must not be repeated would run again after it. It needs mu.
func (s *Steps) refuseUnsafeWait() {
	j := s.job
	if j.outcome.Kind != task.KindWaiting || !j.Task.Extras.RetryOnlyIfNoEffect {
		return
	}
	if !s.remote() { // another server may have ended a remote step; see [Steps.ReadUnsure]
		for _, open := range s.open {
			s.unsure[open.Step] = "it had not ended when the task began to wait"
		}
	}
	if len(s.unsure) > 0 {
		name := slices.Min(slices.Collect(maps.Keys(s.unsure)))
		j.outcome = task.Outcome{Kind: task.KindFailed, Error: mask.Text(fmt.Sprintf("step %q: %s", name, s.unsure[name]))}
	}
}

// leaveDetour follows a finished step. If the task was claimed for that step's dependency, it now needs a ticket from its own.
func (s *Steps) leaveDetour(dependency string) error {
	j, detour := s.job, s.job.Task.RunState.Detour
	if detour == nil || detour.From == "" || dependency != j.Task.Lane.Dependency {
		return nil
	}
	if _, covered := j.covers(detour.From); covered {
		return nil
	}
	if j.Task.Extras.Cost > 1 { // only a claim counts that against the rates
		return &task.Wait{For: task.WaitForDependency, Name: detour.From}
	}
	ticket, refused := j.try(detour.From)
	if refused != nil {
		return waitFor(refused, j)
	}
	j.mu.Lock()
	needless := j.finished || j.guarded || j.visiting // that may be dropped, and would never end the ticket
	if !needless {
		j.ticket, j.guarded = ticket, true
	}
	j.mu.Unlock()
	if needless {
		j.Guards().Set.End(ticket, guard.Unstarted, j.Node().Now())
	}
	return nil
}

// endSteps follows the end of the attempt. The steps that are still open share its result. It notes
// in the job's outcome at which step the attempt stopped, and returns the result for the task's own dependency.
func (j *Job) endSteps(result guard.Result) guard.Result {
	s := j.steps
	if s == nil {
		return result
	}
	s.stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refuseUnsafeWait()
	guards, now := j.Guards().Set, j.Node().Now()
	if reserved := s.calls.reserved; reserved != nil && s.remote() { // another server may have begun the step
		guards.End(*reserved, result, now)
	} else if reserved != nil {
		guards.End(*reserved, guard.Unstarted, now)
	}
	for _, open := range s.open {
		if open.Dependency != "" {
			s.calls.stopped = append(s.calls.stopped, stoppedCall{open.StepCall, s.endCall(open, new(result))})
		}
	}
	clear(s.open)
	for _, call := range s.calls.stopped {
		wait := j.outcome.Wait
		if wait == nil && j.outcome.Kind != task.KindSucceeded || wait != nil && wait.For == task.WaitForDependency && wait.Name == call.Dependency {
			j.outcome.StoppedAt, j.outcome.Excused = &call.StepCall, j.outcome.Excused || call.excused
		}
	}
	if at := j.outcome.StoppedAt; at != nil && at.Dependency != j.Task.OwnDependency() && (!j.visiting || at.Dependency != j.Task.Lane.Dependency) {
		return guard.Result{}
	}
	return result
}
