package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/exectask"
	"github.com/weirqueue/weir/internal/cli/progress"
	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/store"
)

// drainFlags are those of the commands that work until nothing is left.
type drainFlags struct {
	workerFlags
	watch   bool
	maxWait duration.Value
}

func (f *drainFlags) register(cmd *cobra.Command, watch string) {
	f.workerFlags.register(cmd)
	f.maxWait = duration.Value(time.Minute)
	cmd.Flags().BoolVarP(&f.watch, "watch", "w", false, watch)
	cmd.Flags().Var(&f.maxWait, "max-wait", "wait for tasks and retries that are due within this long")
	cmd.MarkFlagsMutuallyExclusive("watch", "max-wait")
}

func (a *app) drainOptions(f *drainFlags) []weir.RunOption {
	return slices.Concat(
		listIf(f.queues != nil, weir.OnlyQueues(f.queues...)),
		listIf(!f.watch, weir.MaxWait(time.Duration(f.maxWait))),
		[]weir.RunOption{weir.InterruptOn(a.signals.again)})
}

func (a *app) runWorkersCommand() *cobra.Command {
	var f drainFlags
	var listen string
	cmd := &cobra.Command{
		Use:   "run-workers",
		Short: "Run the tasks in the store until none is left",
		Long: `Run the tasks in the store until none is left, then print a timeline. With --watch, keep waiting for new tasks. You can start any number of these processes.

It also runs schedules, and sends the alerts in weir.toml. It does not run the tasks of weir map.

Ctrl-C or SIGTERM starts no more tasks and lets the running ones finish. A second one interrupts them, and they are queued again without spending an attempt.`,
		Example: `weir run-workers --count 8
weir run-workers --watch --queue mail
weir run-workers --watch --listen :7412
weir run-workers --exec 'python3 resize.py' --type resize`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			var m *monitor
			if cmd.Flags().Changed("listen") {
				if m, err = a.startMonitor(listen); err != nil {
					return err
				}
				defer m.Close()
			}
			w, err := a.openForRunWorkers(cmd.Context(), &f, m)
			if err != nil {
				return err
			}
			defer w.close()
			if m != nil {
				defer a.openMonitor(cmd.Context(), m, w)()
			}
			return a.runWorkers(cmd.Context(), w, &f)
		},
	}
	f.register(cmd, "wait for new tasks when none is left")
	f.registerChoice(cmd)
	cmd.Flags().StringVar(&listen, "listen", "", "serve health checks and metrics on this `address`; if WEIR_TOKEN or WEIR_READ_TOKEN is set, the metrics need it")
	return cmd
}

// openForRunWorkers waits for a store that is down only if health checks can say so. m may be nil.
func (a *app) openForRunWorkers(ctx context.Context, f *drainFlags, m *monitor) (*worker, error) {
	if m != nil && f.watch {
		return a.awaitWorker(ctx, &f.workerFlags, m.URL(), m.config.Log)
	}
	// A worker that keeps going may well start before any producer.
	return a.openWorker(ctx, openMode(f.watch), &f.workerFlags)
}

func (a *app) runWorkers(ctx context.Context, w *worker, f *drainFlags) error {
	if err := w.inferType(ctx, f.watch); err != nil {
		return err
	}
	for _, name := range f.queues {
		if err := a.warnOfUnknown(ctx, w.queue, weir.Filter{Queue: name}); err != nil {
			return err
		}
	}
	before, err := w.counts(ctx)
	if err != nil {
		return err
	}
	work := func() (weir.Summary, error) { return w.Drain(ctx, a.drainOptions(f)...) }
	if f.watch {
		work = func() (weir.Summary, error) { return a.watch(ctx, w, f) }
	}
	r, err := a.withProgress(ctx, w, w.Workers(), work, func(ctx context.Context, own progress.Totals) (progress.Position, error) {
		now, err := w.counts(ctx)
		done := max(now.Finished()-before.Finished(), own.Finished()) // other workers add to the count, and pruning takes from it
		return progress.Position{Done: done, Total: done + now.Unfinished()}, err
	})
	if err == nil && r.Counts.Unfinished() > 0 {
		r.unhandled, err = w.waitingTypes(context.WithoutCancel(ctx))
	}
	if err == nil && ctx.Err() == nil && r.Worked.DeadLettered+r.Worked.Cancelled == 0 {
		r.onlyStranded, err = w.onlyStrandedLeft(ctx, r.Counts)
	}
	if err != nil {
		return err
	}
	return a.finish(a.out, w, r)
}

