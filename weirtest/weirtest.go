// Package weirtest helps to test handlers and the code that enqueues tasks,
// on a real store and without sleeping.
package weirtest

import (
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/private"
	"github.com/weirqueue/weir/internal/scheduler"
	"github.com/weirqueue/weir/sqlite"
)

// A Queue is a [weir.Queue] on a scratch store whose clock can jump. A drain
// that has nothing to do but wait moves the clock on instead, so delays,
// backoff and outages pass at once. Timeouts still take real time.
type Queue struct {
	*weir.Queue
	t       testing.TB
	store   *clockStore
	watched atomic.Pointer[attempt]
}

// New returns a queue that is gone when the test ends.
func New(t testing.TB, options ...weir.Option) *Queue {
	t.Helper()
	s, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "weir.db"))
	if err != nil {
		t.Fatalf("weirtest: %v", err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Errorf("weirtest: %v", err)
		}
	})
	return On(t, s, options...)
}

// On is [New] for a store of the caller's.
func On(t testing.TB, s weir.Store, options ...weir.Option) *Queue {
	t.Helper()
	if err := weir.CheckOptions(options...); err != nil {
		t.Fatalf("weirtest: %v", err)
	}
	q := &Queue{t: t, store: &clockStore{Store: s}}
	q.Queue = weir.New(q.store, append([]weir.Option{weir.WithMiddleware(q.watch)}, options...)...)
	return q
}

func (q *Queue) check(err error) {
	if err != nil {
		q.t.Helper()
		q.t.Fatalf("weirtest: %v", err)
	}
}

// Now is the time by the queue's clock.
func (q *Queue) Now() time.Time { return q.store.Now() }

// Advance moves the queue's clock on by d. The next drain runs the ticks of schedules that have passed.
func (q *Queue) Advance(d time.Duration) {
	q.t.Helper()
	q.storeSchedules()
	q.store.SkipTo(q.Now().Add(d))
}

// storeSchedules does what a worker does when it starts. A schedule has no ticks before that.
func (q *Queue) storeSchedules() {
	q.t.Helper()
	node := private.Of(q.Queue).Node
	for _, declared := range node.Latest().Schedules {
		q.check(node.FollowShared(q.t.Context()))
		q.check(scheduler.Declare(q.t.Context(), node, declared))
	}
}

// DrainAll works tasks until nothing is left, through any delay and backoff.
// With [weir.MaxWait] it leaves those that are due later than that.
func (q *Queue) DrainAll(options ...weir.RunOption) weir.Summary {
	q.t.Helper()
	summary, err := q.Drain(q.t.Context(), options...)
	q.check(err)
	return summary
}

// Task returns the task with an id.
func (q *Queue) Task(id string) weir.Task {
	q.t.Helper()
	task, err := q.Get(q.t.Context(), id)
	q.check(err)
	return task
}

// Tasks returns the tasks that f selects.
func (q *Queue) Tasks(f weir.Filter) []weir.Task {
	q.t.Helper()
	var tasks []weir.Task
	for task, err := range q.List(q.t.Context(), f) {
		q.check(err)
		tasks = append(tasks, task)
	}
	return tasks
}

// Run enqueues one task, drains the queue, and returns the task as it ended, with its history.
// For a [weir.Func], pass its field Definition.
func Run[T any](q *Queue, definition *weir.Definition[T], payload T, options ...weir.TaskOption) weir.Task {
	q.t.Helper()
	receipt, err := definition.Enqueue(q.t.Context(), q.Queue, payload, options...)
	q.check(err)
	q.DrainAll()
	return q.Task(receipt.ID)
}

// A clockStore is a store whose clock runs ahead of the real one.
type clockStore struct {
	weir.Store
	mu    sync.Mutex
	ahead time.Duration
}

func (s *clockStore) Now() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.Store.Now().Add(s.ahead)
}

func (s *clockStore) SkipTo(t time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A microsecond more, as that is what the queue rounds its time down to.
	s.ahead = max(s.ahead, t.Sub(s.Store.Now())+time.Microsecond)
}
