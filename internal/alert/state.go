package alert

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/activity"
	"github.com/weirqueue/weir/internal/alertstate"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/private"
)

const (
	// A trouble is over once it has been absent for recoveryDelay, so flapping gives one alert.
	recoveryDelay = 15 * time.Second
	// confirmDelay is how long a problem must last to be alerted on. Outages and pressure do not wait.
	confirmDelay = 10 * time.Second
	// defaultEvery is the least time between two alerts of dead letters.
	defaultEvery = 5 * time.Minute
	// Dead letters are expected in an outage, so their alert waits this long or until it ends.
	everyInOutage = time.Hour
	// commitDelay is how long after its period a commit may land.
	commitDelay = time.Minute
	// maxSpan bounds the part of the timeline that each poll reads.
	maxSpan = 10 * time.Minute
	// maxOutbox is how many alerts may wait for a receiver.
	maxOutbox = 100
)

// A snapshot is what one poll of the store found.
type snapshot struct {
	at          time.Time
	troubles    []alertstate.Trouble
	unconfirmed map[string]bool  // by name, those that may keep an alert open but not begin one
	periods     []private.Period // those that have dead letters
	workers     []string         // the processes that are alive
	self        string
	leaving     bool // this is the process's last poll
}

// A state has the rules for changing what is stored. It changes only when something happens, and does no I/O.
type state alertstate.State

// update applies a snapshot, and adds an alert to the outbox if one is due.
// It returns how many old alerts were dropped to make room.
func (st *state) update(rule *Rule, s *snapshot) (dropped int) {
	st.Watchers = slices.DeleteFunc(st.Watchers, func(w string) bool { return !slices.Contains(s.workers, w) })
	if slices.Contains(s.workers, s.self) && !slices.Contains(st.Watchers, s.self) {
		st.Watchers = append(st.Watchers, s.self)
	}
	a := alertstate.News{At: s.at}
	a.Began, a.Ended = st.followTroubles(rule, s)
	if rule.wants(alertstate.DeadLetters) {
		st.count(s)
	}
	if len(a.Began)+len(a.Ended) == 0 && !st.deadLettersDue(rule, s) {
		return 0
	}
	a.DeadLetters = st.Unsent
	st.Outbox = append(st.Outbox, alertstate.Delivery{News: a, Since: st.UnsentSince})
	st.Unsent, st.UnsentSince, st.SentAt = 0, time.Time{}, s.at
	dropped = max(0, len(st.Outbox)-maxOutbox)
	st.Outbox = st.Outbox[dropped:]
	return dropped
}

func (st *state) followTroubles(rule *Rule, s *snapshot) (began, ended []alertstate.Trouble) {
	was := st.Open
	st.Open = map[string]alertstate.OpenTrouble{}
	for _, trouble := range s.troubles {
		open, known := was[trouble.Name()]
		_, repeated := st.Open[trouble.Name()]
		if !rule.wants(trouble.Kind) || repeated || !known && s.unconfirmed[trouble.Name()] {
			continue
		}
		if !known {
			trouble.Since = s.at
			open.Trouble, began = trouble, append(began, trouble)
		}
		st.Open[trouble.Name()] = alertstate.OpenTrouble{Trouble: open.Trouble}
	}
	for _, name := range slices.Sorted(maps.Keys(was)) {
		if _, goesOn := st.Open[name]; goesOn {
			continue
		}
		open := was[name]
		if open.AbsentSince.IsZero() {
			open.AbsentSince = s.at
		}
		if s.at.Sub(open.AbsentSince).Abs() < recoveryDelay {
			st.Open[name] = open
		} else {
			open.Until = open.AbsentSince
			ended = append(ended, open.Trouble)
		}
	}
	return began, ended
}

// count adds the dead letters that no process has counted yet. A rule's first poll finds none.
func (st *state) count(s *snapshot) {
	if st.Counted == nil {
		st.Counted = map[int64]int64{}
	}
	first := st.CountFrom.IsZero()
	for _, p := range s.periods {
		fresh := p.DeadLettered - st.Counted[p.At.Unix()]
		if fresh <= 0 || p.At.Before(st.CountFrom) {
			continue
		}
		st.Counted[p.At.Unix()] = p.DeadLettered
		if !first {
			st.Unsent, st.UnsentSince = st.Unsent+fresh, duration.Earlier(cmp.Or(st.UnsentSince, p.At), p.At)
		}
	}
	if first || s.at.Sub(st.CountFrom) > maxSpan || s.at.Before(st.CountFrom) {
		st.CountFrom = s.at.Add(-commitDelay).Truncate(activity.Period)
		maps.DeleteFunc(st.Counted, func(at, _ int64) bool { return at < st.CountFrom.Unix() })
	}
}

// span is how much of the timeline a snapshot must have for this state.
func (st *state) span(now time.Time) time.Duration {
	span := commitDelay
	if !st.CountFrom.IsZero() {
		span = max(span, now.Sub(st.CountFrom))
	}
	return span + commitDelay // the poll itself takes time
}

func (st *state) deadLettersDue(rule *Rule, s *snapshot) bool {
	if st.Unsent == 0 {
		return false
	}
	if s.leaving && len(st.Watchers) == 0 && rule.Every == 0 {
		return true // no process may come to send them later
	}
	wait := cmp.Or(rule.Every, defaultEvery)
	for _, open := range st.Open {
		if open.Kind == alertstate.Outage {
			wait = max(wait, everyInOutage)
		}
	}
	return s.at.Sub(st.SentAt) >= wait || duration.Ahead(st.SentAt, s.at) > 0
}
