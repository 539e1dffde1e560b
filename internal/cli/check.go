package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/check"
	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/lists"
)

func (a *app) checkCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check",
		Short: "List problems, and compare the settings with how tasks behave",
		Long:  "List problems. For each type, show its dependency, settings and latency, and suggest a timeout and a number of slots. The exit status is 1 if a problem is a hazard, so it can run from CI or cron.",
		Example: `weir check
weir check --json | jq .hazards`,
		Args: noArguments,
		RunE: a.withQueue(func(ctx context.Context, q *queue, _ []string) error {
			report, err := q.Check(ctx)
			if err != nil {
				return err
			}
			if err := a.print(report, func() { printCheck(a.out, &report) }); err != nil || len(report.Hazards) == 0 {
				return err
			}
			return exitWith(exitFailed)
		}),
	}
}

func printCheck(p *term.Printer, r *weir.CheckReport) {
	if len(r.Rows) > 0 {
		printCheckedSettings(p, r)
		printCheckedLatency(p, r.Rows)
	}
	printList(p, "Notes", "  "+warningSign+" ", lists.Map(r.Notes, term.Plain))
	printProblems(p, r.Problems, func(problem weir.Problem) bool { return problem.Hazard })
	p.Gap()
	if len(r.Hazards) == 0 {
		p.Print(goodSign + " No hazards.")
	} else {
		p.Print(term.Count(len(r.Hazards), "hazard") + ", marked " + failureSign)
	}
}

// printProblems marks the grave ones in red.
func printProblems(p *term.Printer, problems []weir.Problem, grave func(weir.Problem) bool) {
	if len(problems) > 0 {
		p.Heading("Problems")
	}
	for _, problem := range problems {
		sign := warningSign
		if grave(problem) {
			sign = failureSign
		} else if problem.Severity == weir.SeverityInfo {
			sign = term.Dim.On("·")
		}
		p.Hanging("  "+sign+" ", term.Join(": ", term.Plain(problem.Title), term.Dim.On(term.Plain(problem.Detail).Cut(4*p.Width()))))
	}
}

func printCheckedSettings(p *term.Printer, r *weir.CheckReport) {
	p.Heading("Settings")
	table := term.Table{
		Indent: "  ", Right: []int{3, 4},
		Header: []term.Text{"TYPE", "DEPENDENCY", "CRITICALITY", "TIMEOUT", "RETRIES", "KEYED", "ON OVERLOAD"},
	}
	for _, row := range r.Rows {
		table.Row(term.Plain(row.Type), term.Plain(row.Dependency), term.Plain(string(row.Criticality)),
			millisText(row.TimeoutMs), term.Number(row.MaxRetries), term.Plain(row.Idempotency),
			term.Plain(strings.Join(row.Overload, ", ")))
	}
	p.Table(&table)
	printOmitted(p, int64(r.Omitted), ", with fewer tasks")
}

func printCheckedLatency(p *term.Printer, rows []weir.CheckRow) {
	p.Heading("Latency")
	table := term.Table{
		Indent: "  ", Right: []int{2, 3, 4, 5, 6, 7},
		Header: []term.Text{"TYPE", "DEPENDENCY", "SAMPLES", "P50", "P99", "P99.9", "TRY TIMEOUT", "TRY SLOTS"},
	}
	latency := func(known bool, ms float64) term.Text {
		return textIf(known && ms < 1, "<1ms") + textIf(known && ms >= 1, rough(time.Duration(ms*float64(time.Millisecond))))
	}
	for _, r := range rows {
		table.Row(term.Plain(r.Type), term.Plain(r.Dependency), term.Number(r.Samples),
			latency(r.Samples > 0, r.P50Ms), latency(r.Samples > 0, r.P99Ms), latency(r.SuggestedTimeoutMs > 0, r.P999Ms),
			textIf(r.SuggestedTimeoutMs > 0, millisText(r.SuggestedTimeoutMs)), nonZero(r.SuggestedSlots))
	}
	p.Table(&table)
	if slices.ContainsFunc(rows, func(r weir.CheckRow) bool { return r.Samples < check.SamplesForTimeout }) {
		p.Hanging("  ", term.Dim.On("Too few samples for some suggestions. A timeout needs "+
			term.Number(check.SamplesForTimeout)+" successes, and slots need "+term.Number(check.SamplesForSlots)+"."))
	}
}
