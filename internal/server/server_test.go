package server_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/httpapi"
	"github.com/weirqueue/weir/internal/server"
	"github.com/weirqueue/weir/internal/testing/pgtest"
	"github.com/weirqueue/weir/internal/testing/teststore"
	"github.com/weirqueue/weir/postgres"
)

// A rig is a server whose tokens are named for their access, and a client.
type rig struct {
	*server.Server
	*client
}

func listen(t *testing.T, c server.Config) *rig {
	t.Parallel()
	c.Address, c.Tokens, c.Log = "127.0.0.1:0", &server.Tokens{}, slog.New(slog.DiscardHandler)
	if c.MaxConnections == 0 {
		c.MaxConnections = 100
	}
	for token, access := range map[string]httpapi.Access{"full": httpapi.Full, "read": httpapi.Read, "enqueue": httpapi.Enqueue, "work": httpapi.Work} {
		check(t, c.Tokens.Add(token, access))
	}
	s, err := server.Listen(c)
	check(t, err)
	t.Cleanup(s.Close)
	return &rig{s, newClient(t, s.URL())}
}

// run returns a function that begins a graceful stop, and one that waits for its end.
func (r *rig) run(store weir.Store) (stop, wait func()) {
	ctx, stop := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := r.Run(ctx, weir.New(store), nil); err != nil {
			r.t.Error(err)
		}
	})
	r.t.Cleanup(running.Wait)
	r.await(200, "GET /startupz")
	return stop, running.Wait
}

func TestEachTokenDoesOnlyItsPart(t *testing.T) {
	r := listen(t, server.Config{})
	r.run(teststore.SQLite(t)())
	tokens := []string{"", "ful", "read", "enqueue", "work", "full"}
	for _, c := range []struct {
		request, body string
		statuses      []int
	}{
		{"GET /readyz", "", []int{200, 200, 200, 200, 200, 200}},
		{"GET /", "", []int{401, 401, 200, 401, 401, 200}},
		{"POST /queues", "do=pause&queue=other", []int{401, 401, 403, 401, 401, 200}},
		{"GET /metrics", "", []int{401, 401, 200, 403, 403, 200}},
		{"GET /openapi.json", "", []int{401, 401, 200, 200, 200, 200}},
		{"GET /v1/tasks", "", []int{401, 401, 200, 403, 403, 200}},
		{"POST /v1/tasks", `{"type":"job"}`, []int{401, 401, 403, 201, 403, 201}},
		{"POST /v1/work/claim", `{"worker":"w","types":["none"]}`, []int{401, 401, 403, 403, 200, 200}},
		{"POST /v1/cancel?all=true", "", []int{401, 401, 403, 403, 403, 200}},
	} {
		for i, token := range tokens {
			r.expect(c.statuses[i], c.request, token, c.body)
		}
	}
}

func TestLoginLinkTradesTheTokenForACookie(t *testing.T) {
	r := listen(t, server.Config{})
	r.run(teststore.SQLite(t)())
	r.expect(401, "GET /login?token=wrong", "", "")
	r.expect(401, "POST /login", "", "token=enqueue")
	r.expect(401, "GET /", "", "")

	page, _, err := r.send("GET "+strings.TrimPrefix(r.LoginURL("full"), r.URL()), "", "") //nolint:bodyclose // send has
	check(t, err)
	cookie := page.Request.Response.Cookies()[0]
	if page.StatusCode != http.StatusOK || page.Request.URL.RawQuery != "" || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode {
		t.Errorf("the link led to %s, %s, with the cookie %s", page.Request.URL, page.Status, cookie)
	}
	r.expect(200, "GET /v1/tasks", "", "")
	r.expect(403, "POST /v1/tasks", "", `{"type":"job"}`)
	r.expect(401, "GET /v1/tasks", cookie.Value, "")
}

