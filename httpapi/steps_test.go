package httpapi_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/httpapi"
	"github.com/weirqueue/weir/internal/testing/teststore"
	"github.com/weirqueue/weir/weirtest"
)

// ask sends a request of the lease's attempt, with more fields such as `,"name":"a"`.
func (s *site) ask(status int, l lease, path, more string) reply {
	s.t.Helper()
	return s.expect(status, "POST /v1/work/"+path, fmt.Sprintf(`{"token":%q%s}`, l.Token, more))
}

func TestARemoteWorkerUsesStepsAndWaitsOnAnyServer(t *testing.T) {
	onEach(t, func(t *testing.T, s *site) {
		other := mount(t, s.Queue)
		s.add("x", `,"maxRetries":0`)
		l := s.claimOne("")
		s.ask(200, l, "steps/begin", `,"name":"a"`).mentions(t, `"done":false`, l.EffectKey+"-")
		other.ask(200, l, "steps/finish", `,"name":"a","result":9007199254740993`)
		s.ask(200, l, "steps/finish", `,"name":"a","result":2`)
		other.ask(200, l, "cursor", `,"cursor":{"page":2}`)
		s.ask(200, l, "cursor", ``).mentions(t, `{"page":2}`)
		s.ask(422, l, "steps/begin", `,"name":""`)
		other.ask(200, l, "await", `,"name":"paid"`).mentions(t, `"ended":true`)
		s.ask(409, l, "cursor", `,"cursor":3`)

		s.expect(400, "POST /v1/tasks/x/signals/paid", `{`)
		s.expect(404, "POST /v1/tasks/y/signals/paid", `1`)
		s.expect(204, "POST /v1/tasks/x/signals/paid", ` [1] `)
		l = s.claimOne("")
		s.ask(200, l, "steps/begin", `,"name":"a"`).mentions(t, `"done":true`, "9007199254740993")
		s.ask(200, l, "await", `,"name":"paid"`).mentions(t, `"payload":[1]`)
		s.ask(200, l, "await", `,"name":"never","timeoutMs":-1`).mentions(t, `"timedOut":true`)
		s.ask(200, l, "sleep", `,"name":"nap","durationMs":60000`).mentions(t, `"ended":true`)

		check(t, s.MarkDown(t.Context(), "bank", "", 0))
		s.Advance(time.Hour)
		l = s.claimOne("")
		s.ask(200, l, "steps/begin", `,"name":"charge","dependency":"bank"`).mentions(t, `"ended":true`, "waiting for bank")
		check(t, s.MarkUp(t.Context(), "bank"))
		l = s.claimOne("")
		s.ask(200, l, "steps/begin", `,"name":"charge","dependency":"bank"`).mentions(t, `"done":false`)
		s.ask(200, l, "steps/finish", `,"name":"charge"`)
		s.expect(200, "POST /v1/work/settle", l.ends("succeeded", ""))
		equal(t, "history", s.outcomes("x"), []string{"waiting", "waiting", "waiting", "succeeded"})
		s.expect(204, "POST /v1/tasks/x/signals/paid", ``)
		s.expect(409, "POST /v1/tasks/x/signals/late", ``)
	})
}

func TestAStepHoldsItsPlaceAtADependencyUntilAnyServerEndsIt(t *testing.T) {
	for name, end := range map[string]string{"a result": `,"result":1`, "an error": `,"error":"no"`} {
		t.Run(name, func(t *testing.T) {
			onTwo(t, func(t *testing.T, a, b *site) {
				a.add("x", "")
				l := a.claimOne("")
				for i, servers := range [][2]*site{{a, b}, {b, a}} {
					isFree := func() bool {
						_, err := weir.Call(servers[0].Context(t.Context()), "bank", func(context.Context) (int, error) { return 0, nil })
						return err == nil
					}
					step := fmt.Sprintf(`,"name":"%d"`, i)
					eventually(t, "bank was free", isFree)
					servers[0].ask(200, l, "steps/begin", step+`,"dependency":"bank"`).mentions(t, `"done":false`)
					equal(t, "free during the step", isFree(), false)
					servers[1].ask(200, l, "steps/finish", step+end)
					eventually(t, "bank was free again", isFree)
				}
			}, weir.WithDependency("bank", weir.Protection{Concurrency: weir.ConcurrencyPolicy{Max: 1}}))
		})
	}
}

func TestTheGuardsHearOfAStepThatFailedOnAnotherServer(t *testing.T) {
	onTwo(t, func(t *testing.T, a, b *site) {
		a.add("x", "")
		l := a.claimOne("")
		b.ask(200, l, "steps/begin", `,"name":"charge","dependency":"bank"`)
		b.expect(200, "POST /v1/work/settle", l.ends("overloaded", `,"delayMs":50000`))
		eventually(t, "the dependency was paused", func() bool {
			return strings.Contains(a.expect(200, "GET /v1/dependencies", "").text, `"state":"paused"`)
		})
	})
}

func TestWhoMaySignal(t *testing.T) {
	t.Parallel()
	s := withRoles(t, map[string]httpapi.Access{
		"ops": httpapi.Operate, "shop": httpapi.Enqueue, "blog": httpapi.Enqueue, "reader": httpapi.Read, "worker": httpapi.Work, "app": httpapi.Read | httpapi.Enqueue,
	})
	s.expect(201, "POST /v1/tasks", `{"id":"x","type":"job","afterSignal":"go"}`, "Who", "shop")
	for name, status := range map[string]int{"ops": 204, "shop": 204, "blog": 404, "reader": 403, "worker": 403, "nobody": 401, "app": 404} {
		s.expect(status, "POST /v1/tasks/x/signals/"+name, "", "Who", name)
	}
	s.expect(201, "POST /v1/tasks", `{"id":"y","type":"job"}`, "Who", "app")
	s.expect(204, "POST /v1/tasks/y/signals/go", "", "Who", "app")
	s.expect(200, "GET /v1/tasks/x", "", "Who", "app")
	got := s.Task("x")
	equal(t, "signals and state", []any{len(got.Signals), got.State}, []any{2, weir.Blocked})
}

// direct hands requests to a handler with no socket, so that a test can run on a virtual clock.
type direct struct{ http.Handler }

func (d direct) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	d.ServeHTTP(w, r)
	return w.Result(), nil
}

func mountDirect(t *testing.T, q *weirtest.Queue) *site {
	api := httpapi.New(q.Queue)
	t.Cleanup(func() { check(t, api.Shutdown(t.Context())) })
	return &site{Queue: q, t: t, api: api, url: "http://weir.invalid", client: &http.Client{Transport: direct{api}}}
}

// A worker sends a request again for as long as it gets 503, and its heartbeats keep the task running.
func TestAStepThatEndsLongAfterItsTimeoutIsStored(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := mountDirect(t, weirtest.On(t, teststore.SQLite(t)()))
		s.add("x", `,"timeoutMs":1000`)
		l := s.claimOne("")
		s.ask(200, l, "steps/begin", `,"name":"slow"`)
		for range 4 {
			time.Sleep(5 * time.Second)
			s.expect(200, "POST /v1/work/heartbeat", l.hold())
		}
		s.ask(200, l, "steps/finish", `,"name":"slow","result":1`)
		s.expect(200, "POST /v1/work/settle", l.ends("succeeded", ""))
		equal(t, "history and steps", []any{s.outcomes("x"), len(s.Task("x").Steps)}, []any{[]string{"timed-out"}, 1})
	})
}
