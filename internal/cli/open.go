package cli

import (
	"cmp"
	"context"
	"log/slog"
	"slices"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/cli/progress"
	"github.com/weirqueue/weir/internal/config"
	"github.com/weirqueue/weir/internal/private"
	"github.com/weirqueue/weir/internal/settings"
)

// A queue is an open store with the settings that apply to it.
type queue struct {
	*weir.Queue
	store    weir.Store
	location location
	config   *config.File
	log      *slog.Logger
	upgrade  weir.Upgrade // how far one came while the store was opened

	flagOptions []weir.Option // these overrule the file
}

// optionsWith returns the queue's options if its settings are those of file.
func (q *queue) optionsWith(file *config.File) []weir.Option {
	return slices.Concat([]weir.Option{weir.WithLogger(q.log)}, file.Options(), q.flagOptions)
}

// close closes the store. What was acknowledged is on disk, whether or not that fails.
func (q *queue) close() { _ = q.store.Close() }

// An openMode says what to do where there is no store.
type openMode bool

const (
	mustExist openMode = false // a mistyped --db must not look like an empty queue
	mayCreate openMode = true
)

type (
	runFunc   = func(*cobra.Command, []string) error
	queueFunc func(ctx context.Context, q *queue, args []string) error
)

// withQueue makes a command's RunE from a function that needs an existing store.
func (a *app) withQueue(run queueFunc) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		q, err := a.open(cmd.Context(), mustExist)
		if err != nil {
			return err
		}
		defer q.close()
		return run(cmd.Context(), q, args)
	}
}

func (a *app) configPath() string { return cmp.Or(a.config, "weir.toml") }

// loadConfig reads the settings. The file is optional unless --config names it.
func (a *app) loadConfig() (*config.File, error) {
	file, err := config.Load(a.configPath(), a.config != "")
	return file, badInput(err)
}

// open opens the queue that --db and --config describe.
func (a *app) open(ctx context.Context, mode openMode) (*queue, error) {
	return a.openWith(ctx, mode, "")
}

// openWith is [app.open] for a command whose flags overrule the settings.
func (a *app) openWith(ctx context.Context, mode openMode, onCrash string, options ...weir.Option) (*queue, error) {
	q := &queue{log: slog.New(newLogHandler(a.err))}
	var err error
	if q.location, err = a.location(); err != nil {
		return nil, err
	}
	if q.config, err = a.loadConfig(); err != nil {
		return nil, err
	}
	if onCrash != "" {
		options = append(options, private.WithLocalCrashAction[weir.Option](settings.CrashAction(onCrash)))
	}
	q.flagOptions = options
	options = q.optionsWith(q.config)
	if err := weir.CheckOptions(options...); err != nil {
		return nil, badInput(err)
	}
	display := progress.NewUpgrade(a.err, q.location.shown)
	q.store, err = q.location.open(ctx, mode, display.Report)
	q.upgrade = display.Stop()
	if err != nil {
		return nil, err
	}
	q.Queue = weir.New(q.store, options...)
	return q, nil
}

// withTasks is [app.withQueue] for a command whose arguments are ids of tasks, which may be shortened.
func (a *app) withTasks(run queueFunc) runFunc {
	return a.withQueue(func(ctx context.Context, q *queue, prefixes []string) error {
		ids, err := a.expandIDs(ctx, q, prefixes...)
		if err != nil {
			return err
		}
		return run(ctx, q, ids)
	})
}

// expandIDs completes shortened ids. It prints each, in case the user took it for a whole id.
func (a *app) expandIDs(ctx context.Context, q *queue, prefixes ...string) ([]string, error) {
	if len(prefixes) == 0 {
		return nil, nil
	}
	ids, err := private.Of(q).ExpandIDs(ctx, prefixes...)
	for i, id := range ids {
		if id != prefixes[i] {
			a.notef("%s is short for %s.", prefixes[i], id)
		}
	}
	return ids, err
}
