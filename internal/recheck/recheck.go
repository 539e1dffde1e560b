// Package recheck decides when a waiting task moves on. A recheck is a stored reminder to look
// at a task again. It is set when the task is added, when the task that blocks it ends, when it
// starts to wait for a signal or gets one, and for the time when it expires.
//
// A task is blocked by its predecessors, which are the tasks that it comes after, by its line, and by its children.
// A line is the tasks that share an ordering key, each behind the one before.
package recheck

import (
	"context"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/activity"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// Append sets the rechecks that a new or replayed task needs.
func Append(node *node.Node, rechecks []store.RecheckPut, t *task.Task) []store.RecheckPut {
	if t.State == task.Blocked || t.AwaitedSignal() != "" {
		rechecks = append(rechecks, store.RecheckPut{At: store.AtOnce, Task: t})
	}
	return appendExpiry(rechecks, t, node.MaxAge(t.Lane.Queue))
}

func appendExpiry(rechecks []store.RecheckPut, t *task.Task, maxAge time.Duration) []store.RecheckPut {
	if at, _ := task.Expiry(t, maxAge); !at.IsZero() && !t.State.Finished() {
		rechecks = append(rechecks, store.RecheckPut{At: at, Task: t})
	}
	return rechecks
}

// Process looks again at some of the tasks whose rechecks are due: it expires
// those that are too late, and releases those that are no longer blocked. It
// returns the changes, and reports whether more may be waiting.
func Process(ctx context.Context, node *node.Node) (changes []task.Change, more bool, err error) {
	err = node.Store.Atomically(ctx, store.LockTasks, func(tx store.Tx) error {
		// The end of a child goes up its ancestors, a level in each pass. Those passes share a commit.
		const mostLevels = 32
		for range mostLevels {
			var pass []task.Change
			pass, more, err = ProcessIn(ctx, node, tx, node.Now())
			changes = append(changes, pass...)
			if err != nil || !more || len(changes) >= lookup.PageSize || !slices.ContainsFunc(pass, endsParent) {
				break
			}
		}
		return err
	})
	if err != nil {
		return nil, more, err
	}
	node.Events.Changed(ctx, changes)
	return changes, more, nil
}

func endsParent(c task.Change) bool {
	return c.To.State == task.Succeeded || c.To.RunState.Children.Stranded
}

// ProcessAll processes every recheck that is due, so that the caller sees the new states at once.
// If it fails, a worker does the rest.
func ProcessAll(ctx context.Context, node *node.Node) {
	for more := true; more; {
		var err error
		if _, more, err = Process(ctx, node); err != nil {
			node.Settings.Log.DebugContext(ctx, "left blocked tasks for a worker to review", "error", err)
			return
		}
	}
}

// ProcessIn is [Process] within a transaction that holds [store.LockTasks], for the rechecks that are due by then.
func ProcessIn(ctx context.Context, node *node.Node, tx store.Tx, by time.Time) (changes []task.Change, more bool, err error) {
	rechecks, err := tx.Rechecks(ctx, by, lookup.PageSize)
	if err != nil || len(rechecks) == 0 {
		return nil, false, err
	}
	r := newResolver(tx)
	r.write.DropRechecks = rechecks
	seqs := lists.Map(rechecks, func(recheck store.Recheck) int64 { return recheck.Seq })
	if err := r.load(ctx, seqs); err != nil {
		return nil, false, err
	}
	now := node.Now()
	expire(node, r, rechecks, now)
	if err := r.resolve(ctx); err != nil {
		return nil, false, err
	}
	succeeded, err := r.succeedParents(ctx, now)
	if err != nil {
		return nil, false, err
	}
	for _, w := range r.waiters {
		if w.lacksSignal && w.RunState == w.was.RunState && w.was.Blocker == 0 {
			continue
		}
		change := task.Change{To: w.Status}
		if success, ok := succeeded[w.Seq]; ok {
			change = success
		} else if w.free() {
			change, _ = node.Apply(&w.Task, task.Outcome{Kind: task.KindReleased}, now)
		}
		change.Task = w.was
		r.write.Changes = append(r.write.Changes, change)
	}
	r.keepWakeUps()
	activity.CountChanges(&r.write, now)
	written, err := tx.Write(ctx, &r.write)
	return r.write.Changes, len(rechecks) == lookup.PageSize || written.Woke || len(r.write.Rechecks) > 0, err
}

// keepWakeUps sets a recheck for each waiter whose blocker ends, or is stranded, in the same write. Otherwise it would
// be missed: the store does not yet have its new blocker, and DropRechecks could take the store's own recheck.
func (r *resolver) keepWakeUps() {
	for _, c := range r.write.Changes {
		if c.To.State.Finished() {
			r.woken[c.Task.Seq] = true
		}
	}
	for _, w := range r.waiters {
		if r.woken[w.Blocker] {
			r.write.Rechecks = append(r.write.Rechecks, store.RecheckPut{At: store.AtOnce, Task: w.was})
		}
	}
}

// expire dead-letters the tasks that are too late, and makes waiters of the blocked ones among the rest.
func expire(node *node.Node, r *resolver, rechecks []store.Recheck, now time.Time) {
	seen := make(map[int64]bool, len(rechecks))
	for _, recheck := range rechecks {
		t := r.tasks[recheck.Seq]
		if t == nil || t.State.Finished() || seen[t.Seq] {
			continue
		}
		seen[t.Seq] = true
		outcome, late := task.Expired(t, node.MaxAge(t.Lane.Queue), now)
		switch {
		case late && t.State == task.Running:
			// Its attempt may yet hand it back to the queue.
			r.write.Rechecks = append(r.write.Rechecks, store.RecheckPut{At: now.Add(5 * time.Second), Task: t})
		case late:
			change, _ := node.Apply(t, outcome, now)
			r.write.Changes = append(r.write.Changes, change)
		case t.State == task.Blocked || t.AwaitedSignal() != "":
			r.waiter(t.Seq)
		}
	}
}
