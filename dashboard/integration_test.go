package dashboard_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/httpapi"
	"github.com/weirqueue/weir/internal/server"
	"github.com/weirqueue/weir/internal/testing/pgtest"
	"github.com/weirqueue/weir/internal/testing/teststore"
	"github.com/weirqueue/weir/postgres"
	"github.com/weirqueue/weir/weirtest"
)

// serve runs what weir serve runs, with one token, until the test ends.
func serve(t *testing.T, store weir.Store, token string) *url.URL {
	tokens := &server.Tokens{}
	check(t, tokens.Add(token, httpapi.Full))
	s, err := server.Listen(server.Config{Address: "127.0.0.1:0", Tokens: tokens, MaxConnections: 100, Log: slog.New(slog.DiscardHandler)})
	check(t, err)
	done, interrupt := make(chan error), make(chan struct{})
	go func() { done <- s.Run(t.Context(), weir.New(store), interrupt) }()
	t.Cleanup(func() {
		close(interrupt)
		check(t, <-done)
	})
	address, err := url.Parse(s.URL())
	check(t, err)
	return address
}

// A deployment is a server under a sub-path of a TLS proxy that adds no headers, seen in a browser.
type deployment struct {
	tab
	backend atomic.Pointer[url.URL]
}

func deploy(t *testing.T, open teststore.Opener) *deployment {
	d := &deployment{}
	d.backend.Store(serve(t, open(), "secret"))
	mux := http.NewServeMux()
	mux.Handle("/ops/weir/", http.StripPrefix("/ops/weir", &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", d.backend.Load().Host },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}))
	mux.HandleFunc("/", func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/favicon.ico" || len(r.Cookies()) > 0 {
			t.Errorf("%s %s went to the host's own site, with the cookies %v", r.Method, r.URL, r.Cookies())
		}
	})
	proxy := httptest.NewTLSServer(mux)
	t.Cleanup(proxy.Close)
	d.tab = tab{&site{weirtest.On(t, open()), t, proxy, proxy.URL + "/ops/weir/"}, startBrowser(t)}
	return d
}

func (d *deployment) logIn(token string) {
	d.t.Helper()
	d.load(chromedp.SendKeys(chromedp.CSS("#token"), token+kb.Enter))
}

func TestBehindATLSProxy(t *testing.T) {
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		d := deploy(t, open)
		d.add(weir.Spec{ID: awkward, Type: "good"})
		d.open("task?id=" + url.QueryEscape(awkward))
		d.logIn("wrong")
		d.logIn("secret")
		d.holds(fmt.Sprintf(`location.pathname === "/ops/weir/task" && document.querySelector("h1 .id").textContent === %q`, awkward))
		stored, err := chromedp.Call(d.ctx, network.GetCookies, network.GetCookiesParams{})
		check(t, err)
		if len(stored.Cookies) != 1 || !stored.Cookies[0].Secure || stored.Cookies[0].Path != "/ops/weir" {
			t.Fatalf("the cookies are %+v", stored.Cookies)
		}
		d.press("Cancel task")
		d.press("Cancel task")
		d.expect(map[string]weir.State{awkward: weir.Cancelled})

		d.backend.Store(serve(t, open(), "changed"))
		d.shows("You are logged out.")
		d.press("Replay with")
		d.holds(`root.dataset.state === "Stale" && byId("notices").innerText.includes("logged out")`)
		d.load(click("#stale a"))
		d.logIn("changed")
		d.holds(`location.pathname === "/ops/weir/task"`)

		d.load(click(".switches form button"))
		d.open("tasks")
		d.shows("Enter the server's token")
	})
}

func TestEachRemoteWorkerIsShownWithItsTasks(t *testing.T) {
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		d := deploy(t, open)
		for _, name := range []string{"ruby", "python"} {
			d.add(weir.Spec{ID: "for-" + name, Type: name + ".job"})
			claim := fmt.Sprintf(`{"worker":%q,"types":[%q],"leaseMs":600000,"waitMs":20000}`, name+"-1", name+".job")
			request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, d.base+"v1/work/claim", strings.NewReader(claim))
			check(t, err)
			request.Header.Set("Authorization", "Bearer secret")
			response, err := d.server.Client().Do(request)
			check(t, err)
			check(t, response.Body.Close())
			equal(t, "the status of a claim", response.StatusCode, http.StatusOK)
		}
		d.open("workers?name=-1")
		d.logIn("secret")
		for _, name := range []string{"ruby", "python"} {
			d.shows("for-" + name)
			d.holds(fmt.Sprintf(`[...document.querySelectorAll("tbody tr")].some((row) =>
				[...row.querySelectorAll("a.id")].map((link) => link.innerText).join() === "%[1]s-1,for-%[1]s")`, name))
		}
	})
}

func TestAStoreThatFailsAndComesBack(t *testing.T) {
	t.Parallel()
	cluster := pgtest.Dedicated(t)
	store, err := postgres.Connect(t.Context(), cluster.URL())
	check(t, err)
	t.Cleanup(func() { check(t, store.Close()) })
	b := tab{newSite(t, weirtest.On(t, store)), startBrowser(t)}
	b.add(weir.Spec{Type: "good"})
	b.open("queues")

	cluster.Stop()
	b.shows("The store is not answering")
	b.holds(`root.dataset.state === "Stale"`)
	b.press("Pause default")
	b.holds(`byId("notices").querySelector(".bad").innerText.startsWith("The store is not answering")`)
	b.open("queues")
	b.holds(`byId("failure") !== null`)

	check(t, cluster.Start())
	b.shows("Types of task") // the page of the error gives way by itself
	b.refresh()
	b.holds(`document.title.startsWith("Queues") && root.dataset.state === "Live"`)
	b.press("Pause default")
	equal(t, "paused", b.paused(), []string{"default"})
}

func TestAWorkerIsShownWithItsTasks(t *testing.T) {
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		s, worker := newSite(t, weirtest.On(t, open())), weir.New(open())
		weir.Define[string]("slow").Handle(worker, func(context.Context, string) error {
			<-t.Context().Done()
			return nil
		})
		s.add(weir.Spec{ID: "long-one", Type: "slow"})
		work(t, worker)
		eventually(t, "its task showed", func() bool { return strings.Contains(s.get("workers").text(), "long-one slow, started") })
	})
}
