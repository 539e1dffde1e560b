package weir

import (
	"context"
	"time"

	"github.com/weirqueue/weir/internal/ledger"
)

// A Period is what happened, in all queues, in the five seconds from At.
type Period struct {
	At time.Time `json:"at"`
	Activity
}

// Timeline returns the periods of the last span, oldest first and with no gaps. Six hours are kept.
func (q *Queue) Timeline(ctx context.Context, span time.Duration) ([]Period, error) {
	last := q.ledger.Now().Truncate(ledger.FlowPeriod)
	periods := make([]Period, max(1, min(span, ledger.FlowRetention)/ledger.FlowPeriod))
	for i := range periods {
		periods[i].At = last.Add(-time.Duration(len(periods)-1-i) * ledger.FlowPeriod)
	}
	flows, err := q.ledger.Store.Flows(ctx, periods[0].At)
	for _, f := range flows {
		if !f.At.Before(periods[0].At) && !f.At.After(last) {
			periods[f.At.Sub(periods[0].At)/ledger.FlowPeriod].Add(f.FlowCounts)
		}
	}
	return periods, err
}
