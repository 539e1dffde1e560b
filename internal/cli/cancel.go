package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/bulk"
	"github.com/weirqueue/weir/internal/task"
)

func (a *app) cancelCommand() *cobra.Command {
	var all bool
	c := change{
		verb: "cancel", done: "cancelled", rule: task.CancelRule, cascade: bulk.Cancelling,
		apply: func(ctx context.Context, q *weir.Queue, f weir.Filter) (int, error) { return q.CancelAll(ctx, f) },
	}
	cmd := &cobra.Command{
		Use:   "cancel [ID...]",
		Short: "Cancel tasks, running ones too",
		Long: `Cancel the unfinished tasks that ids and flags select. A running command is ended, with all that it started.

A dead letter is cancelled, and so no longer counted as one, if its id, --state or --cause names it. replay-failures can bring a cancelled task back.`,
		Example: `weir cancel nightly-backup
weir cancel --queue mail --dry-run
weir cancel --all`,
		RunE: a.withTasks(func(ctx context.Context, q *queue, ids []string) error {
			if len(ids) == 0 && !c.narrows() && !all {
				return usagef("cancel needs ids, a flag that selects tasks, or --all")
			}
			return a.change(ctx, q, &c, ids)
		}),
	}
	c.register(cmd, "only tasks in these states, with commas between")
	cmd.Flags().BoolVar(&all, "all", false, "cancel every unfinished task")
	return cmd
}
