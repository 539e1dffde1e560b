// Package clockwatch notices that the store's clock was set back, and repairs the waits and counts that were dated before.
package clockwatch

import (
	"context"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/document"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/store"
)

// docName is the name of the [state]. It is stored.
const docName = document.UpkeepPrefix + "clock"

const (
	// Every is how often a worker should call [Watch.Check].
	Every = time.Second
	// recordEvery is how old the recorded time may get. A smaller step back can go unnoticed across a restart.
	recordEvery = time.Hour
	// A clock that was set back is taken to be right once it has lasted this long.
	trustAfter = 10 * time.Minute
)

// A state is what workers know about the store's clock.
type state struct {
	Seen      time.Time `json:"seen"`               // a recent reading
	SetBackAt time.Time `json:"setBackAt,omitzero"` // when it was found set back, while that still matters
	Settled   bool      `json:"settled,omitzero"`   // the buckets from before then are dropped
}

// updated returns the state after a reading. The other two arguments say
// whether this process saw the clock go back, and whether buckets are in the future.
func (s state) updated(now time.Time, wentBack, futureActivity bool) state {
	known := !s.SetBackAt.IsZero() && !s.Settled
	switch {
	case duration.Ahead(s.Seen, now) > 0, futureActivity && !known, wentBack && now.Sub(s.SetBackAt).Abs() > duration.ClockError:
		return state{Seen: now, SetBackAt: now}
	case now.Sub(s.Seen) > recordEvery:
		s.Seen = now
	}
	return s
}

// A Watch notices, for one worker, that the store's clock was set
// back, and ends the waits that began before. It is not safe for concurrent use.
type Watch struct {
	node *node.Node

	last      time.Time // the store's clock at the last check
	readAt    time.Time // and when the state was last read
	setBackAt time.Time // as in the state
	repairAt  time.Time
}

// New returns a watch that reads the store at its first check.
func New(node *node.Node) *Watch { return &Watch{node: node} }

// Check does what the clock calls for. While the clock is steady, that is two small reads a minute.
func (w *Watch) Check(ctx context.Context) error {
	now := w.node.Now()
	wentBack := duration.Ahead(w.last, now) > 0
	repairDue := !w.setBackAt.IsZero() && !now.Before(w.repairAt)
	if !wentBack && !repairDue && now.Sub(w.readAt).Abs() < time.Minute {
		w.last = now
		return nil
	}
	r, err := w.read(ctx, wentBack)
	if err != nil {
		return err
	}
	if !r.SetBackAt.Equal(w.setBackAt) && !r.SetBackAt.IsZero() {
		w.repairAt = time.Time{}
	}
	w.last, w.readAt, w.setBackAt = now, now, r.SetBackAt
	if r.SetBackAt.IsZero() || now.Before(w.repairAt) {
		return nil
	}
	return w.repair(ctx, r)
}

// read returns the state, which it brings up to date first.
func (w *Watch) read(ctx context.Context, wentBack bool) (state, error) {
	node := w.node
	r, err := document.Read[state](ctx, node.Store, docName)
	if err != nil {
		return r, err
	}
	buckets, err := futureActivity(ctx, node.Store, node.Now())
	if err != nil || r.updated(node.Now(), wentBack, len(buckets) > 0) == r {
		return r, err
	}
	var noticed bool
	err = document.Edit(ctx, node.Store, docName, func(stored *state) error {
		r = stored.updated(node.Now(), wentBack, len(buckets) > 0)
		noticed, *stored = !r.SetBackAt.Equal(stored.SetBackAt), r
		return nil
	})
	if noticed && err == nil {
		node.Settings.Log.WarnContext(ctx, "the clock was set back; waits that began before now count from now")
	}
	return r, err
}

func (w *Watch) repair(ctx context.Context, s state) error {
	node, began := w.node, time.Now()
	waits := misdatedWaits{node: node, setBackAt: s.SetBackAt, now: node.Now()}
	if err := waits.endThoseOver(ctx); err != nil {
		return err
	}
	trustedAt := s.SetBackAt.Add(trustAfter)
	if waits.now.Before(trustedAt) {
		waits.expect(trustedAt)
	} else if err := w.dropFutureActivity(ctx, s, waits.next.IsZero()); err != nil {
		return err
	}
	const rests = 20 // so that the search takes a small share of the time, however large the store
	w.repairAt = duration.Later(waits.next, node.Now().Add(rests*time.Since(began)))
	return nil
}

// dropFutureActivity takes back the buckets that are still in the future, which would show in
// the timeline when their time came. With done, it also forgets the set-back.
func (w *Watch) dropFutureActivity(ctx context.Context, s state, done bool) error {
	node := w.node
	if s.Settled && !done {
		return nil
	}
	err := node.Store.Atomically(ctx, store.LockDocs, func(tx store.Tx) error {
		buckets, err := futureActivity(ctx, tx, node.Now())
		if err != nil || len(buckets) == 0 {
			return err
		}
		for i := range buckets {
			buckets[i].ActivityCounts = negated(buckets[i].ActivityCounts)
		}
		_, err = tx.Write(ctx, &store.Write{Activity: buckets})
		return err
	})
	if err != nil {
		return err
	}
	return document.Edit(ctx, node.Store, docName, func(stored *state) error {
		if stored.SetBackAt.Equal(s.SetBackAt) {
			stored.Settled = true
			if done {
				*stored = state{Seen: stored.Seen}
			}
		}
		return nil
	})
}

// futureActivity are the sign that some process, even one that only enqueued, wrote while the clock was ahead.
func futureActivity(ctx context.Context, tx store.Tx, now time.Time) ([]store.ActivityBucket, error) {
	buckets, err := tx.Activity(ctx, now.Add(duration.ClockError))
	return slices.DeleteFunc(buckets, func(f store.ActivityBucket) bool { return f.At.IsZero() || f.ActivityCounts == store.ActivityCounts{} }), err
}

func negated(c store.ActivityCounts) store.ActivityCounts {
	return store.ActivityCounts{
		Arrived: -c.Arrived, Succeeded: -c.Succeeded, Failed: -c.Failed, DeadLettered: -c.DeadLettered,
		Cancelled: -c.Cancelled, Refused: -c.Refused, Shed: -c.Shed,
	}
}
