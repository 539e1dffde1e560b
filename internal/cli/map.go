package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/exectask"
	"github.com/weirqueue/weir/internal/batch"
	"github.com/weirqueue/weir/internal/cli/mapping"
	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/taskfile"
)

const mapHelp = `Run a command for each line of standard input. No shell reads the line. Blank lines are skipped.

A failed command is retried 3 times. Add --max-retries 0 if it is not safe to repeat.

These placeholders work in any argument, as in GNU parallel. Without one, the line is the last argument.

  {}      the line                    photos/cat.png
  {.}     without its extension       photos/cat
  {/}     without its folder          cat.png
  {//}    its folder                  photos
  {/.}    without either              cat
  {#}     its number, from 1
  {name}  with --csv, the column with that header; also {2} and {name/.}

Standard output gets what each successful command printed, whole and unmixed. Standard error gets their warnings, the output of the commands that failed, and the summary. Exit status 0 means that every line succeeded and the output is whole.

After Ctrl-C or a crash, run the same command from the same folder to resume. Finished lines do not run again. With > or a pipe, their output is printed again. With >> or on a terminal, it is not.

Once every line has ended, the next run starts anew. To retry only the lines that failed, run weir replay-failures first.`

// A mapper makes a task of each line.
type mapper struct {
	taskFlags
	lines                   mapping.Mapper
	halt                    haltFlag
	inOrder, stream, dryRun bool

	folder string
}

func (a *app) mapCommand() *cobra.Command {
	var f batchFlags
	var m mapper
	cmd := &cobra.Command{
		Use:   "map -- CMD [ARG...]",
		Short: "Run a command for each line of standard input",
		Long:  mapHelp,
		Example: `find . -name '*.log' | weir map -- gzip -f {}
find . -name '*.png' -print0 | weir map -0 -j 8 -- cwebp {} -o {.}.webp
weir map -k --dependency api -- curl -fsS {} < urls.txt > pages.txt
weir map --csv -- curl -fsS --data-urlencode 'email={email}' 'https://api.example.com/users/{id}' < users.csv
# For a pipe or a redirection, start a shell, and pass the line as an argument:
ls *.txt | weir map -- sh -c 'sort "$1" > "$2"' sh {} {.}.sorted`,
		Args: func(cmd *cobra.Command, args []string) (err error) {
			if m.lines.Argv, err = takeHaltPolicy(cmd.Flags(), args); err != nil {
				return err
			}
			return cmp.Or(refuseQuoteFlag(cmd.Flags(), m.spec.Queue), needs("a command, as in: weir map -- gzip -f {}", 1, unlimited)(cmd, m.lines.Argv))
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return a.mapLines(cmd.Context(), &f, &m) },
	}
	f.register(cmd)
	m.register(cmd)
	flags := cmd.Flags()
	flags.BoolVarP(&m.lines.Null, "null", "0", false, "lines end with NUL, as from find -print0")
	flags.BoolVar(&m.lines.CSV, "csv", false, "read CSV with a header row, and run the command for each row")
	flags.StringVar(&m.lines.Placeholder, "placeholder", "", "let this `text` stand for the line, and leave all braces as they are")
	flags.BoolVarP(&m.inOrder, "keep-order", "k", false, "print the outputs in the order of the input")
	flags.BoolVar(&m.stream, "stream", false, "start each line as it arrives, and not when the input has ended")
	flags.BoolVar(&m.dryRun, "dry-run", false, "only print the commands")
	flags.Var(funcFlag{"when", m.halt.parse}, "halt", "stop when a line has failed for good; you can add soon,fail=N or now,fail=N as in GNU parallel, or never "+
		"(default stop if the first 20 lines all fail in the same way)")
	flags.Lookup("halt").NoOptDefVal = "soon,fail=1"
	cmd.MarkFlagsMutuallyExclusive("csv", "null")
	cmd.MarkFlagsMutuallyExclusive("csv", "placeholder")
	cmd.SetFlagErrorFunc(mapFlagError)
	return cmd
}

// prepareMap checks what it can before any input is read.
func (a *app) prepareMap(m *mapper) error {
	store, err := a.location()
	if err != nil {
		return err
	}
	settings, err := a.loadConfig()
	if err != nil {
		return err
	}
	if err := m.lines.Check(); err != nil {
		return badInput(err)
	}
	m.lines.MaxLine = cmp.Or(settings.MaxPayload, task.DefaultMaxPayload)
	isStore := store.ownsFile()
	note := sync.OnceFunc(func() { a.notef("Skipping the lines that name Weir's own store, %s.", store.shown) })
	m.lines.Skip = func(text string) bool {
		skip := isStore(text)
		if skip {
			note()
		}
		return skip
	}
	if m.folder, err = batchFolder(); err != nil {
		return err
	}
	if program := m.lines.Argv[0]; !strings.Contains(program, cmp.Or(m.lines.Placeholder, "{")) {
		return m.findProgram(program)
	}
	return nil
}

