package weir_test

import (
	"bytes"
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/weirtest"
)

func TestAHeldQueueHasNoTimeToEmpty(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		record(q, func(_ context.Context, id string) error { return map[string]error{"retrying": errBroken}[id] })
		add(t, q, "done")
		add(t, q, "retrying", weir.Uses("api"), weir.Backoff(weir.BackoffPolicy{Base: time.Hour, Cap: time.Hour}))
		q.DrainAll(weir.MaxWait(0))
		shrinks := func() bool {
			status, err := q.Status(t.Context())
			check(t, err)
			return status.Queues[0].TimeToEmptyMs != nil
		}
		equal(t, "shrinks with no worker", shrinks(), false)
		running(t, q)
		eventually(t, "it shrank", shrinks)
		check(t, q.MarkDown(t.Context(), "api", "", 0))
		equal(t, "shrinks while its dependency is down", shrinks(), false)
		check(t, q.MarkUp(t.Context(), "api"))
		equal(t, "shrinks afterwards", shrinks(), true)
		check(t, q.Pause(t.Context(), "default"))
		equal(t, "shrinks while paused", shrinks(), false)
	})
}

func TestTheLogNamesADependencysStateAsStatusDoes(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	q := weirtest.New(t, weir.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	check(t, q.MarkDown(t.Context(), "api", "", 0))
	check(t, q.MarkUp(t.Context(), "api"))
	mentions(t, log.String(), `"dependency `+string(weir.DependencyMarkedDown), `"dependency `+string(weir.DependencyHealthy))
}
