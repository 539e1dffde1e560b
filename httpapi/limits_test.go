package httpapi_test

import (
	"strings"
	"testing"

	"github.com/weirqueue/weir/weirtest"
)

func TestALongListIsRefusedUndecoded(t *testing.T) {
	t.Parallel()
	s := mount(t, weirtest.New(t))
	list := "[" + strings.Repeat(`"a",`, 300_000) + `"a"]`
	s.expect(422, "POST /v1/work/claim", `{"worker":"w","types":`+list+`}`).mentions(t, "types", "too many items")
	s.expect(422, "PUT /v1/schedules/s", `{"cron":"@daily","tasks":`+list+`}`).mentions(t, "tasks", "too many items")
}
