// Package activity counts what happens in each queue over time, and works out rates from the counts.
package activity

import (
	"context"
	"time"

	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// Each bucket counts for one Period, and is kept for Retention.
const (
	Period    = 5 * time.Second
	Retention = 6 * time.Hour
)

// Bucket returns the counters in w for a queue and the start of a period.
func Bucket(w *store.Write, queue string, at time.Time) *store.ActivityCounts {
	const searched = 32 // the store adds up buckets that are alike, so a long search would gain nothing
	for i := len(w.Activity) - 1; i >= max(0, len(w.Activity)-searched); i-- {
		if f := &w.Activity[i]; f.Queue == queue && f.At.Equal(at) {
			return &f.ActivityCounts
		}
	}
	w.Activity = append(w.Activity, store.ActivityBucket{At: at, Queue: queue})
	return &w.Activity[len(w.Activity)-1].ActivityCounts
}

// CountChanges adds to w the counts for its Changes.
func CountChanges(w *store.Write, now time.Time) {
	period := now.Truncate(Period)
	for i := range w.Changes {
		c := &w.Changes[i]
		var counts store.ActivityCounts
		if c.Entry != nil && c.Entry.Outcome.Failure() {
			counts.Failed = 1
		}
		switch from, to := c.Task.State, c.To.State; {
		case from.Finished() && !to.Finished():
			counts.Arrived = 1
		case from.Finished():
		case to == task.Succeeded:
			counts.Succeeded = 1
		case to == task.DeadLettered:
			counts.DeadLettered = 1
		case to == task.Cancelled:
			counts.Cancelled = 1
		}
		if counts != (store.ActivityCounts{}) {
			Bucket(w, c.Task.Lane.Queue, period).Add(counts)
		}
	}
}

// Rates describe a queue over the last minute.
type Rates struct {
	Arrival, Drain float64 // tasks a second
	Errors         float64 // the share of attempts that failed
	Attempts       int64
	Refused, Shed  int64 // ever

	// shrinking leaves out a burst of arrivals that is over, as that says nothing of the time to come.
	shrinking float64
}

// TimeToEmpty is how long depth tasks will take, if the queue is shrinking.
func (r Rates) TimeToEmpty(depth int64) (time.Duration, bool) {
	if depth == 0 {
		return 0, true
	}
	return time.Duration(float64(depth) / r.shrinking * float64(time.Second)), r.shrinking > 0
}

// ReadRates returns the rates of each queue that was active in the last minute, or has ever refused a task.
func ReadRates(ctx context.Context, tx store.QueueReader, now time.Time) (map[string]Rates, error) {
	buckets, err := tx.Activity(ctx, now.Add(-time.Minute).Truncate(Period))
	byQueue := map[string][]store.ActivityBucket{}
	for _, f := range buckets {
		if duration.Ahead(f.At, now) == 0 {
			byQueue[f.Queue] = append(byQueue[f.Queue], f)
		}
	}
	rates := make(map[string]Rates, len(byQueue))
	for queue, buckets := range byQueue {
		rates[queue] = ratesOf(buckets, now)
	}
	return rates, err
}

func ratesOf(buckets []store.ActivityBucket, now time.Time) (r Rates) {
	if buckets[0].At.IsZero() {
		r.Refused, r.Shed, buckets = buckets[0].Refused, buckets[0].Shed, buckets[1:]
	}
	var sum store.ActivityCounts
	var drainingSince time.Time
	var stillArriving int64
	for _, f := range buckets {
		sum.Add(f.ActivityCounts)
		if !drainingSince.IsZero() {
			stillArriving += f.Arrived
		} else if f.Finished() > 0 {
			drainingSince = f.At
		}
	}
	perSecond := func(n int64, since time.Time) float64 { return float64(n) / max(now.Sub(since).Seconds(), 1) }
	if len(buckets) > 0 {
		r.Arrival = perSecond(sum.Arrived, buckets[0].At)
	}
	if !drainingSince.IsZero() {
		r.Drain = perSecond(sum.Finished(), drainingSince)
		r.shrinking = r.Drain - perSecond(stillArriving, drainingSince.Add(Period))
	}
	r.Attempts = sum.Succeeded + sum.Failed
	if r.Attempts > 0 {
		r.Errors = float64(sum.Failed) / float64(r.Attempts)
	}
	return r
}
