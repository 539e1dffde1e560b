package sqlite

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	_ "github.com/ncruces/go-sqlite3/driver"
	"go.uber.org/goleak"
	_ "modernc.org/sqlite"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/testing/storetest"
	"github.com/weirqueue/weir/internal/testing/testenv"
)

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		os.Exit(play(role, os.Args[1]))
	}
	goleak.VerifyTestMain(m)
}

// The names under which users' drivers register.
const (
	modernc = "sqlite"
	ncruces = "sqlite3"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	storetest.Run(t, harness(modernc))
}

func BenchmarkStore(b *testing.B) { storetest.Benchmark(b, harness(modernc)) }

func harness(driver string) storetest.Harness {
	return storetest.Harness{
		New:    func(t testing.TB) store.Store { return open(t, newPath(t)) },
		Reopen: func(t testing.TB, s store.Store) store.Store { return open(t, s.(*Store).path) },
		Begin: func(t testing.TB, s store.Store) storetest.UserTx {
			tx := begin(t, userDB(t, driver, s.(*Store).path))
			return storetest.UserTx{UserTx: s.(*Store).Tx(tx).(store.UserTx), Commit: tx.Commit, Rollback: tx.Rollback}
		},
	}
}

var check = testenv.Check

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "weir.db") }

func open(t testing.TB, path string, opts ...Option) *Store {
	t.Helper()
	s, err := Open(t.Context(), path, opts...)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func userDB(t testing.TB, driver, path string) *sql.DB {
	t.Helper()
	db, err := sql.Open(driver, path)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return db
}

func begin(t testing.TB, db *sql.DB) *sql.Tx {
	t.Helper()
	tx, err := db.Begin()
	check(t, err)
	t.Cleanup(func() { _ = tx.Rollback() })
	return tx
}

var lane = task.Lane{Queue: "default", Type: "mail"}

func insertion(n, size int) *store.Write {
	w, payload := new(store.Write), bytes.Repeat([]byte("1"), size)
	for range n {
		w.Insert = append(w.Insert, &task.Task{Nonce: 1, Lane: lane, Payload: payload})
	}
	return w
}

func insert(ctx context.Context, to store.BaseTx, n int) error {
	_, err := to.Write(ctx, insertion(n, 100))
	return err
}

func count(t testing.TB, s *Store) (n int64) {
	t.Helper()
	lanes, err := s.LaneCounts(t.Context(), store.LaneQuery{})
	check(t, err)
	for _, l := range lanes {
		n += l.Counts.Total()
	}
	return n
}

func wantCount(t testing.TB, s *Store, want int64) {
	t.Helper()
	if got := count(t, s); got != want {
		t.Fatalf("the store has %d tasks, want %d", got, want)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one that says %q", err, part)
		}
	}
}

func wantIs(t testing.TB, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("got error %v, want %v", err, target)
	}
}

func execute(t testing.TB, db *sql.DB, sql string) {
	t.Helper()
	_, err := db.Exec(sql)
	check(t, err)
}

// briefly is a context for a call that is expected to wait until it ends.
func briefly(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

// holdWriteLock keeps a transaction of s open until release is called.
func holdWriteLock(t testing.TB, s *Store) (release func()) {
	held, released, done := make(chan struct{}), make(chan struct{}), make(chan error)
	go func() {
		done <- s.Atomically(context.Background(), store.LockNothing, func(store.Tx) error {
			close(held)
			<-released
			return nil
		})
	}()
	<-held
	release = sync.OnceFunc(func() { close(released); check(t, <-done) })
	t.Cleanup(release)
	return release
}