// onlyStrandedLeft reports whether all that a drain left is blocked behind tasks that failed.
func (w *worker) onlyStrandedLeft(ctx context.Context, left weir.Counts) (bool, error) {
	if left[weir.Blocked] < left.Unfinished() {
		return false, nil
	}
	for t, err := range w.List(ctx, weir.Filter{States: []weir.State{weir.Blocked}, Brief: true}) {
		if err != nil || t.Awaits != "" && (w.flags.queues == nil || slices.Contains(w.flags.queues, t.Queue)) {
			return false, err
		}
	}
	all, _, err := w.countsIn(ctx, nil)
	if err != nil || all[weir.Blocked] == all.Unfinished() {
		return true, err // no task is left that could unblock them
	}
	for _, name := range w.flags.queues {
		if next, _, err := nextToEnd(ctx, w.queue, weir.Filter{Queue: name}); next != nil || err != nil {
			return false, err
		}
	}
	return w.flags.queues != nil, nil
}

// watch works until a signal comes.
func (a *app) watch(ctx context.Context, w *worker, f *drainFlags) (weir.Summary, error) {
	types, err := w.waitingTypes(ctx)
	if err != nil {
		return weir.Summary{}, err
	}
	a.notef("Watching %s with %s. Ctrl-C stops.", w.location.shown, term.Count(w.Workers(), "worker"))
	_, ofMaps, err := w.countsIn(ctx, f.queues)
	if err != nil {
		return weir.Summary{}, err
	}
	a.noteMapTasks(ofMaps)
	for _, taskType := range types {
		a.warnf("%s", w.adviseOn(taskType))
	}
	if !slices.Contains(types, exectask.Type) {
		a.warnOfScheduledCommands(ctx, w)
	}
	if err := w.Run(ctx, a.drainOptions(f)...); err != nil {
		return weir.Summary{}, err
	}
	counts, err := w.counts(context.WithoutCancel(ctx))
	summary := weir.Summary{Counts: counts, Waiting: []weir.Wait{}}
	if n := counts.Unfinished(); n > 0 {
		summary.Waiting = append(summary.Waiting, weir.Wait{Tasks: n, Reason: "the workers were stopped"})
	}
	return summary, err
}

// counts counts the tasks that are the worker's to run.
func (w *worker) counts(ctx context.Context) (weir.Counts, error) {
	shared, _, err := w.countsIn(ctx, w.flags.queues)
	return shared, err
}

// countsIn counts the tasks in some queues, or in all if queues is nil. Any worker may
// run the shared tasks. Those of a map are run only by that map.
func (q *queue) countsIn(ctx context.Context, queues []string) (shared, ofMaps weir.Counts, err error) {
	lanes, err := q.store.LaneCounts(ctx, store.LaneQuery{})
	for _, lane := range lanes {
		switch {
		case queues != nil && !slices.Contains(queues, lane.Lane.Queue):
		case lane.Lane.Exclusive():
			ofMaps.Add(lane.Counts)
		default:
			shared.Add(lane.Counts)
		}
	}
	return shared, ofMaps, err
}

// noteMapTasks says so if there are unfinished tasks that no worker of the whole store will run.
func (a *app) noteMapTasks(ofMaps weir.Counts) {
	if n := ofMaps.Unfinished(); n > 0 {
		a.notef("Workers do not run the %s of weir map. Only the same map, run in the same folder, runs its tasks.", term.Count(n, "unfinished task"))
	}
}
