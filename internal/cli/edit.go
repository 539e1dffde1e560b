package cli

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/task"
)

func (a *app) editCommand() *cobra.Command {
	var edit weir.Edit
	var payload string
	var signals []string
	cmd := &cobra.Command{
		Use:   "edit ID",
		Short: "Run a task now, or change its time, priority, queue, payload or signals",
		Long: `Change a task that is not running and has not succeeded. It keeps its id, its place under an ordering key, and the tasks that depend on it. Its history records the change.

--now and --run-at also replay a dead-lettered or cancelled task. A new payload gets a new effect key, so a service may repeat what an earlier attempt did. For a task with steps, it needs --keep-steps or --start-over.`,
		Example: `weir edit reminder-17 --now
weir edit invoice-8812 --payload '{"amount": 1250}' --now
weir edit order-17 --signal 'address="12 High Street"' --now
weir edit report --priority 10 --queue urgent`,
		Args: needs("the id of a task", 1, 1),
		RunE: a.withTasks(func(ctx context.Context, q *queue, ids []string) (err error) {
			if edit.Payload, err = readPayload(payload); err != nil {
				return err
			}
			if edit.Signals, err = parseSignals(signals); err != nil {
				return err
			}
			return a.edit(ctx, q, ids[0], edit)
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&edit.Now, "now", false, "end its delay or its backoff")
	flags.Var(timeFlag(&edit.RunAt), "run-at", "run it at this RFC 3339 time")
	flags.Var(optionalFlag(&edit.Priority), "priority", "its new priority; higher runs first")
	flags.StringVarP(&edit.Queue, "queue", "q", "", "move it to the queue with this `name`")
	flags.StringVar(&payload, "payload", "", "its new payload, as `JSON`; - reads it from standard input")
	flags.StringArrayVar(&signals, "signal", nil, "replace a signal, or send one whose wait has timed out, as `NAME=JSON`")
	flags.BoolVar(&edit.KeepSteps, "keep-steps", false, "with --payload: keep the results of its finished steps, and its cursor")
	flags.BoolVar(&edit.StartOver, "start-over", false, "with --payload: forget its finished steps and its cursor")
	cmd.MarkFlagsMutuallyExclusive("keep-steps", "start-over")
	cmd.MarkFlagsMutuallyExclusive("now", "run-at")
	return cmd
}

// parseSignals reads each NAME=JSON, or NAME alone for a signal with no payload.
func parseSignals(flags []string) (map[string]json.RawMessage, error) {
	signals := map[string]json.RawMessage{}
	for _, flag := range flags {
		name, text, _ := strings.Cut(flag, "=")
		payload, err := parseSignalPayload(text)
		if err != nil {
			return nil, err
		}
		signals[name] = payload
	}
	return signals, nil
}

// readPayload returns nil if the flag was not given.
func readPayload(flag string) ([]byte, error) {
	switch flag {
	case "":
		return nil, nil
	case "-":
		data, err := io.ReadAll(io.LimitReader(transform.NewReader(os.Stdin, unicode.BOMOverride(transform.Nop)), task.LargestPayload+1))
		return data, badInput(err)
	}
	return []byte(flag), nil
}

func (a *app) edit(ctx context.Context, q *queue, id string, edit weir.Edit) error {
	if err := a.warnOfUnknown(ctx, q, weir.Filter{Queue: edit.Queue}); err != nil {
		return err
	}
	t, err := q.Edit(ctx, id, edit)
	if err != nil {
		return err
	}
	return a.print(t, func() {
		a.out.Print(term.Sprintf("Edited %s. It is ", t.ID) + stateText(t.State) + ".")
		if t.Waiting != "" {
			a.out.Hanging(term.Dim.On("waiting: "), term.Plain(t.Waiting))
		}
		if t.State == weir.DeadLettered || t.State == weir.Cancelled {
			a.printTips(a.out, []tip{{"to run it", withID("replay-failures", t.ID)}})
		}
	})
}
