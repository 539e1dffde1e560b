package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/steprequest"
	"github.com/weirqueue/weir/internal/steps"
	"github.com/weirqueue/weir/internal/task"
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

func (a *app) signalCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "signal ID NAME [JSON]",
		Short: "Send a task a signal, such as an approval",
		Long:  "Send a task a signal, with a payload if you give one. The signal is stored, so the task need not be waiting yet. Sending a name again does nothing: the first payload is kept.",
		Example: `weir signal deploy approved
weir signal order-17 paid '{"amount": 1200}'`,
		Args: needs("the id of a task and the name of a signal", 2, 3),
		RunE: a.withQueue(func(ctx context.Context, q *queue, args []string) error {
			var payload json.RawMessage
			ids, err := a.expandIDs(ctx, q, args[0])
			if err != nil {
				return err
			}
			if len(args) == 3 {
				if payload, err = parseSignalPayload(args[2]); err != nil {
					return err
				}
			}
			if err := q.Signal(ctx, ids[0], args[1], payload); err != nil {
				return err
			}
			t, err := q.Get(ctx, ids[0])
			if err != nil {
				return err
			}
			if why := whyIgnored(&t, args[1], payload); why != "" && t.State != weir.Succeeded {
				a.warnf("%s; to make the task use this one, send it with weir edit --signal", why)
			} else if awaited := t.Awaits; awaited != "" && awaited != args[1] {
				a.warnf("the task now waits for another signal, %q", awaited)
			} else if t.State.Finished() {
				a.warnf("the task is %s", t.State)
			}
			sent := struct {
				ID   string `json:"id"`
				Name string `json:"name"`
			}{ids[0], args[1]}
			return a.print(sent, func() { a.out.Printf("Sent %q to %s.", sent.Name, sent.ID) })
		}),
	}
}

func parseSignalPayload(text string) (json.RawMessage, error) {
	payload, err := task.CompactJSON([]byte(text), steps.MaxSignal)
	if err != nil {
		return nil, usagef("the payload %w\nText needs its quotes, as in '\"yes\"'.", err)
	}
	return payload, nil
}

// whyIgnored says why a task will not use the signal that it was just sent, or nothing if it will.
func whyIgnored(t *weir.Task, name string, payload []byte) string {
	switch {
	case slices.ContainsFunc(t.Steps, func(s weir.StepInfo) bool { return s.Name == name && s.TimedOut }):
		return "the wait for this signal has timed out"
	case slices.ContainsFunc(t.Signals, func(s weir.SignalInfo) bool { return s.Name == name && !s.Omitted && !bytes.Equal(s.Payload, payload) }):
		return "the task keeps the payload that it was sent first"
	}
	return ""
}
