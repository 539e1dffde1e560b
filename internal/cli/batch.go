package cli

import (
	"bufio"
	"context"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/batch"
	"github.com/weirqueue/weir/internal/batchrun"
	"github.com/weirqueue/weir/internal/cli/progress"
	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/pace"
	"github.com/weirqueue/weir/internal/private"
	"github.com/weirqueue/weir/internal/task"
)

// resumeWithin is how long an interrupted batch resumes without a question.
// It is less than a day, so that a nightly run does not resume the last one.
const resumeWithin = 12 * time.Hour

// batchFlags are those of run and map.
type batchFlags struct {
	drainFlags
	again, resume bool
}

func (f *batchFlags) register(cmd *cobra.Command) {
	f.drainFlags.register(cmd, "wait for every task, however long that takes")
	flags := cmd.Flags()
	flags.FuncP("jobs", "j", "the same as --count `N`", func(text string) error {
		if n, err := strconv.Atoi(text); err != nil || n < 1 || text[0] == '+' { // in GNU parallel, 0, +2 and 200% depend on the machine
			return errors.New("write how many tasks to run at once, as in -j 8")
		}
		return flags.Set("count", text)
	})
	flags.BoolVar(&f.again, "again", false, "cancel what an earlier run left, and start anew")
	flags.BoolVar(&f.resume, "resume", false, "resume an interrupted run even after 12 hours")
	cmd.MarkFlagsMutuallyExclusive("again", "resume")
}

// A batchRun is an input, to be enqueued as a batch and worked.
type batchRun struct {
	*worker
	flags      *batchFlags
	input      *input
	parse      parser
	name       []string // within the input's folder
	options    batch.Options
	runOptions []weir.RunOption
	streamed   atomic.Int64 // the tasks to do that came after the batch was opened
}

// slots is how many of the batch's tasks may run at once. An override never raises that for a map.
func (b *batchRun) slots() int {
	if b.options.Exclusive {
		return min(b.Workers(), private.Of(b).OwnSlots())
	}
	return b.Workers()
}

// batchFolder resolves symbolic links, so that a batch can be resumed by any path to its folder.
func batchFolder() (string, error) {
	folder, err := workingFolder()
	if err == nil {
		folder, err = filepath.EvalSymlinks(folder)
	}
	return folder, badInput(err)
}

// openBatch enqueues the input, and says what the run will do.
func (a *app) openBatch(ctx context.Context, b *batchRun) (run *batchrun.Run, err error) {
	o := b.options
	o.Again = b.flags.again
	if !b.flags.resume {
		// Within a task, such as a schedule's tick, only another attempt of that task resumes the batch.
		o.ResumeWithin, o.Scope = resumeWithin, os.Getenv("WEIR_TASK_ID")
	}
	if !o.Stream {
		if o.Input, err = b.input.digest(); err != nil {
			return nil, badInput(err)
		}
	}
	name := strings.Join(append([]string{b.input.folder}, b.name...), "\x00")
	run, err = batchrun.Open(ctx, private.Of(b), name, b.specs(), o)
	if stale, ok := errors.AsType[*batch.StaleError](err); ok {
		if o.Again, err = askWhetherAgain(ctx, a.err, stale); err != nil {
			return nil, err
		}
		o.ResumeWithin = 0
		run, err = batchrun.Open(ctx, private.Of(b), name, b.specs(), o)
	}
	if err != nil {
		return nil, b.input.explain(err)
	}
	b.batch = run.ID
	if !a.json {
		a.note(openingText(run, b.slots(), o.Stream))
	}
	return run, nil
}

