package ledger

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// DefaultMaxDepth is how many unfinished tasks a queue holds unless it is told otherwise.
const DefaultMaxDepth = 10_000_000

// A queue with more than roomyMargin places left is counted only once every
// recountEvery, since other producers cannot fill that many in the time.
const (
	roomyMargin  = 1_000_000
	recountEvery = 2 * time.Second
)

// A room is what one queue will still take.
type room struct {
	left, limit int64
}

type rooms map[string]*room

func (r rooms) take(t *task.Task) error {
	q := r[t.Lane.Queue]
	if q.left <= 0 {
		return &FullError{Queue: t.Lane.Queue, Reason: fmt.Sprintf("its limit is %d unfinished tasks", q.limit), RetryAfter: time.Second}
	}
	q.left--
	return nil
}

func (r rooms) giveBack(t *task.Task) { r[t.Lane.Queue].left++ }

// tight reports whether any queue is so full that producers must take turns.
func (r rooms) tight() bool {
	for _, q := range r {
		if q.left <= roomyMargin {
			return true
		}
	}
	return false
}

// depths remembers how deep each queue was when it was last counted.
type depths struct {
	mu      sync.Mutex
	byQueue map[string]depth
}

type depth struct {
	tasks     int64
	countedAt time.Time
}

func (d *depths) get(queue string) depth {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.byQueue[queue]
}

func (d *depths) set(queue string, to depth) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byQueue == nil {
		d.byQueue = map[string]depth{}
	}
	d.byQueue[queue] = to
}

func (d *depths) added(flows []store.Flow) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, f := range flows {
		if known, ok := d.byQueue[f.Queue]; ok {
			known.tasks += f.Arrived
			d.byQueue[f.Queue] = known
		}
	}
}

// rooms finds the room in the orders' queues. If exact, it counts the tight ones afresh.
func (l *Ledger) rooms(ctx context.Context, tx store.Tx, orders []*order, exact bool) (rooms, error) {
	found := rooms{}
	for _, o := range orders {
		for _, d := range o.drafts {
			queue := d.task.Lane.Queue
			if found[queue] != nil {
				continue
			}
			limit := cmp.Or(l.Settings.Queues[queue].MaxDepth, DefaultMaxDepth)
			known := l.depths.get(queue)
			if time.Since(known.countedAt) > recountEvery || exact && limit-known.tasks <= roomyMargin {
				counts, err := Count(ctx, tx, task.Lane{Queue: queue})
				if err != nil {
					return nil, err
				}
				known = depth{tasks: counts.Unfinished(), countedAt: time.Now()}
				l.depths.set(queue, known)
			}
			found[queue] = &room{left: limit - known.tasks, limit: limit}
		}
	}
	return found, nil
}

// Count adds up the lanes that match a pattern.
func Count(ctx context.Context, tx store.Tx, pattern task.Lane) (task.Counts, error) {
	var counts task.Counts
	lanes, err := tx.Census(ctx, store.CensusQuery{Lane: pattern})
	for _, lane := range lanes {
		counts.Add(lane.Counts)
	}
	return counts, err
}