func TestHealthFromStartToStop(t *testing.T) {
	r := listen(t, server.Config{})
	health := func(live, started, ready int) {
		t.Helper()
		r.await(ready, "GET /readyz")
		r.expect(live, "GET /livez", "", "")
		r.expect(started, "GET /startupz", "", "")
	}
	health(200, 503, 503)
	r.expect(503, "POST /v1/tasks", "full", `{"type":"job"}`)
	stop, wait := r.run(teststore.SQLite(t)())
	r.expect(200, "POST /v1/dependencies/mail/down", "full", "")
	health(200, 200, 200)

	r.expect(201, "POST /v1/tasks", "full", `{"type":"job"}`)
	_, rest, _ := strings.Cut(r.expect(200, "POST /v1/work/claim", "work", `{"worker":"w","types":["job"],"waitMs":60000,"leaseMs":60000}`), `"token":"`)
	token, _, _ := strings.Cut(rest, `"`)
	stop()
	health(200, 200, 503)
	r.expect(200, "POST /v1/work/settle", "work", fmt.Sprintf(`{"token":%q,"outcome":"succeeded"}`, token))
	wait()
}

func TestReadinessFollowsTheStore(t *testing.T) {
	r := listen(t, server.Config{})
	cluster := pgtest.Dedicated(t)
	store, err := postgres.Connect(t.Context(), cluster.URL())
	check(t, err)
	t.Cleanup(func() { _ = store.Close() })
	r.run(store)
	cluster.Stop()
	r.await(503, "GET /readyz")
	r.expect(200, "GET /livez", "", "")
	r.expect(503, "POST /v1/tasks", "full", `{"type":"job"}`)
	r.expect(503, "POST /v1/work/claim", "full", `{"worker":"w","types":["job"],"waitMs":60000}`)
	check(t, cluster.Start())
	r.await(200, "GET /readyz")
	r.expect(201, "POST /v1/tasks", "full", `{"type":"job"}`)
	r.expect(200, "POST /v1/work/claim", "full", `{"worker":"w","types":["other"]}`)
}

func TestAServerIsNotReadyWhileItsSynchronousStandbyIsDown(t *testing.T) {
	r := listen(t, server.Config{})
	primary, standby := pgtest.Replicated(t, pgtest.Synchronous)
	store, err := postgres.Connect(t.Context(), primary.URL())
	check(t, err)
	t.Cleanup(func() { _ = store.Close() })
	r.run(store)
	r.await(200, "GET /readyz")
	standby.Stop()
	r.await(503, "GET /readyz")
	check(t, standby.Start())
	r.await(200, "GET /readyz")
}

func TestLivenessIsAnsweredPastTheConnectionLimit(t *testing.T) {
	r := listen(t, server.Config{MaxConnections: 4})
	r.run(teststore.SQLite(t)())
	var idle []net.Conn
	for range 200 {
		c, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(r.URL(), "http://"))
		check(t, err)
		defer c.Close()
		idle = append(idle, c)
	}
	r.expect(200, "GET /livez", "", "")
	r.expect(503, "GET /v1/tasks", "full", "")
	// Well within the time that a silent client is otherwise given.
	check(t, idle[100].SetReadDeadline(time.Now().Add(8*time.Second)))
	if _, err := io.ReadAll(idle[100]); err != nil {
		t.Errorf("an old connection past the limit was not closed: %v", err)
	}
	for _, c := range idle {
		c.Close()
	}
	r.await(200, "GET /v1/tasks")
}

func TestTLSMakesTheCookieSecure(t *testing.T) {
	issuer := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	t.Cleanup(issuer.Close)
	r := listen(t, server.Config{TLS: &tls.Config{Certificates: issuer.TLS.Certificates}})
	r.http.Transport = issuer.Client().Transport
	r.run(teststore.SQLite(t)())
	page, _, err := r.send("POST /login", "", "token=read") //nolint:bodyclose // send has
	check(t, err)
	if cookie := page.Request.Response.Cookies()[0]; !cookie.Secure || page.StatusCode != http.StatusOK {
		t.Errorf("got %s with the cookie %s", page.Status, cookie)
	}
}
