package weir_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/sqlite"
)

// scratchQueue returns a queue on a store that done removes.
func scratchQueue(options ...weir.Option) (q *weir.Queue, done func()) {
	dir, err := os.MkdirTemp("", "weir")
	if err != nil {
		log.Fatal(err)
	}
	store, err := sqlite.Open(context.Background(), filepath.Join(dir, "weir.db"))
	if err != nil {
		log.Fatal(err)
	}
	return weir.New(store, options...), func() {
		store.Close()
		os.RemoveAll(dir)
	}
}

// After three failures the breaker opens, and the other tasks wait without spending an attempt.
func ExampleWithDependency() {
	ctx := context.Background()
	q, done := scratchQueue(weir.WithWorkers(1), weir.WithDependency("smtp", weir.Protection{
		Breaker: weir.BreakerPolicy{FailureThreshold: 3, ResetTimeout: time.Hour},
	}))
	defer done()

	send := weir.Define[int]("email.send", weir.Uses("smtp"))
	send.Handle(q, func(context.Context, int) error { return errors.New("connection refused") })
	if _, err := send.EnqueueMany(ctx, q, make([]int, 100)); err != nil {
		fmt.Println(err)
	}
	if _, err := q.Drain(ctx, weir.MaxWait(time.Minute)); err != nil {
		fmt.Println(err)
	}

	smtp, err := q.Dependency(ctx, "smtp")
	fmt.Println(smtp.State, "after", smtp.Calls, "calls;", smtp.Counts.Unfinished(), "tasks wait", err)
	// Output: open after 3 calls; 100 tasks wait <nil>
}

// On a request path, a refusal is the cue to fall back.
func ExampleCall() {
	q, done := scratchQueue(weir.WithDependency("prices", weir.Protection{Breaker: weir.BreakerPolicy{FailureThreshold: 1}}))
	defer done()
	ctx := q.Context(context.Background())

	for range 2 {
		_, err := weir.Call(ctx, "prices", func(context.Context) (int, error) { return 0, errors.New("no answer") })
		if refused, ok := errors.AsType[*weir.CallRefusedError](err); ok {
			fmt.Println("using the cached price; refused by the", refused.Control)
		} else if err != nil {
			fmt.Println("failed:", err)
		}
	}
	// Output:
	// failed: no answer
	// using the cached price; refused by the breaker
}

// Whichever instance is tried first, the request ends at the one that works.
func ExampleQueue_Transport() {
	q, done := scratchQueue()
	defer done()
	sick := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer sick.Close()
	well := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer well.Close()

	client := &http.Client{Transport: q.Transport("search", nil, weir.Endpoints(sick.URL, well.URL))}
	resp, err := client.Get(sick.URL + "/find?q=weir")
	if err != nil {
		fmt.Println(err)
		return
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status, weir.CheckResponse(resp))
	// Output: 200 OK <nil>
}
