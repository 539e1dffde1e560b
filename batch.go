package weir

import (
	"context"
	"iter"

	"github.com/weirqueue/weir/internal/ledger"
)

// A Batch is the tasks of one input, which can be run, left and resumed.
type Batch struct {
	ID        string `json:"id"`        // for [Filter.Batch]
	Resumed   bool   `json:"resumed"`   // it was opened before, and had not wholly succeeded
	Added     int    `json:"added"`     // tasks of the input that are new
	Existing  Counts `json:"existing"`  // those that were already there
	Cancelled int    `json:"cancelled"` // leftovers that are no longer in the input

	queue *Queue
	batch *ledger.Batch
}

// OpenBatch enqueues an input that is known by name, all or none, as
// [Queue.EnqueueFrom] does but past any enqueue middleware.
//
// Within a batch, a task without an id is known by its content and by which repeat
// of that content it is. If the last batch of that name has not wholly succeeded,
// it is resumed: only new tasks are added, and those that are no longer in the
// input are cancelled. With again, its remainder is cancelled and a new batch begins.
func (q *Queue) OpenBatch(ctx context.Context, name string, specs iter.Seq2[Spec, error], again bool) (*Batch, error) {
	if q.config.err != nil {
		return nil, q.config.err
	}
	b, err := q.ledger.OpenBatch(ctx, name, specs, again)
	if err != nil {
		return nil, err
	}
	return &Batch{ID: b.ID, Resumed: b.Resumed, Added: b.Added, Existing: b.Existing, Cancelled: b.Cancelled, queue: q, batch: b}, nil
}

// Drain is [Queue.Drain] for the batch's tasks only. The summary counts all of
// them, whichever run they ended in.
func (b *Batch) Drain(ctx context.Context, options ...RunOption) (Summary, error) {
	config := b.queue.workerConfig(options)
	config.Batch, config.Expect = b.ID, b.batch.Expect
	summary, err := b.queue.drain(ctx, config)
	if err == nil {
		summary.Counts, err = b.batch.Conclude(context.WithoutCancel(ctx))
	}
	return summary, err
}
