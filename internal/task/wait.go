package task

import (
	"cmp"
	"fmt"
	"time"
)

// WaitKind says what a task waits for. The names are stored.
type WaitKind string

// The kinds of wait.
const (
	WaitForTime       WaitKind = "time"
	WaitForSignal     WaitKind = "signal"
	WaitForDependency WaitKind = "dependency"
	WaitForChildren   WaitKind = "children"
)

// A Wait is why a task gave up its slot before its work was done. It spends no attempt, and has no time limit.
// As an error, it is what a handler returns to start waiting. It never changes.
type Wait struct { //nolint:errname // it is stored as well as returned
	For   WaitKind  `json:"for"`
	Name  string    `json:"name,omitzero"`  // of the sleep, the signal or the dependency
	Until time.Time `json:"until,omitzero"` // when it ends at the latest; zero for never
}

func (w *Wait) Error() string {
	switch w.For {
	case WaitForTime:
		return fmt.Sprintf("sleeping in %q", w.Name)
	case WaitForSignal:
		return fmt.Sprintf("waiting for the signal %q", w.Name)
	case WaitForDependency:
		return "waiting for " + w.Name
	default:
		return "waiting for its children"
	}
}

// NeedsRecheck reports whether what is awaited may have happened before the wait was stored. w may be nil.
func (w *Wait) NeedsRecheck() bool {
	return w != nil && (w.For == WaitForSignal || w.For == WaitForChildren)
}

// AwaitedSignal is the name of the signal that t needs before it goes on, or "".
func (t *Task) AwaitedSignal() string {
	switch w := t.RunState.Wait; {
	case w != nil && w.For == WaitForSignal && (t.State == Blocked || t.State == Scheduled):
		return w.Name
	case t.State == Blocked && !t.WaitsForChildren():
		return t.Extras.AfterSignal
	}
	return ""
}

// A StepCall is a step that names the dependency which it calls.
type StepCall struct{ Step, Dependency string }

// A Detour says that a task is in a lane of a step's dependency, so that all limits
// of that dependency decide when it is claimed. It never changes.
type Detour struct {
	Step string `json:"step"`
	From string `json:"from,omitzero"` // the task's own dependency
}

// OwnDependency is the dependency that the task was enqueued with.
func (t *Task) OwnDependency() string {
	if t.RunState.Detour != nil {
		return t.RunState.Detour.From
	}
	return t.Lane.Dependency
}

func (s *transition) wait() {
	w := s.o.Wait
	s.To.RunState.Wait, s.To.RunState.Deferrals, s.To.RunState.Error = w, 0, ""
	s.To.RunState.WaitEnd = cmp.Or(w.Until, s.To.RunState.WaitEnd)
	switch {
	case w.For == WaitForTime:
		s.retry(w.Until.Sub(s.now), Scheduled)
	case w.For == WaitForDependency || !w.Until.IsZero():
		s.waitUntil(w.Until, Scheduled)
	default:
		s.To.State = Blocked
	}
}

// release lets a task go on that has nothing left to wait for.
func (s *transition) release() {
	if s.Task.RunState.Wait != nil {
		s.To.RunState.WaitEnd = s.now
	}
	if s.Task.waitsToStart() {
		s.To.RunState.Wait = nil
	}
	s.waitUntil(s.Task.firstDue(), Scheduled)
}

// WaitsInHandler reports whether t is sleeping, or awaits a signal or its children.
func (t *Task) WaitsInHandler() bool {
	w := t.RunState.Wait
	return w != nil && w.For != WaitForDependency && t.State != Queued && !t.waitsToStart()
}

// waitsToStart reports whether t's wait is for its AfterSignal. Its handler never waits for that one, as it has come by then.
func (t *Task) waitsToStart() bool {
	w := t.RunState.Wait
	return w != nil && w.For == WaitForSignal && w.Name == t.Extras.AfterSignal
}

// route moves the task to the dependency of the step at which its attempt stopped, or else back to its own.
func (s *transition) route() {
	own := s.Task.OwnDependency()
	next := own
	s.To.RunState.Detour = nil
	if at := s.o.StoppedAt; at != nil && at.Dependency != own && s.To.State != Succeeded {
		next, s.To.RunState.Detour = at.Dependency, &Detour{Step: at.Step, From: own}
	}
	if next != s.Task.Lane.Dependency {
		s.Lane = new(s.Task.Lane)
		s.Lane.Dependency = next
	}
}
