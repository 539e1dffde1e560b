package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
)

func (a *app) replayCommand() *cobra.Command {
	c := change{
		verb: "requeue", done: "requeued", apply: (*weir.Queue).ReplayAll,
		usual: []weir.State{weir.DeadLettered}, possible: []weir.State{weir.DeadLettered, weir.Cancelled},
	}
	cmd := &cobra.Command{
		Use:   "replay-failures [ID...]",
		Short: "Requeue dead letters, with their counters reset",
		Long: `Requeue dead letters, with their counters reset and their history kept: all of them, or those that ids and flags select. A cancelled task is requeued if its id or --state names it.

They run when a worker next does: run-workers, or the same run or map again.`,
		Example: `weir replay-failures
weir replay-failures --error 'connection refused' --dry-run
weir replay-failures nightly-backup`,
		RunE: a.withQueue(mustExist, func(ctx context.Context, q *queue, ids []string) error {
			return a.change(ctx, q, &c, ids)
		}),
	}
	c.register(cmd, "dead-lettered (the default), cancelled, or both")
	return cmd
}
