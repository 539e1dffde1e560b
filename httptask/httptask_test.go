package httptask_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/httptask"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtest"
)

func TestStatusRules(t *testing.T) {
	t.Parallel()
	m := newMock(t, func(w http.ResponseWriter, r *http.Request) {
		code, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header().Set("Location", "/200")
		w.Header().Set("Retry-After", r.URL.RawQuery)
		w.WriteHeader(code)
	})
	odd := httptask.Service{Statuses: weir.StatusClasses{Success: []int{409}, Retry: []int{400}, Defer: []int{403}, Permanent: []int{404}}}
	q, handler := weirtest.New(t), httptask.Handler(httptask.WithService("odd", odd))
	var got error
	q.Handle(httptask.Type, func(ctx context.Context, job *weir.Job) (json.RawMessage, error) {
		_, got = handler(ctx, job)
		return nil, nil
	})
	const success, failure = task.Ruling(99), task.Ruling(0)
	for want, cases := range map[task.Ruling]string{
		success:          "200 204 299 odd:409 odd:200",
		failure:          "301 304 307 401 403 404 408 409 500 501 odd:400",
		task.Permanent:   "400 405 410 413 415 422 odd:404",
		task.Overloaded:  "429 429?soon odd:403",
		task.RetryAfter:  "429?2 503?2.5 403?2 413?2 odd:403?2",
		task.Unavailable: "502 503 504",
	} {
		for c := range strings.FieldsSeq(cases) {
			path, isOdd := strings.CutPrefix(c, "odd:")
			get(q, m.URL+"/"+path, weir.Uses(map[bool]string{true: "odd"}[isOdd]))
			m.only(t)
			ruling, _ := task.RulingOf(got)
			if got == nil {
				ruling = success
			}
			if ruling != want {
				t.Errorf("%s: ruling %d (%v), want %d", c, ruling, got, want)
			}
		}
	}
}

func TestRequestIsAsWritten(t *testing.T) {
	t.Parallel()
	m, q := newMock(t, status(200)), newQueue(t)
	for fields, want := range map[string]string{
		`"body": null`:                    "GET  ",
		`"method": "delete"`:              "DELETE  ",
		`"body": {"n": 9007199254740993}`: `POST application/json {"n":9007199254740993}`,
		`"body": "a\n\"é\""`:              "POST text/plain; charset=utf-8 a\n\"é\"",

		`"method": "PUT", "body": "a=1", "headers": {"content-type": "x/y"}`: "PUT x/y a=1",
	} {
		payload := fmt.Sprintf(`{"url": %q, %s}`, m.URL+"/a%2Fb?c=d", fields)
		weirtest.Run(q, weir.Define[json.RawMessage](httptask.Type), json.RawMessage(payload))
		r := m.only(t)
		if got := r.Method + " " + r.Header.Get("Content-Type") + " " + r.body; got != want || r.RequestURI != "/a%2Fb?c=d" {
			t.Errorf("%s: got %q at %s, want %q", fields, got, r.RequestURI, want)
		}
		if left, _ := strconv.Atoi(r.Header.Get("Weir-Timeout-Ms")); left <= 0 || left > 30_000 {
			t.Errorf("time left: %d", left)
		}
	}
}

func TestParseNamesTheField(t *testing.T) {
	for payload, want := range map[string]string{
		``:                                       `"payload" of an http task`,
		`{"url": "example.com/a"}`:               `"payload.url" must be an http://`,
		`{"url": "http://a", "header": {}}`:      `did you mean "headers"?`,
		`{"url": "http://a", "method": "GET /"}`: `"payload.method" must be`,
		`{"url": "http://a", "headers": {"A": "secret\nB"}}`: `line break`,
		`{"url": "http://a", "headers": {"A: secret": ""}}`:  `has a name`,
	} {
		_, err := httptask.Parse([]byte(payload))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want %s", payload, err, want)
		}
	}
}

func TestIdempotencyKeySurvivesRetriesAndAReplay(t *testing.T) {
	t.Parallel()
	m, q := newMock(t, status(500)), newQueue(t)
	id := get(q, m.URL, weir.MaxRetries(1)).ID
	if err := q.Replay(t.Context(), id); err != nil {
		t.Fatal(err)
	}
	q.DrainAll()
	var keys []string
	for _, r := range m.take() {
		keys = append(keys, r.Header.Get("Idempotency-Key"))
	}
	if len(keys) != 4 || keys[0] != keys[1] || keys[1] != keys[2] || keys[2] != keys[3] {
		t.Errorf("keys: %q", keys)
	}
}

func TestHowMuchOfABodyIsKept(t *testing.T) {
	t.Parallel()
	m := newMock(t, func(w http.ResponseWriter, r *http.Request) {
		code, _ := strconv.Atoi(r.FormValue("status"))
		size, _ := strconv.Atoi(r.FormValue("size"))
		w.WriteHeader(code)
		fmt.Fprint(w, "\xff", strings.Repeat(r.FormValue("text"), size))
	})
	q := weirtest.New(t, weir.WithMaxPayload(300)) // which is no limit on results
	q.Handle(httptask.Type, httptask.Handler(loopback))
	const limit, short = 1 << 20, 16 << 10
	for query, want := range map[string]struct {
		least, most int
		cut         bool
	}{
		"status=200&text=a&size=1000000":    {1_000_003, 1_000_003, false},
		"status=200&text=é&size=600000":     {limit - 200, limit, true},
		"status=200&text=%00&size=300000":   {limit/6 - 200, limit / 6, true},
		"status=404&text=a&size=100000":     {short, short + 3, true},
		"status=200&text=a&size=100000&api": {short, short + 3, true},
	} {
		run := func() weir.Task { return get(q, m.URL+"?"+query) }
		if strings.HasSuffix(query, "api") {
			run = func() weir.Task { return runUntrusted(t, q, httptask.Type, "", m.URL+"?"+query) }
		}
		if r := resultOf(t, run()); len(r.Body) < want.least || len(r.Body) > want.most || r.Truncated != want.cut || !strings.HasPrefix(r.Body, "\uFFFD") {
			t.Errorf("%s: kept %d bytes, truncated: %t", query, len(r.Body), r.Truncated)
		}
		run()
		if seen := m.take(); seen[0].RemoteAddr != seen[1].RemoteAddr {
			t.Errorf("%s: the connection was not reused", query)
		}
	}
}