func (a *app) mapLines(ctx context.Context, f *batchFlags, m *mapper) error {
	if err := a.prepareMap(m); err != nil {
		return err
	}
	if l, _ := a.location(); l.postgres && !f.allowExec && !m.dryRun {
		return usagef("map needs --allow-exec on PostgreSQL: %s", whyAllowExec)
	}
	in := &input{files: []inputFile{{name: "stdin"}}}
	if !m.stream {
		var err error
		if in, err = a.openInput(ctx, "--stream starts each line as it arrives.", "-"); err != nil {
			return err
		}
		defer in.close()
	}
	if m.dryRun {
		return a.printCommands(ctx, m, &in.files[0])
	}
	f.execOptions = []exectask.Option{exectask.WholeStdout()}
	w, err := a.openWorker(ctx, mayCreate, &f.workerFlags)
	if err != nil {
		return err
	}
	defer w.close()
	in.folder = m.folder
	return a.runMap(ctx, m, &batchRun{
		worker: w, flags: f, input: in, parse: m.parse, name: m.batchName(),
		options: batch.Options{Exclusive: true, Stream: m.stream},
	})
}

// batchName is stored as a hash. If it changes, earlier runs cannot be resumed.
func (m *mapper) batchName() []string {
	hasLine := slices.ContainsFunc(m.lines.Argv, func(arg string) bool { return strings.Contains(arg, "{}") })
	return slices.Concat([]string{"map"}, m.lines.Argv, listIf(!hasLine, "{}"))
}

func (m *mapper) parse(name string, r io.Reader) iter.Seq2[taskfile.Item, error] {
	return func(yield func(taskfile.Item, error) bool) {
		for command, err := range m.lines.Commands(name, r) {
			item := taskfile.Item{Line: command.Line}
			if err == nil {
				if item.Spec, err = m.specForLine(command.Argv); err != nil {
					err = &taskfile.Error{File: name, Line: command.Line, Err: err}
				}
			}
			if !yield(item, err) || err != nil {
				return
			}
		}
	}
}

func (m *mapper) specForLine(argv []string) (weir.Spec, error) {
	if argv[0] != m.lines.Argv[0] {
		if err := m.findProgram(argv[0]); err != nil {
			return weir.Spec{}, err
		}
	}
	return m.specFor(argv, m.folder)
}

// printCommands is --dry-run. It opens no store.
func (a *app) printCommands(ctx context.Context, m *mapper, file *inputFile) error {
	var r io.Reader = os.Stdin
	if file.spool != nil {
		spooled, err := file.open()
		if err != nil {
			return badInput(err)
		}
		r = spooled
	}
	return unlessStopped(ctx, func() error {
		for command, err := range m.lines.Commands(file.name, r) {
			if err == nil {
				argv := lists.Convert[exectask.Arg](command.Argv)
				err = cmp.Or(a.print(argv, func() { a.out.Print(term.Command(command.Argv...)) }), a.out.Err())
			}
			if err != nil {
				return badInput(err)
			}
		}
		return nil
	})
}

// checkChildOfLine refuses a child that would wait for ever, since no other worker runs a map's tasks.
func (b *batchRun) checkChildOfLine(child weir.Spec) error {
	if b.handlers[child.Type] != nil || b.live.Load().handlers[child.Type] != nil {
		return nil
	}
	return task.Invalidf("type", "is %q, which this map has no handler for, and only the map runs its lines' children: leave out --child, or use weir run", child.Type)
}

// runMap works the batch, and prints its output.
func (a *app) runMap(ctx context.Context, m *mapper, b *batchRun) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stop := func(why error) {
		a.err.Hanging(term.Yellow.On("Stopping: "), term.Sprintf("%s.", why))
		cancel(why)
	}
	output := &mapOutput{queue: b.queue, stdout: newOutputFile(os.Stdout), out: a.out.Raw(a.err), err: a.err, stop: stop}
	b.options.Delivery = output.delivery(m.inOrder)
	run, err := a.openBatch(ctx, b)
	if err != nil {
		return err
	}
	if run.Resumed && run.Deliverer.SkipDelivered && !a.json {
		a.note("Output that an earlier run has printed is not printed again.")
	}
	run.CheckChild = b.checkChildOfLine
	defer a.haltOnFailures(ctx, m, b, run, stop)()

	stopFeeding := func() (whole bool, err error) { return true, nil }
	if m.stream {
		stopFeeding = b.feed(ctx, run)
	}
	r, err := a.workBatch(ctx, b, run)
	wholeInput, inputErr := stopFeeding()
	unwritten, outputCut := errors.AsType[outputError](err)
	if errors.Is(err, context.Canceled) { // it was interrupted while it printed
		unwritten.resumable, outputCut = true, true
	}
	if err != nil && !outputCut {
		return err
	}
	if r.Counts.Unfinished() > 0 {
		if r.failedChildren, err = run.Stranded(context.WithoutCancel(ctx)); err != nil {
			return err
		}
	}
	// Any worker may end a line whose children have succeeded, and then nothing else says that its output is owed.
	if unwritten.resumable && !r.hasMore() || r.hasMore() && r.Counts[weir.Blocked] > 0 {
		if err := run.KeepOpen(context.WithoutCancel(ctx)); err != nil {
			return err
		}
	}
	if halt, ok := errors.AsType[*haltError](context.Cause(ctx)); ok {
		if err := a.explainHalt(context.WithoutCancel(ctx), b, r, halt); err != nil {
			return err
		}
	}
	if m.stream && !a.json {
		a.note(earlierRuns(run))
	}
	r.Truncated = 0 // the log has it all
	r.cutShort, r.keptOpen = outputCut || !wholeInput, unwritten.resumable || !wholeInput
	return cmp.Or(inputErr, a.finish(a.err, b.worker, r))
}
