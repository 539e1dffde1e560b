package sqlite

import (
	"context"
	"database/sql"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/weirtype"
)

// Tx returns a weir.Tx, for weir.InTx and weir.Complete. tx is a transaction on the
// store's file through any database/sql driver for SQLite, and what the queue
// writes commits or rolls back with it.
//
// SQLite has one writer at a time, so the queue waits from then until tx ends.
// A transaction that reads before it writes should start with BEGIN IMMEDIATE
// (_txlock=immediate in most drivers), or a busy queue will make it fail.
//
// The connection must sync its commits, or the queue refuses the transaction.
// modernc does by default. Add _synchronous=FULL to the DSN for mattn/go-sqlite3,
// and _pragma=synchronous(FULL) for ncruces.
//
// SQLite before 3.51.3 can lose commits when it checkpoints beside a writer. On
// such a connection the store turns wal_autocheckpoint off, and checkpoints for it.
func (s *Store) Tx(tx *sql.Tx) weirtype.Tx {
	s.shared.Store(true)
	u := &userTx{store: s, tx: tx}
	u.access = access{u.read, u.write}
	return store.NewUserTx(s.Location(), u, tx)
}

// A userTx runs the store's statements in a user's transaction.
type userTx struct {
	access
	store  *Store
	tx     *sql.Tx
	locked bool
}

func (u *userTx) Latest() store.QueueReader { return u.store }

// Mark is zero, as the transaction holds the write lock from its first read.
func (u *userTx) Mark(context.Context) (int64, error) { return 0, nil }

// read takes the write lock too: a write follows, and would fail if anyone committed in between.
func (u *userTx) read(ctx context.Context, fn func(*txn)) error {
	if u.store.isClosed() {
		return store.ErrClosed
	}
	if !u.locked {
		if err := u.begin(ctx); err != nil {
			return err
		}
		u.locked = true
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	// Interrupting a statement would make SQLite roll back the whole of the user's transaction.
	x := &txn{db: &sqlTx{ctx: context.WithoutCancel(ctx), tx: u.tx}, lanes: &laneCache{}}
	fn(x)
	return x.err
}

func (u *userTx) write(ctx context.Context, fn func(*txn)) error {
	return u.read(ctx, func(x *txn) {
		x.exec(`SAVEPOINT weir`)
		if x.err != nil {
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
