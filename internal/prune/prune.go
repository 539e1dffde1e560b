// Package prune deletes what a store no longer needs: finished tasks with their logs and keys,
// old counts, and the state of dependencies that are no longer used.
package prune

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/batch"
	"github.com/weirqueue/weir/internal/bulk"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/recheck"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// Options say which of the selected tasks may be deleted.
type Options struct {
	Named  bool // also succeeded tasks that the user named, or whose batch is unfinished
	DryRun bool
}

// A pruner deletes the tasks of one selection.
type pruner struct {
	Options
	node        *node.Node
	selected    lookup.Selection
	erasing     bool // idempotency keys go too
	openBatches map[string]bool

	result       weirtype.Pruned
	needed       []keptTask      // these may go once the others have
	dependencies map[string]bool // of the deleted tasks
	batches      map[string]bool // likewise, by the key of the generation
	woke         bool
}

// Tasks deletes finished tasks. A task is kept while an unfinished or replayable task depends on it.
// A dependency's state goes with its last task.
func Tasks(ctx context.Context, node *node.Node, selected lookup.Selection, options Options) (weirtype.Pruned, error) {
	p := pruner{Options: options, node: node, selected: selected}
	if err := p.deleteSelected(ctx); err != nil || p.DryRun {
		return p.result, err
	}
	err := cmp.Or(dropDependencies(ctx, node, p.dependencies, task.Counts.Total, 0), sweepLogs(ctx, node))
	shrink(ctx, node)
	return p.result, err
}

func (p *pruner) deleteSelected(ctx context.Context) (err error) {
	if p.openBatches, err = batch.Unfinished(ctx, p.node); err != nil {
		return err
	}
	p.dependencies, p.batches = map[string]bool{}, map[string]bool{}
	for page, err := range p.selected.Pages {
		if err == nil {
			err = p.deletePage(ctx, task.Seqs(p.candidates(page)))
		}
		if err != nil {
			return err
		}
	}
	if err := p.retryNeeded(ctx); err != nil {
		return err
	}
	for _, k := range p.needed {
		p.result.Kept = k.count(p.result.Kept)
	}
	if p.woke {
		recheck.ProcessAll(ctx, p.node)
	}
	return nil
}

// retryNeeded goes on while it gets anywhere, since what a task was kept for may have been deleted after it.
func (p *pruner) retryNeeded(ctx context.Context) error {
	for before := 0; !p.DryRun && p.result.Count > before; {
		before = p.result.Count
		seqs := lists.Unique(lists.Map(p.needed, func(k keptTask) int64 { return k.seq }))
		p.needed = nil
		// The newest go first, as a task is mostly needed by newer ones.
		for _, page := range slices.Backward(slices.Collect(slices.Chunk(seqs, lookup.PageSize))) {
			if err := p.deletePage(ctx, page); err != nil {
				return err
			}
		}
	}
	return nil
}

// candidates returns the selected tasks that have no reason of their own to stay, and counts the others.
func (p *pruner) candidates(tasks []*task.Task) []*task.Task {
	return slices.DeleteFunc(tasks, func(t *task.Task) bool {
		if p.selected.Matches(t) && p.ownReason(t) != "" {
			p.result.Kept = keep(t, p.ownReason(t)).count(p.result.Kept)
		}
		return p.spares(t)
	})
}

func (p *pruner) spares(t *task.Task) bool { return !p.selected.Matches(t) || p.ownReason(t) != "" }

func (p *pruner) ownReason(t *task.Task) Reason {
	switch {
	case t.Flags.Has(task.CancelRequested):
		return NotStopped
	case !t.State.Finished():
		return Unfinished
	case p.Named || t.State != task.Succeeded:
		return ""
	case t.Named():
		return Named
	case p.openBatches[t.Lane.GenerationKey()]:
		return OpenBatch
	}
	return ""
}

// shrink gives back the space of pruned tasks. If it fails the prune still stands, and the next one tries again.
func shrink(ctx context.Context, node *node.Node) {
	shrinker, ok := node.Store.(store.Shrinker)
	if !ok {
		return
	}
	if err := shrinker.Shrink(ctx); err != nil && ctx.Err() == nil {
		node.Settings.Log.WarnContext(ctx, "could not shrink the store", "error", err)
	}
}

