package ledger

import (
	"context"
	"time"
)

// upkeepPrefix starts the names of the documents that say when each job was last begun.
const upkeepPrefix = "upkeep/"

// Periodically calls do if no process has begun the named job within every, and
// returns how long to wait before asking again.
func (l *Ledger) Periodically(ctx context.Context, name string, every time.Duration, do func(context.Context) error) (time.Duration, error) {
	name = upkeepPrefix + name
	wait := func(last time.Time) time.Duration {
		if since := l.Now().Sub(last); since >= 0 && since < every {
			return every - since
		}
		return 0
	}
	last, err := ReadDoc[time.Time](ctx, l.Store, name)
	if left := wait(last); err != nil || left > 0 {
		return left, err
	}
	var left time.Duration
	err = EditDoc(ctx, l.Store, name, func(last *time.Time) error {
		if left = wait(*last); left == 0 {
			*last = l.Now()
		}
		return nil
	})
	if err != nil || left > 0 {
		return left, err
	}
	return every, do(ctx)
}
