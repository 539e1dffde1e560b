package sqlite

import (
	"context"
	"database/sql"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/weirqueue/weir/internal/store"
)

// withEachDriver gives test a store, and a user's own handle on its file with no busy timeout.
func withEachDriver(t *testing.T, test func(*testing.T, *Store, *sql.DB)) {
	t.Parallel()
	for name, driver := range map[string]string{"modernc": modernc, "ncruces": ncruces} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := open(t, newPath(t))
			db := userDB(t, driver, "file:"+s.path+"?_txlock=deferred&_pragma=busy_timeout(0)")
			execute(t, db, `CREATE TABLE orders (n)`)
			test(t, s, db)
		})
	}
}

func order(ctx context.Context, s *Store, db *sql.DB) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	guest := s.Tx(tx)
	if _, err := guest.Keys(ctx, store.KeyQuery{Names: []string{"k"}}); err != nil {
		return err
	}
	if err := insert(ctx, guest, 1); err != nil {
		return err
	}
	if _, err := tx.Exec(`INSERT INTO orders VALUES (1)`); err != nil {
		return err
	}
	return tx.Commit()
}

func TestUsersAndTheStoreWriteByTurns(t *testing.T) {
	withEachDriver(t, func(t *testing.T, s *Store, db *sql.DB) {
		var writers errgroup.Group
		writers.SetLimit(4)
		for range 50 {
			writers.Go(func() error { return order(t.Context(), s, db) })
			writers.Go(func() error { return insert(t.Context(), s, 1) })
		}
		check(t, writers.Wait())
		wantCount(t, s, 100)
		var verdict string
		var orders int
		check(t, db.QueryRow(`SELECT *, (SELECT count(*) FROM orders) FROM pragma_integrity_check`).Scan(&verdict, &orders))
		if verdict != "ok" || orders != 50 {
			t.Fatalf("there are %d orders, and the check says %q", orders, verdict)
		}
	})
}

func TestTheStoresLockHoldsOffAUser(t *testing.T) {
	withEachDriver(t, func(t *testing.T, s *Store, db *sql.DB) {
		holdWriteLock(t, s)
		wantIs(t, order(briefly(t), s, db), context.DeadlineExceeded)
	})
}

func TestAUsersLockOutlastsAllThatTheStoreDoes(t *testing.T) {
	withEachDriver(t, func(t *testing.T, s *Store, db *sql.DB) {
		tx := begin(t, db)
		check(t, insert(t.Context(), s.Tx(tx), 1))
		wantIs(t, insert(briefly(t), s, 1), context.DeadlineExceeded)
		wantCount(t, s, 0)
		wantCount(t, open(t, s.path), 0)
		check(t, s.Backup(t.Context(), newPath(t)))
		check(t, s.Close())

		if got := spawn(t, "impatient producer", s.path).nextLine(t); got != context.DeadlineExceeded.Error() {
			t.Fatalf("another process did not wait for the user's transaction: %s", got)
		}
		check(t, tx.Commit())
		wantCount(t, open(t, s.path), 1)
	})
}

func TestATransactionThatReadTooSoonIsToldWhatToDo(t *testing.T) {
	withEachDriver(t, func(t *testing.T, s *Store, db *sql.DB) {
		tx := begin(t, db)
		check(t, tx.QueryRow(`SELECT count(*) FROM orders`).Scan(new(int)))
		check(t, insert(t.Context(), s, 1))
		wantError(t, insert(t.Context(), s.Tx(tx), 1), "BEGIN IMMEDIATE")
	})
}

func TestATransactionElsewhereOrEndedIsRefused(t *testing.T) {
	withEachDriver(t, func(t *testing.T, s *Store, db *sql.DB) {
		other := open(t, newPath(t))
		tx := begin(t, db)
		wantError(t, insert(t.Context(), other.Tx(tx), 1), "another database", other.path)
		check(t, tx.Commit())
		wantIs(t, insert(t.Context(), s.Tx(tx), 1), sql.ErrTxDone)
		wantCount(t, s, 0)
	})
}
