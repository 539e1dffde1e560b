package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/exectask"
	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/lists"
)

func (a *app) scheduleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "schedule",
		Short: "Add tasks by a cron expression or at an interval",
		Long:  "Add tasks by a cron expression or at an interval. Schedules are kept in the store, but they run only while a worker is running. So keep weir run-workers --watch or weir serve running.",
		Example: `weir schedule add backup --cron '30 2 * * *' --time-zone Europe/Berlin -- ./backup.sh
crontab -l | weir schedule import -
weir schedule list
weir run-workers --watch`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		a.scheduleAddCommand(),
		a.scheduleImportCommand(),
		a.scheduleListCommand(),
		a.onSchedule("run", "Enqueue an extra run of a schedule now, even if it is paused", a.runSchedule),
		a.onSchedule("pause", "Stop a schedule's ticks until it is resumed", a.changeSchedule((*weir.Queue).PauseSchedule, "Paused")),
		a.onSchedule("resume", "Let a paused schedule go on from its next tick", a.changeSchedule((*weir.Queue).ResumeSchedule, "Resumed")),
		a.onSchedule("remove", "Delete a schedule, and leave its tasks", a.removeSchedule),
	)
	return cmd
}

type scheduleFunc func(ctx context.Context, q *queue, name string) error

// onSchedule makes a command that acts on one schedule.
func (a *app) onSchedule(verb, short string, run scheduleFunc) *cobra.Command {
	return &cobra.Command{
		Use: verb + " NAME", Short: short, Example: "weir schedule " + verb + " backup",
		Args: needs("the name of a schedule", 1, 1),
		RunE: a.withSchedules(func(ctx context.Context, q *queue, args []string) error { return run(ctx, q, args[0]) }),
	}
}

// withSchedules is [app.withQueue] with advice for a store or a schedule that is not there.
func (a *app) withSchedules(run queueFunc) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		q, err := a.open(cmd.Context(), mustExist)
		if err != nil {
			return a.adviseOnDeclared(err)
		}
		defer q.close()
		if err = run(cmd.Context(), q, args); !errors.Is(err, weir.ErrNotFound) {
			return err
		}
		all, _ := q.Schedules(cmd.Context()) // only for the guess
		return usagef("%w%s", err, guessLine(args[0], lists.Map(all, func(s weir.ScheduleStatus) string { return s.Name })))
	}
}

func (a *app) runSchedule(ctx context.Context, q *queue, name string) error {
	receipts, err := q.RunSchedule(ctx, name)
	if err != nil {
		return err
	}
	if a.json {
		return a.out.JSON(receipts)
	}
	for _, r := range receipts {
		a.out.Print(term.Plain(r.ID))
	}
	return a.adviseOnWorker(ctx, q, false)
}

// adviseOnWorker says how to start a worker, with --watch if watch is set, if none can run the schedules. Any tips follow.
func (a *app) adviseOnWorker(ctx context.Context, q *queue, watch bool, tips ...tip) error {
	status, err := q.Status(ctx)
	if err != nil {
		return err
	}
	commands, err := commandSchedules(ctx, q)
	if err != nil {
		return err
	}
	workers := slices.DeleteFunc(status.Workers, func(w weir.Worker) bool { return !w.Alive || w.Batch != "" })
	runsCommands := func(w weir.Worker) bool { return slices.Contains(w.Types, exectask.Type) }
	command := slices.Concat([]string{"run-workers"}, listIf(watch, "--watch"), listIf(q.location.postgres, "--allow-exec"))
	switch {
	case len(workers) == 0:
		tips = slices.Insert(tips, 0, tip{"no worker is running", command})
	case len(commands) > 0 && !slices.ContainsFunc(workers, runsCommands):
		tips = slices.Insert(tips, 0, tip{"no running worker takes commands", command})
	}
	a.printTips(a.err, tips)
	return nil
}

// commandSchedules returns the names of the schedules that have exec tasks.
func commandSchedules(ctx context.Context, q *queue) (names []string, err error) {
	all, err := q.Schedules(ctx)
	for _, s := range all {
		if slices.ContainsFunc(s.Tasks, func(t weir.Spec) bool { return t.Type == exectask.Type }) {
			names = append(names, s.Name)
		}
	}
	return names, err
}

// warnOfScheduledCommands warns when a worker starts, as the first tick may be a day away.
func (a *app) warnOfScheduledCommands(ctx context.Context, w *worker) {
	if w.handlers[exectask.Type] != nil {
		return
	}
	if names, _ := commandSchedules(ctx, w.queue); len(names) > 0 { // the worker reports a store that fails
		a.warnf("this worker will not run the command of schedule %q. %s", names[0], w.adviseOn(exectask.Type))
	}
}

// changeSchedule makes a change to a schedule, confirms it, and says when the schedule next runs.
func (a *app) changeSchedule(change func(*weir.Queue, context.Context, string) error, done string) scheduleFunc {
	return func(ctx context.Context, q *queue, name string) error {
		if err := change(q.Queue, ctx, name); err != nil {
			return err
		}
		s, err := q.Schedule(ctx, name)
		if err != nil {
			return err
		}
		return a.print(s, func() { a.out.Print(confirmation(done, &s)) })
	}
}

func confirmation(done string, s *weir.ScheduleStatus) term.Text {
	line := term.Sprintf("%s schedule %q", done, s.Name)
	if len(s.Next) > 0 {
		line += ": next at " + tickText(s.Next[0])
	} else if done != "Paused" {
		line += ", which is paused"
	}
	return line + "."
}

func (a *app) removeSchedule(ctx context.Context, q *queue, name string) error {
	if q.declares(name) {
		a.warnf("the settings declare schedule %q, so the next worker to start adds it again: delete it there too", name)
	}
	if err := q.RemoveSchedule(ctx, name); err != nil {
		return err
	}
	return a.print(map[string]string{"removed": name}, func() { a.out.Printf("Removed schedule %q.", name) })
}

func (q *queue) declares(name string) bool {
	_, declared := q.config.Schedules[name]
	return declared
}
