package httpapi_test

import (
	"bufio"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/httpapi"
	"github.com/weirqueue/weir/weirtest"
)

// withRoles mounts an API whose requests say who they are in the header Who. Without it they have full access.
func withRoles(t *testing.T, roles map[string]httpapi.Access) *site {
	roles[""] = httpapi.Full
	who := func(r *http.Request) string { return r.Header.Get("Who") }
	return mount(t, weirtest.New(t), httpapi.WithProducer(who), httpapi.WithAccess(func(r *http.Request) httpapi.Access { return roles[who(r)] }))
}

func TestAProducerCannotReachTheResultOfAnotherThroughAfter(t *testing.T) {
	t.Parallel()
	s := withRoles(t, map[string]httpapi.Access{"shop": httpapi.Enqueue, "blog": httpapi.Enqueue, "reader": httpapi.Enqueue | httpapi.Read})
	s.expect(201, "POST /v1/tasks", `{"id":"order","type":"job"}`, "Who", "shop")
	s.add("payroll", "")
	for name, want := range map[string]struct{ order, payroll int }{"shop": {201, 422}, "blog": {422, 422}, "reader": {201, 201}} {
		s.expect(want.order, "POST /v1/tasks", `{"type":"job","after":["order"]}`, "Who", name)
		s.expect(want.payroll, "POST /v1/tasks", `{"type":"job","after":["payroll"]}`, "Who", name)
	}
	s.expect(207, "POST /v1/tasks", `[{"type":"job","after":["payroll"]}]`, "Who", "blog").mentions(t, `"status":422`)
}

func TestAWorkerCannotReachTheResultOfAnyTaskThroughAChild(t *testing.T) {
	t.Parallel()
	s := withRoles(t, map[string]httpapi.Access{"worker": httpapi.Work, "reader": httpapi.Work | httpapi.Read})
	_, err := s.Enqueue(t.Context(), weir.Spec{ID: "payroll", Type: "other"})
	check(t, err)
	s.add("root", "")
	l := s.claimOne("")
	const path, outsider = "POST /v1/work/add-children", `{"type":"job","after":["payroll"]}`
	s.expect(422, path, l.adds(outsider), "Who", "worker").mentions(t, "read access")
	s.expect(200, path, l.adds(outsider), "Who", "reader")
	s.expect(200, path, l.adds(`{"id":"second","type":"job","after":["first"]},{"id":"first","type":"job"}`), "Who", "worker")
	s.expect(200, path, l.adds(`{"type":"job","after":["second"]}`), "Who", "worker")
}

func TestAStreamEndsWhenItsTokenIsRemoved(t *testing.T) {
	t.Parallel()
	var removed atomic.Bool
	s := mount(t, weirtest.New(t), httpapi.WithAccess(func(*http.Request) httpapi.Access {
		if removed.Load() {
			return 0
		}
		return httpapi.Read
	}))
	r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.url+"/v1/events", nil)
	check(t, err)
	response, err := s.client.Do(r)
	check(t, err)
	defer response.Body.Close()
	removed.Store(true)
	lines := bufio.NewScanner(response.Body)
	eventually(t, "the stream ended", func() bool {
		_, err := s.Enqueue(t.Context(), weir.Spec{Type: "job"})
		check(t, err)
		for lines.Scan() {
			if strings.HasPrefix(lines.Text(), "data:") {
				return false
			}
		}
		return true
	})
}
