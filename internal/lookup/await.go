package lookup

import (
	"context"
	"time"

	"github.com/weirqueue/weir/internal/pace"
	"github.com/weirqueue/weir/internal/store"
)

// AwaitEnd returns once a task has ended, in whichever process.
func AwaitEnd(ctx context.Context, s store.Store, id string) error {
	const slowest = 200 * time.Millisecond
	for pause := time.Millisecond; ; pause = min(pause+pause/4, slowest) {
		found, err := Find(ctx, s, []string{id}, store.Brief)
		if err != nil || found[0].State.Finished() {
			return err
		}
		if err := pace.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}
