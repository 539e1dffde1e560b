package httptask_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/httptask"
	"github.com/weirqueue/weir/weirtest"
)

const secret = "whsec_c2lnbmluZyBzZWNyZXQgZm9yIHRlc3RzIG9ubHk="

var loopback = httptask.AllowPrivate(netip.MustParsePrefix("127.0.0.1/32"))

func verify(t *testing.T, r request) error {
	t.Helper()
	verifier, err := webhooks.NewWebhook(secret)
	if err != nil {
		t.Fatal(err)
	}
	return verifier.Verify([]byte(r.body), r.Header)
}

func runUntrusted(t *testing.T, q *weirtest.Queue, taskType, dependency, url string) weir.Task {
	t.Helper()
	payload := json.RawMessage(fmt.Sprintf(`{"url": %q, "body": {}}`, url))
	receipt, err := q.Enqueue(t.Context(), weir.Spec{Type: taskType, Payload: payload, Dependency: dependency, Untrusted: true})
	if err != nil {
		t.Fatal(err)
	}
	q.DrainAll()
	return q.Task(receipt.ID)
}

func TestPostIsSigned(t *testing.T) {
	t.Parallel()
	m, q := newMock(t, status(200)), weirtest.New(t)
	q.Handle("hook", httptask.Post(m.URL, httptask.WithService("", httptask.Service{SigningSecret: secret})))
	weirtest.Run(q, weir.Define[[]int64]("hook"), []int64{9007199254740993})
	r := m.only(t)
	if err := verify(t, r); err != nil || r.body != "[9007199254740993]" {
		t.Errorf("body %s: %v", r.body, err)
	}
	r.body += " "
	if verify(t, r) == nil {
		t.Error("the signature fits another body")
	}
}

func TestEachTenantHasItsOwnSigningSecret(t *testing.T) {
	t.Parallel()
	m := newMock(t, status(200))
	service := httptask.WithService("", httptask.Service{TenantSigningSecrets: map[string]string{"acme": secret, "other": "whsec_b3RoZXI="}})
	q := newQueue(t, service)
	for tenant, fits := range map[string]bool{"acme": true, "other": false} {
		get(q, m.URL, weir.Tenant(tenant))
		if r := m.only(t); r.Header.Get("Webhook-Signature") == "" || (verify(t, r) == nil) != fits {
			t.Errorf("%s: checked with the secret of acme: %v", tenant, verify(t, r))
		}
	}
	if got := get(q, m.URL, weir.Tenant("new")); got.State != weir.DeadLettered || !strings.Contains(got.Error, "no signing secret") || len(m.take()) > 0 {
		t.Errorf("a tenant without a secret: %s: %s", got.State, got.Error)
	}
	for tenant, refused := range map[string]bool{"acme": false, "": false, "new": true} {
		err := httptask.Check(service)(weir.Spec{Type: httptask.Type, Payload: []byte(`{"url": "https://a.invalid"}`), Tenant: tenant, Untrusted: true})
		if (err != nil) != refused {
			t.Errorf("the check of tenant %q: %v", tenant, err)
		}
	}
}

func TestEndpointsShareFirstAttemptsAndTakeTurns(t *testing.T) {
	t.Parallel()
	bad, good := newMock(t, status(500)), newMock(t, status(200))
	q := newQueue(t, httptask.WithService("api", httptask.Service{Endpoints: []string{bad.URL, good.URL + "/"}}))
	const tasks = 40
	for i := range tasks {
		got := get(q, good.URL+"/path", weir.ID(fmt.Sprint("t", i)), weir.Uses("api"), weir.MaxRetries(1))
		if got.State != weir.Succeeded || good.only(t).URL.Path != "/path" {
			t.Fatalf("%s: %s", got.State, got.Error)
		}
	}
	if n := len(bad.take()); n < tasks/4 || n > tasks*3/4 {
		t.Errorf("%d of %d tasks began at one endpoint", n, tasks)
	}
}

