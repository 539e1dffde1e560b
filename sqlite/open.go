package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/weirtype"
)

// An Option changes how [Open] works.
type Option func(*options)

type options struct {
	mustExist bool
	onUpgrade func(weirtype.Upgrade)
}

// MustExist makes [Open] create nothing. Where there is no store, the error matches [fs.ErrNotExist].
func MustExist() Option { return func(o *options) { o.mustExist = true } }

// OnUpgrade has report called as the upgrade of an older store goes on, one call at a time.
// Without this option, the progress is logged with [log/slog.Default].
func OnUpgrade(report func(weirtype.Upgrade)) Option {
	return func(o *options) { o.onUpgrade = report }
}

// Open opens the store in the file at path, and creates or upgrades it as
// needed. A new file is private to its owner. Opening a store that is up to
// date does not wait for writers.
func Open(ctx context.Context, path string, opts ...Option) (*Store, error) {
	var o options
	for _, opt := range opts {
		opt(&o)
	}
	resolved, err := locate(path, o)
	if err != nil {
		return nil, err
	}
	if err := checkOneName(resolved); err != nil {
		return nil, err
	}
	s := &Store{path: resolved, writer: make(chan *writer, 1)}
	s.open, s.shut = context.WithCancel(context.Background())
	s.access = access{s.read, s.write}
	s.readers.turns = make(chan struct{}, shortReads)
	for range shortReads {
		s.readers.turns <- struct{}{}
	}
	w, err := s.connectWriter()
	if err != nil {
		return nil, s.explain(ctx, err)
	}
	if err := s.setUp(ctx, w.conn, o); err != nil {
		return nil, errors.Join(s.explain(ctx, err), s.release(w.conn))
	}
	w.sawOthers() // earlier commits should wake no one
	s.writer <- w
	return s, nil
}

// locate creates the file if need be, and returns the one name for it on which all processes agree.
func locate(path string, o options) (string, error) {
	if path == "" {
		return "", errors.New("the path of the store is empty")
	}
	if path == ":memory:" || strings.HasPrefix(path, "file:") {
		return "", fmt.Errorf("%s is not a plain path: a store is always a file, since it must outlast its process", path)
	}
	info, err := os.Stat(path)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && o.mustExist:
		err = store.MissingError("at " + path)
	case missing:
		err = createPrivate(path, 0)
	case err == nil && info.IsDir():
		err = fmt.Errorf("%s is a directory, not a database file", path)
	case err == nil && !info.Mode().IsRegular():
		err = fmt.Errorf("%s is not a regular file", path)
	}
	if err != nil {
		return "", err
	}
	if path, err = filepath.Abs(path); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// createPrivate makes an empty file, which SQLite would let everyone read.
func createPrivate(path string, flag int) error {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|flag, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot create %s: the folder %s does not exist", path, filepath.Dir(path))
	} else if err != nil {
		return err
	}
	return f.Close()
}

// setUp changes nothing in a file until it knows that the file is fit to use.
func (s *Store) setUp(ctx context.Context, c *conn, o options) error {
	var format int
	var pages int64
	x := c.transact(ctx, `BEGIN`, func(x *txn) {
		format = s.format(x)
		pages = x.query(`PRAGMA page_count`).first()
	})
	if x.err != nil {
		return x.err
	}
	if format == 0 && o.mustExist {
		return store.MissingError("at " + s.path)
	}
	if err := s.useWAL(ctx, c, pages == 0); err != nil {
		return err
	}
	if err := c.findWAL(); err != nil {
		return err
	}
	s.index = c.wal.index
	err := errors.Join(s.files.adopt(s.path, c), c.wal.syncRecovered())
	if err == nil && format == 0 {
		format, err = s.create(ctx, c)
	}
	if err == nil && format < len(migrations) {
		err = s.upgrade(ctx, c, format, o.onUpgrade)
	}
	return err
}

// useWAL turns on write-ahead logging. When several do so at once, SQLite
// refuses some without asking whether they would wait.
func (s *Store) useWAL(ctx context.Context, c *conn, empty bool) error {
	settings := writerSettings
	if empty {
		settings += `PRAGMA auto_vacuum = INCREMENTAL;` // for Shrink, and only possible before the first page
	}
	defer c.SetInterrupt(c.SetInterrupt(ctx))
	for tries := 0; ; tries++ {
		err := c.Exec(settings + `PRAGMA journal_mode = WAL; SELECT 1 FROM sqlite_schema LIMIT 1`)
		if !errors.Is(err, sqlite3.BUSY) || !s.retry(ctx, tries) {
			return err
		}
	}
}
