package alert

import (
	"time"

	"github.com/weirqueue/weir/internal/alertstate"
	"github.com/weirqueue/weir/internal/task"
)

const (
	maxTries = 10
	// If a process dies during a try, another sends the alert after tryLease.
	tryLease     = 2 * timeout
	longestPause = time.Minute
)

// wait is how long the oldest alert must wait before a try. Alerts go in order.
func (st *state) wait(now time.Time) (wait time.Duration, waiting bool) {
	if len(st.Outbox) == 0 {
		return 0, false
	}
	wait = st.Outbox[0].NotBefore.Sub(now)
	if wait < 0 || wait > 2*max(tryLease, longestPause) { // the clock has been set back
		wait = 0
	}
	return wait, true
}

// beginTry reserves the oldest alert for one try, if it is due.
func (st *state) beginTry(id string, now time.Time) (alertstate.Delivery, bool) {
	if wait, waiting := st.wait(now); !waiting || wait > 0 {
		return alertstate.Delivery{}, false
	}
	d := &st.Outbox[0]
	d.Tries, d.TryID, d.NotBefore = d.Tries+1, id, now.Add(tryLease)
	return *d, true
}

// endTry drops the oldest alert, or schedules its next try.
func (st *state) endTry(id string, sent bool, now time.Time) {
	if len(st.Outbox) == 0 || st.Outbox[0].TryID != id {
		return
	}
	d := &st.Outbox[0]
	if sent || d.Tries >= maxTries {
		st.Outbox = st.Outbox[1:]
		return
	}
	pause := task.Backoff{Base: time.Second, Cap: longestPause}
	d.TryID, d.NotBefore = "", now.Add(task.BackoffDelay(pause, d.Tries, d.News.At.UnixNano()))
}
