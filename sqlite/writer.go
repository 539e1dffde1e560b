package sqlite

import (
	"cmp"
	"context"

	"github.com/ncruces/go-sqlite3"
)

// The write-ahead log is folded into the file once it has checkpointPages and
// checkpointCommits, or has crowdedPages. Large commits tend to rewrite the same pages,
// so waiting for more of them saves work. At truncatePages it has outgrown its room and is cut back too.
const (
	checkpointPages   = 1_500
	checkpointCommits = 150
	crowdedPages      = 6_000
	truncatePages     = 16_000
)

// With synchronous = FULL the driver syncs the log at each commit, and its
// folder the first time. Only fullfsync reaches the platter on macOS.
const writerSettings = `
	PRAGMA synchronous = FULL;
	PRAGMA fullfsync = ON;
	PRAGMA cache_size = -8192;
	PRAGMA temp_store = MEMORY;
	PRAGMA journal_size_limit = 33554432;`

// A writer is the one connection through which a store writes.
type writer struct {
	*conn
	walPages    int // after the last commit
	commits     int // since the last checkpoint
	truncateAt  int
	truncating  bool
	dataVersion int64
}

func (s *Store) connectWriter() (*writer, error) {
	const triesToTruncate = 50
	w := &writer{truncateAt: truncatePages}
	var err error
	w.conn, err = connect(s.path, func(ctx context.Context, tries int) bool {
		return (!w.truncating || tries < triesToTruncate) && s.retry(ctx, tries)
	})
	if err != nil {
		return nil, err
	}
	// The hook takes the place of SQLite's own checkpoints.
	w.WALHook(func(_ *sqlite3.Conn, _ string, pages int) error {
		w.walPages = pages
		return nil
	})
	return w, nil
}

// withWriter waits for the writer, and lends it to fn.
func (s *Store) withWriter(ctx context.Context, fn func(*writer) error) error {
	w, err := receive(ctx, s, s.writer)
	if err != nil {
		return err
	}
	defer func() { s.writer <- w }()
	return s.explain(ctx, fn(w))
}

// write is the runner that holds the write lock.
func (s *Store) write(ctx context.Context, fn func(*txn)) error {
	return s.withWriter(ctx, func(w *writer) error {
		x := s.commit(ctx, w.conn, fn)
		if x.err != nil {
			s.rescueWAL(w)
			return cmp.Or(s.files.check(), x.err) // an overwritten file may first show as a damaged one
		}
		if x.wake {
			s.watchers.Signal()
		}
		for _, name := range x.evicted {
			s.removeLock(name)
		}
		w.checkpoint()
		return nil
	})
}

func (s *Store) commit(ctx context.Context, c *conn, fn func(*txn)) *txn {
	release := func() {}
	defer func() { release() }()
	return c.transact(ctx, `BEGIN IMMEDIATE`, func(x *txn) {
		release = s.guardRestart(ctx, x)
		fn(x)
		x.fail(s.files.check()) // last, as the transaction may have been long
	})
}

// checkpoint keeps the log short. If it fails the commit still stands, and a later one tries again.
func (w *writer) checkpoint() {
	pages := w.walPages
	w.walPages = 0
	w.commits++
	if pages < checkpointPages || pages < crowdedPages && w.commits < checkpointCommits {
		w.truncateAt = truncatePages
		return
	}
	w.commits = 0
	_, _, _ = w.WALCheckpoint("main", sqlite3.CHECKPOINT_PASSIVE)
	if pages >= w.truncateAt {
		// A long reader would defeat this at every commit, so try seldom.
		_ = w.truncateWAL()
		w.truncateAt = pages + truncatePages
	}
}

// truncateWAL folds the whole log into the file. It waits briefly for other connections, and then gives up.
func (w *writer) truncateWAL() error {
	w.truncating = true
	_, _, err := w.WALCheckpoint("main", sqlite3.CHECKPOINT_TRUNCATE)
	w.truncating = false
	return err
}

func (s *Store) truncateWAL(ctx context.Context) error {
	return s.withWriter(ctx, func(w *writer) error {
		_ = w.truncateWAL() // a later one tries again
		return nil
	})
}
