// Package batchrun works a batch with a queue's handlers. It adds what weir map
// needs to the public weir.Batch: streams, and the delivery of output.
package batchrun

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"time"

	"github.com/weirqueue/weir/internal/batch"
	"github.com/weirqueue/weir/internal/private"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/worker"
	"github.com/weirqueue/weir/weirtype"
)

// A Run is an open batch, and the queue that works it.
type Run struct {
	*batch.Batch
	AtOpen batch.Totals // before a stream added to it
	// OnlyRetries, if set, holds back first attempts while it reports true. It is asked often, so it must be quick.
	OnlyRetries func() bool
	// CheckChild, if set, may refuse a child that a command adds.
	CheckChild func(task.Spec) error

	queue *private.Queue
}

// Open is [batch.Open] on a queue.
func Open(ctx context.Context, q *private.Queue, name string, specs iter.Seq2[task.Spec, error], o batch.Options) (*Run, error) {
	if q.Err != nil {
		return nil, q.Err
	}
	opened, err := batch.Open(ctx, q.Enqueuer, name, specs, o)
	if err != nil {
		return nil, err
	}
	return &Run{Batch: opened, AtOpen: opened.Totals(), queue: q}, nil
}

// MarshalJSON writes the same fields as a weir.Batch.
func (r *Run) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		ID      string `json:"id"`
		Resumed bool   `json:"resumed"`
		batch.Totals
	}{r.ID, r.Resumed, r.Totals()})
}

// Add adds the next tasks of a stream, all or none, and returns how many of them have yet to end.
// It may be called while Drain runs. After an error the stream takes no more.
func (r *Run) Add(ctx context.Context, specs iter.Seq2[task.Spec, error]) (unfinished int64, err error) {
	before := r.Totals()
	err = r.Batch.Add(ctx, specs)
	after := r.Totals()
	return int64(after.Added-before.Added) + after.Existing.Unfinished() - before.Existing.Unfinished(), err
}

// EndInput says that a stream has no more tasks, so that Drain can return. If the
// input was cut short, whole is false, and the next run resumes the batch.
func (r *Run) EndInput(whole bool) {
	r.Batch.EndInput(whole)
	r.queue.Nudge()
}

// Drain works the batch's tasks, and counts all of them in the summary. O is weir.RunOption.
func Drain[O ~func(*worker.Config)](ctx context.Context, r *Run, options ...O) (weirtype.Summary, error) {
	config := r.queue.WorkerConfig()
	for _, option := range options {
		option(&config)
	}
	config.Batch, config.Expect, config.OnlyRetries = r.ID, r.Expect, r.OnlyRetries
	r.checkChildren(&config)
	config.Chores = append(config.Chores, worker.Once("opening the batch", r.Joined))
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	finishDelivery := r.deliver(ctx, &config, stop)
	summary, err := r.queue.Drain(ctx, config)
	if err == nil {
		summary.Counts, err = r.Conclude(context.WithoutCancel(ctx), ctx.Err() != nil)
	}
	return summary, cmp.Or(err, finishDelivery(summary.Counts))
}

func (r *Run) checkChildren(config *worker.Config) {
	if r.CheckChild == nil {
		return
	}
	add := config.AddChildren
	config.AddChildren = func(ctx context.Context, specs []task.Spec) ([]weirtype.Receipt, error) {
		for i, spec := range specs {
			if err := r.CheckChild(spec); err != nil {
				return nil, &weirtype.ItemError{Index: i, Err: err}
			}
		}
		return add(ctx, specs)
	}
}

// deliver starts the batch's delivery, if it has one. Finish waits for the rest, but not for long after an interrupt.
func (r *Run) deliver(ctx context.Context, config *worker.Config, stop func()) (finish func(task.Counts) error) {
	deliverer := r.Deliverer
	if deliverer == nil {
		return func(task.Counts) error { return nil }
	}
	config.Paused = func() bool { return deliverer.Backlog() > 2*r.queue.Slots() }
	ctx, abandon := context.WithCancel(context.WithoutCancel(ctx))
	deliverRest := deliverer.Start(ctx, r.queue.Nudge, stop)
	return func(counts task.Counts) error {
		defer abandon()
		done := make(chan error, 1)
		go func() { done <- deliverRest(counts) }()
		select {
		case err := <-done:
			return err
		case <-config.Interrupt:
		}
		select {
		case err := <-done:
			return err
		case <-time.After(time.Second):
			return context.Canceled
		}
	}
}
