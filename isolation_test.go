package weir_test

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/bulk"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/remote"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/testing/teststore"
	"github.com/weirqueue/weir/weirtest"
)

func TestTheLastAttemptAfterACrashRunsAlone(t *testing.T) {
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		q := weirtest.On(t, open())
		for _, id := range []string{"last 1", "last 2", "last 3"} {
			add(t, q, id, weir.MaxRetries(1))
		}
		claimAll(t, open())()
		_, err := note.EnqueueMany(t.Context(), q.Queue, make([]string, 30))
		check(t, err)
		var busy, starts atomic.Int64
		record(q, func(ctx context.Context, text string) error {
			beside, started := busy.Add(1)-1, starts.Add(1)
			defer busy.Add(-1)
			counts, err := q.Counts(ctx)
			if text != "" && (beside > 0 || counts[weir.Running] > 1 || starts.Load() != started) {
				t.Errorf("%s did not run alone", text)
			}
			return err
		})
		equal(t, "succeeded", q.DrainAll().Counts[weir.Succeeded], 33)
		equal(t, "a history", outcomes(q.Task("last 1")), []string{"crashed", "succeeded"})
	})
}

func TestALongTaskDoesNotKeepTheWorkerPaused(t *testing.T) {
	t.Parallel()
	open := teststore.SQLite(t)
	q := weirtest.On(t, open())
	release := make(chan struct{})
	record(q, func(_ context.Context, text string) error {
		if text == "long" {
			<-release
		}
		return nil
	})
	add(t, q, "long")
	running(t, q)
	reaches(t, q, "long", weir.Running)
	check(t, q.Pause(t.Context(), "default"))
	add(t, q, "last", weir.MaxRetries(1))
	claimAll(t, open())()
	reaches(t, q, "last", weir.Queued)
	check(t, q.Resume(t.Context(), "default"))
	eventually(t, "the worker paused", func() bool {
		status, err := q.Status(t.Context())
		check(t, err)
		return len(status.Workers) == 1 && status.Workers[0].Isolating
	})
	add(t, q, "other")
	mentions(t, q.Task("other").Waiting, "last attempt alone")

	q.Advance(time.Minute)
	reaches(t, q, "other", weir.Succeeded)
	equal(t, "attempts beside the long task", outcomes(q.Task("last")), []string{"crashed"})
	close(release)
	reaches(t, q, "last", weir.Succeeded)
}

// namedStore notes the name under which a worker joins.
type namedStore struct {
	weir.Store
	name atomic.Pointer[string]
}

func (s *namedStore) Join(ctx context.Context, name string, report []byte) (store.Session, error) {
	s.name.Store(&name)
	return s.Store.Join(ctx, name, report)
}

func TestRemoteTasksAreNotSuspectedOfKillingTheServer(t *testing.T) {
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		s := &namedStore{Store: open()}
		q := weirtest.On(t, s)
		_, err := note.EnqueueMany(t.Context(), q.Queue, make([]string, 8))
		check(t, err)
		broker := remote.New(q.Queue)
		for range 3 {
			leases, err := broker.Claim(t.Context(), remote.Claim{Worker: "w", Types: []string{"note"}, Max: 8, Wait: time.Minute, Lease: time.Minute})
			check(t, err)
			equal(t, "tasks handed out at once", len(leases), 8)
			// Another process takes the server for dead.
			recoverWorker(t, open(), *s.name.Load())
			for _, l := range leases {
				broker.Settle(t.Context(), remote.Settlement{Token: l.Token})
			}
		}
		check(t, broker.Shutdown(t.Context()))
		mentions(t, q.Tasks(weir.Filter{})[0].Error, "after the server stopped")
	})
}

func TestStatusSaysThatSuspectsWaitForEachOther(t *testing.T) {
	t.Parallel()
	open := teststore.SQLite(t)
	q := weirtest.On(t, open())
	_, err := note.EnqueueMany(t.Context(), q.Queue, make([]string, 3))
	check(t, err)
	for range 2 {
		claimAll(t, open())()
		_, err := q.Recover(t.Context())
		check(t, err)
	}
	release := make(chan struct{})
	defer close(release)
	record(q, func(context.Context, string) error { <-release; return nil })
	running(t, q)
	eventually(t, "status gave the reason", func() bool {
		status, err := q.Status(t.Context())
		check(t, err)
		return len(status.Waiting) == 1 && status.Waiting[0].Tasks == 2 && strings.Contains(status.Waiting[0].Reason, "crashed")
	})
}

// firstStarted drains until a note starts, and returns its text.
func firstStarted(t *testing.T, q *weirtest.Queue) string {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	started := record(q, func(context.Context, string) error { stop(); return nil })
	_, err := q.Drain(ctx)
	check(t, err)
	return started.read()[0]
}

func TestPriorityHoldsWhenManyTasksFallDueTogether(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		due := weir.RunAt(q.Now().Add(time.Hour))
		_, err := note.EnqueueMany(t.Context(), q.Queue, make([]string, 3*store.PromoteLimit), due)
		check(t, err)
		add(t, q, "urgent", due, weir.Priority(100))
		equal(t, "the first to start", firstStarted(t, q), "urgent")
	}, weir.WithWorkers(1))
}

func TestPriorityHoldsWhenManyTasksAreUnblockedTogether(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		handleAudits(q)
		_, err := audit.Enqueue(t.Context(), q.Queue, "", weir.ID("parent"))
		check(t, err)
		_, err = note.EnqueueMany(t.Context(), q.Queue, make([]string, 3000), weir.After("parent"))
		check(t, err)
		add(t, q, "urgent", weir.After("parent"), weir.Priority(100))
		equal(t, "the first to start", firstStarted(t, q), "urgent")
	}, weir.WithWorkers(1))
}

// recoverWorker ends a worker's attempts as another process would if it had died.
func recoverWorker(t *testing.T, s weir.Store, name string) {
	t.Helper()
	nd := node.New(s, node.Settings{Log: slog.New(slog.DiscardHandler)})
	_, err := bulk.Recover(t.Context(), nd, name, func(*task.Task) task.Next { return task.RetryNow })
	check(t, err)
}
