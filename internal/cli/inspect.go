package cli

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/exectask"
	"github.com/weirqueue/weir/httptask"
	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/task"
)

func (a *app) inspectCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "inspect ID",
		Short: "Show one task: why it waits, its output and its history",
		Long:  "Show one task: why it waits, its output and its history. As in every command, you can shorten the id to any prefix that matches only one task.",
		Example: `weir inspect nightly-backup
weir inspect nightly-backup --json | jq -r .result.stdout`,
		Args: needs("the id of a task", 1, 1),
		RunE: a.withTasks(func(ctx context.Context, q *queue, args []string) error {
			t, err := q.Get(ctx, args[0])
			if err != nil {
				return err
			}
			return a.print(t, func() { a.printTask(&t, q.store.Now()) })
		}),
	}
}

func (a *app) printTask(t *weir.Task, now time.Time) {
	p := a.out
	p.Print(term.Join("  ", term.Bold.Of(t.ID), stateText(t.State), textIf(t.Stuck, term.Red.On("stuck: its handler ignores its context"))))
	if t.Waiting != "" {
		p.Hanging(term.Yellow.On("waiting: "), term.Plain(t.Waiting))
	}
	if t.Progress != nil {
		p.Hanging(term.Bold.On("progress: "), progressText(t)+term.Dim.On(term.Sprintf(" (%s ago)", rough(max(now.Sub(t.Progress.ReportedAt), 0).Round(time.Second)))))
	}
	if t.Error != "" {
		p.Hanging(term.Red.On("error: "), term.Lines(t.Error))
	}
	p.Gap()
	for _, f := range taskFields(t, now) {
		if f.value != "" {
			p.Print(term.Dim.On(term.Sprintf("  %-12s ", f.name)) + f.value) // unwrapped, so that it can be copied
		}
	}
	printResult(p, t)
	printSteps(p, t)
	printHistory(p, t.History)
	var tips []tip
	var command exectask.Result
	if t.State == weir.Running || hasShape(t.Result, "exitCode", &command) && command.Truncated {
		tips = append(tips, tip{"read all its output", withID("logs", t.ID)})
	}
	if t.State == weir.DeadLettered || t.State == weir.Cancelled {
		tips = append(tips, tip{"requeue it", withID("replay-failures", t.ID)})
	}
	if t.ChildCounts.Total() > 0 {
		tips = append(tips, tip{"list its children", []string{"list", "--parent", t.ID}})
	}
	if t.Awaits != "" {
		tips = append(tips, tip{"send the signal", withID("signal", t.ID, t.Awaits)})
	}
	a.printTips(p, tips)
}

func progressText(t *weir.Task) term.Text {
	if t.Progress == nil {
		return ""
	}
	return term.Plain(t.Progress.String())
}

type field struct{ name, value term.Text }

func taskFields(t *weir.Task, now time.Time) []field {
	return append(payloadFields(t), []field{
		{"type", term.Plain(t.Type)},
		{"queue", term.Plain(t.Queue) + textIf(t.Priority != 0, term.Sprintf(", priority %d", t.Priority))},
		{"attempts", term.Sprintf("%d of %d, each for up to %s", t.Attempts, t.MaxRetries+1, millisText(t.TimeoutMs))},
		{"dependency", term.Plain(t.Dependency)},
		{"tenant", term.Plain(t.Tenant)},
		{"cost", textIf(t.Cost != 0, term.Plain(strconv.FormatFloat(t.Cost, 'f', -1, 64)))},
		{"tags", term.Plain(strings.Join(t.Tags, ", "))},
		{"batch", term.Plain(t.Batch)},
		{"idempotency", term.Plain(t.IdempotencyKey)},
		{"unique key", term.Plain(t.UniqueKey)},
		{"retried", textIf(t.RetryOnlyIfNoEffect, "only if an attempt had no effect")},
		{"ordering key", term.Plain(t.OrderingKey)},
		{"behind", term.Plain(t.Behind)},
		{"next in line", term.Plain(t.Next)},
		{"after", someIDs(t.After) + textIf(t.RunAlways && t.After != nil, " (however they end)")},
		{"before", someIDs(t.Children)},
		{"parent", term.Plain(t.Parent)},
		{"children", countsText(t.ChildCounts)},
		{"cursor", jsonText(t.Cursor)},
		{"enqueued", timeText(t.EnqueuedAt, now)},
		{"due", timeText(t.DueAt, now)},
		{"deadline", timeText(t.Deadline, now)},
		{"started", timeText(t.StartedAt, now)},
		{"ended", timeText(t.EndedAt, now)},
		{"worker", term.Plain(t.Worker)},
	}...)
}

