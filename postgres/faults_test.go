package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/testing/pgtest"
)

func wantStored(t *testing.T, s *Store, tasks []*task.Task) {
	t.Helper()
	stored := must(s.Scan(t.Context(), store.Query{Limit: 100}))(t).Tasks
	if !slices.EqualFunc(stored, tasks, func(a, b *task.Task) bool { return a.ID() == b.ID() }) {
		t.Fatalf("the store has the tasks %v, want %v", seqsOf(stored), seqsOf(tasks))
	}
}

func TestInsertInDoubtIsAddedOnce(t *testing.T) {
	t.Parallel()
	for _, when := range []pgtest.Moment{pgtest.BeforeRequest, pgtest.BeforeReply} {
		proxy := pgtest.NewProxy(t, pgtest.URL(t))
		s := connect(t, proxy.URL)
		before := insert(t, s, newTasks(3))
		proxy.CutAt("marked", when)
		tasks := insert(t, s, newTasks(3))
		if proxy.Armed() {
			t.Fatal("no connection was cut")
		}
		wantStored(t, s, append(before, tasks...))
	}
}

func TestTransactionInDoubtTellsWhatHappened(t *testing.T) {
	t.Parallel()
	proxy := pgtest.NewProxy(t, pgtest.URL(t))
	s := connect(t, proxy.URL)
	add := func(tasks []*task.Task, when pgtest.Moment) error {
		return s.transact(t.Context(), store.LockNothing, func(tx *tx) error {
			insert(t, tx, tasks)
			b, _ := backendOf(tx.conn)
			delete(b.prepared, "commit")
			proxy.CutAt("\x00commit\x00", when) // its Parse
			return nil
		})
	}
	if err := add(newTasks(2), pgtest.BeforeRequest); !errors.Is(err, errCommitLost) {
		t.Fatalf("got %v, want errCommitLost", err)
	}
	tasks := newTasks(2)
	check(t, add(tasks, pgtest.BeforeReply))
	if proxy.Armed() {
		t.Fatal("no connection was cut")
	}
	wantStored(t, s, tasks)
}

func TestUnknownOutcomeBehindAPooler(t *testing.T) {
	t.Parallel()
	proxy := pgtest.NewProxy(t, pgtest.Bouncer(t, pgtest.URL(t)))
	s := connect(t, proxy.URL, timeout(4*time.Second))
	proxy.CutAt("marked", pgtest.BeforeRequest)
	if _, err := s.Write(t.Context(), &store.Write{Insert: newTasks(1)}); !errors.Is(err, ErrOutcomeUnknown) {
		t.Fatalf("got %v, want ErrOutcomeUnknown", err)
	}
	proxy.CutAt("marked", pgtest.BeforeReply)
	wantStored(t, s, insert(t, s, newTasks(2)))
}

func TestStaleConnectionsDoNotShow(t *testing.T) {
	t.Parallel()
	cluster := pgtest.Dedicated(t)
	s := connect(t, cluster.URL())
	tasks := insert(t, s, newTasks(1))
	for _, halt := range []func(){cluster.Stop, cluster.Crash} {
		for _, call := range []func(){
			func() { tasks = append(tasks, insert(t, s, newTasks(1))...) },
			func() { wantQueued(t, s, int64(len(tasks))) },
			func() { wantStored(t, s, tasks) },
		} {
			halt()
			check(t, cluster.Start())
			call()
		}
	}
}

func TestSilenceEndsAtTheDeadline(t *testing.T) {
	t.Parallel()
	proxy := pgtest.NewProxy(t, pgtest.URL(t))
	s := connect(t, proxy.URL, timeout(2*time.Second))
	tasks := insert(t, s, newTasks(1))
	proxy.Silence()
	if _, err := s.QueueHeads(t.Context(), ""); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v, want a timeout", err)
	}
	proxy.Resume()
	eventually(t, "the store answers", func() bool { _, err := s.QueueHeads(t.Context(), ""); return err == nil })
	wantStored(t, s, tasks)
}

