package batch

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/bulk"
	"github.com/weirqueue/weir/internal/document"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// adopt moves into the batch the members that were enqueued some other way, with their descendants.
// It leaves for later those that are running or held.
func (b *Batch) adopt(ctx context.Context) error {
	var later []int64
	var descent bulk.Descent
	move := func(t *task.Task, _ time.Time) (task.Change, bool) {
		descent.Add(t)
		if t.State == task.Running {
			later = append(later, t.Seq)
		}
		return moveTo(t, b.ID)
	}
	for part := range slices.Chunk(lists.Unique(b.outside), lookup.PageSize) {
		_, err := bulk.Change(ctx, b.node, part, move)
		if store.Contended(err) {
			later = append(later, part...)
		} else if err != nil {
			return err
		}
	}
	_, err := descent.Change(ctx, b.node, move)
	b.outside = later
	return err
}

// moveTo changes a task's batch, if its state allows that.
func moveTo(t *task.Task, batch string) (task.Change, bool) {
	return inBatch(task.Change{Task: t, To: t.Status}, batch), t.State != task.Running && t.State != task.Succeeded
}

func inBatch(c task.Change, batch string) task.Change {
	c.Lane = new(c.Task.Lane)
	c.Lane.Batch = batch
	return c
}

// changeBatch changes the tasks in a batch that have not succeeded, apart from those in spare. Children go with their parents.
func changeBatch(ctx context.Context, node *node.Node, batch string, spare seqSet, decide bulk.Decision) error {
	states := slices.DeleteFunc(task.States(), func(s task.State) bool {
		id, _ := task.ParseBatchID(batch)
		return s == task.Succeeded || s == task.Cancelled && id.Generation == 0 // those have been dealt with
	})
	matches := func(t *task.Task) bool { return t.Lane.Batch == batch && !spare.has(t.Seq) && t.Extras.Parent == "" }
	pages := lookup.Pages(ctx, node.Store, store.Query{States: states, Lane: task.Lane{Batch: batch}})
	_, err := bulk.ChangeTrees(ctx, node, lookup.Selection{Pages: lookup.Filter(pages, matches), Matches: matches}, decide)
	return err
}

// gather moves what a stream did not get to name into the batch, so that one id selects all that is left.
func (b *Batch) gather(ctx context.Context) error {
	for _, batch := range b.earlier {
		err := changeBatch(ctx, b.node, batch, nil, func(t *task.Task, _ time.Time) (task.Change, bool) { return moveTo(t, b.ID) })
		if err != nil {
			return err
		}
	}
	return nil
}

// retire ends the generations that a new one replaces.
func (b *Batch) retire(ctx context.Context) error {
	var docs []store.Doc
	for _, g := range b.retired {
		if g.stored.Name != "" {
			docs = append(docs, store.Doc{Name: g.stored.Name, Version: g.stored.Version})
		}
		if g.counts[task.Succeeded] == g.counts.Total() {
			continue
		}
		if err := b.dropLeftovers(ctx, slices.Collect(maps.Keys(g.lanes))...); err != nil {
			return err
		}
	}
	if err := document.Replace(ctx, b.node.Store, docs); !store.Contended(err) {
		return err
	}
	return nil // one that is still in use is swept later
}

// dropLeftovers cancels the tasks in these batches that are not in the input, and takes them out.
// A dead letter with an id of the user's stays dead, as no later run does its work.
func (b *Batch) dropLeftovers(ctx context.Context, batches ...string) error {
	var target string
	if b.id.Exclusive { // even a replay must not give it to other workers
		target = task.BatchID{Exclusive: true, Name: b.id.Name}.String()
	}
	drop := func(t *task.Task, now time.Time) (task.Change, bool) {
		why := "no longer in its batch's input"
		switch {
		case t.State == task.Succeeded, t.State == task.Cancelled, t.State == task.DeadLettered && t.Named():
			return moveTo(t, target)
		case t.State == task.DeadLettered:
			why = "superseded by batch " + b.ID
			b.totals.Superseded++
		case !b.stopping[t.Seq]:
			b.totals.Cancelled++
		}
		change, ok := bulk.CancelTask(b.node, t, why, now)
		if t.State == task.Running {
			b.stopping[t.Seq] = true
			return change, ok
		}
		return inBatch(change, target), ok
	}
	for _, batch := range batches {
		if err := changeBatch(ctx, b.node, batch, b.isMember, drop); err != nil {
			return err
		}
	}
	return nil
}
