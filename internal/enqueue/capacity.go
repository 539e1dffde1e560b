package enqueue

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/weirqueue/weir/internal/activity"
	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// defaultMaxDepth is how many unfinished tasks a queue holds unless it is told otherwise.
const defaultMaxDepth = 10_000_000

// A queue with more than roomyMargin places left is counted only once every
// recountEvery, since other producers cannot fill that many in the time.
const (
	roomyMargin  = 1_000_000
	recountEvery = 2 * time.Second
)

// Bounds on the hint of when a full queue will have room, and the hint if it is not draining.
const (
	shortestHint = 100 * time.Millisecond
	longestHint  = time.Minute
	blindHint    = 5 * time.Second
)

// A capacity is what one queue will still take.
type capacity struct {
	left, limit int64
	wanted      int64
	retryAfter  time.Duration   // set if more is wanted than is left
	pressure    *guard.Pressure // set if its level refuses tasks
	now         time.Time
}

type capacities map[string]*capacity

func (all capacities) take(t *task.Task) error {
	q := all[t.Lane.Queue]
	limit := q.limit
	if t.Extras.Parent != "" {
		// A child is part of work that was accepted. Parents that filled the queue could otherwise never finish.
		limit = max(limit, defaultMaxDepth)
	} else if p := q.pressure; p != nil {
		if action, against := p.Against(int(t.Priority)); against {
			return pressedError(t.Lane.Queue, p, action, q.now)
		}
	}
	if q.limit-q.left >= limit {
		return &weirtype.FullError{Queue: t.Lane.Queue, Reason: fmt.Sprintf("its limit is %d unfinished tasks", limit), RetryAfter: q.retryAfter}
	}
	q.left--
	return nil
}

func pressedError(queue string, p *guard.Pressure, action guard.Action, now time.Time) error {
	e := &weirtype.FullError{Queue: queue, Reason: "it takes no tasks", Shed: action == guard.ShedLowPriority, RetryAfter: p.RetryAfter(now)}
	if e.Shed {
		e.Reason = fmt.Sprintf("it takes no tasks of priority below %d", p.ShedBelow)
	}
	e.Reason += fmt.Sprintf(" at the %s level: %s", p.Level, p.Reason)
	return e
}

func (all capacities) giveBack(t *task.Task) { all[t.Lane.Queue].left++ }

// tight reports whether any queue is so full that producers must take turns.
func (all capacities) tight() bool {
	for _, q := range all {
		if q.left <= roomyMargin {
			return true
		}
	}
	return false
}

// capacities finds the room in the requests' queues. If exact, it counts the tight ones afresh.
func (e *Enqueuer) capacities(ctx context.Context, tx store.QueueReader, requests []*request, exact bool) (_ capacities, err error) {
	found := capacities{}
	for _, req := range requests {
		for _, p := range req.tasks {
			queue := p.Task.Lane.Queue
			q := found[queue]
			if q == nil {
				if q, err = e.capacity(ctx, tx, queue, exact); err != nil {
					return nil, err
				}
				found[queue] = q
			}
			q.wanted++
		}
	}
	for queue, q := range found {
		if q.wanted > q.left {
			if q.retryAfter, err = e.timeToDrain(ctx, tx, queue, q.wanted-q.left); err != nil {
				return nil, err
			}
		}
	}
	return found, nil
}

func (e *Enqueuer) capacity(ctx context.Context, tx store.QueueReader, queue string, exact bool) (*capacity, error) {
	limit := cmp.Or(e.Shared().Queues[queue].MaxDepth, defaultMaxDepth)
	known := e.depths.get(queue)
	if time.Since(known.countedAt) > recountEvery && e.depths.tooManySingles() {
		if err := e.depths.countAll(ctx, tx); err != nil {
			return nil, err
		}
		known = e.depths.get(queue)
	}
	if time.Since(known.countedAt) > recountEvery || exact && limit-known.tasks <= roomyMargin {
		counts, err := lookup.Count(ctx, tx, task.Lane{Queue: queue})
		if err != nil {
			return nil, err
		}
		known = depth{tasks: counts.Unfinished(), countedAt: time.Now()}
		e.depths.set(queue, known)
	}
	q := &capacity{left: limit - known.tasks, limit: limit}
	if p := e.pressure.Last(queue); len(p.Actions) > 0 && !p.Observing {
		q.pressure, q.now = new(p), e.Now()
	}
	return q, nil
}

// timeToDrain is how long the queue takes to finish so many tasks, at its rate of the last minute.
func (e *Enqueuer) timeToDrain(ctx context.Context, tx store.QueueReader, queue string, tasks int64) (time.Duration, error) {
	known, now := e.depths.rates.Load(), e.Now()
	if known == nil || now.Sub(known.at).Abs() > time.Second { // refusing must stay cheap
		byQueue, err := activity.ReadRates(ctx, tx, now)
		if err != nil {
			return 0, err
		}
		known = &recentRates{at: now, byQueue: byQueue}
		e.depths.rates.Store(known)
	}
	drain := known.byQueue[queue].Drain
	if drain == 0 {
		return blindHint, nil
	}
	return max(shortestHint, time.Duration(min(float64(tasks)/drain, longestHint.Seconds())*float64(time.Second))), nil
}
