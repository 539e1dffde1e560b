package postgres

import (
	"context"
	"time"

	"github.com/weirqueue/weir/internal/pace"
)

// A backgroundLoop does one kind of work on request. Requests that arrive
// while it works cause one more pass.
type backgroundLoop chan struct{}

func (l backgroundLoop) request() { pace.Signal(l) }

// serve calls do after each request, and then rests for as long as do says.
// When stop closes, it serves a request that is still open and returns.
func (l backgroundLoop) serve(ctx context.Context, stop <-chan struct{}, do func(context.Context) time.Duration) {
	for {
		select {
		case <-l:
			select {
			case <-time.After(do(ctx)):
				continue
			case <-stop:
			}
		case <-stop:
		}
		if len(l) > 0 {
			do(ctx)
		}
		return
	}
}
