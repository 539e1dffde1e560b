package modeltest

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/testing/pgtest"
	"github.com/weirqueue/weir/internal/testing/testenv"
	"github.com/weirqueue/weir/postgres"
	"github.com/weirqueue/weir/sqlite"
)

// A database holds a store, and a table of the user's with a row for each task that completed in a transaction.
type database struct {
	open    func() store.Store // a handle of its own, as each process has
	user    *sql.DB
	wrap    func(*sql.Tx) weir.Tx
	effects string // the table's name
}

func newSQLite(t *testing.T) *database {
	path := filepath.Join(t.TempDir(), "weir.db")
	open := func() *sqlite.Store {
		s, err := sqlite.Open(t.Context(), path)
		return closeAtEnd(t, s, err)
	}
	s := open()
	user, err := sql.Open("sqlite", "file:"+path+"?_txlock=immediate&_pragma=busy_timeout(60000)")
	db := &database{func() store.Store { return open() }, closeAtEnd(t, user, err), func(tx *sql.Tx) weir.Tx { return s.Tx(tx) }, "effects"}
	return db.setUp(t)
}

func newPostgres(t *testing.T) *database {
	url := pgtest.URL(t)
	open := func() *postgres.Store {
		s, err := postgres.Connect(t.Context(), url)
		return closeAtEnd(t, s, err)
	}
	s := open()
	server, schema := pgtest.Split(t, url)
	user, err := sql.Open("pgx", server)
	db := &database{func() store.Store { return open() }, closeAtEnd(t, user, err), func(tx *sql.Tx) weir.Tx { return s.SQLTx(tx) }, schema + ".effects"}
	return db.setUp(t)
}

func closeAtEnd[T interface{ Close() error }](t *testing.T, opened T, err error) T {
	t.Helper()
	testenv.Check(t, err)
	t.Cleanup(func() { testenv.Check(t, opened.Close()) })
	return opened
}

func (db *database) setUp(t *testing.T) *database {
	_, err := db.user.Exec(`CREATE TABLE ` + db.effects + ` (name text)`)
	testenv.Check(t, err)
	return db
}

// inTx runs fn in a transaction of the user's, and rolls that back if fn fails or it is told to.
//
// ctx ends only the wait to begin, so a commit is never in doubt. On SQLite that wait can be long,
// and a worker that stops leaves behind a handler that does not return. Its task would then run twice at once.
func (db *database) inTx(ctx context.Context, rollBack bool, fn func(*sql.Tx) error) error {
	beginning, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	keep := context.AfterFunc(ctx, giveUp)
	tx, err := db.user.BeginTx(beginning, nil)
	if !keep() || err != nil {
		return errors.Join(ctx.Err(), err)
	}
	if err := fn(tx); err != nil || rollBack {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}

func (db *database) addEffect(tx *sql.Tx, name string) error {
	_, err := tx.Exec(`INSERT INTO `+db.effects+` VALUES ($1)`, name)
	return err
}

func (db *database) countEffects(ctx context.Context) (map[string]int, error) {
	rows, err := db.user.QueryContext(ctx, `SELECT name FROM `+db.effects)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	counts := map[string]int{}
	for rows.Next() {
		var name string
		if err := rows.Scan(&name); err != nil {
			return nil, err
		}
		counts[name]++
	}
	return counts, rows.Err()
}