// askWhetherAgain asks on the terminal, because standard input may hold the tasks.
func askWhetherAgain(ctx context.Context, p *term.Printer, stale *batch.StaleError) (again bool, err error) {
	situation := term.Sprintf("the same command was interrupted %s ago, with %s of its %s unfinished",
		duration.Rough(stale.Idle), term.Number(stale.Counts.Unfinished()), term.Count(stale.Counts.Total(), "task"))
	refusal := usagef("%s\nAdd --resume to finish it, or --again to discard the rest and start anew. Nothing was run.", situation)
	device := "/dev/tty"
	if runtime.GOOS == "windows" {
		device = "CONIN$"
	}
	if !term.IsTerminal(os.Stderr) {
		return false, refusal
	}
	keyboard, err := os.Open(device)
	if err != nil {
		return false, refusal
	}
	defer keyboard.Close()
	p.Hanging(term.Yellow.On("? "), "In this folder, "+situation+".\nType r to resume it, a to start again from the beginning, or Enter to quit.")
	var answer string
	err = unlessStopped(ctx, func() error {
		answer, _ = bufio.NewReader(keyboard).ReadString('\n') // no answer is a no
		return nil
	})
	if err != nil {
		return false, err
	}
	switch strings.ToLower(strings.TrimSpace(answer)) {
	case "r", "resume":
		return false, nil
	case "a", "again":
		return true, nil
	}
	return false, refusal
}

// specs yields the input's tasks. If --exec cannot infer their type, it ends with an error, so none is added.
func (b *batchRun) specs() iter.Seq2[weir.Spec, error] {
	return func(yield func(weir.Spec, error) bool) {
		if b.options.Stream {
			return
		}
		for spec, err := range b.input.specs(b.parse) {
			if !yield(spec, err) || err != nil {
				return
			}
		}
		if err := b.inferTypeFrom(b.input.typesRead()); err != nil {
			yield(weir.Spec{}, err)
		}
	}
}

// workBatch drains the batch, and shows its progress.
func (a *app) workBatch(ctx context.Context, b *batchRun, run *batchrun.Run) (*runReport, error) {
	total, before := int64(run.AtOpen.Added)+run.AtOpen.Existing.Total(), run.AtOpen.Existing.Finished()
	r, err := a.withProgress(ctx, b.worker, b.slots(), func() (weir.Summary, error) { return a.drainBatch(ctx, b, run) },
		func(_ context.Context, own progress.Totals) (progress.Position, error) {
			done := before + own.Finished() // with the children of the input's tasks, which the total lacks
			return progress.Position{Done: done, Total: max(total+b.streamed.Load(), done+int64(own.Running))}, nil
		})
	if r == nil {
		return nil, err
	}
	r.Batch, r.unhandled = run, listIf(r.Counts.Unfinished() > 0, b.unhandled(b.input.typesRead())...)
	return r, err
}

// drainBatch drains until the batch ends if --watch is given, even through a pause.
func (a *app) drainBatch(ctx context.Context, b *batchRun, run *batchrun.Run) (weir.Summary, error) {
	for {
		summary, err := batchrun.Drain(ctx, run, append(a.drainOptions(&b.flags.drainFlags), b.runOptions...)...)
		if err != nil || !b.flags.watch || summary.Counts.Unfinished() == 0 || pace.Sleep(ctx, time.Second) != nil {
			return summary, err
		}
	}
}

// openingText says what a run will do, and what it has made of earlier runs.
func openingText(b *batchrun.Run, workers int, stream bool) term.Text {
	toDo, on := int64(b.AtOpen.Added)+b.AtOpen.Existing.Unfinished(), " on "+term.Count(workers, "worker")+"."
	verb := term.Text("Running ")
	if b.Resumed {
		verb = "Resuming with "
	}
	if stream {
		return verb + "each line as it arrives," + on
	}
	return term.Join("\n",
		textIf(toDo > 0, verb+term.Count(toDo, "task")+textIf(b.Resumed && b.AtOpen.Added > 0, " ("+term.Number(b.AtOpen.Added)+" new)")+on),
		earlierRuns(b),
		textIf(toDo+b.AtOpen.Existing.Total() == 0, "The input has no tasks."))
}

// earlierRuns says what a run has skipped and cancelled.
func earlierRuns(b *batchrun.Run) term.Text {
	totals := b.Totals()
	ended := totals.Existing
	for _, s := range task.UnfinishedStates {
		ended[s] = 0
	}
	return term.Join("\n",
		textIf(ended.Total() > 0, "Skipped "+term.Count(ended.Total(), "task")+" that had already ended: "+countsText(ended)+"."),
		textIf(totals.Cancelled > 0, "Cancelled "+term.Count(totals.Cancelled, "leftover")+" of the last run."),
		textIf(totals.Superseded > 0, "Cancelled "+term.Count(totals.Superseded, "dead letter")+" of the last run, which this run replaces."))
}
