package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/exectask"
	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/lists"
)

func (a *app) scheduleListCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list [NAME]",
		Short: "Show the schedules and their next runs, or the details of one",
		Example: `weir schedule list
weir schedule list backup`,
		Args: needs("the name of a schedule", 0, 1),
		RunE: a.withSchedules(func(ctx context.Context, q *queue, args []string) error {
			if len(args) == 1 {
				s, err := q.Schedule(ctx, args[0])
				if err != nil {
					return err
				}
				return a.print(s, func() { printSchedule(a.out, &s) })
			}
			all, err := q.Schedules(ctx)
			switch {
			case err != nil:
				return err
			case a.json:
				return term.JSONLines(a.out, all)
			case len(all) == 0:
				a.err.Print("There are no schedules.")
				return nil
			}
			printSchedules(a.out, all)
			return a.adviseOnWorker(ctx, q, true)
		}),
	}
}

// tickText writes a time in its schedule's zone, and how far off it is.
func tickText(t time.Time) term.Text {
	return term.Plain(t.Format("Mon "+time.DateTime+" MST")) + fromNow(t, time.Now())
}

func timing(s *weir.ScheduleStatus) term.Text {
	if s.Cron == "" {
		return "every " + millisText(s.EveryMs)
	}
	return term.Plain(s.Cron)
}

var outcomeStyles = map[string]term.Style{"unfinished": term.Cyan, "succeeded": term.Green, "failed": term.Red}

func printSchedules(p *term.Printer, all []weir.ScheduleStatus) {
	table := term.Table{Right: []int{4, 5}, Whole: []int{0}, Header: []term.Text{"NAME", "WHEN", "NEXT", "LAST", "RUNS", "SKIPS"}}
	for _, s := range all {
		next := term.Yellow.On("paused")
		if len(s.Next) > 0 {
			next = tickText(s.Next[0])
		}
		table.Row(term.Plain(s.Name), timing(&s), next, outcomeStyles[s.LastOutcome].Of(s.LastOutcome), term.Number(s.Runs), term.Yellow.On(nonZero(s.Skips)))
	}
	p.Table(&table)
}

func printSchedule(p *term.Printer, s *weir.ScheduleStatus) {
	p.Print(term.Dotted(term.Bold.Of(s.Name), timing(s), term.Plain(s.TimeZone),
		term.Sprintf("catch up: %s", string(s.CatchUp))+textIf(s.CatchUpLimit > 0, term.Sprintf(" (%d)", s.CatchUpLimit)),
		term.Sprintf("overlap: %s", string(s.Overlap)), textIf(s.Paused, term.Yellow.On("paused"))))
	if s.Source != "" {
		p.Print(term.Dim.On(term.Sprintf("From %s", s.Source)))
	}
	p.Heading("Tasks")
	tasks := term.Table{Indent: "  "}
	for _, spec := range s.Tasks {
		after := textIf(len(spec.After) > 0, term.Plain("after "+strings.Join(spec.After, ", "))) + textIf(spec.RunAlways, ", always")
		tasks.Row(term.Plain(spec.ID), specText(&spec), term.Dim.On(after))
	}
	p.Table(&tasks)
	printList(p, "Next runs", "  ", lists.Map(s.Next, tickText))
	if len(s.History) > 0 {
		p.Heading("History")
	}
	for _, e := range slices.Backward(s.History) {
		if e.Skipped > 0 {
			p.Print(term.Yellow.On("  skipped "+term.Count(e.Skipped, "tick")) + term.Sprintf(" from %s: %s", e.At.Format(time.RFC3339), e.Reason))
		} else {
			p.Print("  " + term.Join("  ", term.Plain(e.Run), textIf(e.Run == s.LastRun, outcomeStyles[s.LastOutcome].Of(s.LastOutcome))))
		}
	}
}

func specText(spec *weir.Spec) term.Text {
	if command, err := exectask.Parse(spec.Payload); spec.Type == exectask.Type && err == nil {
		return commandText(command)
	}
	return term.Join(" ", term.Plain(spec.Type), term.Plain(string(spec.Payload)).Cut(60))
}
