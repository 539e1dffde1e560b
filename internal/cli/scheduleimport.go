package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/crontab"
)

// crontabSource starts the Source of each imported schedule. It is stored.
const crontabSource = "crontab "

func (a *app) scheduleImportCommand() *cobra.Command {
	t := &crontabTranslator{template: weir.Schedule{CatchUp: weir.CatchUpSkip, Overlap: weir.OverlapAllow}}
	cmd := &cobra.Command{
		Use:   "import CRONTAB",
		Short: "Make a schedule of each job in a crontab",
		Long: `Make a schedule of each job in a crontab, named after its program. The file - is standard input.

Jobs run as they do in cron: with the crontab's variables, through its SHELL, in its HOME, and in CRON_TZ or this machine's time zone. A % starts the job's input. A failed run is not retried. Remove the jobs from cron afterwards, or they will run twice.

After you edit the crontab, import it again. Changed jobs are updated and deleted jobs are removed. If a line cannot be translated, it is named, the other lines are imported, and the exit status is 2.`,
		Example: `crontab -l | weir schedule import -
weir run-workers --watch
weir schedule list
weir logs backup`,
		Args: needs("a crontab, or - for standard input", 1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := t.fillDefaults(args[0]); err != nil {
				return err
			}
			return a.readFile(cmd.Context(), args[0], func(name string, r io.Reader) error { return a.importCrontab(cmd.Context(), t, name, r) })
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&t.template.TimeZone, "time-zone", "", "the `zone` of jobs that have no CRON_TZ (default this machine's)")
	flags.BoolVar(&t.system, "system", false, "each job names its user, as is assumed for /etc/crontab and /etc/cron.d")
	flags.StringVar(&t.template.Source, "source", "", "the `name` by which a later import knows this crontab (default its path)")
	policyFlags(cmd, &t.template)
	return cmd
}

func (a *app) importCrontab(ctx context.Context, t *crontabTranslator, name string, r io.Reader) error {
	file, err := crontab.Read(r, t.system)
	if err != nil {
		return usagef("cannot import %s: %w", name, err)
	}
	jobs, problems := t.translateAll(file)
	for _, p := range problems {
		a.printError(usagef("%s, line %d: %w", name, p.Line, p.Err))
	}
	hasTypo := slices.ContainsFunc(problems, func(p crontab.Problem) bool { return !errors.Is(p.Err, crontab.ErrUnsupported) })
	if len(jobs) == 0 && hasTypo {
		return usagef("nothing was imported")
	}
	a.warnOfCrontab(name, file)
	if err := a.storeCrontab(ctx, t.template.Source, jobs, hasTypo); err != nil {
		return err
	}
	if len(problems) > 0 {
		return usagef("%s could not be imported", string(term.Count(len(problems), "line")))
	}
	return nil
}

// fillDefaults fills in what cron would take from the machine and the user.
func (t *crontabTranslator) fillDefaults(path string) (err error) {
	t.home, err = os.UserHomeDir()
	if account, failure := user.Current(); failure == nil {
		t.user, t.home = account.Username, cmp.Or(t.home, account.HomeDir)
	}
	if t.home == "" {
		return usagef("cannot find the folder for the jobs to run in: %w", err)
	}
	source, err := filepath.Abs(path)
	if err != nil {
		return badInput(err)
	}
	t.system = t.system || source == "/etc/crontab" || filepath.Dir(source) == "/etc/cron.d"
	if path == "-" || strings.HasPrefix(source, "/dev/") { // a pipe has no stable name
		host, _ := os.Hostname() // the user alone will do
		source = t.user + "@" + host
	}
	s := &t.template
	zone, known := crontab.LocalZone()
	if s.TimeZone == "" && !known {
		return usagef("cannot tell the name of this machine's time zone\nGive it with --time-zone, such as --time-zone Europe/Berlin.")
	}
	s.Source, s.TimeZone = crontabSource+cmp.Or(s.Source, source), cmp.Or(s.TimeZone, zone)
	_, err = t.translate(&crontab.Job{Timing: "@daily", Command: "true"}) // so that a bad flag is not blamed on every line
	return badInput(err)
}

// warnOfCrontab names the variables that mean something to cron and nothing to Weir.
func (a *app) warnOfCrontab(name string, file *crontab.File) {
	if line, set := file.Variables["MAILTO"]; set {
		a.warnf("%s, line %d: Weir sends no mail. To hear of failed runs, add [alerts.NAME] to weir.toml", name, line)
	}
	if line, set := file.Variables["RANDOM_DELAY"]; set {
		a.warnf("%s, line %d: RANDOM_DELAY has no effect, so the jobs start on time", name, line)
	}
}

// storeCrontab stores the jobs, and removes the source's other schedules. If a
// line has a typing mistake, it removes none: one of them may be that line's.
func (a *app) storeCrontab(ctx context.Context, source string, jobs []weir.Schedule, hasTypo bool) error {
	q, err := a.open(ctx, mayCreate)
	if err != nil {
		return err
	}
	defer q.close()
	stored, err := q.Schedules(ctx)
	if err != nil {
		return err
	}
	leftOver := nameJobs(jobs, stored, source)
	for _, s := range jobs {
		if err := a.putSchedule(ctx, q, s); err != nil {
			return err
		}
	}
	for _, old := range leftOver {
		switch {
		case old.source != source:
			a.warnf("schedule %q from %s still runs. If this crontab replaces that one: %s", old.name, old.source, a.commandLine("schedule", "remove", old.name))
		case hasTypo:
			a.warnf("schedule %q is kept until every line can be read, as it may belong to a line with a mistake", old.name)
		default:
			if err := a.removeSchedule(ctx, q, old.name); err != nil {
				return err
			}
		}
	}
	if a.json || len(jobs) == 0 {
		return nil
	}
	a.err.Print("If cron still has these jobs, remove them from it, or they will run twice.")
	return a.adviseOnWorker(ctx, q, true, tip{"see what a job's last run printed", []string{"logs", jobs[0].Name}})
}
