package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// Tx returns a weir.Tx, for weir.InTx and weir.Complete. tx is a transaction on the
// store's file through any database/sql driver for SQLite, and what the queue
// writes commits or rolls back with it.
//
// SQLite has one writer at a time, so the queue waits from then until tx ends.
// A transaction that reads before it writes should start with BEGIN IMMEDIATE
// (_txlock=immediate in most drivers), or a busy queue will make it fail. The
// commit is as durable as the connection makes it: with synchronous below FULL,
// a power cut can lose it, tasks and all.
//
// Closing a file makes Unix drop the locks that other SQLite libraries in the
// process hold on it. So once Tx has been called, Close leaves the store's
// descriptors open until the process ends. A program that opens the file
// itself and never calls Tx must close its own connections first.
func (s *Store) Tx(tx *sql.Tx) store.Guest {
	s.shared.Store(true)
	g := &guest{store: s, tx: tx}
	return access{g.read, g.write}
}

// kept holds the connections of closed stores out of the garbage collector's reach.
var kept struct {
	sync.Mutex
	conns []*conn
}

// keepOpen reports whether it took over conns, as it must where closing them would drop others' locks.
func keepOpen(conns []*conn) bool {
	if runtime.GOOS == "windows" {
		return false
	}
	kept.Lock()
	defer kept.Unlock()
	kept.conns = append(kept.conns, conns...)
	return true
}

// A guest runs the store's statements in a user's transaction.
type guest struct {
	store  *Store
	tx     *sql.Tx
	locked bool
}

// read takes the write lock too: a write follows, and would fail if anyone committed in between.
func (g *guest) read(ctx context.Context, fn func(*txn)) error {
	if g.store.isClosed() {
		return store.ErrClosed
	}
	if !g.locked {
		if err := g.checkFile(ctx); err != nil {
			return err
		}
		if err := g.lock(ctx); err != nil {
			return err
		}
		g.locked = true
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	// Interrupting a statement would make SQLite roll back the whole of the user's transaction.
	x := &txn{db: &guestDB{ctx: context.WithoutCancel(ctx), tx: g.tx}, names: map[int64]task.Lane{}}
	fn(x)
	return x.err
}

func (g *guest) write(ctx context.Context, fn func(*txn)) error {
	return g.read(ctx, func(x *txn) {
		if x.exec(`SAVEPOINT weir`); x.err != nil {
			return
		}
		fn(x)
		end := txn{db: x.db}
		if x.err != nil {
			end.exec(`ROLLBACK TO weir`)
		}
		end.exec(`RELEASE weir`)
		x.fail(end.err)
	})
}

func (g *guest) checkFile(ctx context.Context) error {
	var position int
	var schema, path string
	if err := g.tx.QueryRowContext(ctx, `PRAGMA database_list`).Scan(&position, &schema, &path); err != nil {
		return fmt.Errorf("the transaction is not an open one on SQLite: %w", err)
	}
	ours, err := os.Stat(g.store.path)
	if err != nil {
		return err
	}
	if theirs, err := os.Stat(path); err != nil || !os.SameFile(ours, theirs) {
		return fmt.Errorf("the transaction is on another database (%q), not on the store at %s", path, g.store.path)
	}
	return nil
}

// lock waits for the write lock, whatever busy timeout the user's connection has.
func (g *guest) lock(ctx context.Context) error {
	for tries := 0; ; tries++ {
		_, err := g.tx.ExecContext(ctx, `UPDATE weir_meta SET format = format WHERE 0`)
		// Drivers' error types differ, but all pass on SQLite's words.
		if err == nil || !strings.Contains(err.Error(), "database is locked") {
			return err
		}
		// SQLite refuses this just when the transaction has read, and then waiting cannot help.
		if _, err := g.tx.ExecContext(context.WithoutCancel(ctx), `PRAGMA wal_checkpoint(NOOP)`); err != nil {
			return errors.New("the transaction read before another wrote, so it cannot write: " +
				"start it with BEGIN IMMEDIATE (_txlock=immediate in most drivers)")
		}
		if !g.store.retry(ctx, tries) {
			return cmp.Or(ctx.Err(), store.ErrClosed)
		}
	}
}
