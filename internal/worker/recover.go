package worker

import (
	"context"
	"time"

	"github.com/weirqueue/weir/internal/ledger"
	"github.com/weirqueue/weir/internal/pace"
	"github.com/weirqueue/weir/internal/task"
)

// Recover recovers the tasks of dead workers once, and returns how many. It
// watches those that look dead for as long as the store needs to be sure.
func Recover(ctx context.Context, l *ledger.Ledger, onCrash func(*task.Task) task.Next) (int, error) {
	name := newName()
	s, err := l.Store.Join(ctx, name, []byte("{}"))
	if err != nil {
		return 0, err
	}
	defer s.Close()
	defer evict(ctx, l, name)
	for total, began := 0, time.Now(); ; {
		dead, err := s.Beat(ctx, nil)
		if err != nil {
			return total, err
		}
		n, err := recoverAll(ctx, l, dead, onCrash)
		if total += n; err != nil || time.Since(began) >= 3*s.Lease()/2 {
			return total, err
		}
		if err := pace.Sleep(ctx, beatEvery); err != nil {
			return total, err
		}
	}
}

func (w *Worker) keepRecovering(ctx context.Context, dead <-chan []string) {
	for {
		select {
		case <-ctx.Done():
			return
		case names := <-dead:
			w.recover(ctx, names)
		}
	}
}

func (w *Worker) recover(ctx context.Context, dead []string) {
	if w.config.OnCrash == nil {
		return
	}
	if _, err := recoverAll(ctx, w.ledger, dead, w.config.OnCrash); err != nil && ctx.Err() == nil {
		w.ledger.Settings.Log.WarnContext(ctx, "could not recover a dead worker's tasks", "error", err)
	}
}

func recoverAll(ctx context.Context, l *ledger.Ledger, names []string, onCrash func(*task.Task) task.Next) (int, error) {
	total := 0
	for _, name := range names {
		n, err := l.Recover(ctx, name, onCrash)
		if total += n; err != nil {
			return total, err
		}
		if n > 0 {
			l.Settings.Log.WarnContext(ctx, "recovered the tasks of a dead worker", "worker", name, "tasks", n)
		}
	}
	return total, nil
}
