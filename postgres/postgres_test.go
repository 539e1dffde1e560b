package postgres

import (
	"context"
	"database/sql"
	"flag"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"
	"go.uber.org/goleak"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/testing/pgtest"
	"github.com/weirqueue/weir/internal/testing/storetest"
	"github.com/weirqueue/weir/internal/testing/testenv"
)

type suite struct{ *testing.M }

func (s suite) Run() int {
	defer pgtest.Stop()
	return s.M.Run()
}

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // the default, as many of these tests only wait
	goleak.VerifyTestMain(suite{m})
}

func TestConformance(t *testing.T) {
	t.Parallel()
	storetest.Run(t, harness(pgtest.URL, beginPgx))
}

func TestConformanceThroughPgBouncer(t *testing.T) {
	t.Parallel()
	bouncer, _ := pgtest.Split(t, pgtest.Bouncer(t, pgtest.URL(t)))
	storetest.Run(t, harness(func(t testing.TB) string {
		_, schema := pgtest.Split(t, pgtest.URL(t))
		return bouncer + "&weir_schema=" + schema
	}, func(t testing.TB, s *Store, url string) storetest.UserTx {
		return beginSQL(t, s, "pgx", url+"&default_query_exec_mode=exec")
	}))
}

func harness(newURL func(testing.TB) string, begin func(testing.TB, *Store, string) storetest.UserTx) storetest.Harness {
	var urls sync.Map
	at := func(t testing.TB, url string) store.Store {
		s := connect(t, url)
		urls.Store(s, url)
		return s
	}
	urlOf := func(s store.Store) string {
		url, _ := urls.Load(s)
		return url.(string)
	}
	return storetest.Harness{
		New:    func(t testing.TB) store.Store { return at(t, newURL(t)) },
		Reopen: func(t testing.TB, s store.Store) store.Store { return at(t, urlOf(s)) },
		Begin:  func(t testing.TB, s store.Store) storetest.UserTx { return begin(t, s.(*Store), urlOf(s)) },
	}
}

func beginPgx(t testing.TB, s *Store, url string) storetest.UserTx {
	return beginPgxAt(t, s, url, pgx.ReadCommitted)
}

func beginPgxAt(t testing.TB, s *Store, url string, level pgx.TxIsoLevel) storetest.UserTx {
	ctx := context.Background()
	tx := must(dial(t, url).BeginTx(ctx, pgx.TxOptions{IsoLevel: level}))(t)
	must(tx.Exec(ctx, "select 1"))(t) // takes the snapshot
	return storetest.UserTx{
		UserTx: s.Tx(tx).(store.UserTx),
		Commit: func() error { return tx.Commit(ctx) }, Rollback: func() error { return tx.Rollback(ctx) },
	}
}

func beginSQL(t testing.TB, s *Store, driver, url string) storetest.UserTx {
	server, _ := pgtest.Split(t, url)
	db := must(sql.Open(driver, server))(t)
	tx := must(db.BeginTx(context.Background(), nil))(t)
	t.Cleanup(func() { _, _ = tx.Rollback(), db.Close() })
	return storetest.UserTx{UserTx: s.SQLTx(tx).(store.UserTx), Commit: tx.Commit, Rollback: tx.Rollback}
}

// dial opens a connection of the user's own.
func dial(t testing.TB, url string) *pgx.Conn {
	t.Helper()
	server, _ := pgtest.Split(t, url)
	conn := must(pgx.Connect(t.Context(), server))(t)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func connect(t testing.TB, url string, opts ...Option) *Store {
	t.Helper()
	s := must(Connect(t.Context(), url, opts...))(t)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func timeout(d time.Duration) Option { return func(s *settings) { s.timeout = d } }

func deadAfter(d time.Duration) Option { return func(s *settings) { s.deadAfter = d } }

var (
	check      = testenv.Check
	eventually = testenv.Eventually
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

var mail = task.Lane{Queue: "default", Type: "mail"}

func newTasks(n int) []*task.Task {
	tasks := make([]*task.Task, n)
	for i := range tasks {
		tasks[i] = &task.Task{Nonce: task.NewNonce(rand.Uint64()), Lane: mail, Payload: []byte(`"marked"`)}
	}
	return tasks
}

func insert(t testing.TB, s store.BaseTx, tasks []*task.Task) []*task.Task {
	t.Helper()
	must(s.Write(t.Context(), &store.Write{Insert: tasks}))(t)
	return tasks
}

func counts(t testing.TB, s *Store) (total task.Counts) {
	t.Helper()
	for _, lane := range must(s.LaneCounts(t.Context(), store.LaneQuery{}))(t) {
		total.Add(lane.Counts)
	}
	return total
}

// claiming is a Write that claims up to n of mail's fresh tasks for the worker "w".
func claiming(n int) *store.Write {
	return &store.Write{
		Claims: []store.Claim{{Heads: []store.Head{{Track: task.Track{Lane: mail}}}, Limit: n, MinPriority: -1000}},
		Owner:  store.Owner{Worker: "w", Round: rand.Int64(), At: time.Now()},
	}
}

func succeed(tasks []*task.Task) []task.Change {
	return lists.Map(tasks, func(t *task.Task) task.Change {
		change, _ := task.Apply(t, task.Outcome{Kind: task.KindSucceeded}, task.Policy{}, t.StartedAt)
		return change
	})
}

func wantQueued(t testing.TB, s *Store, want int64) {
	t.Helper()
	if got := counts(t, s); got[task.Queued] != want {
		t.Fatalf("the counts are %v, want %d queued", got, want)
	}
}

func seqsOf(tasks []*task.Task) []int64 {
	return task.Seqs(tasks)
}
