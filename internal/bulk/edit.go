package bulk

import (
	"bytes"
	"context"
	"strings"
	"time"

	"github.com/weirqueue/weir/internal/activity"
	"github.com/weirqueue/weir/internal/audit"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/recheck"
	"github.com/weirqueue/weir/internal/steps"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// Edit applies a normalized edit to one task, unless allow refuses the task as it is under the lock.
// An edit that gives a finished task a time replays it, in the same commit.
func Edit(ctx context.Context, node *node.Node, id string, edit task.Edit, allow func(*task.Task) error) error {
	if err := node.LoadShared(ctx); err != nil {
		return err
	}
	var changes []task.Change
	replay := cascadeRun{cascade: Replaying, node: node}
	commit := func() error {
		return node.Store.Atomically(ctx, store.LockTasks|store.LockDocs, func(tx store.Tx) error {
			found, err := lookup.Find(ctx, tx, []string{id}, store.Full)
			if err == nil {
				err = allow(found[0])
			}
			if err == nil {
				changes, err = editIn(ctx, node, tx, found[0], edit, replay.mark)
			}
			return err
		})
	}
	if err := retryContended(ctx, commit); err != nil {
		return err
	}
	node.Events.Changed(ctx, changes)
	_, err := replay.descend(ctx)
	recheck.ProcessAll(ctx, node)
	return err
}

func editIn(ctx context.Context, node *node.Node, tx store.Tx, t *task.Task, edit task.Edit, withReplay companion) (changes []task.Change, err error) {
	now := node.Now()
	change, err := task.ApplyEdit(t, edit, now)
	if err == nil {
		err = checkEdit(ctx, node, tx, &change, edit)
	}
	if err != nil {
		return nil, err
	}
	entry := audit.New(ctx, now, weirtype.AuditEdit, t.ID())
	entry.Concerns(t)
	if change.Entry != nil {
		entry.Detail = change.Entry.Error
		change.Entry.Error += ", by " + entry.Author
		changes, t = append(changes, change), change.Edited
		// Its queue or its time may give it another expiry.
		w := store.Write{Changes: changes, Rechecks: recheck.Append(node, nil, t)}
		if change.StartOver {
			steps.Forget(&w, t.Seq)
		}
		if _, err := tx.Write(ctx, &w); err != nil {
			return nil, err
		}
	}
	for name, payload := range edit.Signals {
		if err := steps.ReplaceSignal(ctx, tx, t, name, payload, now); err != nil {
			return nil, err
		}
	}
	if t.State.Finished() && task.SetsTime(&edit) {
		if change, err = replayIn(ctx, node, tx, t, now, withReplay); err != nil {
			return nil, err
		}
		changes, entry.Detail = append(changes, change), strings.TrimPrefix(entry.Detail+", replayed", ", ")
	}
	if changes == nil {
		return nil, nil
	}
	return changes, entry.Record(ctx, tx)
}

// checkEdit refuses what only the store can show to be wrong.
func checkEdit(ctx context.Context, node *node.Node, tx store.Tx, c *task.Change, edit task.Edit) error {
	t, next := c.Task, c.Body()
	// Keeping the steps mixes two payloads, and forgetting them repeats their effects. Only the operator knows which is right.
	if !bytes.Equal(t.Payload, next.Payload) && !edit.KeepSteps && !edit.StartOver {
		stored := store.ValuesOf(t.Seq, store.ValueStep, store.ValueCursor)
		stored.Limit, stored.KeysOnly = 1, true
		if found, err := tx.Values(ctx, stored); err != nil {
			return err
		} else if len(found) > 0 {
			return task.Invalidf("", "task %q has steps or a cursor from its old payload: choose to keep the steps, or to start over", t.ID())
		}
	}
	queue := next.Lane.Queue
	limit := node.Shared().Queues[queue].MaxDepth
	if limit == 0 || queue == t.Lane.Queue || t.State.Finished() && !task.SetsTime(&edit) {
		return nil
	}
	counts, err := lookup.Count(ctx, tx, task.Lane{Queue: queue})
	if err == nil && counts.Unfinished() >= limit {
		return task.Invalidf("queue", "%q is full: its limit is %d unfinished tasks", queue, limit)
	}
	return err
}

func replayIn(ctx context.Context, node *node.Node, tx store.Tx, t *task.Task, now time.Time, along companion) (task.Change, error) {
	var w store.Write
	change, _ := node.Apply(t, task.Outcome{Kind: task.KindReplayed}, now)
	appendChange(node, &w, change)
	along(&w, t)
	if err := advanceLines(ctx, node, tx, w.Changes); err != nil {
		return change, err
	}
	activity.CountChanges(&w, now)
	_, err := tx.Write(ctx, &w)
	return change, err
}
