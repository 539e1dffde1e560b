package weir_test

import (
	"bytes"
	"context"
	"encoding/json"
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

// pauseTenant has the dependency "api" ask the tenant "shop" to wait, while that has n more tasks.
func pauseTenant(t *testing.T, q *weirtest.Queue, n int) {
	t.Helper()
	record(q, func(_ context.Context, id string) error {
		if id == "done" {
			return nil
		}
		return weir.RetryAfter(time.Hour, errBroken)
	})
	add(t, q, "done")
	add(t, q, "refused", weir.Uses("api"), weir.Tenant("shop"))
	q.DrainAll(weir.MaxWait(0))
	addNumbered(t, q, n, weir.Uses("api"), weir.Tenant("shop"), weir.Delay(time.Hour))
}

func TestAQueueWithAHeldTenantHasNoTimeToEmpty(t *testing.T) {
	t.Parallel()
	q := weirtest.New(t)
	pauseTenant(t, q, 1)
	add(t, q, "held", weir.Uses("api"), weir.Tenant("shop"))
	running(t, q)
	var status weir.Status
	eventually(t, "a worker was listed", func() bool {
		var err error
		status, err = q.Status(t.Context())
		return err == nil && len(status.Workers) > 0
	})
	equal(t, "time to empty", status.Queues[0].TimeToEmptyMs, nil)
}

func TestTheExampleOfScheduledTasksIsNotAHeldOne(t *testing.T) {
	t.Parallel()
	q := weirtest.New(t)
	pauseTenant(t, q, 3)
	q.Handle("order", func(ctx context.Context, _ *weir.Job) (json.RawMessage, error) {
		return weir.Await[json.RawMessage](ctx, "approved", 72*time.Hour)
	})
	_, err := q.Enqueue(t.Context(), weir.Spec{Type: "order"})
	check(t, err)
	q.DrainAll(weir.MaxWait(0))
	status, err := q.Status(t.Context())
	check(t, err)
	mentions(t, status.Waiting[1].Reason, `waiting for the signal "approved"`)
}
