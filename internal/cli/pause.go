package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/task"
)

func (a *app) pauseCommand() *cobra.Command {
	return a.withPaused(true, &cobra.Command{
		Use:   "pause [QUEUE]",
		Short: "Stop starting a queue's tasks, in every worker",
		Long:  `Stop starting a queue's tasks, in every worker, until you resume it. Without a name, it pauses the queue "default". Running tasks go on, and more can be added.`,
		Example: `weir pause
weir pause mail`,
	})
}

func (a *app) resumeCommand() *cobra.Command {
	return a.withPaused(false, &cobra.Command{
		Use:   "resume [QUEUE]",
		Short: "Let a paused queue's tasks start",
		Example: `weir resume
weir resume mail`,
	})
}

// withPaused makes cmd pause or resume a queue.
func (a *app) withPaused(paused bool, cmd *cobra.Command) *cobra.Command {
	cmd.Args = needs("the name of a queue", 0, 1)
	cmd.RunE = a.withQueue(func(ctx context.Context, q *queue, args []string) error {
		name := task.DefaultQueue
		if len(args) > 0 {
			name = args[0]
		}
		set, done := q.Resume, "Resumed"
		if paused {
			set, done = q.Pause, "Paused"
		}
		if err := a.warnOfUnknown(ctx, q, weir.Filter{Queue: name}); err != nil {
			return err
		}
		if err := set(ctx, name); err != nil {
			return err
		}
		result := struct {
			Queue  string `json:"queue"`
			Paused bool   `json:"paused"`
		}{name, paused}
		return a.print(result, func() { a.out.Printf("%s queue %q.", done, name) })
	})
	return cmd
}
