// Package bulk changes tasks that this process does not own, many at a time: it cancels them,
// replays them, and recovers those of a dead worker. Each task is read again under a lock before it is changed.
package bulk

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/weirqueue/weir/internal/activity"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/pace"
	"github.com/weirqueue/weir/internal/recheck"
	"github.com/weirqueue/weir/internal/steps"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// A Decision says what to do to a task, which was read under the lock. False leaves the task alone.
type Decision func(t *task.Task, now time.Time) (task.Change, bool)

// Change applies decide to the tasks in one transaction, and returns how many it changed.
func Change(ctx context.Context, node *node.Node, seqs []int64, decide Decision) (int, error) {
	return change(ctx, node, seqs, decide, new(lookup.Selection), nil)
}

// A companion adds to w what must commit together with the change to t.
type companion func(w *store.Write, t *task.Task)

// change is [Change] for a page of a selection, which may be audited. It calls along, unless that is nil.
func change(ctx context.Context, node *node.Node, seqs []int64, decide Decision, selected *lookup.Selection, along companion) (int, error) {
	var w store.Write
	var written store.Written
	err := node.Store.Atomically(ctx, selected.Lock(), func(tx store.Tx) error {
		tasks, err := tx.Tasks(ctx, seqs, store.Brief)
		if err != nil {
			return err
		}
		now := node.Now()
		for _, t := range tasks {
			if err := withResult(ctx, tx, t); err != nil {
				return err
			}
			if change, ok := decide(t, now); ok {
				appendChange(node, &w, change)
				if along != nil {
					along(&w, t)
				}
			}
		}
		if len(w.Changes) == 0 {
			return nil
		}
		if err := advanceLines(ctx, node, tx, w.Changes); err != nil {
			return err
		}
		activity.CountChanges(&w, now)
		if written, err = tx.Write(ctx, &w); err != nil {
			return err
		}
		return selected.Record(ctx, tx, len(w.Changes))
	})
	if err != nil {
		return 0, err
	}
	node.Events.Changed(ctx, w.Changes)
	if written.Woke || len(w.Rechecks) > 0 {
		recheck.ProcessAll(ctx, node)
	}
	return len(w.Changes), nil
}

// withResult reads the result of a task whose handler has completed it in its own transaction.
func withResult(ctx context.Context, tx store.BaseTx, t *task.Task) error {
	if !t.Flags.Has(task.Completed) {
		return nil
	}
	full, err := tx.Tasks(ctx, []int64{t.Seq}, store.Full)
	if len(full) == 1 {
		t.Result = full[0].Result
	}
	return err
}

func appendChange(node *node.Node, w *store.Write, c task.Change) {
	w.Changes = append(w.Changes, c)
	if c.Task.State.Finished() && !c.To.State.Finished() || c.Task.State == task.Running && c.To.State == task.Blocked {
		revived := *c.Task
		revived.Status = c.To
		w.Rechecks = recheck.Append(node, w.Rechecks, &revived)
	}
	if c.StartOver {
		steps.Forget(w, c.Task.Seq)
	}
	if leavesGeneration(&c) {
		w.DropKeys = append(w.DropKeys, store.KeyDrop{Name: task.BatchKeyPrefix + c.Task.Extras.BatchKey, Nonce: c.Task.Nonce})
	}
}

// advanceLines lets every task step past those that have left its line, before
// one of those is replayed and joins it again at the end.
func advanceLines(ctx context.Context, node *node.Node, tx store.Tx, changes []task.Change) (err error) {
	more := slices.ContainsFunc(changes, func(c task.Change) bool {
		return c.Task.Extras.OrderingKey != "" && c.Task.State.Finished() && c.To.State == task.Blocked
	})
	for more && err == nil {
		_, more, err = recheck.ProcessIn(ctx, node, tx, store.AtOnce)
	}
	return err
}

// changeAll changes the tasks that are still selected, a page in each transaction.
// If a user's transaction holds one of them, it waits. It calls along, unless that is nil.
func changeAll(ctx context.Context, node *node.Node, selected lookup.Selection, decideSelected Decision, along companion) (int, error) {
	if err := node.LoadShared(ctx); err != nil {
		return 0, err
	}
	decide := func(t *task.Task, now time.Time) (task.Change, bool) {
		if !selected.Matches(t) {
			return task.Change{}, false
		}
		return decideSelected(t, now)
	}
	total := 0
	for page, err := range selected.Pages {
		if err != nil {
			return total, err
		}
		err = retryContended(ctx, func() error {
			n, err := change(ctx, node, task.Seqs(page), decide, &selected, along)
			total += n
			return err
		})
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

// retryContended calls commit again for as long as a user's transaction holds one of its tasks.
func retryContended(ctx context.Context, commit func() error) error {
	for {
		if err := commit(); !store.Contended(err) {
			return err
		}
		if err := pace.Sleep(ctx, store.BusyRetry); err != nil {
			return err
		}
	}
}

// Cancel cancels the tasks that can be, with their descendants. It asks the owners of running ones to stop them.
func Cancel(ctx context.Context, node *node.Node, selected lookup.Selection) (int, error) {
	return CancelBecause(ctx, node, selected, "")
}

// CancelBecause is [Cancel] with a reason for the history of the selected tasks.
func CancelBecause(ctx context.Context, node *node.Node, selected lookup.Selection, why string) (int, error) {
	return Cancelling.apply(ctx, node, selected, func(t *task.Task, now time.Time) (task.Change, bool) {
		return CancelTask(node, t, why, now)
	})
}

// CancelTask returns the change that cancels t or, if t is running, asks its worker to stop it.
func CancelTask(node *node.Node, t *task.Task, why string, now time.Time) (task.Change, bool) {
	if t.State == task.Running {
		return task.Flag(t, task.CancelRequested), !t.Flags.Has(task.Completed) || t.HasChildren()
	}
	return node.Apply(t, task.Outcome{Kind: task.KindCancelled, Error: why}, now)
}

// ReplayOptions are the fields of a [task.Outcome] that a replay can set.
type ReplayOptions struct{ NewKey, StartOver bool }

// Replay gives dead-lettered and cancelled tasks a fresh start. A cancelled parent brings back
// its cancelled descendants, which keep their effect keys.
func Replay(ctx context.Context, node *node.Node, selected lookup.Selection, o ReplayOptions) (int, error) {
	return Replaying.apply(ctx, node, selected, func(t *task.Task, now time.Time) (task.Change, bool) {
		if !t.State.Finished() {
			return task.Change{}, false
		}
		return node.Apply(t, task.Outcome{Kind: task.KindReplayed, NewKey: o.NewKey, StartOver: o.StartOver}, now)
	})
}

// leavesGeneration reports whether the change takes a task away from the generation that knows it by a key.
func leavesGeneration(c *task.Change) bool {
	key := c.Task.Extras.BatchKey
	return c.Lane != nil && key != "" && !strings.HasPrefix(key, c.Lane.GenerationKey()+".")
}
