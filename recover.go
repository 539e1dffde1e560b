package weir

import (
	"context"

	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/worker"
)

// A CrashAction is what to do with a task whose process died while it ran. The
// attempt counts against its MaxRetries whichever is chosen.
type CrashAction uint8

// The actions.
const (
	CrashRequeue    = CrashAction(task.RetryNow)   // run it again at once
	CrashFail       = CrashAction(task.RetryLater) // treat it as any failure: retry after the backoff
	CrashDeadLetter = CrashAction(task.GiveUp)     // do not run it again
)

// A CrashPolicy chooses for a task that was running, in attempt t.Attempts, when its process died.
type CrashPolicy func(t Task) CrashAction

// WithCrashPolicy sets what becomes of a dead process's tasks. By default they are requeued.
func WithCrashPolicy(policy CrashPolicy) Option { return func(c *config) { c.onCrash = policy } }

// WithManualRecovery keeps this process's worker from recovering dead processes'
// tasks. They stay running until another worker, or [Queue.Recover], does.
func WithManualRecovery() Option { return func(c *config) { c.manualRecovery = true } }

// Recover applies the crash policy to the tasks of dead processes, and returns
// how many there were. On PostgreSQL it takes some 15 s to be sure of a death.
func (q *Queue) Recover(ctx context.Context) (int, error) {
	return worker.Recover(ctx, q.ledger, q.onCrash)
}

func (q *Queue) onCrash(t *task.Task) task.Next { return task.Next(q.config.onCrash(view(t))) }
