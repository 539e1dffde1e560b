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
