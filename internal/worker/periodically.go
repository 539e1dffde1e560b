package worker

import (
	"context"
	"time"

	"github.com/weirqueue/weir/internal/document"
	"github.com/weirqueue/weir/internal/node"
)

// Periodically calls do if no process has begun the named chore within every, and
// returns how long to wait before asking again.
func Periodically(ctx context.Context, node *node.Node, name string, every time.Duration, do func(context.Context) error) (time.Duration, error) {
	name = document.UpkeepPrefix + name
	wait := func(last time.Time) time.Duration {
		if since := node.Now().Sub(last); since >= 0 && since < every {
			return every - since
		}
		return 0
	}
	last, err := document.Read[time.Time](ctx, node.Store, name)
	if left := wait(last); err != nil || left > 0 {
		return left, err
	}
	var left time.Duration
	err = document.Edit(ctx, node.Store, name, func(last *time.Time) error {
		left = wait(*last)
		if left == 0 {
			*last = node.Now()
		}
		return nil
	})
	if err != nil || left > 0 {
		return left, err
	}
	return every, do(ctx)
}
