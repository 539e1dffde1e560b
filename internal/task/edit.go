package task

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/weirtype"
)

// An Edit says what to change in a task.
type Edit = weirtype.Edit

// NormalizeEdit checks e as the same fields of a new task are checked, and compacts its payload.
func NormalizeEdit(e *Edit, maxPayload int) error {
	switch {
	case e.Now && !e.RunAt.IsZero():
		return Invalidf("runAt", `cannot be given together with "now"`)
	case !SetsTime(e) && e.Priority == nil && e.Queue == "" && e.Payload == nil && len(e.Signals) == 0:
		return Invalidf("", "the edit changes nothing: give a time, a priority, a queue, a payload or a signal")
	case e.KeepSteps && e.StartOver:
		return Invalidf("startOver", `cannot be given together with "keepSteps"`)
	case e.Payload == nil && (e.KeepSteps || e.StartOver):
		return Invalidf("payload", "is required to keep the steps or to start over. A replay can start over with the same payload")
	case e.Payload != nil && len(e.Payload) == 0:
		return Invalidf("payload", "is empty: write null for no payload")
	}
	for name := range e.Signals {
		if err := RequireName("signals", name, MaxNameLength); err != nil {
			return err
		}
	}
	spec := Spec{Type: "any", RunAt: e.RunAt, Priority: e.Priority, Queue: e.Queue, Payload: e.Payload}
	err := Normalize(&spec, maxPayload)
	if e.Payload != nil {
		e.Payload = append([]byte{}, spec.Payload...) // null is stored as nothing, but is still a change
	}
	e.RunAt = e.RunAt.UTC().Truncate(time.Microsecond)
	return err
}

// SetsTime reports whether e says when the task is to run.
func SetsTime(e *Edit) bool { return e.Now || !e.RunAt.IsZero() }

// Editable reports whether t is neither running nor succeeded.
func (t *Task) Editable() bool { return t.State != Running && t.State != Succeeded }

// ApplyEdit returns what a normalized edit does to a task that is editable and was read in full.
// The change has no Entry if the task is already as the edit asks. A finished task stays finished.
func ApplyEdit(t *Task, e Edit, now time.Time) (Change, error) {
	next := *t
	var changes []string
	if e.Payload != nil && !bytes.Equal(e.Payload, t.Payload) {
		if err := next.setPayload(e.Payload, e.Untrusted); err != nil {
			return Change{}, err
		}
		changes = append(changes, "new payload")
	}
	for _, name := range slices.Sorted(maps.Keys(e.Signals)) {
		changes = append(changes, fmt.Sprintf("new signal %q", name))
	}
	if e.StartOver {
		if t.WaitsInHandler() {
			return Change{}, Invalidf("", "task %q is waiting inside its handler: cancel it before it starts over", t.ID())
		}
		next.Lane.Dependency, next.RunState.Detour = next.OwnDependency(), nil
		changes = append(changes, "starting over")
	}
	if e.Priority != nil && int32(*e.Priority) != t.Priority {
		next.Priority = int32(*e.Priority)
		changes = append(changes, fmt.Sprintf("priority %d to %d", t.Priority, next.Priority))
	}
	next.Lane.Queue = cmp.Or(e.Queue, t.Lane.Queue)
	if next.Lane.Queue != t.Lane.Queue {
		changes = append(changes, fmt.Sprintf("queue %s to %s", t.Lane.Queue, e.Queue))
	}
	switch deadline := t.Deadline(); {
	case SetsTime(&e) && t.WaitsInHandler():
		return Change{}, Invalidf("", "task %q is waiting inside its handler, which decides when it goes on", t.ID())
	case e.RunAt.After(now) && !deadline.IsZero() && e.RunAt.After(deadline) && (deadline.After(now) || !t.State.Finished()):
		return Change{}, Invalidf("runAt", "is after the task's deadline of %s, so it could never run", deadline.Format(time.RFC3339))
	case e.RunAt.After(now):
		next.Extras.RunAt, next.Extras.Delayed = e.RunAt, false
		next.setDue(e.RunAt, now)
		changes = append(changes, "run at "+e.RunAt.Format(time.RFC3339))
	case SetsTime(&e) && (t.Extras.RunAt.After(now) || !t.Due.IsZero()):
		next.Extras.RunAt = duration.Earlier(t.Extras.RunAt, now)
		next.setDue(now, now)
		changes = append(changes, "run now")
	}
	if changes == nil {
		return Change{Task: t, To: t.Status}, nil
	}
	next.RunState.Entries++
	c := Change{Task: t, To: next.Status, Edited: &next, StartOver: e.StartOver, Entry: &Entry{Outcome: KindEdited, EndedAt: now, Error: strings.Join(changes, ", ")}}
	if next.Lane != t.Lane {
		c.Lane = &next.Lane
	}
	return c, nil
}

// setPayload also changes the effect key, since a service would answer the old key with its answer to the old payload.
func (t *Task) setPayload(payload []byte, untrusted bool) error {
	if t.RunState.Children.Handled {
		return Invalidf("payload", "would have no effect: the task's handler has finished, and only its children are left")
	}
	if t.Lane.Type == TypeHTTP {
		origin, err := OriginOf(payload)
		if err != nil {
			return err
		}
		if old, _ := OriginOf(t.Payload); old == t.Lane.Dependency { // otherwise the user named the dependency
			t.Lane.Dependency = origin
		}
	}
	t.Payload = payload
	if len(payload) == 0 {
		t.Payload = nil
	}
	t.Extras.Untrusted = t.Extras.Untrusted || untrusted
	t.RunState.KeyVersion++
	return nil
}

// setDue moves a task that waits only for a time. Any other follows its RunAt once it is unblocked or replayed.
func (t *Task) setDue(due, now time.Time) {
	switch t.State {
	case Queued, Scheduled:
		t.Due = time.Time{}
		t.Status = waiting(t.Status, due, now, Scheduled)
	case Retrying:
		t.Due = time.Time{}
		t.Status = waiting(t.Status, due, now, Retrying)
	}
}

// Body is the task whose priority, payload and extras are in force after the change.
func (c *Change) Body() *Task { return cmp.Or(c.Edited, c.Task) }
