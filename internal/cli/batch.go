package cli

import (
	"context"
	"iter"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/cli/progress"
	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/pace"
)

// batchFlags are those of run and map.
type batchFlags struct {
	drainFlags
	again bool
}

func (f *batchFlags) register(cmd *cobra.Command) {
	f.drainFlags.register(cmd, "wait for every task, however long that takes")
	cmd.Flags().BoolVar(&f.again, "again", false, "cancel what an earlier run left, and start anew")
}

// A batchRun is an input, to be enqueued as a batch and worked.
type batchRun struct {
	*worker
	flags   *batchFlags
	input   *input
	parse   parser
	name    []string // within the input's folder
	summary *term.Printer
}

func (a *app) runBatch(ctx context.Context, b *batchRun) error {
	name := strings.Join(append([]string{b.input.folder}, b.name...), "\x00")
	batch, err := b.OpenBatch(ctx, name, b.specs(), b.flags.again)
	if err != nil {
		return b.input.explain(err)
	}
	if !a.json {
		a.err.Hanging("", opening(batch, b.Workers()))
	}
	total, before := int64(batch.Added)+batch.Existing.Total(), batch.Existing.Finished()
	r, err := a.follow(ctx, b.worker, func() (weir.Summary, error) { return a.drainBatch(ctx, batch, &b.flags.drainFlags) },
		progress.Position{Done: before, Total: total}.PlusOwn)
	if err != nil {
		return err
	}
	r.Batch, r.unhandled = batch, when(r.Counts.Unfinished() > 0, b.unhandled(b.input.typesRead())...)
	if err := a.printReport(b.summary, b.worker, r); err != nil {
		return err
	}
	return a.outcome(r.Counts.Unfinished(), r.failed())
}

// specs ends with an error, which adds none of the tasks, if --exec cannot tell their type.
func (b *batchRun) specs() iter.Seq2[weir.Spec, error] {
	return func(yield func(weir.Spec, error) bool) {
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

// drainBatch, with --watch, also outlasts what a drain does not wait for, such as a pause.
func (a *app) drainBatch(ctx context.Context, batch *weir.Batch, f *drainFlags) (weir.Summary, error) {
	for {
		summary, err := batch.Drain(ctx, a.drainOptions(f)...)
		if err != nil || !f.watch || summary.Counts.Unfinished() == 0 || pace.Sleep(ctx, time.Second) != nil {
			return summary, err
		}
	}
}

// opening says what a run will do, and what it has skipped, resumed and cancelled.
func opening(b *weir.Batch, workers int) term.Text {
	toDo := int64(b.Added) + b.Existing.Unfinished()
	ended := b.Existing
	for _, s := range weir.States() {
		if !s.Finished() {
			ended[s] = 0
		}
	}
	verb := term.Text("Running ")
	if b.Resumed {
		verb = "Resuming with "
	}
	return term.Join("\n",
		textIf(toDo > 0, verb+term.Count(toDo, "task")+textIf(b.Resumed && b.Added > 0, " ("+term.Number(b.Added)+" new)")+
			" on "+term.Count(workers, "worker")+"."),
		textIf(ended.Total() > 0, "Skipped "+term.Count(ended.Total(), "task")+" that had already ended: "+countsText(ended)+"."),
		textIf(b.Cancelled > 0, "Cancelled "+term.Count(b.Cancelled, "leftover")+" of the last run."),
		textIf(toDo+ended.Total() == 0, "The input has no tasks."))
}
