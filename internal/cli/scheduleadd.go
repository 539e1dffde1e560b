package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"reflect"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/private"
	"github.com/weirqueue/weir/internal/schedule"
)

type scheduleFlags struct {
	schedule weir.Schedule
	task     taskFlags
	file     string
}

func (a *app) scheduleAddCommand() *cobra.Command {
	var f scheduleFlags
	cmd := &cobra.Command{
		Use:   "add NAME -- CMD [ARG...]",
		Short: "Add a schedule, or update the one of that name",
		Long: `Add a schedule, or update the one of that name. Each tick runs the command in this folder, or enqueues the tasks of a file, whose ids then apply within one run.

An update replaces all of the schedule's settings, so a flag that you leave out goes back to its default. It prints each change.

With no arguments, it stores the schedules and the shared settings in weir.toml, as a worker does when it starts.`,
		Example: `weir schedule add backup --cron '30 2 * * *' --time-zone Europe/Berlin -- ./backup.sh
weir schedule add ping --every 5m -- curl -fsS http://localhost:8080/health
weir schedule add nightly --cron @daily --file nightly.json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && reflect.ValueOf(f).IsZero() {
				return a.addDeclaredSchedules(cmd.Context())
			}
			// Without the dashes, some of the command's flags would be taken for ours.
			if dash := cmd.ArgsLenAtDash(); dash != 1 && (dash >= 0 || len(args) != 1) {
				return usagef("add needs a name, and -- before any command, as in: weir schedule add backup --cron @daily -- ./backup.sh")
			}
			return a.addSchedule(cmd.Context(), &f, args[0], args[1:])
		},
	}
	f.register(cmd)
	return cmd
}

func (f *scheduleFlags) register(cmd *cobra.Command) {
	s, flags := &f.schedule, cmd.Flags()
	flags.StringVar(&s.Cron, "cron", "", "a crontab's five `fields`, or a word such as @daily")
	flags.Var((*duration.Value)(&s.Every), "every", "an interval, in place of --cron")
	flags.StringVar(&s.TimeZone, "time-zone", "", "the `zone` of --cron, such as Europe/Berlin (default UTC)")
	flags.IntVar(&s.CatchUpLimit, "catch-up-limit", 0, "with --catch-up all, run only the latest `N` (default 100)")
	flags.StringVarP(&f.file, "file", "f", "", "enqueue the tasks in this `file`, in place of a command")
	policyFlags(cmd, s)
	flags.Lookup("catch-up").DefValue, flags.Lookup("overlap").DefValue = "once", "skip"
	f.task.register(cmd)
	flags.SetInterspersed(true)            // the name comes first
	flags.Lookup("deadline").Hidden = true // a schedule refuses it
	cmd.MarkFlagsMutuallyExclusive("cron", "every")
}

// policyFlags adds --catch-up and --overlap, with the values in s as their defaults.
func policyFlags(cmd *cobra.Command, s *weir.Schedule) {
	cmd.Flags().StringVar((*string)(&s.CatchUp), "catch-up", string(s.CatchUp), "the `policy` for ticks that were missed because no worker was running: once, skip or all")
	cmd.Flags().StringVar((*string)(&s.Overlap), "overlap", string(s.Overlap), "the `policy` for a tick while the last run is unfinished: skip or allow")
	complete(cmd, "catch-up", "once", "skip", "all")
	complete(cmd, "overlap", "skip", "allow")
}

func (a *app) addSchedule(ctx context.Context, f *scheduleFlags, name string, argv []string) (err error) {
	s := f.schedule
	s.Name = name
	switch {
	case s.Cron == "" && s.Every == 0:
		return usagef("add needs --cron or --every")
	case (f.file == "") == (len(argv) == 0):
		return usagef("add needs either a command after --, or --file")
	case f.file != "" && !reflect.ValueOf(f.task).IsZero():
		return usagef("with --file, a task's settings belong in the file")
	case f.file != "":
		s.Tasks, err = a.readScheduledTasks(ctx, f.file)
	default:
		s.Tasks = make([]weir.Spec, 1)
		s.Tasks[0], err = f.task.specHere(argv)
	}
	if err != nil {
		return err
	}
	if err := weir.CheckOptions(weir.WithSchedule(s)); err != nil { // before a store is made for it
		return badInput(err)
	}
	q, err := a.open(ctx, mayCreate)
	if err != nil {
		return err
	}
	defer q.close()
	if q.declares(name) {
		return usagef("the settings declare schedule %q, and the next worker to start would undo this\nChange it there.", name)
	}
	return a.setSchedules(ctx, q, s)
}

func (a *app) readScheduledTasks(ctx context.Context, path string) (specs []weir.Spec, err error) {
	in, err := a.openInput(ctx, "", path)
	if err != nil {
		return nil, err
	}
	defer in.close()
	settings, err := a.loadConfig()
	if err != nil {
		return nil, err
	}
	for spec, err := range in.specs(taskParser(settings.MaxPayload)) {
		if err != nil {
			return nil, err
		}
		specs = append(specs, spec)
		if len(specs) > schedule.MaxTasks {
			return nil, usagef("%s has over %d tasks, which is the limit for a schedule\nSchedule a command that enqueues them instead.", path, schedule.MaxTasks)
		}
	}
	return specs, nil
}

func (a *app) addDeclaredSchedules(ctx context.Context) error {
	settings, err := a.loadConfig()
	if err != nil {
		return err
	}
	const example = "For example: weir schedule add backup --cron @daily -- ./backup.sh"
	if len(settings.Options()) == 0 { // there is no file
		return usagef("add needs a name, or [schedules.NAME] in weir.toml\n%s", example)
	}
	q, err := a.open(ctx, mayCreate)
	if err != nil {
		return err
	}
	defer q.close()
	if err := private.Of(q).PublishSettings(ctx); err != nil { // so that a schedule goes when it is deleted from the file
		return err
	}
	if len(settings.Schedules) == 0 {
		a.err.Print("The settings declare no schedule. To add one, give its name.")
		a.err.Print(example)
		return nil
	}
	return a.setSchedules(ctx, q, q.config.DeclaredSchedules()...)
}

// adviseOnDeclared adds advice to the error for a missing store, if the settings declare schedules.
func (a *app) adviseOnDeclared(err error) error {
	if settings, failure := a.loadConfig(); failure == nil && len(settings.Schedules) > 0 && errors.Is(err, fs.ErrNotExist) {
		return usagef("%w\nTo start one with the schedules in the settings: %s", err, a.commandLine("schedule", "add"))
	}
	return err
}

func (a *app) setSchedules(ctx context.Context, q *queue, schedules ...weir.Schedule) error {
	for _, s := range schedules {
		if err := a.putSchedule(ctx, q, s); err != nil {
			return err
		}
	}
	if a.json {
		return nil
	}
	return a.adviseOnWorker(ctx, q, true)
}

// putSchedule stores a schedule, and says what that changed.
func (a *app) putSchedule(ctx context.Context, q *queue, s weir.Schedule) error {
	update, err := q.PutSchedule(ctx, s)
	if err != nil {
		return err
	}
	status, err := q.Schedule(ctx, s.Name)
	if err != nil {
		return err
	}
	result := struct {
		weir.ScheduleStatus
		weir.ScheduleUpdate
	}{status, update}
	return a.print(result, func() {
		done := "Updated"
		if update.Added {
			done = "Stored"
		} else if len(update.Changes) == 0 {
			done = "No change to"
		}
		a.out.Print(confirmation(done, &status))
		for _, c := range update.Changes {
			a.out.Hanging(term.Sprintf("  %s: ", c.Setting), settingValue(c.From)+" → "+settingValue(c.To))
		}
	})
}

func settingValue(value string) term.Text {
	const longest = 300
	return cmp.Or(term.Plain(value).Cut(longest), term.Dim.On("(not set)"))
}
