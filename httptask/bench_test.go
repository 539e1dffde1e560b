package httptask_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/httptask"
	"github.com/weirqueue/weir/weirtest"
)

// BenchmarkCalls sets http tasks, with default protection, beside a bare loop of the same calls.
func BenchmarkCalls(b *testing.B) {
	const slots = 64
	body := `{"text":"` + strings.Repeat("x", 90) + `"}`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }))
	defer server.Close()

	b.Run("bare", func(b *testing.B) {
		client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: slots}}
		var next atomic.Int64
		var loops sync.WaitGroup
		for range slots {
			loops.Go(func() {
				for next.Add(1) <= int64(b.N) {
					resp, err := client.Post(server.URL, "application/json", strings.NewReader(body))
					if err != nil {
						b.Error(err)
						return
					}
					_, _ = io.Copy(io.Discard, resp.Body)
					resp.Body.Close()
				}
			})
		}
		loops.Wait()
	})
	b.Run("tasks", func(b *testing.B) {
		q := weirtest.New(b, weir.WithWorkers(slots))
		q.Handle(httptask.Type, httptask.Handler())
		if _, err := call.EnqueueMany(b.Context(), q.Queue, slices.Repeat([]httptask.Payload{{URL: server.URL, Body: []byte(body)}}, b.N)); err != nil {
			b.Fatal(err)
		}
		b.ResetTimer()
		if got := q.DrainAll().Counts[weir.Succeeded]; got != int64(b.N) {
			b.Fatalf("%d of %d succeeded", got, b.N)
		}
	})
}
