package weir

import (
	"context"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/bulk"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/worker"
	"github.com/weirqueue/weir/weirtype"
)

// Cancel cancels a task that has not succeeded. A running one is cancelled once
// its handler returns: its context ends within half a second. Its unfinished descendants
// are cancelled too. For a succeeded task the error is a [*StateError].
func (q *Queue) Cancel(ctx context.Context, id string) error {
	n, err := bulk.Cancel(ctx, q.node, q.oneTask(ctx, weirtype.AuditCancel, id, task.CancelRule))
	return q.unlessChanged(ctx, id, n, err, Cancelled)
}

// CancelAll cancels the tasks that f selects and their descendants, and returns how many. It takes dead
// letters, which then no longer count as such, only if f.States names them.
func (q *Queue) CancelAll(ctx context.Context, f Filter) (int, error) {
	f.States = task.CancelRule.OrDefault(f.States)
	return bulk.Cancel(ctx, q.node, q.audited(ctx, weirtype.AuditCancel, f))
}

// cascadeChore finishes the cancels and replays of trees that were cut short. The first
// time it takes them all, so that a new worker starts no descendant of a cancelled task.
func (q *Queue) cascadeChore() worker.Chore {
	const every = 5 * time.Second
	var age time.Duration
	return worker.Chore{Name: "cancelling or replaying descendants", First: true, Do: func(ctx context.Context) (time.Duration, error) {
		defer func() { age = every }()
		return every, bulk.FinishCascades(ctx, q.node, age)
	}}
}

// unlessChanged says why nothing was done to a task, unless it is in a state that is fine.
func (q *Queue) unlessChanged(ctx context.Context, id string, changed int, err error, fine ...State) error {
	if changed > 0 || err != nil {
		return err
	}
	found, err := lookup.Find(ctx, q.node.Store, []string{id}, store.Brief)
	if err != nil {
		return err
	}
	if state := view(found[0]).State; !slices.Contains(fine, state) {
		return &StateError{ID: id, State: state}
	}
	return nil
}
