package cli

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/exectask"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/proctree"
)

// taskFlags are the fields of the tasks that add and map make of a command.
type taskFlags struct {
	spec weir.Spec
	env  []string
	end  endFlags
}

// register adds the flags that make sense for many tasks at once.
func (f *taskFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SetInterspersed(false) // what follows the program is its own
	flags.StringVarP(&f.spec.Queue, "queue", "q", "", "the `name` of the queue (default \"default\")")
	flags.Var(optionalFlag(&f.spec.Priority), "priority", "higher runs first (default 0)")
	flags.Var(optionalFlag(&f.spec.MaxRetries), "max-retries", "retries after the first attempt (default 3)")
	flags.BoolVar(&f.spec.RetryOnlyIfNoEffect, "retry-only-if-no-effect", false, "run it again only after exit status 75, or one in --defer-exit")
	flags.Var(millisFlag(&f.spec.TimeoutMs, refuseZero), "timeout", "the longest that one attempt may take (default 24h)")
	flags.Var(timeFlag(&f.spec.Deadline), "deadline", "the RFC 3339 time by which all attempts must end")
	flags.StringVar(&f.spec.Dependency, "dependency", "", "the `name` of the service that the command calls, to protect it")
	flags.StringVar(&f.spec.Tenant, "tenant", "", "the `name` of the customer that the task is for")
	flags.StringArrayVar(&f.spec.Tags, "tag", nil, "a `label` to find the task by, such as order:8812 (repeatable)")
	flags.StringArrayVarP(&f.env, "env", "e", nil, "give the command the variable `NAME=VALUE`, which is stored with the task (repeatable)")
	f.end.register(flags)
}

// specHere makes the task that runs argv in this folder, if its program can be found.
func (f *taskFlags) specHere(argv []string) (weir.Spec, error) {
	if err := f.findProgram(argv[0]); err != nil {
		return weir.Spec{}, err
	}
	folder, err := workingFolder()
	if err != nil {
		return weir.Spec{}, err
	}
	return f.specFor(argv, folder)
}

// specFor makes the task that runs argv in a folder.
func (f *taskFlags) specFor(argv []string, folder string) (spec weir.Spec, err error) {
	if err := f.end.check(); err != nil {
		return spec, err
	}
	payload := exectask.Payload{
		Argv: lists.Convert[exectask.Arg](argv), Dir: exectask.Arg(folder),
		ExitStatuses: f.end.exits, KillAfterMs: f.end.killAfterMs,
	}
	for _, variable := range f.env {
		name, value, ok := strings.Cut(variable, "=")
		if !ok || name == "" || !utf8.ValidString(variable) {
			return spec, usagef("write --env as NAME=VALUE, in UTF-8")
		}
		if payload.Env == nil {
			payload.Env = map[string]string{}
		}
		payload.Env[name] = value
	}
	spec = f.spec
	spec.Type = exectask.Type
	spec.Payload, err = json.Marshal(payload)
	return spec, err
}

// findProgram refuses a program that a worker started here could not run.
func (f *taskFlags) findProgram(program string) error {
	path := os.Getenv("PATH")
	_, err := exec.LookPath(program)
	for _, variable := range f.env {
		if own, ok := strings.CutPrefix(variable, "PATH="); ok {
			path = own
			_, err = proctree.LookPath(program, path, "")
		}
	}
	info, statErr := os.Stat(program)
	here := statErr == nil && !info.IsDir()
	switch bare := filepath.Base(program) == program; {
	case err == nil:
		return nil
	case bare && here:
		return usagef("cannot find the program %q on the PATH\nFor the file in this folder, write ./%s", program, program)
	case errors.Is(err, fs.ErrPermission) && here:
		return usagef("the program %q is not executable\nMake it so with chmod +x.", program)
	case strings.ContainsAny(program, " |;&<>"):
		return usagef("cannot find the program %q\nGive each argument separately, or have a shell read the line: sh -c '...'", program)
	case bare:
		var programs []string
		for _, dir := range filepath.SplitList(path) {
			programs = append(programs, filesIn(dir)...)
		}
		return usagef("cannot find the program %q on the PATH%s", program, guessLine(program, programs))
	case errors.Is(err, fs.ErrNotExist):
		return usagef("cannot find the program %q%s", program, similarFile(program))
	}
	return badInput(err)
}

// endFlags say how a command ends: what its exit statuses mean, and how long it may clean up.
type endFlags struct {
	exits       exectask.ExitStatuses
	killAfterMs int64
}

func (f *endFlags) register(flags *pflag.FlagSet) {
	flags.IntSliceVar(&f.exits.OKExit, "ok-exit", nil, "the command's exit status `N` is a success too (repeatable)")
	flags.IntSliceVar(&f.exits.PermanentExit, "permanent-exit", nil, "exit status `N` is a failure that is not retried (repeatable)")
	flags.IntSliceVar(&f.exits.DeferExit, "defer-exit", nil, "exit status `N` means \"not now\": run it later, and spend no attempt (repeatable)")
	flags.Var(millisFlag(&f.killAfterMs, refuseZero), "kill-after", "the time from TERM to KILL when the command is stopped (default 10s)")
}

func (f *endFlags) check() error {
	if invalid, ok := errors.AsType[*weir.InvalidError](f.exits.Validate()); ok {
		return usagef("--%s %s", strings.Replace(invalid.Field, "Exit", "-exit", 1), invalid.Problem)
	}
	return nil
}

// checkFor checks the flags that go with the command of --exec.
func (f *endFlags) checkFor(command string) error {
	if command == "" && !reflect.ValueOf(*f).IsZero() {
		return usagef("--ok-exit, --permanent-exit, --defer-exit and --kill-after are for --exec here\n" +
			`An exec task has them in its payload, as in "okExit": [1].`)
	}
	return f.check()
}

func (f *endFlags) options() []exectask.Option {
	return []exectask.Option{exectask.Exits(f.exits), exectask.KillAfter(duration.FromMillis(f.killAfterMs))}
}
