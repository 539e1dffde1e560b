package httpapi_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/testing/teststore"
	"github.com/weirqueue/weir/weirtest"
)

// A hookedStore calls a function before the next read of values or logs.
type hookedStore struct {
	store.Store
	hook atomic.Pointer[func()]
}

func (s *hookedStore) callHook() {
	if hook := s.hook.Swap(nil); hook != nil {
		(*hook)()
	}
}

func (s *hookedStore) Values(ctx context.Context, query store.ValueQuery) ([]store.Value, error) {
	s.callHook()
	return s.Store.Values(ctx, query)
}

func (s *hookedStore) Logs(ctx context.Context, query store.LogQuery) ([]store.LogChunk, error) {
	s.callHook()
	return s.Store.Logs(ctx, query)
}

func TestARequestThatIsUnderWayAtAStopKeepsItsLease(t *testing.T) {
	for _, c := range []struct {
		path, fields string
		status       int
		answer       string
	}{
		{"heartbeat", `,"lines":["one"]`, 200, `"stop":false`},
		{"steps/begin", `,"name":"a"`, 503, "stopping"},
		{"steps/finish", `,"name":"a"`, 503, "stopping"},
		{"settle", `,"outcome":"failed","step":"a","lines":["one"]`, 503, "stopping"},
	} {
		t.Run(c.path, func(t *testing.T) {
			teststore.Each(t, func(t *testing.T, open teststore.Opener) {
				hooked := &hookedStore{Store: open()}
				a, b := mount(t, weirtest.On(t, hooked)), mount(t, weirtest.On(t, open()))
				a.add("x", "")
				l := a.claimOne(`,"leaseMs":600000`)
				hooked.hook.Store(new(a.stopNow))
				a.ask(c.status, l, c.path, c.fields).mentions(t, c.answer)
				b.expect(200, "POST /v1/work/settle", l.ends("succeeded", ""))
				equal(t, "history", b.outcomes("x"), []string{"succeeded"})
			})
		})
	}
}

// A server waits only for the leases that it gave, but goes on listening while its own handlers finish.
func TestAServerThatHasStoppedStillTakesHeartbeats(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		open := teststore.SQLite(t)
		start := func() *site { return mountDirect(t, weirtest.On(t, open())) }
		first := start()
		first.add("x", "")
		l := first.claimOne("")
		first.stopNow()

		second := start()
		second.expect(200, "POST /v1/work/heartbeat", l.hold())
		time.Sleep(time.Second)
		check(t, second.api.Shutdown(t.Context()))
		for range 4 {
			time.Sleep(5 * time.Second)
			second.expect(200, "POST /v1/work/heartbeat", l.logs("stdout", "alive")).mentions(t, `"stop":false`)
		}
		second.ask(503, l, "steps/begin", `,"name":"a"`)

		third := start()
		equal(t, "claimed again", len(third.claim(`,"waitMs":1000`)), 0)
		third.expect(200, "POST /v1/work/settle", l.ends("succeeded", ""))
		equal(t, "history", third.outcomes("x"), []string{"succeeded"})
	})
}

// An unsteadyStore can fail its next claim, and be slow to settle.
type unsteadyStore struct {
	store.Store
	failClaim, slow atomic.Bool
}

func (s *unsteadyStore) Write(ctx context.Context, w *store.Write) (store.Written, error) {
	if len(w.Claims) > 0 && s.failClaim.Swap(false) {
		return store.Written{}, errors.New("connection reset")
	}
	if len(w.Changes) > 0 && s.slow.Load() {
		time.Sleep(120 * time.Millisecond)
	}
	return s.Store.Write(ctx, w)
}

// After a claim that may have committed, a server gives back the running tasks that it does not know.
func TestAStopAfterAFailedClaimKeepsTheLeases(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		unsteady := &unsteadyStore{Store: teststore.SQLite(t)()}
		s := mountDirect(t, weirtest.On(t, unsteady))
		unsteady.failClaim.Store(true)
		for _, id := range []string{"x", "y", "z"} {
			s.add(id, "")
		}
		_, y, z := s.claimOne(""), s.claimOne(""), s.claimOne("")

		unsteady.slow.Store(true) // so that a commit follows the stop
		var settling sync.WaitGroup
		for _, body := range []string{y.ends("succeeded", ""), z.ends("succeeded", "")} {
			settling.Go(func() { _, _ = s.try(t.Context(), "POST /v1/work/settle", body) })
			time.Sleep(10 * time.Millisecond)
		}
		s.stopNow()
		settling.Wait()
		equal(t, "x", s.Task("x").State.String(), "running")
	})
}
