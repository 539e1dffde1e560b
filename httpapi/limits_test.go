package httpapi_test

import (
	"strings"
	"testing"

	"github.com/weirqueue/weir/httpapi"
	"github.com/weirqueue/weir/weirtest"
)

func TestALongListIsRefusedUndecoded(t *testing.T) {
	t.Parallel()
	s := mount(t, weirtest.New(t))
	list := "[" + strings.Repeat(`"a",`, 300_000) + `"a"]`
	s.expect(422, "POST /v1/work/claim", `{"worker":"w","types":`+list+`}`).mentions(t, "types", "too many items")
	s.expect(422, "PUT /v1/schedules/s", `{"cron":"@daily","tasks":`+list+`}`).mentions(t, "tasks", "too many items")
}

func TestClientsThatWaitLeaveRoomForClaims(t *testing.T) {
	t.Parallel()
	s := mount(t, weirtest.New(t), httpapi.MaxPolls(1))
	s.add("x", "")
	waited := make(chan reply)
	go func() {
		var got reply
		for got.status != 200 && t.Context().Err() == nil {
			got, _ = s.try(t.Context(), "GET /v1/tasks/x?waitMs=60000", "")
		}
		waited <- got
	}()
	eventually(t, "no more clients could wait", func() bool {
		got, err := s.try(t.Context(), "GET /v1/tasks/x?waitMs=1", "")
		return err == nil && got.status == 503
	})
	s.expect(200, "POST /v1/work/settle", s.claimOne("").ends("succeeded", ""))
	(<-waited).mentions(t, `"state":"succeeded"`)
}

// A client that got the task at once would ask again at once, for the whole grace time.
func TestAServerThatIsStoppingRefusesToWait(t *testing.T) {
	t.Parallel()
	s := mount(t, weirtest.New(t))
	s.add("waiting", "")
	s.add("ended", "")
	s.expect(200, "POST /v1/tasks/ended/cancel", "")
	s.stopNow()
	s.expect(503, "GET /v1/tasks/waiting?waitMs=60000", "").mentions(t, "stopping")
	s.expect(200, "GET /v1/tasks/waiting", "")
	s.expect(200, "GET /v1/tasks/ended?waitMs=60000", "")
}
