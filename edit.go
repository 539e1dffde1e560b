package weir

import (
	"bytes"
	"context"

	"github.com/weirqueue/weir/internal/bulk"
	"github.com/weirqueue/weir/internal/mask"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// An Edit says what [Queue.Edit] changes in a task. A zero field changes nothing.
type Edit = weirtype.Edit

// Edit changes a task, and returns it. The task keeps its id, its keys, its place under its
// ordering key and the tasks that depend on it. Its history and the audit log record the change.
//
// A new payload gives the task a new [Job.EffectKey]. If the task has steps, it also needs KeepSteps or StartOver.
// Signals mends a signal that was wrong or came too late. Now and RunAt also replay a dead-lettered or cancelled task. A blocked task stays blocked.
// For a task that is running or has succeeded, the error is a [*StateError].
func (q *Queue) Edit(ctx context.Context, id string, edit Edit) (Task, error) {
	if err := task.NormalizeEdit(&edit, q.node.Settings.MaxPayload); err != nil {
		return Task{}, err
	}
	err := bulk.Edit(ctx, q.node, id, edit, func(t *task.Task) error {
		if !t.Editable() {
			return &StateError{ID: id, State: view(t).State, Reason: "a task cannot be edited while it runs, or once it has succeeded"}
		}
		return refuseMasked(t, edit.Payload)
	})
	if err != nil {
		return Task{}, err
	}
	return q.Get(ctx, id)
}

// refuseMasked catches a payload that was copied from a [Task], and so would replace a credential with its mask.
func refuseMasked(t *task.Task, payload []byte) error {
	masks := func(data []byte) int { return bytes.Count(data, []byte(mask.Hidden)) }
	if own := masks(t.Payload); masks(payload) > own && masks(mask.Payload(t.Lane.Type, t.Payload)) > own {
		return task.Invalidf("payload", "has %s where a credential was hidden: write the real value in its place", mask.Hidden)
	}
	return nil
}