func payloadFields(t *weir.Task) []field {
	if command, ok := commandOf(t); ok {
		return []field{
			{"command", commandText(command)},
			{"folder", term.Plain(string(command.Dir))},
			{"env", textIf(command.Env != nil, term.Count(len(command.Env), "variable"))},
			{"stdin", textIf(command.Stdin != "", term.Count(len(command.Stdin), "byte"))},
		}
	}
	return []field{{"payload", jsonText(t.Payload)}}
}

func commandOf(t *weir.Task) (command exectask.Payload, ok bool) {
	return command, t.Type == exectask.Type && json.Unmarshal(t.Payload, &command) == nil
}

func commandText(command exectask.Payload) term.Text {
	return term.Command(lists.Convert[string](command.Argv)...)
}

// jsonText shows the start of a value; --json has all of it.
func jsonText(value json.RawMessage) term.Text {
	const most = 2000
	return textIf(string(value) != "null", term.Plain(task.Clean(string(value), most)))
}

func someIDs(ids []string) term.Text {
	const most = 10
	return term.Plain(strings.Join(ids[:min(len(ids), most)], ", ")) + textIf(len(ids) > most, " and more")
}

// printResult recognizes a result by its shape, as weir.toml can map any type to a command or a URL.
func printResult(p *term.Printer, t *weir.Task) {
	var command exectask.Result
	var response httptask.Result
	switch {
	case hasShape(t.Result, "exitCode", &command):
		cut := textIf(command.Truncated, term.Dim.On(" (only the end is kept)"))
		printBlock(p, "Stdout"+cut, term.Lines(command.Stdout))
		printBlock(p, "Stderr"+cut, term.Lines(command.Stderr))
	case hasShape(t.Result, "status", &response) && response.Status >= 100:
		printBlock(p, "Response", term.Join("\n", term.Sprintf("HTTP %d", response.Status), term.Lines(response.Body)))
	default:
		printBlock(p, "Result", jsonText(t.Result))
	}
}

// hasShape decodes an object that has the key, and no field that result lacks.
func hasShape[R any](data json.RawMessage, key string, result *R) bool {
	dec := json.NewDecoder(strings.NewReader(string(data)))
	dec.DisallowUnknownFields()
	return strings.Contains(string(data), `"`+key+`":`) && dec.Decode(result) == nil
}

func printBlock(p *term.Printer, title, text term.Text) {
	if text == "" {
		return
	}
	p.Heading(title)
	for line := range strings.Lines(string(text)) {
		p.Print("  " + term.Text(strings.TrimSuffix(line, "\n")))
	}
}

func printHistory(p *term.Printer, history []weir.Entry) {
	const most = 30
	if len(history) == 0 {
		return
	}
	p.Heading("History" + textIf(len(history) > most, term.Dim.On(term.Sprintf(" (the last %d of %d)", most, len(history)))))
	table := term.Table{Indent: "  ", Right: []int{0, 2}, Whole: []int{1, 3}, Header: []term.Text{"#", "ENDED", "TOOK", "OUTCOME", "WORKER", "ERROR"}, Wraps: true}
	var stack string
	for _, e := range history[max(len(history)-most, 0):] {
		style := term.Normal
		if e.Outcome.Failure() {
			style, stack = term.Red, e.Stack
		} else if e.Outcome == task.KindSucceeded || e.Outcome == task.KindHandled {
			style = term.Green
		}
		table.Row(nonZero(e.Attempt), term.Plain(e.EndedAt.Local().Format(time.Stamp)), textIf(!e.StartedAt.IsZero(), rough(e.EndedAt.Sub(e.StartedAt))),
			style.Of(string(e.Outcome)), term.Plain(e.Worker), term.Plain(task.FirstLine(e.Error)))
	}
	p.Table(&table)
	printBlock(p, "Stack", term.Lines(stack))
}
