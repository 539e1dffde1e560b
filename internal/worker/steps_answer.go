package worker

import (
	"sync"

	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/steps"
	"github.com/weirqueue/weir/internal/task"
)

// An attempt that ends in a wait may not have called its task's dependency. This file finds out whether it has.

// mostFailingSteps bounds [failingSteps]. The next failure brings back one that was forgotten.
const mostFailingSteps = 1024

// failingSteps remembers at which step a type's tasks last failed, if that step names no dependency.
// The failure counted against the task's own dependency, so a success of the same step counts for it.
type failingSteps struct {
	mu    sync.Mutex
	names map[caller]string
}

// A caller is a type of task that calls a dependency.
type caller struct{ taskType, dependency string }

func callerOf(t *task.Task) caller { return caller{t.Lane.Type, t.OwnDependency()} }

func (f *failingSteps) get(c caller) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.names[c]
}

// set forgets the caller's step if name is empty.
func (f *failingSteps) set(c caller, name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if name == "" {
		delete(f.names, c)
		return
	}
	if f.names == nil || len(f.names) >= mostFailingSteps {
		f.names = map[caller]string{}
	}
	f.names[c] = name
}

// noteFailure follows the end of an attempt, with its result for the task's own dependency.
func (j *Job) noteFailure(result guard.Result) {
	failed := result.Signal == guard.Failed || result.Signal == guard.Overloaded || result.Signal == guard.Unavailable
	if !failed || j.Task.OwnDependency() == "" {
		return
	}
	var name string
	if s := j.steps; s != nil {
		s.mu.Lock()
		name = s.calls.failedPlain
		s.mu.Unlock()
	}
	j.Guards().failingSteps.set(callerOf(j.Task), name)
}

// noteFinished follows a step that has worked.
func (j *Job) noteFinished(step *steps.Record) {
	dependency := step.Dependency
	if c := callerOf(j.Task); dependency == "" && c.dependency != "" && j.Guards().failingSteps.get(c) == step.Name {
		dependency = c.dependency
	}
	j.noteAnswer(dependency)
}

// noteAnswer follows a call that has worked.
func (j *Job) noteAnswer(dependency string) {
	if dependency == j.Task.OwnDependency() {
		j.answered.Store(true)
	}
}

// waitsAfterAnswer reports whether an attempt that ends in a wait has shown that the task's dependency works.
// A retry has, by getting past what failed before. Other attempts may wait before they call it.
func (j *Job) waitsAfterAnswer() bool {
	t := j.Task
	if j.outcome.Kind != task.KindWaiting || t.RunState.Detour != nil {
		return false
	}
	return j.answered.Load() || t.Tries() > 0 && t.RunState.Error != "" && j.outcome.Wait.For != task.WaitForDependency
}
