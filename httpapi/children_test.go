package httpapi_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/httpapi"
	"github.com/weirqueue/weir/internal/testing/teststore"
	"github.com/weirqueue/weir/weirtest"
)

func (l lease) adds(tasks string) string {
	return fmt.Sprintf(`{"token":%q,"tasks":[%s]}`, l.Token, tasks)
}

func TestAWorkerAddsChildrenAndWaitsForThemThroughAnyServer(t *testing.T) {
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		s, other := mount(t, weirtest.On(t, open())), mount(t, weirtest.On(t, open()))
		s.add("root", "")
		const twins = `{"type":"job","payload":1},{"type":"job","payload":1}`
		first := s.claimOne("")
		added := parse[[]weir.Receipt](t, other.expect(200, "POST /v1/work/add-children", first.adds(twins)))
		again := parse[[]weir.Receipt](t, s.expect(200, "POST /v1/work/add-children", first.adds(twins)))
		equal(t, "sent again", again[1], weir.Receipt{ID: added[1].ID, Duplicate: true})
		s.expect(200, "POST /v1/work/settle", first.ends("awaiting-children", "")).mentions(t, `"blocked"`)
		s.expect(409, "POST /v1/work/add-children", first.adds(`{"type":"job"}`))
		s.expect(200, "GET /v1/tasks/root", "").mentions(t, `"childCounts":{"queued":2`)
		eventually(t, "it named a child", func() bool { return strings.Contains(s.Task("root").Waiting, "it waits for its child") })
		s.expect(200, "GET /v1/tasks?parent=root", "").mentions(t, added[0].ID, `"parent":"root"`)

		for range added {
			s.expect(200, "POST /v1/work/settle", s.claimOne("").ends("succeeded", `,"result":7`))
		}
		second := s.claimOne("")
		equal(t, "attempt", second.Attempt, 1)
		other.expect(200, "POST /v1/work/children", second.hold()).mentions(t, `{"id":"`+added[1].ID+`","state":"succeeded","result":7}]`)
		other.expect(200, "POST /v1/work/settle", second.ends("succeeded", ""))
		eventually(t, "it succeeded", func() bool { return s.Task("root").State == weir.Succeeded })
	})
}

func TestAWorkerMayAddOnlyChildrenThatAreValidAndPermitted(t *testing.T) {
	t.Parallel()
	s := mount(t, weirtest.New(t), httpapi.AllowExec(), httpapi.WithAccess(func(*http.Request) httpapi.Access { return httpapi.Work }))
	_, err := s.Enqueue(t.Context(), weir.Spec{Type: "job"})
	check(t, err)
	l := s.claimOne("")
	s.expect(403, "POST /v1/work/add-children", l.adds(`{"type":"job"},{"type":"exec","payload":{"argv":["true"]}}`)).mentions(t, "task 2", "enqueue")
	s.expect(422, "POST /v1/work/add-children", l.adds(`{"type":"job"},{"type":"job","prioirty":1}`)).mentions(t, "task 2", "priority")
	s.expect(422, "POST /v1/work/add-children", l.adds(`{"type":"job","after":["`+l.ID+`"]}`)).mentions(t, "cannot succeed until")
	equal(t, "no children", s.expect(200, "POST /v1/work/add-children", l.adds("")).text, "[]\n")
	equal(t, "tasks", len(s.Tasks(weir.Filter{})), 1)
}

func TestEqualChildrenOfARemoteWorkersDifferentStepsAreDifferent(t *testing.T) {
	t.Parallel()
	s := mount(t, weirtest.New(t))
	s.add("root", "")
	l := s.claimOne("")
	for _, day := range []string{"monday", "tuesday", "monday"} {
		s.ask(200, l, "add-children", `,"tasks":[{"type":"remind"}],"step":"`+day+`"`)
	}
	equal(t, "children", s.Task("root").ChildCounts.Total(), 2)
}

func TestARemoteParentDoesNotAddChildrenForEver(t *testing.T) {
	for name, inRounds := range map[string]bool{"its payloads change": false, "it works in rounds": true} {
		t.Run(name, func(t *testing.T) {
			onTwo(t, func(t *testing.T, a, b *site) {
				a.add("root", "")
				const rounds = 23
				for round := 0; round < rounds && a.Task("root").State != weir.DeadLettered; round++ {
					l := a.claimOne("")
					if inRounds {
						a.expect(200, "POST /v1/work/children", l.hold())
					}
					b.expect(200, "POST /v1/work/add-children", l.adds(fmt.Sprintf(`{"type":"job","payload":%d}`, round)))
					a.expect(200, "POST /v1/work/children", l.hold())
					a.expect(200, "POST /v1/work/settle", l.ends("awaiting-children", ""))
					a.expect(200, "POST /v1/work/settle", a.claimOne("").ends("succeeded", ""))
				}
				root := a.Task("root")
				equal(t, "stopped", root.State == weir.DeadLettered && strings.Contains(root.Error, "give them ids"), !inRounds)
			})
		})
	}
}

func TestARemoteParentCannotWaitForAChildThatIsBehindIt(t *testing.T) {
	t.Parallel()
	s := mount(t, weirtest.New(t))
	s.add("root", `,"orderingKey":"k"`)
	l := s.claimOne("")
	s.expect(200, "POST /v1/work/add-children", l.adds(`{"type":"job","orderingKey":"k"}`))
	s.expect(200, "POST /v1/work/settle", l.ends("awaiting-children", "")).mentions(t, "dead-lettered")
	s.expect(200, "GET /v1/tasks/root", "").mentions(t, "behind it under ordering key")
}

// A worker sends a request again for as long as it gets 503.
func TestACancelledParentIsToldThatItCanAddNoChildren(t *testing.T) {
	t.Parallel()
	s := mount(t, weirtest.New(t))
	s.add("root", "")
	l := s.claimOne("")
	s.expect(200, "POST /v1/tasks/root/cancel", "")
	s.expect(409, "POST /v1/work/add-children", l.adds(`{"type":"job"}`)).mentions(t, "cancelled")
	s.expect(200, "POST /v1/work/settle", l.ends("failed", "")).mentions(t, "cancelled")
}
