package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/pace"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// itemsKey is the context key of the items of a group call.
type itemsKey struct{}

// Complete writes the success of ctx's job in the user's transaction. In a group call,
// it does so for every item that has not been answered with an error.
func Complete(ctx context.Context, tx task.Transaction, result []byte) error {
	job := JobFrom(ctx)
	if job == nil {
		return errors.New("weir: Complete needs a handler's context")
	}
	items, inGroupCall := ctx.Value(itemsKey{}).([]*Item)
	if !inGroupCall {
		return complete(ctx, tx, []*Job{job}, result)
	}
	var jobs []*Job
	for _, item := range items {
		if item.Err == nil {
			jobs = append(jobs, item.Job)
		}
	}
	return complete(ctx, tx, jobs, result)
}

// Complete is [Complete] for one item of a group call.
func (it *Item) Complete(ctx context.Context, tx task.Transaction) error {
	return complete(ctx, tx, []*Job{it.Job}, nil)
}

// Completing reports whether the handler has tried to complete the item's job in its own transaction.
func (it *Item) Completing() bool { return it.Job.inUserTx.Load() }

func complete(ctx context.Context, tx task.Transaction, jobs []*Job, result []byte) error {
	if len(jobs) == 0 {
		return nil
	}
	userTx, err := store.CheckUserTx(jobs[0].Node().Store, tx)
	if err != nil {
		return err
	}
	if result, err = jobs[0].compact(result); err != nil {
		return fmt.Errorf("the result %w", err)
	}
	claimed := make([]*task.Task, len(jobs))
	for i, j := range jobs {
		j.inUserTx.Store(true)
		claimed[i] = j.Task
	}
	if err := markCompleted(ctx, userTx, claimed, result); err != nil {
		return err
	}
	for _, j := range jobs {
		if err := j.logInUserTx(ctx, userTx); err != nil {
			return err
		}
	}
	return nil
}

// ErrNotOwner means that an attempt has ended or was given to another worker.
var ErrNotOwner = node.ErrNotOwner

// markCompleted records within a user's transaction that the claimed tasks have all
// succeeded, with one result. Their worker, or whoever recovers them, then settles them as successes.
func markCompleted(ctx context.Context, userTx store.BaseTx, claimed []*task.Task, result []byte) error {
	for range store.UserTxTries {
		tasks, err := userTx.Tasks(ctx, task.Seqs(claimed), store.Brief)
		if err != nil {
			return err
		}
		if !slices.EqualFunc(tasks, claimed, (*task.Task).SameAttempt) {
			return ErrNotOwner
		}
		changes := lists.Map(tasks, func(t *task.Task) task.Change {
			change := task.Flag(t, task.Completed)
			change.To.Result = result
			return change
		})
		if _, err = userTx.Write(ctx, &store.Write{Changes: changes}); !store.Contended(err) {
			return err
		}
		if err := pace.Sleep(ctx, store.BusyRetry); err != nil {
			return err
		}
	}
	return store.ErrRaced
}
