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
