package enqueue

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirqueue/weir/internal/activity"
	"github.com/weirqueue/weir/internal/store"
)

// depthsKept bounds the queues that are remembered. One that is forgotten is counted again.
const depthsKept = 1 << 16

// mostSingleCounts is how many queues are counted one by one in each recountEvery. After that
// all are counted at once, as counting one queue may already read every lane.
const mostSingleCounts = 8

// depths remembers how deep each queue was when it was last counted.
type depths struct {
	mu      sync.Mutex
	byQueue map[string]depth
	rates   atomic.Pointer[recentRates]

	allCountedAt time.Time // a queue that byQueue lacks was empty then
	singleCounts int
	singlesSince time.Time
}

type recentRates struct {
	at      time.Time
	byQueue map[string]activity.Rates
}

type depth struct {
	tasks     int64
	countedAt time.Time
}

func (d *depths) get(queue string) depth {
	d.mu.Lock()
	defer d.mu.Unlock()
	known, ok := d.byQueue[queue]
	if !ok && time.Since(d.allCountedAt) <= recountEvery {
		known.countedAt = d.allCountedAt
		d.byQueue[queue] = known
	}
	return known
}

// tooManySingles notes that a queue is to be counted, and reports whether all should be.
func (d *depths) tooManySingles() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.singlesSince) > recountEvery {
		d.singleCounts, d.singlesSince = 0, time.Now()
	}
	d.singleCounts++
	return d.singleCounts > mostSingleCounts
}

func (d *depths) countAll(ctx context.Context, tx store.QueueReader) error {
	lanes, err := tx.LaneCounts(ctx, store.LaneQuery{})
	if err != nil {
		return err
	}
	byQueue, now := map[string]depth{}, time.Now()
	for _, l := range lanes {
		byQueue[l.Lane.Queue] = depth{tasks: byQueue[l.Lane.Queue].tasks + l.Counts.Unfinished(), countedAt: now}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.byQueue, d.allCountedAt = byQueue, now
	return nil
}

func (d *depths) set(queue string, to depth) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byQueue == nil || len(d.byQueue) >= depthsKept && time.Since(d.allCountedAt) > recountEvery {
		d.byQueue = map[string]depth{}
	}
	d.byQueue[queue] = to
}

func (d *depths) added(buckets []store.ActivityBucket) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, bucket := range buckets {
		if known, ok := d.byQueue[bucket.Queue]; ok {
			known.tasks += bucket.Arrived
			d.byQueue[bucket.Queue] = known
		}
	}
}
