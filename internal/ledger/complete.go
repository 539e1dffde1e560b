package ledger

import (
	"context"

	"github.com/weirqueue/weir/internal/pace"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// Complete records within a user's transaction that the attempt which holds
// claimed has succeeded. The owner, or whoever recovers it, then settles it so.
func Complete(ctx context.Context, guest store.Guest, claimed *task.Task, result []byte) error {
	for range guestConflicts {
		tasks, err := guest.Tasks(ctx, []int64{claimed.Seq}, store.Brief)
		if err != nil {
			return err
		}
		if len(tasks) == 0 || !SameAttempt(tasks[0], claimed) {
			return ErrNotOwner
		}
		change := task.Flag(tasks[0], task.Completed)
		change.To.Result = result
		if _, err = guest.Write(ctx, &store.Write{Changes: []task.Change{change}}); !Contended(err) {
			return err
		}
		if err := pace.Sleep(ctx, busyRetry); err != nil {
			return err
		}
	}
	return ErrRaced
}

// SameAttempt reports whether t is still running under the ownership token of claimed.
func SameAttempt(t, claimed *task.Task) bool {
	return t.State == task.Running && t.Worker == claimed.Worker && t.Round == claimed.Round
}
