package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/config"
	"github.com/weirqueue/weir/postgres"
	"github.com/weirqueue/weir/sqlite"
)

// A queue is an open store with the settings that apply to it.
type queue struct {
	*weir.Queue
	store    weir.Store
	location location
	config   *config.File
	log      *slog.Logger
}

// close closes the store. What was acknowledged is on disk, whether or not that fails.
func (q *queue) close() { _ = q.store.Close() }

// An openMode says what to do where there is no store.
type openMode bool

const (
	mustExist openMode = false // a mistyped --db must not look like an empty queue
	mayCreate openMode = true
)

// withQueue makes a command's RunE of a function that needs the queue.
func (a *app) withQueue(mode openMode, run func(ctx context.Context, q *queue, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		q, err := a.open(cmd.Context(), mode)
		if err != nil {
			return err
		}
		defer q.close()
		return run(cmd.Context(), q, args)
	}
}

// loadConfig reads the settings. The file is optional unless --config names it.
func (a *app) loadConfig() (*config.File, error) {
	file, err := config.Load(cmp.Or(a.config, "weir.toml"), a.config != "")
	return file, badInput(err)
}

// open opens the queue that --db and --config describe. The options overrule the settings.
func (a *app) open(ctx context.Context, mode openMode, options ...weir.Option) (*queue, error) {
	q := &queue{log: slog.New(newLogHandler(a.err))}
	var err error
	if q.location, err = a.location(); err != nil {
		return nil, err
	}
	if q.config, err = a.loadConfig(); err != nil {
		return nil, err
	}
	options = slices.Concat([]weir.Option{weir.WithLogger(q.log)}, q.config.Options(), options)
	if err := weir.CheckOptions(options...); err != nil {
		return nil, badInput(err)
	}
	if q.store, err = q.location.open(ctx, mode); err != nil {
		return nil, err
	}
	q.Queue = weir.New(q.store, options...)
	return q, nil
}

func (l location) open(ctx context.Context, mode openMode) (store weir.Store, err error) {
	if l.postgres {
		store, err = postgres.Connect(ctx, l.secret, when(mode == mustExist, postgres.MustExist())...)
	} else if err = l.checkPath(); err == nil {
		store, err = sqlite.Open(ctx, l.secret, when(mode == mustExist, sqlite.MustExist())...)
	}
	switch {
	case mode == mustExist && errors.Is(err, fs.ErrNotExist):
		return nil, usagef("%w%s\nName the store with --db or WEIR_DB, or start one with weir add, enqueue or run.", err, l.nearby())
	case err != nil && l.postgres:
		return nil, fmt.Errorf("cannot open %s: %w", l.shown, err)
	}
	return store, err
}

// checkPath tells a mistyped path from a store that fails.
func (l location) checkPath() error {
	if info, err := os.Stat(l.secret); err == nil && info.IsDir() {
		return usagef("%s is a folder, not a store\nName a file in it, such as %s.", l.shown, filepath.Join(l.shown, "weir.db"))
	}
	if info, err := os.Stat(filepath.Dir(l.secret)); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return usagef("cannot open the store %s: there is no folder %s", l.shown, filepath.Dir(l.shown))
	}
	return nil
}

func (l location) nearby() string {
	if l.postgres {
		return ""
	}
	return similarFile(l.secret)
}

// when is a list of the values if ok, and otherwise empty.
func when[T any](ok bool, values ...T) []T {
	if ok {
		return values
	}
	return nil
}
