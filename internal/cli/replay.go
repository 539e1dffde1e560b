package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/bulk"
	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/filter"
	"github.com/weirqueue/weir/internal/task"
)

func (a *app) replayCommand() *cobra.Command {
	var newKey, startOver bool
	var trial trialFlags
	c := change{
		verb: "requeue", done: "requeued", rule: task.ReplayRule, cascade: bulk.Replaying,
		apply: func(ctx context.Context, q *weir.Queue, f weir.Filter) (int, error) {
			return a.replay(ctx, q, f, &trial, filter.ReplayOptions(newKey, startOver))
		},
	}
	cmd := &cobra.Command{
		Use:        "replay-failures [ID...]",
		SuggestFor: []string{"retry", "requeue"},
		Short:      "Queue dead letters again, with all their retries",
		Long: `Queue dead letters again: all of them, or those that ids and flags select. Each gets all its retries back, and keeps its history. A cancelled task is queued again if its id or --state names it.

Each keeps its effect key, which it sends to services as the Idempotency-Key. So a service that did the work for an earlier attempt does not do it twice. If a service keeps answering that key with its old error, use --new-key.

With --try-first N, it replays N of the tasks and waits. It replays the others only if all of those succeed. A worker must be running.

This command does not run the tasks. Start weir run-workers, or repeat your weir run. The tasks of a map run only when you repeat that map.`,
		Example: `weir replay-failures
weir replay-failures --error 'connection refused' --dry-run
weir replay-failures --type charge --try-first 10
weir replay-failures nightly-backup`,
		RunE: a.withTasks(func(ctx context.Context, q *queue, ids []string) error {
			if err := a.change(ctx, q, &c, ids); err != nil || c.dryRun || a.json {
				return err
			}
			return a.noteNoWorker(ctx, q)
		}),
	}
	c.register(cmd, "dead-lettered (the default), cancelled, or both")
	trial.register(cmd)
	cmd.Flags().BoolVar(&startOver, "start-over", false, "forget the finished steps and the cursor of each task")
	cmd.Flags().BoolVar(&newKey, "new-key", false, "send a new effect key; a service may then repeat what an earlier attempt did")
	return cmd
}

// noteNoWorker says so if there are tasks that no worker is there to run.
func (a *app) noteNoWorker(ctx context.Context, q *queue) error {
	status, err := q.Status(ctx)
	if err != nil {
		return err
	}
	shared, ofMaps, err := q.countsIn(ctx, nil)
	a.noteMapTasks(ofMaps)
	if needsWorker(&status, shared) {
		a.note(term.Dim.On("No worker is running: repeat your weir run, or start " + a.commandLine("run-workers") + "."))
	}
	return err
}

// trialFlags make a replay try a few tasks first.
type trialFlags struct {
	size *int
	wait duration.Value
}

func (f *trialFlags) register(cmd *cobra.Command) {
	f.wait = duration.Value(5 * time.Minute)
	cmd.Flags().Var(optionalFlag(&f.size), "try-first", "replay this many first, and the others only if those succeed")
	cmd.Flags().Var(&f.wait, "max-wait", "how long the tasks of --try-first may take to succeed")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if f.size == nil && cmd.Flags().Changed("max-wait") {
			return usagef("--max-wait is for --try-first")
		}
		return nil
	}
}

func (a *app) replay(ctx context.Context, q *weir.Queue, f weir.Filter, trial *trialFlags, options []weir.ReplayOption) (int, error) {
	if trial.size == nil {
		return q.ReplayAll(ctx, f, options...)
	}
	status, err := q.Status(ctx)
	if err != nil {
		return 0, err
	}
	matches, err := q.CountMatches(ctx, f)
	if err != nil {
		return 0, err
	}
	size := min(int64(*trial.size), matches.Total())
	if size > 0 {
		a.notef("Trying %s first, for up to %s.", term.Count(size, "task"), trial.wait.String())
	}
	if size > 0 && len(status.Workers) == 0 {
		a.warnf("no worker is running to try them: start %s.", a.commandLine("run-workers"))
	}
	n, err := q.ReplayAll(ctx, f, append(options, weir.TryFirst(*trial.size, time.Duration(trial.wait)))...)
	if failed, ok := errors.AsType[*weir.TrialError](err); ok {
		if failed.Task.State.Finished() {
			return n, &exitError{exitFailed, err}
		}
		return n, &exitError{exitUnfinished, err}
	}
	return n, err
}
