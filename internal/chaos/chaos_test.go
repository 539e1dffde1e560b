package chaos

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/weirtest"
)

// outcomes works tasks under chaos, and returns each one's history as text.
func outcomes(t *testing.T, seed uint64, maxRetries int) map[string]string {
	const tasks = 200
	q := weirtest.New(t, weir.WithWorkers(tasks), weir.WithMiddleware(Middleware(seed)))
	work := weir.Define[int]("work", weir.MaxRetries(maxRetries))
	var mu sync.Mutex
	runs := map[string]int{}
	work.Handle(q.Queue, func(ctx context.Context, _ int) error {
		mu.Lock()
		defer mu.Unlock()
		runs[weir.JobFrom(ctx).ID()]++
		return nil
	})
	for i := range tasks {
		if _, err := work.Enqueue(t.Context(), q.Queue, i, weir.ID(fmt.Sprint(i))); err != nil {
			t.Fatal(err)
		}
	}
	q.DrainAll()
	histories := map[string]string{}
	for i := range tasks {
		task := q.Task(fmt.Sprint(i))
		if task.State != weir.Succeeded || runs[task.ID] != 1 {
			t.Errorf("task %s is %s after %d real runs", task.ID, task.State, runs[task.ID])
		}
		for _, entry := range task.History {
			histories[task.ID] += fmt.Sprintf("%s (%s) ", entry.Outcome, entry.Error)
		}
	}
	return histories
}

func TestFaultsFollowTheSeed(t *testing.T) {
	t.Parallel()
	first := outcomes(t, 1, 3)
	for _, want := range []string{"crashed (chaos: injected", "timed-out (chaos: injected", "failed (chaos: injected"} {
		if !strings.Contains(fmt.Sprint(first), want) {
			t.Errorf("no history has %q", want)
		}
	}
	if !maps.Equal(first, outcomes(t, 1, 3)) {
		t.Error("the same seed gave other faults")
	}
	if maps.Equal(first, outcomes(t, 2, 3)) {
		t.Error("another seed gave the same faults")
	}
}

func TestTheLastAttemptIsSpared(t *testing.T) {
	t.Parallel()
	if got := fmt.Sprint(outcomes(t, 1, 0)); strings.Contains(got, "chaos") {
		t.Errorf("histories: %s", got)
	}
}
