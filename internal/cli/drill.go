package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/drill"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/pace"
	"github.com/weirqueue/weir/internal/settings"
	"github.com/weirqueue/weir/internal/task"
)

func (a *app) drillCommand() *cobra.Command {
	var dependency string
	var slots, workers *int
	length := duration.Value(15 * time.Second)
	cmd := &cobra.Command{
		Use:   "drill [SCENARIO...]",
		Short: "Test your protection settings against a mock service that fails",
		Long: `Rehearse failures against a mock on loopback, with your settings for a dependency and with protection off. It uses a scratch store, and calls nothing real.

The scenarios are ` + strings.Join(drill.Names(), ", ") + `. By default all run, a few at a time, each for up to twice --length. Unless your settings say otherwise, tasks have 3 retries and a timeout of 1s.

A scenario passes if its figure meets its target and no good task is dead-lettered. The exit status is 1 if any does not. The targets assume the default length, and a machine that is not busy.`,
		Example: `weir drill
weir drill outage quota --dependency api.example.com
weir drill fleet --workers 32`,
		ValidArgs: drill.Names(),
		RunE: func(cmd *cobra.Command, names []string) error {
			if len(names) == 0 {
				names = drill.Names()
			}
			for _, name := range names {
				if !slices.Contains(drill.Names(), name) {
					return usagef("there is no scenario %q%s", name, guessLine(name, drill.Names()))
				}
			}
			chosen, err := a.drillSettings(dependency, workers, slots, time.Duration(length))
			if err != nil {
				return err
			}
			results, err := a.rehearse(cmd.Context(), names, chosen)
			if err != nil {
				return err
			}
			if err := a.print(results, func() { printDrills(a.out, results) }); err != nil || len(missedTargets(results)) == 0 {
				return err
			}
			return exitWith(exitFailed)
		},
	}
	cmd.Flags().StringVar(&dependency, "dependency", "*", "use the settings that weir.toml has for this `name`")
	cmd.Flags().Var(optionalFlag(&slots), "count", "how many tasks each worker runs at once (default 64, or fewer if the scenario is about that)")
	cmd.Flags().Var(optionalFlag(&workers), "workers", "how many workers there are (default 1, or 16 in the fleet scenarios)")
	cmd.Flags().Var(&length, "length", "how long the trouble lasts")
	return cmd
}

// rehearse names each scenario as it ends. On a terminal it also counts the time.
func (a *app) rehearse(ctx context.Context, names []string, chosen drill.Settings) ([]drill.Result, error) {
	began, longest := time.Now(), drill.Longest(len(names), chosen)
	a.err.Printf("Rehearsing %s, for up to %s.", term.Count(len(names), "scenario"), rough(longest))
	var ended atomic.Int64
	defer pace.Background(ctx, func(ctx context.Context) {
		defer a.err.SetFooter("")
		for a.err.Live() && pace.Sleep(ctx, time.Second) == nil {
			a.err.SetFooter(term.Sprintf("%d of %d done, after %s", ended.Load(), len(names), rough(time.Since(began))))
		}
	})()
	return drill.Rehearse(ctx, names, chosen, func(r drill.Result) {
		a.err.Printf("%s %s (%d of %d)", drillSign(&r), r.Scenario, ended.Add(1), len(names))
	})
}

func drillSign(r *drill.Result) term.Text {
	if r.Protected.Passed {
		return goodSign
	}
	return failureSign
}

func missedTargets(results []drill.Result) (names []string) {
	for i := range results {
		if !results[i].Protected.Passed {
			names = append(names, results[i].Scenario)
		}
	}
	return names
}

func (a *app) drillSettings(dependency string, workers, slots *int, length time.Duration) (drill.Settings, error) {
	file, err := a.loadConfig()
	if err != nil {
		return drill.Settings{}, err
	}
	d, known := file.Dependencies[dependency]
	switch {
	case !known && dependency != "*":
		names := slices.Collect(maps.Keys(file.Dependencies))
		err = usagef("the settings have no dependency %q%s", dependency, guessLine(dependency, names))
	case slots != nil && (*slots < 1 || *slots > 1000):
		err = usagef("--count must be from 1 to 1000, not %d", *slots)
	case workers != nil && (*workers < 1 || *workers > 64):
		err = usagef("--workers must be from 1 to 64, not %d", *workers)
	case length < time.Second || length > 5*time.Minute:
		err = usagef("--length must be from 1s to 5m, not %s", duration.Format(length))
	}
	all := file.Dependencies["*"]
	return drill.Settings{
		Protection: settings.Inherit(d.Protection, all.Protection), MaxRetries: cmp.Or(d.MaxRetries, all.MaxRetries),
		Timeout: cmp.Or(d.Timeout, all.Timeout), Backoff: task.BackoffOr(d.Backoff, task.BackoffOr(all.Backoff, file.Backoff)),
		Workers: *cmp.Or(workers, new(0)), Slots: *cmp.Or(slots, new(0)), Length: length,
	}, err
}

func printDrills(p *term.Printer, results []drill.Result) {
	table := term.Table{Header: []term.Text{"SCENARIO", "MEASURE", "TARGET", "PROTECTED", "DEAD", "UNPROTECTED", "DEAD"}, Right: []int{2, 3, 4, 5, 6}}
	for _, r := range results {
		p.Gap()
		p.Hanging(term.Bold.Of(r.Scenario)+": ", term.Plain(r.About))
		busiest := slices.MaxFunc(slices.Concat(r.Protected.Timeline, r.Unprotected.Timeline), func(a, b drill.Slice) int { return cmp.Compare(a.Calls, b.Calls) })
		p.Print("  protected    "+callChart(r.Protected, busiest.Calls), "  unprotected  "+callChart(r.Unprotected, busiest.Calls))
		table.Row(drillSign(&r)+" "+term.Plain(r.Scenario), term.Plain(r.Measure), term.Plain(r.Target),
			term.Bold.Of(r.Protected.Figure), term.Number(r.Protected.Counts[weir.DeadLettered]),
			term.Plain(r.Unprotected.Figure), term.Number(r.Unprotected.Counts[weir.DeadLettered]))
	}
	p.Gap()
	p.Print(term.Dim.On("The charts show calls over time. Red means that most failed, and · that there were almost none."))
	p.Gap()
	p.Table(&table)
	p.Gap()
	if missed := missedTargets(results); len(missed) > 0 {
		p.Hanging(failureSign+" ", term.Sprintf("Protection fell short in %d of %s: %s.", len(missed), term.Count(len(results), "scenario"), strings.Join(missed, ", ")))
	} else {
		p.Print(goodSign + " Protection met every target, and lost no good task.")
	}
}

// callChart draws a run's calls. The scale is of square roots, so that a burst does not flatten the rest.
func callChart(run drill.Run, most int) (chart term.Text) {
	bars := []rune("·▁▂▃▄▅▆▇█")
	for _, slice := range run.Timeline {
		height, style := 0, term.Green
		for top := len(bars) - 1; height < top && (height+1)*(height+1)*most <= slice.Calls*top*top; {
			height++
		}
		if 2*slice.Failed > slice.Calls {
			style = term.Red
		}
		if slice.Calls == 0 {
			chart += " "
		} else {
			chart += style.Of(string(bars[height]))
		}
	}
	return chart + term.Dim.On(" "+term.Count(run.Calls, "call"))
}
