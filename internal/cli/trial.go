package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/duration"
)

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
