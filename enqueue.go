package weir

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/enqueue"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/worker"
)

// An EnqueueFunc adds tasks, all or none, and returns a receipt for each.
type EnqueueFunc func(ctx context.Context, specs []Spec) ([]Receipt, error)

// An EnqueueMiddleware wraps enqueuing. It may change the specs, but not their number.
// It may give next another context or new specs, but with [InTx] not both. With [AsChild], the context must come from the one given.
type EnqueueMiddleware func(next EnqueueFunc) EnqueueFunc

// WithEnqueueMiddleware wraps every enqueue. The first middleware is the outermost.
func WithEnqueueMiddleware(middleware ...EnqueueMiddleware) Option {
	return func(c *config) { c.enqueueMiddleware = append(c.enqueueMiddleware, middleware...) }
}

// Enqueue adds a task, and returns once that is on disk. Concurrent calls share commits.
func (q *Queue) Enqueue(ctx context.Context, spec Spec, options ...TaskOption) (Receipt, error) {
	return only(q.EnqueueMany(ctx, []Spec{spec}, options...))
}

// only turns the result of enqueuing a list of one into that of enqueuing the one.
func only(receipts []Receipt, err error) (Receipt, error) {
	if item, ok := err.(*ItemError); ok { //nolint:errorlint // what middleware has wrapped stays wrapped
		return Receipt{}, item.Err
	}
	if err != nil || len(receipts) == 0 {
		return Receipt{}, err
	}
	return receipts[0], nil
}

// EnqueueMany adds tasks in one commit, all or none. The options apply to each.
// An id in After may be that of a later task in the list. A refusal is an [*ItemError].
func (q *Queue) EnqueueMany(ctx context.Context, specs []Spec, options ...TaskOption) ([]Receipt, error) {
	if len(options) == 0 && !slices.ContainsFunc(specs, func(s Spec) bool { return s.Call != nil }) {
		return q.enqueue(ctx, enqueue.ListOf(specs), task.CallOptions{})
	}
	var r request
	var call task.CallOptions
	final := make([]Spec, len(specs))
	for i := range specs {
		r = request{Spec: specs[i]}
		if r.Call != nil {
			r.call = *r.Call
		}
		r.apply(options)
		if i > 0 && (r.call.Tx == nil) != (call.Tx == nil) {
			r.err = errOtherTx
		} else if i > 0 && r.call.AsChild != call.AsChild {
			r.err = errSomeChildren
		}
		if err := cmp.Or(r.err, join(&call, &r.call)); err != nil {
			return nil, &ItemError{Index: i, Err: err}
		}
		final[i] = r.spec(ctx)
		final[i].Call = nil // the call has taken these options
	}
	return q.enqueue(ctx, enqueue.ListOf(final), call)
}

// spec returns the spec. With [InheritDeadline], it gets the deadline of the running task.
func (r *request) spec(ctx context.Context) Spec {
	spec := r.Spec
	if !r.call.InheritDeadline || r.call.Compensating {
		return spec
	}
	if job := worker.JobFrom(ctx); job != nil {
		if d := job.Task.Deadline(); !d.IsZero() && (spec.Deadline.IsZero() || d.Before(spec.Deadline)) {
			spec.Deadline = d
		}
	}
	return spec
}

// enqueue is where every list of tasks leaves the public API for package enqueue.
func (q *Queue) enqueue(ctx context.Context, specs enqueue.List, call task.CallOptions) ([]Receipt, error) {
	if q.config.err != nil {
		return nil, q.config.err
	}
	if call.Compensating {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
	}
	if len(q.config.enqueueMiddleware) > 0 {
		return q.throughMiddleware(ctx, specs, call)
	}
	return q.add(ctx, specs, call)
}

// add is the last step of an enqueue, after any middleware.
func (q *Queue) add(ctx context.Context, specs enqueue.List, call task.CallOptions) (_ []Receipt, err error) {
	if call.AsChild {
		if specs.Parent, err = worker.ParentFrom(ctx, q.node.Store, call.Tx != nil); err != nil {
			return nil, err
		}
		specs.Step = worker.StepName(ctx)
	}
	return q.enqueuer.Add(ctx, specs, call)
}

// EnqueueFrom adds a stream of tasks, all or none, without holding them in
// memory. It keeps a transaction open meanwhile, so the stream should not wait
// for anything slow. With enqueue middleware, which needs the whole list, it is
// [Queue.EnqueueMany].
func (q *Queue) EnqueueFrom(ctx context.Context, specs iter.Seq2[Spec, error]) (totals Totals, err error) {
	if len(q.config.enqueueMiddleware) == 0 && q.config.err == nil {
		return q.enqueuer.AddStream(ctx, specs, q.enqueuer.Prepare, nil)
	}
	var all []Spec
	for spec, err := range specs {
		if err != nil {
			return totals, err
		}
		all = append(all, spec)
	}
	receipts, err := q.EnqueueMany(ctx, all)
	for _, receipt := range receipts {
		if receipt.Duplicate {
			totals.Duplicates++
		} else {
			totals.Added++
		}
	}
	return totals, err
}
