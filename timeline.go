package weir

import (
	"context"
	"time"

	"github.com/weirqueue/weir/internal/activity"
)

// A Period is what happened, in all queues, in five seconds.
type Period struct {
	At time.Time `json:"at"` // its start
	Activity
}

// Timeline returns the periods of the last span, oldest first and without gaps. Six hours are kept.
func (q *Queue) Timeline(ctx context.Context, span time.Duration) ([]Period, error) {
	last := q.node.Now().Truncate(activity.Period)
	periods := make([]Period, max(1, min(span, activity.Retention)/activity.Period))
	for i := range periods {
		periods[i].At = last.Add(-time.Duration(len(periods)-1-i) * activity.Period)
	}
	buckets, err := q.node.Store.Activity(ctx, periods[0].At)
	for _, b := range buckets {
		if !b.At.Before(periods[0].At) && !b.At.After(last) {
			periods[b.At.Sub(periods[0].At)/activity.Period].Add(b.ActivityCounts)
		}
	}
	return periods, err
}
