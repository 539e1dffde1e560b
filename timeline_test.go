package weir_test

import (
	"testing"
	"time"

	"github.com/weirqueue/weir/weirtest"
)

func TestTheTimelineHasNoGaps(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		add(t, q, "a")
		periods, err := q.Timeline(t.Context(), time.Minute)
		check(t, err)
		var arrived int64
		for i, p := range periods {
			equal(t, "the start", p.At.Sub(periods[0].At), time.Duration(i)*5*time.Second)
			arrived += p.Arrived
		}
		equal(t, "periods", len(periods), 12)
		equal(t, "arrived", arrived, 1)
	})
}
