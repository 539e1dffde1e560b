package weir

import (
	"context"

	"github.com/weirqueue/weir/internal/worker"
)

// Complete records within the handler's own transaction that its task has
// succeeded, so that its writes and the success commit together or not at all.
// If tx commits, the task has succeeded whatever happens next, apart from waiting for its children. If it does not,
// the attempt has failed. After an error, such as [ErrNotOwner], roll back.
//
// In a [Definition.HandleMany] handler it covers every item that has not already
// been answered with an error. For a transaction of one item, use [Item.Complete].
func Complete(ctx context.Context, tx Tx) error { return CompleteWith[*struct{}](ctx, tx, nil) }

// CompleteWith is [Complete] for a task that has a result.
func CompleteWith[R any](ctx context.Context, tx Tx, result R) error {
	data, err := encodeResult(result)
	if err != nil {
		return err
	}
	return worker.Complete(ctx, tx, data)
}
