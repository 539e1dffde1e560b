package weir

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/weirqueue/weir/internal/worker"
)

// An Item is one task among those given to a [Definition.HandleMany] handler.
type Item[T any] struct {
	Job     *Job // the task's attempt
	Payload T    // the task's payload
	member  *worker.Item
}

// Done answers for the item, as a handler's return does: nil means that it succeeded.
func (it Item[T]) Done(err error) { it.member.Answered, it.member.Err = true, err }

// Complete is [Complete] for this item alone.
func (it Item[T]) Complete(ctx context.Context, tx Tx) error { return it.member.Complete(ctx, tx) }

var errUnanswered = errors.New("its batch handler did not answer for it")

// HandleMany makes q give up to size tasks of this type to one call of fn. The call starts
// when there are size tasks, or when the first has waited for wait. It takes one slot.
//
// Before it returns, fn calls [Item.Done] on each item, unless [Complete] has covered the item.
// An item without an answer fails with fn's error. Only the items that failed are
// retried. The context ends when the contexts of all the items have ended.
func (d *Definition[T]) HandleMany(q *Queue, size int, wait time.Duration, fn func(ctx context.Context, items []Item[T]) error) {
	h := q.wrap(func(_ context.Context, job *Job) (json.RawMessage, error) { return nil, job.job.JoinGroupCall() })
	h.Group = &worker.GroupHandler{Size: max(size, 1), Wait: wait, Run: func(ctx context.Context, members []*worker.Item) error {
		items := make([]Item[T], 0, len(members))
		for _, member := range members {
			item := Item[T]{Job: &Job{member.Job}, member: member}
			var err error
			if item.Payload, err = payloadOf[T](item.Job); err != nil {
				item.Done(err)
			} else {
				items = append(items, item)
			}
		}
		if len(items) == 0 {
			return nil
		}
		if err := fn(ctx, items); err != nil {
			return err
		}
		for _, item := range items {
			if item.member.Completing() && !item.member.Answered {
				item.Done(nil) // it fails after all if the transaction did not commit
			}
		}
		return errUnanswered
	}}
	q.register(d.Type(), h)
}
