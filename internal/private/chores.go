package private

import (
	"context"
	"time"

	"github.com/weirqueue/weir/internal/recheck"
	"github.com/weirqueue/weir/internal/worker"
)

// LimitChores keep limits and holds up to date. Every worker needs them, even one that only claims for remote workers.
func (q *Queue) LimitChores() []worker.Chore {
	followMaxAges := recheck.FollowMaxAges(q.Node)
	return []worker.Chore{
		{Name: "overrides", Do: q.expireOverrides},
		{Name: "maximum ages", Do: func(ctx context.Context) (time.Duration, error) { return time.Second, followMaxAges(ctx) }},
		q.Guards.NeedsChore(),
		{Name: "forget", Do: func(ctx context.Context) (time.Duration, error) { return time.Minute, q.Guards.Forget(ctx) }},
	}
}

func (q *Queue) expireOverrides(ctx context.Context) (time.Duration, error) {
	const checkEvery = 500 * time.Millisecond // for a new override that ends soon
	next, err := q.Node.ExpireOverrides(ctx)
	if next.IsZero() {
		return checkEvery, err
	}
	return min(next.Sub(q.Node.Now()), checkEvery), err
}
