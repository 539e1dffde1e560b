package cli

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/explain"
	"github.com/weirqueue/weir/internal/lists"
)

func (a *app) dependenciesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dependencies",
		Short: "Show the services that tasks call, or mark one down or up",
		Long: `Show the services that tasks call, and the state of each. It also shows how each has answered, its limits and quotas, and how often each rule of protection has kept work back.

Limits, latency and counts are those of the workers that are running now.`,
		Example: `weir dependencies
weir dependencies down api.example.com --for 30m --reason 'database upgrade'
weir dependencies up api.example.com`,
		Args: noArguments,
		RunE: a.withQueue(a.listDependencies),
	}
	list := &cobra.Command{Use: "list", Short: "Show the services that tasks call", Args: noArguments, RunE: cmd.RunE}
	cmd.AddCommand(list, a.downCommand(), a.upCommand())
	return cmd
}

func (a *app) listDependencies(ctx context.Context, q *queue, _ []string) error {
	all, err := q.Dependencies(ctx)
	if err != nil {
		return err
	}
	return a.print(all, func() {
		printDependencies(a.out, "", all)
		printAnswers(a.out, all)
		if len(all) == 0 {
			a.out.Hanging("", "No task has a dependency. An http task's is its host; any other can name one.")
		}
	})
}

// A marked is what down and up print as JSON.
type marked struct {
	Dependency string `json:"dependency"`
	Down       bool   `json:"down"`
}

func (a *app) downCommand() *cobra.Command {
	var reason string
	var length duration.Value
	cmd := &cobra.Command{
		Use:     "down NAME",
		Short:   "Hold a service's tasks in every worker, for planned maintenance",
		Example: "weir dependencies down api.example.com --for 30m --reason 'database upgrade'",
		Args:    needs("the name of a dependency", 1, 1),
		RunE: a.withQueue(func(ctx context.Context, q *queue, args []string) error {
			if err := a.warnOfUnknown(ctx, q, weir.Filter{Dependency: args[0]}); err != nil {
				return err
			}
			if err := q.MarkDown(ctx, args[0], reason, time.Duration(length)); err != nil {
				return err
			}
			return a.print(marked{args[0], true}, func() {
				a.out.Printf("Marked %s down%s. Its tasks wait, and spend no attempts.", args[0], textIf(length > 0, term.Plain(" for "+length.String())))
				a.printTips(a.out, []tip{{"when it is back", append([]string{"dependencies"}, withID("up", args[0])...)}})
			})
		}),
	}
	cmd.Flags().StringVar(&reason, "reason", "", "the `text` that waiting tasks give as the reason")
	cmd.Flags().Var(&length, "for", "mark it up again after this long (default never)")
	return cmd
}

func (a *app) upCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "up NAME",
		Short:   "End whatever holds a service's tasks, for every tenant and type",
		Example: "weir dependencies up api.example.com",
		Args:    needs("the name of a dependency", 1, 1),
		RunE: a.withQueue(func(ctx context.Context, q *queue, args []string) error {
			if err := a.warnOfUnknown(ctx, q, weir.Filter{Dependency: args[0]}); err != nil {
				return err
			}
			if err := q.MarkUp(ctx, args[0]); err != nil {
				return err
			}
			return a.print(marked{args[0], false}, func() { a.out.Printf("Marked %s up.", args[0]) })
		}),
	}
}

func printDependencies(p *term.Printer, indent term.Text, all []weir.Dependency) {
	table := term.Table{
		Indent: indent, Right: []int{2, 3, 4, 5, 6}, Whole: []int{1},
		Header: []term.Text{"NAME", "STATE", "TASKS", "IN FLIGHT", "LIMIT", "BUDGET", "LATENCY"},
	}
	for _, d := range all {
		style := term.Yellow
		switch {
		case d.State == weir.DependencyHealthy:
			style = term.Green
		case d.State == weir.DependencyUnknown:
			style = term.Dim
		case d.Held || d.State == weir.DependencyFailing:
			style = term.Red
		}
		table.Row(term.Plain(d.Dependency), style.Of(string(d.State)), term.Number(d.Counts.Unfinished()), term.Number(d.InFlight),
			nonZero(d.Limit), textIf(d.BudgetSize > 0, term.Sprintf("%d/%d", d.Budget, d.BudgetSize)),
			textIf(d.LatencyMs > 0, rough(duration.FromMillis(int64(max(d.LatencyMs, 1))))))
		for _, note := range append(lists.Map(explain.Reasons(&d.DependencyStatus), term.Plain),
			quotasText(&d), byControl(d.Dependency+" had work kept back by", d.Rejected), byControl(d.Dependency+" would have had calls held by", d.WouldHold),
		) {
			table.Note(note)
		}
	}
	p.Table(&table)
}

func quotasText(d *weir.Dependency) term.Text {
	parts := lists.Map(d.Quotas, func(q weir.Quota) term.Text {
		return term.Sprintf("%s of %s %s", term.Number(int64(q.Remaining)), term.Number(int64(q.Limit)), q.Name) +
			textIf(q.Tenant != "", term.Plain(" for "+q.Tenant)) +
			textIf(time.Until(q.ResetsAt) > 0, term.Sprintf(" (full in %s)", rough(time.Until(q.ResetsAt))))
	})
	return textIf(len(parts) > 0, term.Plain(d.Dependency+" last stated that it had left: ")+term.Join(", ", parts...))
}

func byControl(lead string, counts map[weir.Control]int64) term.Text {
	var parts []term.Text
	for _, control := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, term.Sprintf("%s %s", string(control), term.Number(counts[control])))
	}
	return textIf(len(parts) > 0, term.Plain(lead)+": "+term.Join(", ", parts...))
}
