package postgres

import (
	"context"
	"time"

	"github.com/weirqueue/weir/internal/pace"
)

// A chore is background work that is done on request. Requests that arrive
// while it is being done come to one more.
type chore chan struct{}

func newChore() chore { return make(chore, 1) }

func (c chore) request() { pace.Signal(c) }

// serve calls do after each request, and then rests for as long as do says.
// When stop closes, it serves a request that is still open and returns.
func (c chore) serve(ctx context.Context, stop <-chan struct{}, do func(context.Context) time.Duration) {
	for {
		select {
		case <-c:
			select {
			case <-time.After(do(ctx)):
				continue
			case <-stop:
			}
		case <-stop:
		}
		if len(c) > 0 {
			do(ctx)
		}
		return
	}
}

// turns lets as many callers go ahead at once as it has capacity.
type turns chan struct{}

func (t turns) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t turns) giveBack() { <-t }
