package drill

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/duration"
)

// A callLog is the calls that a mock received.
type callLog struct {
	calls   []call
	timeout time.Duration
	downAt  time.Duration // when a dependency was first called down; zero for never
}

func (l callLog) where(keep func(call) bool) callLog {
	l.calls = slices.DeleteFunc(slices.Clone(l.calls), func(c call) bool { return !keep(c) })
	return l
}

func (l callLog) between(from, to time.Duration) callLog {
	return l.where(func(c call) bool { return c.at >= from && c.at < to })
}

func (l callLog) good() callLog {
	return l.where(func(c call) bool { return c.status == http.StatusOK && c.latency < l.timeout })
}

// A measure is the figure by which a run is judged, and the target that it should meet.
type measure struct {
	name, target string
	of           func(callLog) (figure string, met bool)
}

func percent(n, of int) string { return fmt.Sprintf("%.0f%%", 100*float64(n)/float64(max(of, 1))) }

func fewCalls(name string, from, to time.Duration, most int) measure {
	return measure{name, fmt.Sprint("≤ ", most), func(l callLog) (string, bool) {
		n := len(l.between(from, to).calls)
		return fmt.Sprint(n), n <= most
	}}
}

func fewRefusals(from time.Duration, mostPercent int) measure {
	return measure{"calls refused", fmt.Sprintf("≤ %d%%", mostPercent), func(l callLog) (string, bool) {
		l = l.between(from, math.MaxInt64)
		refused := len(l.calls) - len(l.good().calls)
		return percent(refused, len(l.calls)), len(l.calls) > 0 && 100*refused <= mostPercent*len(l.calls)
	}}
}

func atLeast(name string, leastPercent int, share func(callLog) (n, of int)) measure {
	return measure{name, fmt.Sprintf("≥ %d%%", leastPercent), func(l callLog) (string, bool) {
		n, of := share(l)
		return percent(n, of), 100*n >= leastPercent*of
	}}
}

// promptStarts is how late the tasks of a paced service were called.
func promptStarts(name string, svc service) measure {
	const target = 250 * time.Millisecond
	return measure{name, "≤ " + duration.Rough(target), func(l callLog) (string, bool) {
		var delays []time.Duration
		for _, c := range l.calls {
			delays = append(delays, c.at-svc.due(c.task))
		}
		slices.Sort(delays)
		if p95 := svc.tasks * 95 / 100; p95 < len(delays) {
			return duration.Rough(delays[p95]), delays[p95] <= target
		}
		return percent(len(delays), svc.tasks) + " ran", false
	}}
}
