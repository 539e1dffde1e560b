package dashboard

import (
	"time"

	"github.com/weirqueue/weir"
)

// A timeAxis runs from when a task was enqueued until it ended, or until now.
type timeAxis struct {
	start  time.Time
	length time.Duration
}

// A bar is a stretch of a [timeAxis], in percent.
type bar struct{ X, Width float64 }

func axisOf(t *weir.Task, now time.Time) timeAxis {
	if t.State.Finished() {
		now = t.EndedAt
	}
	return timeAxis{t.EnqueuedAt, max(now.Sub(t.EnqueuedAt), time.Microsecond)}
}

func (a timeAxis) bar(from, to time.Time) bar {
	const thinnest = 0.6
	place := func(at time.Time) float64 { return min(max(100*float64(at.Sub(a.start))/float64(a.length), 0), 100) }
	x := min(place(from), 100-thinnest)
	return bar{x, max(place(to)-x, thinnest)}
}
