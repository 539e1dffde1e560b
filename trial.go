package weir

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirqueue/weir/internal/bulk"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/pace"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// mostTried is the largest trial.
const mostTried = 1000

// TryFirst makes [Queue.ReplayAll] replay n of the tasks, and replay the others only once all of those have
// succeeded. The n are spread over the types, dependencies and causes of failure. A worker must be running.
// If one of them fails for good, or has not succeeded within wait, the error is a [*TrialError].
func TryFirst(n int, wait time.Duration) ReplayOption {
	return func(o *replayOptions) { o.trial = &trial{size: n, wait: wait} }
}

type trial struct {
	size int
	wait time.Duration
}

// A TrialError means that a replay with [TryFirst] stopped, because a task that it tried did not succeed.
type TrialError struct {
	Tried     int  // how many tasks were replayed; those that have not ended go on
	Succeeded int  // how many of them have succeeded
	Left      int  // how many tasks were not replayed
	Task      Task // one that has failed for good or, if none has, one that has not ended
}

func (e *TrialError) Error() string {
	what := fmt.Sprintf("is %s", e.Task.State)
	if !e.Task.State.Finished() {
		what = fmt.Sprintf("was still %s when the time was up", e.Task.State)
	}
	if why := cmp.Or(e.Task.Error, e.Task.Waiting); why != "" {
		what += ": " + why
	}
	var left string
	if e.Left > 0 {
		left = fmt.Sprintf(", and the other %d were not replayed", e.Left)
	}
	return fmt.Sprintf("the trial failed: %d of %d succeeded%s. Task %q %s", e.Succeeded, e.Tried, left, e.Task.ID, what)
}

// replayAfterTrial replays a sample of the selected tasks and then, if it succeeds, the rest.
func (q *Queue) replayAfterTrial(ctx context.Context, selected lookup.Selection, o replayOptions) (int, error) {
	switch {
	case o.trial.size < 1 || o.trial.size > mostTried:
		return 0, task.Invalidf("tryFirst", "must be from 1 to %d, not %d", mostTried, o.trial.size)
	case o.trial.wait <= 0:
		return 0, task.Invalidf("wait", "must be more than zero")
	}
	sample, err := bulk.TakeSample(selected, o.trial.size)
	if err != nil || sample.Total == 0 {
		return 0, err
	}
	if i := slices.IndexFunc(sample.Tasks, func(t *task.Task) bool { return t.Lane.Exclusive() }); i >= 0 {
		return 0, task.Invalidf("", "cannot try task %q first: no worker runs the tasks of weir map\n"+
			"Replay them without a trial and repeat the map, or select only other tasks. Nothing was replayed.", sample.Tasks[i].ID())
	}
	first := selected
	first.Pages = func(yield func([]*task.Task, error) bool) { yield(sample.Tasks, nil) }
	first.Audit.Detail = strings.TrimSpace(fmt.Sprintf("trying %d of %d first %s", len(sample.Tasks), sample.Total, first.Audit.Detail))
	tried, err := bulk.Replay(ctx, q.node, first, o.ReplayOptions)
	if err == nil {
		err = q.awaitTrial(ctx, task.Seqs(sample.Tasks), sample.Total-len(sample.Tasks), o.trial.wait)
	}
	if err != nil {
		return tried, err
	}
	rest := selected
	rest.Matches = func(t *task.Task) bool { return selected.Matches(t) && sample.StandsFor(t) } // the trial says nothing of later failures
	n, err := bulk.Replay(ctx, q.node, rest, o.ReplayOptions)
	return tried + n, err
}

// awaitTrial returns nil once all the tasks have succeeded.
func (q *Queue) awaitTrial(ctx context.Context, seqs []int64, left int, wait time.Duration) error {
	const slowest = 200 * time.Millisecond
	tried, end := len(seqs), time.Now().Add(wait)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, slowest) {
		tasks, err := q.node.Store.Tasks(ctx, seqs, store.Brief)
		if err != nil {
			return err
		}
		if len(tasks) < len(seqs) {
			return fmt.Errorf("a task of the trial was pruned, so the others were not replayed: %w", ErrNotFound)
		}
		tasks = slices.DeleteFunc(tasks, func(t *task.Task) bool { return t.State == Succeeded })
		seqs = task.Seqs(tasks)
		if len(seqs) == 0 {
			return nil
		}
		failed := slices.IndexFunc(tasks, func(t *task.Task) bool { return t.State.Finished() })
		if failed >= 0 || duration.Due(end, time.Now()) {
			culprit, err := q.Get(ctx, tasks[max(failed, 0)].ID())
			return cmp.Or[error](err, &TrialError{Tried: tried, Succeeded: tried - len(seqs), Left: left, Task: culprit})
		}
		if err := pace.Sleep(ctx, min(pause, time.Until(end))); err != nil {
			return err
		}
	}
}