func TestUntrustedTasksCannotReachLoopback(t *testing.T) {
	t.Parallel()
	m, q := newMock(t, status(200)), newQueue(t)
	get(q, m.URL) // leaves a connection that must not be shared
	m.only(t)
	for _, host := range []string{"127.0.0.1", "localhost", "[::ffff:127.0.0.1]"} {
		got := runUntrusted(t, q, httptask.Type, "", strings.Replace(m.URL, "127.0.0.1", host, 1))
		if got.State != weir.DeadLettered || got.Attempts != 1 || !strings.Contains(got.Error, "not a public address") || len(m.take()) > 0 {
			t.Errorf("%s: %s after %d attempts: %s", host, got.State, got.Attempts, got.Error)
		}
	}
	if got := runUntrusted(t, newQueue(t, loopback), httptask.Type, "", m.URL); got.State != weir.Succeeded {
		t.Errorf("with the address allowed: %s", got.Error)
	}
}

func TestUntrustedTasksCannotBorrowAService(t *testing.T) {
	t.Parallel()
	billing, own := newMock(t, status(200)), newMock(t, status(200))
	service := httptask.Service{Headers: map[string]string{"X-Key": "hunter2"}, SigningSecret: secret, Endpoints: []string{billing.URL}}
	named := httptask.WithService("billing", service)
	q := newQueue(t, loopback, named, httptask.WithService(billing.Listener.Addr().String(), service))
	q.Handle("hook", httptask.Post(own.URL, named))
	q.Handle("bill", httptask.Post(billing.URL, httptask.WithService("", service)))
	expect := func(what string, m *mock, headers, signature bool) {
		t.Helper()
		if r := m.only(t); (r.Header.Get("X-Key") != "") != headers || (verify(t, r) == nil) != signature {
			t.Errorf("%s sent %v", what, r.Header)
		}
	}
	for _, taskType := range []string{httptask.Type, "hook"} {
		got := runUntrusted(t, q, taskType, "billing", own.URL)
		if got.Attempts != 1 || !strings.Contains(got.Error, "has a signing secret") || len(own.take()) > 0 {
			t.Errorf("naming the dependency in type %s: %s: %s", taskType, got.State, got.Error)
		}
	}
	runUntrusted(t, q, httptask.Type, "billing", billing.URL)
	expect("naming it, with an origin that has the same secret", billing, false, true)
	runUntrusted(t, q, httptask.Type, "", billing.URL)
	expect("calling its origin", billing, false, true)
	runUntrusted(t, q, "bill", "", "")
	expect("a type that is mapped to it", billing, true, true)
	get(q, own.URL, weir.Uses("billing"))
	expect("a trusted task", billing, true, true)
}

func TestCheckRefusesWhatCannotBeSigned(t *testing.T) {
	check := httptask.Check(httptask.WithService("hooks", httptask.Service{SigningSecret: secret}))
	for _, c := range []struct {
		dependency         string
		untrusted, refused bool
	}{{"hooks", true, true}, {"hooks", false, false}, {"other", true, false}, {"", true, false}} {
		err := check(weir.Spec{Type: httptask.Type, Payload: []byte(`{"url": "https://a.invalid"}`), Dependency: c.dependency, Untrusted: c.untrusted})
		if (err != nil) != c.refused {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestBadSettingsFailEveryAttempt(t *testing.T) {
	t.Parallel()
	m := newMock(t, status(200))
	for field, service := range map[string]httptask.Service{
		"signingSecret":        {SigningSecret: "not base64"},
		"tenantSigningSecrets": {TenantSigningSecrets: map[string]string{"acme": ""}},
		"endpoints":            {Endpoints: []string{m.URL + "/v1"}},
		"headers":              {Headers: map[string]string{"A": "\n"}},
		"statuses":             {Statuses: weir.StatusClasses{Retry: []int{404}, Permanent: []int{404}}},
	} {
		if got := get(newQueue(t, httptask.WithService("", service)), m.URL); !strings.Contains(got.Error, field) || len(m.take()) > 0 {
			t.Errorf("%s: %s: %s", field, got.State, got.Error)
		}
	}
}
