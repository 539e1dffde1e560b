package batch

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// A StaleError says that a batch was interrupted too long ago to be resumed unasked.
type StaleError struct {
	ID     string
	Counts task.Counts
	Idle   time.Duration
}

func (e *StaleError) Error() string {
	return fmt.Sprintf("batch %s was interrupted %s ago, with %d of its %d tasks unfinished",
		e.ID, duration.Rough(e.Idle), e.Counts.Unfinished(), e.Counts.Total())
}

// idleFor is how long ago something last happened to the generation's tasks. It stops looking at a time below limit.
func idleFor(ctx context.Context, node *node.Node, g *generation, limit time.Duration) (time.Duration, error) {
	var last time.Time
	for batch := range g.lanes {
		for page, err := range lookup.Pages(ctx, node.Store, store.Query{Lane: task.Lane{Batch: batch}, Newest: true}) {
			if err == nil {
				last, err = lastActive(ctx, node, page, last)
			}
			if idle := node.Now().Sub(last); err != nil || idle < limit {
				return idle, err
			}
		}
	}
	return node.Now().Sub(last), nil
}

// lastActive is when something last happened to the tasks. A due time counts, as waiting for it is no interruption.
func lastActive(ctx context.Context, node *node.Node, tasks []*task.Task, last time.Time) (time.Time, error) {
	now := node.Now()
	happened := func(at time.Time) { // a time that a wrong clock put far in the future is as doubtful as one far in the past
		last = duration.Later(last, now.Add(-now.Sub(at).Abs()))
	}
	var tried []int64
	for _, t := range tasks {
		last = slices.MaxFunc([]time.Time{last, t.Extras.RunAt, t.Due}, time.Time.Compare)
		for _, at := range []time.Time{t.EnqueuedAt, t.RunState.ReplayedAt, t.StartedAt, t.EndedAt} {
			happened(at)
		}
		if t.RunState.Entries > 0 && !t.State.Finished() {
			tried = append(tried, t.Seq)
		}
	}
	if len(tried) == 0 {
		return last, nil
	}
	histories, err := node.Store.History(ctx, tried)
	for _, history := range histories {
		for i := range history {
			happened(history[i].EndedAt)
		}
	}
	return last, err
}

// unlessStale refuses a generation that has been idle for too long. If it has nothing left to run, it is simply over.
func (b *Batch) unlessStale(ctx context.Context, g *generation) (*generation, error) {
	limit := b.options.ResumeWithin
	if g == nil || g.live || limit == 0 {
		return g, nil
	}
	idle, err := idleFor(ctx, b.node, g, limit)
	switch {
	case err != nil || idle < limit:
		return g, err
	case g.counts.Unfinished() == 0 || g.stranded:
		return nil, nil
	}
	return nil, &StaleError{ID: slices.Max(slices.Collect(maps.Keys(g.lanes))), Counts: g.counts, Idle: idle}
}
