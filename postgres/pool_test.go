package postgres

import (
	"context"
	"errors"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/weirqueue/weir/internal/testing/pgtest"
)

// asApp makes the role app, with the schema weir, and returns the URL for it.
func asApp(t *testing.T, admin, alterations string) string {
	pgtest.Exec(t, admin, `create role app login password 'secret'; create schema weir authorization app; `+alterations)
	app := must(url.Parse(admin))(t)
	app.User = url.UserPassword("app", "secret")
	return app.String()
}

func sleepAtOnce(t *testing.T, s *Store, callers int) {
	var running sync.WaitGroup
	for range callers {
		running.Go(func() {
			if err := s.read(t.Context(), query("select pg_sleep(0.4)")); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
}

func TestIdleWorkerHoldsAtMostThreeConnections(t *testing.T) {
	t.Parallel()
	admin := pgtest.Dedicated(t).URL()
	s, observer := connect(t, asApp(t, admin, "")), dial(t, admin)
	held := func() (n int) {
		check(t, observer.QueryRow(t.Context(), "select count(*) from pg_stat_activity where usename = 'app'").Scan(&n))
		return n
	}
	work(t, newQueue(s))
	eventually(t, "a busy worker has more", func() bool { sleepAtOnce(t, s, 10); return held() > 3 })
	var since time.Time
	eventually(t, "it has had at most three for a while", func() bool {
		if since.IsZero() || held() > 3 {
			since = time.Now()
		}
		return time.Since(since) > 2*time.Second
	})
}

func TestWorkerWaitsForAConnectionAndMakesDoWithOne(t *testing.T) {
	t.Parallel()
	app := asApp(t, pgtest.Dedicated(t).URL(), "alter role app connection limit 1")
	only := dial(t, app)
	defer time.AfterFunc(time.Second, func() { _ = only.Close(context.Background()) }).Stop()
	s := connect(t, app)
	sleepAtOnce(t, s, 3)
	q := newQueue(s)
	job.Handle(q, func(context.Context, int) error { return nil })
	work(t, q)
	must(job.EnqueueMany(t.Context(), q, make([]int, 50)))(t)
	awaitSuccesses(t, q, 50)
	s.pool.reset() // the listener must not keep the place that comes free
	must(job.Enqueue(t.Context(), q, 0))(t)
	awaitSuccesses(t, q, 51)
}

func TestWaitForAConnectionEndsWithTheServersReason(t *testing.T) {
	t.Parallel()
	app := asApp(t, pgtest.Dedicated(t).URL(), "alter role app connection limit 0")
	if _, err := Connect(t.Context(), app, timeout(4*time.Second)); !errors.Is(err, ErrNoConnection) || sqlState(err) != codeTooManyClients {
		t.Fatalf("got %v, want too many connections", err)
	}
}

// A server process that waits, for a lock or a standby, does not notice that its client has gone.
func TestAbandonedCallsLeaveNothingOnTheServer(t *testing.T) {
	t.Parallel()
	admin := pgtest.Dedicated(t).URL()
	observer := dial(t, admin)
	sleepers := func() (n int) {
		check(t, observer.QueryRow(t.Context(), "select count(*) from pg_stat_activity where wait_event = 'PgSleep'").Scan(&n))
		return n
	}
	for _, address := range []string{admin, pgtest.Bouncer(t, admin)} {
		s := connect(t, address)
		for range 5 {
			ctx, cancel := context.WithCancel(t.Context())
			ended := make(chan error, 1)
			go func() { ended <- s.read(ctx, query("select pg_sleep(3600)")) }()
			eventually(t, "the call waits", func() bool { return sleepers() == 1 })
			cancel()
			if err := <-ended; !errors.Is(err, context.Canceled) {
				t.Fatalf("got %v, want context.Canceled", err)
			}
			eventually(t, "the server has stopped waiting", func() bool { return sleepers() == 0 })
		}
	}
}
