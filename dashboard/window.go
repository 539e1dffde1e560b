package dashboard

import (
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/duration"
)

// slots is how many values a chart has for each series.
const slots = 60

// A window is the span of time that a page's charts show.
type window struct {
	Spans []duration.Value // those on offer
	Span  duration.Value
	now   time.Time
}

// windowOf offers the spans up to longest, and picks the one that v asks for.
func windowOf(v *view, longest time.Duration) window {
	w := window{Span: duration.Value(15 * time.Minute), now: v.Status.At}
	for _, span := range []time.Duration{5 * time.Minute, 15 * time.Minute, time.Hour, 6 * time.Hour} {
		if span <= longest {
			w.Spans = append(w.Spans, duration.Value(span))
		}
	}
	if i := slices.IndexFunc(w.Spans, func(s duration.Value) bool { return s.String() == v.Query.Get("span") }); i >= 0 {
		w.Span = w.Spans[i]
	}
	return w
}

func (w window) width() time.Duration { return time.Duration(w.Span) / slots }

// start is when slot i begins. Slots are aligned to the clock, so a refresh does not move past values.
func (w window) start(i int) time.Time {
	return w.now.Truncate(w.width()).Add(time.Duration(i+1-slots) * w.width())
}

// slot is the one that holds t, if any does.
func (w window) slot(t time.Time) (int, bool) {
	if t.Before(w.start(0)) {
		return 0, false
	}
	return min(int(t.Sub(w.start(0))/w.width()), slots-1), true
}

// seconds is how much of slot i has passed.
func (w window) seconds(i int) float64 {
	return max(min(w.width(), w.now.Sub(w.start(i))).Seconds(), 1)
}
