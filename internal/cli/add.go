package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/cli/term"
)

func (a *app) addCommand() *cobra.Command {
	var f taskFlags
	var child bool
	cmd := &cobra.Command{
		Use:   "add -- CMD [ARG...]",
		Short: "Add one command as a task, and print its id",
		Long:  "Add one command as a task, and print its id. The task runs when a worker does, such as weir run-workers. It runs in this folder, without a shell. It gets the worker's environment, not yours.",
		Example: `weir add -- ffmpeg -i talk.mov talk.mp4
dump=$(weir add --timeout 1h -- ./dump.sh)
weir add --after "$dump" -- ./upload.sh`,
		Args: needs("a command, as in: weir add -- echo hello", 1, unlimited),
		RunE: func(cmd *cobra.Command, argv []string) error {
			spec, err := f.specHere(argv)
			if err != nil {
				return err
			}
			if child {
				return a.addChild(cmd.Context(), spec)
			}
			return a.add(cmd.Context(), spec)
		},
	}
	f.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.spec.ID, "id", "", "the task's `id`; adding it again adds nothing (default generated)")
	flags.Var(millisFlag(&f.spec.DelayMs, allowZero), "delay", "start no sooner than this long from now")
	flags.Var(timeFlag(&f.spec.RunAt), "run-at", "start no sooner than this RFC 3339 time")
	flags.StringArrayVar(&f.spec.After, "after", nil, "start once the task with this `id` has succeeded (repeatable)")
	flags.StringVar(&f.spec.AfterSignal, "after-signal", "", "start once weir signal has sent it the signal with this `name`")
	flags.BoolVar(&f.spec.RunAlways, "run-always", false, "start once the tasks in --after have ended, even if they failed")
	flags.Float64Var(&f.spec.Cost, "cost", 0, "each attempt counts as `N` against its dependency's rate (default 1)")
	flags.StringVar(&f.spec.OrderingKey, "ordering-key", "", "run one at a time, in order, with the tasks that share this `key`")
	flags.StringVar(&f.spec.IdempotencyKey, "idempotency-key", "", "add nothing if this `key` was used in the last 24h")
	flags.StringVar(&f.spec.UniqueKey, "unique-key", "", "add nothing while a task with this `key` still waits")
	flags.BoolVar(&child, "child", false, "inside a task's script: add it as a child of that task")
	cmd.MarkFlagsMutuallyExclusive("delay", "run-at")
	return cmd
}

func (a *app) add(ctx context.Context, spec weir.Spec) error {
	q, err := a.open(ctx, mayCreate)
	if err != nil {
		return err
	}
	defer q.close()
	if spec.After, err = a.expandIDs(ctx, q, spec.After...); errors.Is(err, weir.ErrNotFound) {
		return usagef("--after: %w", err)
	} else if err != nil {
		return err
	}
	receipt, err := q.Enqueue(ctx, spec)
	if err != nil {
		return err
	}
	return a.printReceipt(receipt)
}

func (a *app) printReceipt(receipt weir.Receipt) error {
	return a.print(receipt, func() {
		a.out.Print(term.Plain(receipt.ID))
		switch {
		case receipt.Pruned:
			a.err.Print("Nothing was added: this repeats a task that has since been pruned.")
		case receipt.Duplicate:
			a.err.Print("Nothing was added: this task was already there (" + stateText(receipt.State) + ").")
		}
	})
}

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
