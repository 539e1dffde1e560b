package cli

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"net/netip"
	"os"
	"os/signal"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/exectask"
	"github.com/weirqueue/weir/internal/chaos"
	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/config"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/pace"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/postgres"
)

// workerFlags are those of every command that runs tasks.
type workerFlags struct {
	set *pflag.FlagSet

	count     int
	grace     duration.Value
	onCrash   string
	allowExec bool
	chaos     bool
	seed      uint64

	queues         []string
	exec, execType string
	execEnd        endFlags

	// What a command may set before it opens a worker.
	execOptions  []exectask.Option
	allowPrivate []netip.Prefix
}

// register adds the flags that say how to run tasks.
func (f *workerFlags) register(cmd *cobra.Command) {
	f.set = cmd.Flags()
	f.set.IntVarP(&f.count, "count", "n", 0, "run up to `N` tasks at once (default \"workers\" in weir.toml, or the number of CPUs, at least 4)")
	f.set.Var(&f.grace, "grace", "how long a stop waits for running tasks (default 30s)")
	crashPolicyFlag(cmd, &f.onCrash, "requeue", "fail", "dead-letter", "manual")
	f.set.BoolVar(&f.allowExec, "allow-exec", false, "run exec tasks from PostgreSQL; anyone who can write to the database can then run commands here")
	f.set.BoolVar(&f.chaos, "chaos", false, "inject crashes, slowness, timeouts and failures")
	f.set.Uint64Var(&f.seed, "seed", 0, "with the same seed `N` and task ids, --chaos repeats its faults (default random)")
}

// registerChoice adds the flags that say which tasks to run, and with what.
func (f *workerFlags) registerChoice(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&f.queues, "queue", "q", nil, "run only the tasks of the queue with this `name` (repeatable)")
	cmd.Flags().StringVar(&f.exec, "exec", "", "handle a type with this shell `command`, which reads the payload on stdin")
	cmd.Flags().StringVar(&f.execType, "type", "", "the `type` for --exec (default the one unhandled type that waits)")
	f.execEnd.register(cmd.Flags())
}

// options are the flags that were given, to overrule the settings.
func (f *workerFlags) options() ([]weir.Option, error) {
	if err := f.execEnd.checkFor(f.exec); err != nil {
		return nil, err
	}
	switch {
	case f.set.Changed("count") && f.count < 1:
		return nil, usagef("--count must be at least 1, not %d", f.count)
	case f.execType != "" && f.exec == "":
		return nil, usagef("--type names the type that --exec handles, and there is no --exec")
	case f.set.Changed("seed") && !f.chaos:
		return nil, usagef("--seed is for --chaos")
	case !f.set.Changed("seed"):
		f.seed = rand.Uint64N(1e6)
	}
	return slices.Concat(
		listIf(f.set.Changed("count"), weir.WithWorkers(f.count)),
		listIf(f.set.Changed("grace"), weir.WithGrace(time.Duration(f.grace))),
		listIf(f.chaos, weir.WithMiddleware(chaos.Middleware(f.seed))),
	), nil
}

// A worker is a queue with the handlers that the flags and the settings call for.
type worker struct {
	*queue
	flags    *workerFlags
	handlers map[string]weir.Handler // those that it started with
	live     atomic.Pointer[liveConfig]
	watch    atomic.Pointer[config.Watch] // nil until it follows the file
	batch    string                       // the id of the only batch that it works, if any
}

// subscribe is Subscribe for the worker's own work. One that works a batch also recovers and expires other tasks.
func (w *worker) subscribe(observe func(weir.Event)) (cancel func()) {
	return w.Subscribe(func(e weir.Event) {
		if w.batch == "" || e.Batch == w.batch {
			observe(e)
		}
	})
}

// openWorker opens the queue and registers its handlers. If --exec came without
// --type, [worker.inferType] has yet to be called.
func (a *app) openWorker(ctx context.Context, mode openMode, f *workerFlags) (*worker, error) {
	options, err := f.options()
	if err != nil {
		return nil, err
	}
	q, err := a.openWith(ctx, mode, f.onCrash, options...)
	for errors.Is(err, postgres.ErrNoConnection) && ctx.Err() == nil { // each try has waited a while
		a.warnf("waiting for PostgreSQL to have a connection free")
		q, err = a.openWith(ctx, mode, f.onCrash, options...)
	}
	if err != nil {
		return nil, err
	}
	live, err := newLiveConfig(q.config, f)
	if err != nil {
		q.close()
		return nil, badInput(err)
	}
	w := &worker{queue: q, flags: f, handlers: maps.Clone(live.handlers)}
	w.live.Store(live)
	w.handleWith(live)
	if f.allowExec || !q.location.postgres {
		w.handle(task.TypeExec, exectask.Handler(f.execOptions...))
	}
	if f.execType != "" {
		w.handleWithExec(f.execType)
	}
	if f.chaos {
		a.err.Printf("%s, with --seed %d.", term.Magenta.On("Chaos is on"), f.seed)
	}
	return w, nil
}

func (w *worker) handle(taskType string, h weir.Handler) {
	w.handlers[taskType] = h
	w.Handle(taskType, h)
}

func (w *worker) handleWithExec(taskType string) {
	w.flags.execType = taskType
	w.handle(taskType, exectask.Command(exectask.Shell(w.flags.exec), append(w.flags.execEnd.options(), w.flags.execOptions...)...))
}

// supervise sends alerts, reloads the settings, announces signals and survives SIGPIPE while a worker runs, until stop is called.
func (a *app) supervise(ctx context.Context, w *worker) (stop func()) {
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE) // not ignored, because commands would inherit that
	stopFollowing := a.followConfig(ctx, w)
	stopAnnouncing := pace.Background(context.WithoutCancel(ctx), func(running context.Context) { a.announceStop(ctx, running.Done()) })
	return func() {
		stopAnnouncing()
		stopFollowing()
		signal.Stop(brokenPipes)
	}
}