func TestFrozenClientsLoseTheirLocks(t *testing.T) {
	t.Parallel()
	nothing := func(store.Tx) error { return nil }
	t.Run("BetweenRequests", func(t *testing.T) {
		t.Parallel()
		s := connect(t, pgtest.URL(t))
		err := s.Atomically(t.Context(), store.LockTasks, func(tx store.Tx) error {
			insert(t, tx, newTasks(1))
			check(t, s.Atomically(t.Context(), store.LockTasks, nothing))
			return nil
		})
		if err == nil {
			t.Fatal("the frozen transaction committed")
		}
		wantStored(t, s, nil)
	})
	t.Run("HalfwayThroughARequest", func(t *testing.T) {
		t.Parallel()
		url := pgtest.URL(t)
		s, frozen := connect(t, url), dial(t, url).PgConn()
		lock, wire := s.shareTasks(), frozen.Frontend()
		values, _, err := encode(pgtype.NewMap(), lock.args)
		check(t, err)
		wire.Send(&pgproto3.Parse{Query: string(lock.text)})
		wire.Send(&pgproto3.Bind{ParameterFormatCodes: binaryFormat, Parameters: values})
		wire.Send(&pgproto3.Execute{})
		wire.Send(&pgproto3.Flush{})
		check(t, wire.Flush())
		for range 4 { // parsed, bound, a row, complete
			must(frozen.ReceiveMessage(t.Context()))(t)
		}
		check(t, s.Atomically(t.Context(), store.LockTasks, nothing))
		if _, err := frozen.ReceiveMessage(t.Context()); err == nil {
			t.Fatal("the frozen client is still connected")
		}
	})
}

func TestHazardsNameAnOldTransaction(t *testing.T) {
	t.Parallel()
	url := pgtest.Dedicated(t).URL()
	s := connect(t, url, func(s *settings) { s.starvingAge = time.Second })
	if got := must(s.Hazards(t.Context()))(t); got.Certain != nil || len(got.Possible) != 1 || !strings.HasPrefix(got.Possible[0], "fsync is off") {
		t.Fatalf("got %q, want only that fsync is off", got)
	}
	old := dial(t, url)
	must(old.Exec(t.Context(), "begin isolation level repeatable read; select 1"))(t)
	named := func() bool {
		return strings.Contains(fmt.Sprint(must(s.Hazards(t.Context()))(t).Certain), fmt.Sprintf("process %d is ", old.PgConn().PID()))
	}
	eventually(t, "the transaction is named", named)
	must(old.Exec(t.Context(), "rollback"))(t)
	if named() {
		t.Fatal("the transaction is named after its end")
	}
}

// After a restart or a failover, the process id of a lost connection may be someone else's.
func TestLostCommitSparesAnotherRolesProcess(t *testing.T) {
	t.Parallel()
	for _, grant := range []string{"", "grant pg_signal_backend to app"} {
		admin := pgtest.Dedicated(t).URL()
		app := asApp(t, admin, "create role other login password 'secret'; "+grant)
		s, other := connect(t, app), dial(t, strings.Replace(app, "//app:", "//other:", 1))
		lost := aBackendOf(t, s)
		lost.pid = int64(other.PgConn().PID())
		if _, final, err := s.findMarker(t.Context(), &lost, commitMarker{nonce: 1, tasks: 1}); !final || err != nil {
			t.Errorf("%q: got final = %v and %v, want a final answer", grant, final, err)
		}
		if err := other.Ping(t.Context()); err != nil {
			t.Errorf("%q: the other role's connection: %v", grant, err)
		}
		// Rotated credentials can give one store's connections different roles.
		alive := aBackendOf(t, connect(t, admin))
		if _, final, err := s.findMarker(t.Context(), &alive, commitMarker{nonce: 1, tasks: 1}); final && err == nil {
			t.Errorf("%q: a process that could still commit is taken to have gone", grant)
		}
	}
}

func aBackendOf(t *testing.T, s *Store) backend {
	c := must(s.acquire(t.Context(), forWork))(t)
	defer s.release(t.Context(), c, forWork)
	b, _ := backendOf(c.Conn)
	return *b
}
