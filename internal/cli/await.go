package cli

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir/internal/steprequest"
)

const howScriptsWait = "To wait, the script is ended. The task holds no slot and spends no attempt. The script then starts again from its top, so put earlier work in weir step."

func (a *app) sleepCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "sleep NAME DURATION",
		Short:   "Make a task wait for a time, without a slot",
		Long:    "Make the task that this script belongs to wait for a time. The time counts from its first sleep with this name.\n\n" + howScriptsWait,
		Example: "weir sleep cool-off 24h",
		Args:    needs("a name and a duration", 2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			request := steprequest.Sleep{Name: args[0]}
			if err := millisFlag(&request.DurationMs, allowZero).Set(args[1]); err != nil {
				return usagef("the duration %q: %w", args[1], err)
			}
			_, err := askWorker[steprequest.Done](cmd.Context(), "sleep", request)
			return err
		},
	}
}

func (a *app) awaitCommand() *cobra.Command {
	var request steprequest.Await
	cmd := &cobra.Command{
		Use:     "await NAME",
		Short:   "Make a task wait for a signal, and print its payload",
		Long:    "Print the payload of this task's signal as JSON, once weir signal has sent it. If it is not sent in time, the exit status is 1.\n\n" + howScriptsWait,
		Example: "payment=$(weir await paid --timeout 72h)",
		Args:    needs("the name of a signal", 1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Name = args[0]
			signal, err := askWorker[steprequest.Awaited](cmd.Context(), "await", request)
			switch {
			case err != nil:
				return err
			case signal.TimedOut:
				return &exitError{exitFailed, fmt.Errorf("the signal %q did not come in time", request.Name)}
			case signal.Payload == nil:
				signal.Payload = json.RawMessage("null")
			}
			_, err = fmt.Fprintf(os.Stdout, "%s\n", signal.Payload)
			return badInput(err)
		},
	}
	cmd.Flags().Var(millisFlag(&request.TimeoutMs, allowZero), "timeout", "give up this long after the task first awaited the signal (default never)")
	return cmd
}
