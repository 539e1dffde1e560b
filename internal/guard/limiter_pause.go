package guard

import "time"

// A stretch is what a dependency has served since it last asked for a pause.
type stretch struct {
	Since  time.Time     `json:"since,omitzero"`
	Served int           `json:"served,omitzero"`
	Busy   time.Duration `json:"busy,omitzero"`
	Cut    pauseCut      `json:"cut,omitzero"` // for the pause that it begins with
}

// A pauseCut lowers the limit if a pause turns out to refuse many calls. Every call in flight is refused
// when a quota runs out, so fewer should be. A stray Retry-After is no reason to slow down.
type pauseCut struct {
	After int `json:"after"` // so many more refusals
	Limit int `json:"limit"`
	Rest  int `json:"rest"`
}

// pace readies the cut for a pause that lasts until then. The new limit is a tenth of the calls served
// since the last pause or, if more, twice the concurrency that would have served them evenly.
// So it costs little throughput. One pause takes at most three quarters.
func (l *limiter) pace(until, now time.Time) {
	s := l.Stretch
	if now.Before(s.Since) { // another member of the fleet has seen this pause
		return
	}
	l.Stretch = stretch{Since: until}
	if s.Since.IsZero() {
		return
	}
	even := float64(s.Busy) / float64(until.Sub(s.Since))
	limit := max(s.Served/10, int(2*even)+1, l.Limit/4)
	if s.Served == 0 { // as in an outage, which says nothing of how many calls it can take
		limit = max(limit, l.policy.Initial)
	}
	l.Stretch.Cut = pauseCut{After: max(2, l.load()/4, s.Served/20), Limit: limit, Rest: min(2*s.Served, 20*l.Limit)}
}

func (l *limiter) refusedInPause() {
	c := &l.Stretch.Cut
	if c.After == 0 {
		return
	}
	c.After--
	if c.After == 0 {
		l.Ceiling, l.Rest, l.Trial = l.Limit, c.Rest, trial{}
		l.lower(min(l.Limit, c.Limit))
	}
}
