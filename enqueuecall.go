package weir

import (
	"context"
	"errors"

	"github.com/weirqueue/weir/internal/enqueue"
	"github.com/weirqueue/weir/internal/task"
)

var (
	errNilTx        = &InvalidError{Field: "InTx", Problem: "was given a nil transaction"}
	errOtherTx      = &InvalidError{Field: "InTx", Problem: "must name the same transaction for every task of one call"}
	errSomeChildren = &InvalidError{Field: "AsChild", Problem: "must be given for every task of one call, or for none"}
	errCallLost     = errors.New("enqueue middleware replaced both the context and the specs, so the queue cannot tell " +
		"whether they belong to an open transaction or to a parent: pass on one or the other")
)

// join adds the options of one task to those of its call.
func join(call *task.CallOptions, one *task.CallOptions) error {
	if one.Tx != nil {
		if call.Tx != nil && !task.SameTransaction(call.Tx, one.Tx) {
			return errOtherTx
		}
		call.Tx = one.Tx
	}
	call.WaitForRoom = call.WaitForRoom || one.WaitForRoom
	call.AsChild = call.AsChild || one.AsChild
	call.Compensating = call.Compensating || one.Compensating
	return nil
}

// callKey is the context key of a call's options.
type callKey struct{}

// throughMiddleware passes the specs to the middleware. That may replace the
// context or the specs, so both carry the call's options to [Queue.afterMiddleware].
func (q *Queue) throughMiddleware(ctx context.Context, list enqueue.List, call task.CallOptions) (_ []Receipt, err error) {
	specs := make([]Spec, list.Len)
	for i := range specs {
		if specs[i], err = list.Spec(i); err != nil {
			return nil, &ItemError{Index: i, Err: err}
		}
		specs[i].Call = &call
	}
	if call.Tx != nil || call.AsChild {
		q.callsInTx.Add(1)
		defer q.callsInTx.Add(-1)
	}
	return q.enqueueChain(context.WithValue(ctx, callKey{}, call), specs)
}

// afterMiddleware is the innermost [EnqueueFunc].
func (q *Queue) afterMiddleware(ctx context.Context, specs []Spec) ([]Receipt, error) {
	call, found := ctx.Value(callKey{}).(task.CallOptions)
	for i := range specs {
		if specs[i].Call == nil {
			continue
		}
		found = true
		if err := join(&call, specs[i].Call); err != nil {
			return nil, &ItemError{Index: i, Err: err}
		}
	}
	if !found && q.callsInTx.Load() > 0 {
		return nil, errCallLost
	}
	return q.add(ctx, enqueue.List{Len: len(specs), Compact: task.CompactJSON, Spec: func(i int) (Spec, error) {
		spec := specs[i]
		spec.Call = nil // the call has taken these options, but the middleware may use its specs again
		return spec, nil
	}}, call)
}
