package cli

import (
	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/cli/term"
)

func (a *app) enqueueCommand() *cobra.Command {
	var child bool
	cmd := &cobra.Command{
		Use:   "enqueue FILE...",
		Short: "Add the tasks in files, all or none",
		Long: `Add the tasks in files, all or none. A file holds one JSON object, an array, or JSON Lines; - is standard input.

A task whose id is already there with the same content is skipped and counted. With other content it is an error.`,
		Example: `weir enqueue tasks.json
echo '{"type": "exec", "payload": {"argv": ["date"]}}' | weir enqueue -`,
		Args: needs("a task file, or - for standard input", 1, unlimited),
		RunE: func(cmd *cobra.Command, paths []string) error {
			ctx := cmd.Context()
			in, err := a.openInput(ctx, "", paths...)
			if err != nil {
				return err
			}
			defer in.close()
			if child {
				return a.enqueueChildren(ctx, in)
			}
			q, err := a.open(ctx, mayCreate)
			if err != nil {
				return err
			}
			defer q.close()
			totals, err := q.EnqueueFrom(ctx, in.specs(taskParser(q.config.MaxPayload)))
			if err != nil {
				return in.explain(err)
			}
			return a.printTotals(totals)
		},
	}
	cmd.Flags().BoolVar(&child, "child", false, "inside a task's script: add them as children of that task")
	return cmd
}

func (a *app) printTotals(totals weir.Totals) error {
	return a.print(totals, func() {
		a.out.Print("Added " + term.Count(totals.Added, "task") +
			textIf(totals.Duplicates > 0, ", and skipped "+term.Number(totals.Duplicates)+" already there") + ".")
	})
}
