package httpapi_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/teststore"
	"github.com/weirqueue/weir/weirtest"
)

const clients = 64

var benchPayload = `{"text":"` + strings.Repeat("x", 89) + `"}` // 100 bytes

type poster func(path, body string) []byte

type tally struct {
	requests atomic.Int64
	took     time.Duration
}

func (t *tally) rate() float64 { return float64(t.requests.Load()) / t.took.Seconds() }

// load has the clients call do n times between them.
func (t *tally) load(b *testing.B, url string, n int, do func(poster)) {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
	defer client.CloseIdleConnections()
	var calls atomic.Int64
	post := func(path, body string) []byte {
		t.requests.Add(1)
		response, err := client.Post(url+path, "application/json", strings.NewReader(body))
		if err != nil {
			b.Error(err)
			return nil
		}
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		if err != nil || response.StatusCode >= 300 {
			b.Errorf("%s: %s, %v", path, answer, err)
		}
		return answer
	}
	var running sync.WaitGroup
	began := time.Now()
	for range clients {
		running.Go(func() {
			for calls.Add(1) <= int64(n) && !b.Failed() {
				do(post)
			}
		})
	}
	running.Wait()
	t.took += time.Since(began)
}

// compare runs the same clients against an empty handler and against the API, on each store.
func compare(b *testing.B, prepare func(*testing.B, *site), do func(poster), want weir.State) {
	for name, store := range map[string]func(testing.TB) teststore.Opener{"sqlite": teststore.SQLite, "postgres": teststore.Postgres} {
		b.Run(name, func(b *testing.B) {
			s := mount(b, weirtest.On(b, store(b)()))
			prepare(b, s)
			empty := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
			defer empty.Close()
			const turn = 5000 // they take turns, so that a busy machine slows both alike
			var ceiling, api tally
			for left := b.N; left > 0; left -= turn {
				ceiling.load(b, empty.URL, min(left, turn), do)
				api.load(b, s.url, min(left, turn), do)
			}
			counts, err := s.Counts(b.Context())
			check(b, err)
			equal(b, want.String(), counts[want], int64(b.N))
			b.ReportMetric(0, "ns/op") // it would include the empty handler's turns
			b.ReportMetric(api.rate(), "requests/s")
			b.ReportMetric(100*api.rate()/ceiling.rate(), "%-of-empty")
		})
	}
}

func BenchmarkEnqueue(b *testing.B) {
	body := `{"type":"job","payload":` + benchPayload + `}`
	compare(b, func(*testing.B, *site) {}, func(post poster) { post("/v1/tasks", body) }, weir.Queued)
}

// BenchmarkWork claims and settles one task at a time, which is the costliest way.
func BenchmarkWork(b *testing.B) {
	fill := func(b *testing.B, s *site) {
		_, err := s.EnqueueFrom(b.Context(), func(yield func(weir.Spec, error) bool) {
			for range b.N {
				if !yield(weir.Spec{Type: "job", Payload: []byte(benchPayload)}, nil) {
					return
				}
			}
		})
		check(b, err)
	}
	compare(b, fill, func(post poster) {
		_, rest, _ := bytes.Cut(post("/v1/work/claim", `{"worker":"w","types":["job"],"waitMs":10000}`), []byte(`"token":"`))
		token, _, _ := bytes.Cut(rest, []byte(`"`))
		post("/v1/work/settle", fmt.Sprintf(`{"token":"%s","outcome":"succeeded"}`, token))
	}, weir.Succeeded)
}
