package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir/internal/steprequest"
	"github.com/weirqueue/weir/internal/tasksocket"
)

// askWorker sends a request to the worker of the task that this process is a part of.
func askWorker[Out, In any](ctx context.Context, op string, in In) (Out, error) {
	out, err := tasksocket.Call[Out](ctx, op, in)
	if errors.Is(err, context.Canceled) { // as when the task starts to wait, which is nothing to report
		return out, exitWith(exitUnfinished)
	}
	if refusal, ok := errors.AsType[*tasksocket.RefusalError](err); ok && refusal.BadInput || errors.Is(err, tasksocket.ErrNoTask) {
		err = badInput(err)
	}
	return out, err
}

func (a *app) stepCommand() *cobra.Command {
	var dependency string
	cmd := &cobra.Command{
		Use:   "step NAME -- COMMAND...",
		Short: "Run a command, unless an earlier attempt finished it",
		Long: `Run a command as one step of the task that this script belongs to. If it succeeds, its standard output is stored, up to 512 KiB. A later attempt prints that output again, and does not run the command. The exit status is the command's.

After a crash, the command may run twice. So it gets a WEIR_IDEMPOTENCY_KEY of its own, to pass to the service that it calls.

If the step's dependency is held, the script is ended and the task waits. The script then starts again from its top.`,
		Example: `weir step dump -- pg_dump -f shop.sql shop
receipt=$(weir step charge --dependency stripe -- ./charge.sh)`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return usagef("step needs a name, then --, and then a command")
			}
			return runStep(cmd.Context(), steprequest.BeginStep{Name: args[0], Dependency: dependency}, args[1:])
		},
	}
	cmd.Flags().StringVar(&dependency, "dependency", "", "the `name` of the service that the step calls")
	return cmd
}

func runStep(ctx context.Context, begin steprequest.BeginStep, argv []string) error {
	step, err := askWorker[steprequest.Begun](ctx, "begin-step", begin)
	if err != nil {
		return err
	}
	if step.Done {
		return printStoredOutput(step.Result)
	}
	ctx = context.WithoutCancel(ctx) // the worker signals the command too, and what that finishes must be stored
	output, failure := runStepCommand(ctx, argv, tasksocket.StepVariable+"="+begin.Name, "WEIR_IDEMPOTENCY_KEY="+step.EffectKey)
	finish := steprequest.FinishStep{Name: begin.Name, Hidden: true}
	if failure != nil {
		const tempFail = 75
		finish.Error, finish.Unavailable = failure.Error(), failure.status == tempFail
	} else if finish.Result, err = json.Marshal(output); err != nil {
		return err
	}
	if _, err := askWorker[steprequest.Done](ctx, "finish-step", finish); err != nil || failure == nil {
		return err
	}
	return failure
}

func printStoredOutput(result json.RawMessage) error {
	var output []byte
	if result != nil {
		if err := json.Unmarshal(result, &output); err != nil {
			return usagef("the step's stored result is not the output of a command: %w", err)
		}
	}
	_, err := os.Stdout.Write(output)
	return badInput(err)
}

// runStepCommand passes the command's output on, and returns a copy.
func runStepCommand(ctx context.Context, argv []string, env ...string) ([]byte, *exitError) {
	var kept stepOutput
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), os.Stdin, io.MultiWriter(os.Stdout, &kept), os.Stderr
	err := cmd.Run()
	switch {
	case cmd.ProcessState != nil && cmd.ProcessState.ExitCode() > 0:
		return nil, &exitError{cmd.ProcessState.ExitCode(), nil}
	case err != nil:
		return nil, &exitError{exitFailed, err}
	case kept.size > maxStepOutput:
		return nil, &exitError{exitUsage, fmt.Errorf("the step ran, but its output is over the limit of %d KiB: send it to a file", maxStepOutput>>10)}
	}
	return kept.start.Bytes(), nil
}

const maxStepOutput = 512 << 10

// A stepOutput keeps what is written to it, unless that is too much.
type stepOutput struct {
	start bytes.Buffer
	size  int
}

func (o *stepOutput) Write(data []byte) (int, error) {
	o.size += len(data)
	if o.size <= maxStepOutput {
		o.start.Write(data)
	}
	return len(data), nil
}
