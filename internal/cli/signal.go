package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/steps"
	"github.com/weirqueue/weir/internal/task"
)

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