// deletePage takes one transaction or, if a producer is giving some of the tasks a successor, works around those.
func (p *pruner) deletePage(ctx context.Context, seqs []int64) error {
	if len(seqs) == 0 {
		return nil
	}
	var going []*task.Task
	var needed []keptTask
	var woke bool
	err := p.node.Store.Atomically(ctx, p.selected.Lock(), func(tx store.Tx) error {
		tasks, err := tx.Tasks(ctx, seqs, store.Brief)
		if err != nil {
			return err
		}
		if going, needed, err = splitNeeded(ctx, tx, slices.DeleteFunc(tasks, p.spares)); err != nil || p.DryRun {
			return err
		}
		if woke, err = p.deleteTasks(ctx, tx, going); err != nil {
			return err
		}
		return p.selected.Record(ctx, tx, len(going))
	})
	switch {
	case err == nil:
		p.result.Count, p.needed, p.woke = p.result.Count+len(going), append(p.needed, needed...), p.woke || woke
		for _, t := range going {
			p.dependencies[t.OwnDependency()], p.batches[t.Lane.GenerationKey()] = true, true
		}
		return nil
	case !store.Contended(err):
		return err
	case len(seqs) == 1:
		for _, t := range going {
			p.needed = append(p.needed, keep(t, Held))
		}
		return nil
	}
	for half := range slices.Chunk(seqs, (len(seqs)+1)/2) {
		if err := p.deletePage(ctx, half); err != nil {
			return err
		}
	}
	return nil
}

func (p *pruner) deleteTasks(ctx context.Context, tx store.Tx, tasks []*task.Task) (woke bool, err error) {
	var cancels, deletes store.Write
	for _, t := range tasks {
		// Cancelling a dead letter first wakes the task that is in line behind it.
		if t.State == task.DeadLettered && !t.OutOfLine() {
			change, _ := bulk.CancelTask(p.node, t, "", p.node.Now())
			cancels.Changes = append(cancels.Changes, change)
			t = new(*t)
			t.Status = change.To
		}
		deletes.Delete = append(deletes.Delete, t)
		for _, name := range p.keysOf(t) {
			deletes.DropKeys = append(deletes.DropKeys, store.KeyDrop{Name: name, Nonce: t.Nonce})
		}
	}
	if len(cancels.Changes) > 0 {
		if _, err := tx.Write(ctx, &cancels); err != nil {
			return false, err
		}
	}
	if _, err := tx.Write(ctx, &deletes); err != nil {
		return false, err
	}
	// Producers do not wait for LockTasks, so one may have added a successor since the tasks were chosen.
	needed, err := withOpenSuccessors(ctx, tx, tasks)
	if len(needed) > 0 {
		err = store.ErrConflict
	}
	return len(cancels.Changes) > 0, err
}

// Older prunes the tasks that ended in a state more than age ago, and returns how many.
func Older(ctx context.Context, node *node.Node, state task.State, age time.Duration, named bool) (int, error) {
	now := node.Now()
	cutoff := now.Add(-age)
	all := store.Query{States: []task.State{state}}
	// What was enqueued after the cutoff cannot have ended before it, so the scan stops there.
	// A task that was dated by a clock that was ahead says nothing of those after it.
	old := func(yield func([]*task.Task, error) bool) {
		for page, err := range lookup.Pages(ctx, node.Store, all) {
			young := slices.ContainsFunc(page, func(t *task.Task) bool { return t.EnqueuedAt.After(cutoff) && !t.EnqueuedAt.After(now) })
			if !yield(page, err) || young {
				return
			}
		}
	}
	expired := func(t *task.Task) bool { return t.State == state && t.EndedAt.Before(cutoff) }
	pruned, err := Tasks(ctx, node, lookup.Selection{Pages: old, Matches: expired}, Options{Named: named})
	return pruned.Count, err
}

// keysOf returns the keys that go when t does. Its idempotency key outlives it, unless it is erased.
func (p *pruner) keysOf(t *task.Task) []string {
	var names []string
	if p.erasing && t.Extras.IdempotencyKey != "" {
		names = append(names, task.TypedKey(task.IdempotencyKeyPrefix, t, t.Extras.IdempotencyKey))
	}
	if t.Name != "" {
		names = append(names, task.IDKeyPrefix+t.Name)
	}
	if t.Extras.UniqueKey != "" {
		names = append(names, task.TypedKey(task.UniqueKeyPrefix, t, t.Extras.UniqueKey))
	}
	if t.Extras.BatchKey != "" {
		names = append(names, task.BatchKeyPrefix+t.Extras.BatchKey)
	}
	if t.Extras.ChildKey != "" {
		names = append(names, t.Extras.ChildKey)
	}
	if t.Extras.OrderingKey != "" {
		names = append(names, task.OrderingKeyPrefix+t.Extras.OrderingKey)
	}
	return names
}