func TestTheErrorNamesTheCodeInAJSONBody(t *testing.T) {
	t.Parallel()
	q, m := newQueue(t), newMock(t, func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, r.FormValue("body"), http.StatusBadRequest)
	})
	for body, want := range map[string]string{
		`{"error": "card_declined"}`:                               ": card_declined",
		`{"error": {"message": "No", "code": "rate_limited"}}`:     ": rate_limited",
		`{"errors": [{"code": 7, "title": "Too long"}]}`:           ": Too long",
		`{"type": "https://a.invalid/credit", "title": "No cash"}`: ": No cash",
		`{"error": null, "message": "Closed"}`:                     ": Closed",
		`<html>`:                                                   "",
	} {
		if got := get(q, m.URL+"?body="+body).Error; got != "HTTP 400"+want {
			t.Errorf("%s gave %q", body, got)
		}
	}
}

func TestAFailureWaitsAsLongAsItIsAsked(t *testing.T) {
	t.Parallel()
	q, m := newQueue(t), newMock(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "600.5")
		w.WriteHeader(http.StatusInternalServerError)
	})
	got := get(q, m.URL, weir.MaxRetries(1))
	if got.Attempts != 2 || got.History[1].StartedAt.Sub(got.History[0].EndedAt) < 600*time.Second {
		t.Errorf("history: %+v", got.History)
	}
}

func TestAnEndlessBodyDoesNotUndoASuccess(t *testing.T) {
	t.Parallel()
	m := newMock(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "ok")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	got := get(newQueue(t), m.URL, weir.Timeout(4*time.Second))
	if want := (httptask.Result{Status: 200, Body: "ok", Truncated: true}); got.State != weir.Succeeded || resultOf(t, got) != want {
		t.Errorf("%s: %s %s", got.State, got.Error, got.Result)
	}
}

func TestCredentialsStayOutOfTheRecord(t *testing.T) {
	t.Parallel()
	m := newMock(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("drop") {
			panic(http.ErrAbortHandler)
		}
		http.Error(w, "bad key "+r.Header.Get("X-Key"), http.StatusUnauthorized)
	})
	q := newQueue(t, httptask.WithService("", httptask.Service{Headers: map[string]string{"X-Key": "hunter2"}}))
	url := strings.Replace(m.URL, "//", "//ada:hunter2@", 1) + "/hunter2?key=hunter2"
	if got := get(q, url); got.Error != "HTTP 401" || resultOf(t, got).Body != "bad key ***\n" {
		t.Errorf("error %q, result %s", got.Error, got.Result)
	}
	if user, password, _ := m.only(t).BasicAuth(); user != "ada" || password != "hunter2" {
		t.Errorf("logged in as %q with %q", user, password)
	}
	if got := get(q, url+"&drop=1"); !strings.HasPrefix(got.Error, "GET 127.0.0.1:") || strings.Contains(got.Error, "hunter2") {
		t.Errorf("error %q", got.Error)
	}
}

func TestAnErrorPageDoesNotRepeatTheRequestsCredentials(t *testing.T) {
	t.Parallel()
	m := newMock(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/found" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprintf(w, `{"message": "%s %s %s"}`, r.RequestURI, r.URL.Query().Get("key"), r.Header.Get("X-Api-Key"))
	})
	q := newQueue(t)
	q.Handle("hook", httptask.Post(m.URL+"/hook/hunter1?key=hunter%2F2"))
	hook := q.Attempt(weir.Spec{Type: "hook"}).Task
	own := weirtest.Run(q, call, httptask.Payload{URL: m.URL + "/users?key=hunter3", Headers: map[string]string{"X-Api-Key": "hunter4"}})
	if want := "HTTP 401: ***?key=*** ***"; strings.TrimSpace(hook.History[0].Error) != want {
		t.Errorf("error %q, want %q", hook.History[0].Error, want)
	}
	if want := "HTTP 401: /users?key=*** *** ***"; own.Error != want || strings.Contains(string(own.Result), "hunter") {
		t.Errorf("error %q, want %q; result %s", own.Error, want, own.Result)
	}
	if body := resultOf(t, get(q, m.URL+"/found?key=user7")).Body; !strings.Contains(body, " user7 ") {
		t.Errorf("the body of a success is %q", body)
	}
}

func TestADroppedConnectionIsOneRequest(t *testing.T) { onEachStore(t, droppedConnection) }

func droppedConnection(t *testing.T, q *weirtest.Queue) {
	m := newMock(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/drop" {
			panic(http.ErrAbortHandler)
		}
	})
	for _, p := range []httptask.Payload{{Method: "GET"}, {Method: "POST"}, {Method: "POST", Body: []byte("1")}} {
		get(q, m.URL)
		warm := m.only(t)
		p.URL = m.URL + "/drop"
		got := weirtest.Run(q, call, p)
		if m.only(t).RemoteAddr != warm.RemoteAddr || !strings.HasSuffix(got.Error, "without an answer") {
			t.Errorf("%s: a new connection, or the wrong error: %s", p.Method, got.Error)
		}
	}
}
