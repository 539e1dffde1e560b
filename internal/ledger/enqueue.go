package ledger

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// One write of a stream holds at most this many tasks, and about this many bytes.
const (
	streamChunk      = 4 * chunk
	streamChunkBytes = 8 << 20
)

// A guest's snapshot may never show a key's new holder, so it tries only this often.
const guestConflicts = 10

// Add adds the drafts, all or none. A refusal is an [*ItemError].
func (l *Ledger) Add(ctx context.Context, drafts []*Draft) error {
	if len(drafts) > 4*streamChunk || slices.ContainsFunc(drafts, hasParents) {
		return l.addAsStream(ctx, drafts)
	}
	if err := l.feel(ctx, MeasureEvery, true); err != nil {
		return err
	}
	if err := l.submit(ctx, &order{drafts: drafts}); err != nil {
		if !drafts[0].AlreadyRefused {
			l.announceRefusal(err)
		}
		return err
	}
	l.announceAdded(ctx, drafts)
	return nil
}

// addAsStream takes its turn with other producers only if a queue is nearly
// full: unlike a true stream, it can start again after a conflict.
func (l *Ledger) addAsStream(ctx context.Context, drafts []*Draft) error {
	room, err := l.rooms(ctx, l.Store, []*order{{drafts: drafts}}, false)
	if err != nil {
		return err
	}
	lock := store.LockNothing
	if room.tight() {
		lock = store.LockDepth
	}
	for {
		_, err := l.inStream(ctx, lock, nil, func(tx store.Tx, s *stream) error { return s.run(ctx, tx, tx, each(drafts)) })
		if !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

func (l *Ledger) announceAdded(ctx context.Context, drafts []*Draft) {
	l.flushObserved(ctx)
	if l.Events.wanted() {
		for _, event := range appendEnqueued(nil, drafts) {
			l.Events.Emit(event)
		}
	}
	if slices.ContainsFunc(drafts, isBlocked) {
		l.reviewSoon(ctx)
	}
}

func hasParents(d *Draft) bool { return len(d.after) > 0 }

func isBlocked(d *Draft) bool { return !d.duplicate && d.task.State == task.Blocked }

func each(drafts []*Draft) iter.Seq2[*Draft, error] {
	return func(yield func(*Draft, error) bool) {
		for _, d := range drafts {
			if !yield(d, nil) {
				return
			}
		}
	}
}

// Totals say what a stream of tasks came to.
type Totals struct {
	Added      int `json:"added"`
	Duplicates int `json:"duplicates"`
}

// AddStream adds the drafts, all or none, in one transaction and bounded
// memory. It calls placed, if that is set, with each draft before the commit.
func (l *Ledger) AddStream(ctx context.Context, drafts iter.Seq2[*Draft, error], placed func(*Draft)) (Totals, error) {
	return l.inStream(ctx, store.LockDepth, placed, func(tx store.Tx, s *stream) error { return s.run(ctx, tx, tx, drafts) })
}

// inStream runs fn in a transaction that holds lock.
func (l *Ledger) inStream(ctx context.Context, lock store.Lock, placed func(*Draft), fn func(store.Tx, *stream) error) (Totals, error) {
	if err := l.feel(ctx, MeasureEvery, true); err != nil {
		return Totals{}, err
	}
	s := stream{ledger: l, placed: placed}
	if err := l.Store.Atomically(ctx, lock, func(tx store.Tx) error { return fn(tx, &s) }); err != nil {
		s.countRefusal(ctx, err)
		return Totals{}, err
	}
	l.flushObserved(ctx)
	for _, event := range s.events {
		l.Events.Emit(event)
	}
	if s.blocked {
		l.reviewSoon(ctx)
	}
	return s.totals, nil
}

// AddAsGuest adds the drafts within a user's transaction. It takes no lock, so
// a queue's depth limit can be passed by what open transactions hold. After an
// error the user must roll back.
func (l *Ledger) AddAsGuest(ctx context.Context, guest store.Guest, drafts []*Draft) error {
	if err := l.feel(ctx, MeasureEvery, false); err != nil {
		return err
	}
	if err := checkParents(ctx, guest, drafts); err != nil {
		return err
	}
	s := stream{ledger: l, guest: true}
	err := s.run(ctx, guest, l.Store, each(drafts))
	if _, full := errors.AsType[*FullError](err); full {
		go func() { // on SQLite no other write can begin until the user's ends
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
			defer cancel()
			s.countRefusal(ctx, err)
		}()
	}
	return err
}

// A stream adds drafts, a chunk at a time, within one transaction.
type stream struct {
	ledger    *Ledger
	guest     bool
	placed    func(*Draft)
	graph     graph
	totals    Totals
	seen      int
	conflicts int
	blocked   bool
	counted   bool // its refusal has been
	events    []Event
}

func (s *stream) run(ctx context.Context, tx store.Guest, counter store.Tx, drafts iter.Seq2[*Draft, error]) error {
	var pending []*Draft
	var bytes int
	for d, err := range drafts {
		if err != nil {
			return err
		}
		pending, bytes = append(pending, d), bytes+len(d.task.Payload)
		s.seen, s.counted = s.seen+1, d.AlreadyRefused
		if len(pending) == streamChunk || bytes > streamChunkBytes {
			if err := s.place(ctx, tx, counter, pending); err != nil {
				return err
			}
			pending, bytes = pending[:0], 0
		}
	}
	if err := s.place(ctx, tx, counter, pending); err != nil {
		return err
	}
	return s.graph.link(ctx, tx)
}

func (s *stream) place(ctx context.Context, tx store.Guest, counter store.Tx, drafts []*Draft) error {
	first := s.seen - len(drafts)
	orders := []*order{{drafts: drafts}}
	for {
		room, err := s.ledger.rooms(ctx, counter, orders, true)
		if err == nil {
			err = s.ledger.place(ctx, tx, orders, room, true)
		}
		if err == nil {
			break
		}
		if s.conflicts++; !s.guest || !errors.Is(err, store.ErrConflict) || s.conflicts > guestConflicts {
			return err
		}
	}
	if item, refused := errors.AsType[*ItemError](orders[0].refusal()); refused {
		item.Index += first
		return item
	}
	for i, d := range drafts {
		if d.duplicate {
			s.totals.Duplicates++
		} else {
			s.totals.Added++
			s.graph.add(d, first+i)
		}
		s.blocked = s.blocked || isBlocked(d)
		if s.placed != nil {
			s.placed(d)
		}
	}
	if s.ledger.Events.wanted() {
		s.events = appendEnqueued(s.events, drafts)
	}
	return nil
}

// countRefusal counts a refusal whose own count was rolled back with the stream.
func (s *stream) countRefusal(ctx context.Context, err error) {
	full, ok := errors.AsType[*FullError](err)
	if !ok || s.counted {
		return
	}
	var w store.Write
	countRefusal(&w, full, s.seen, s.ledger.Now())
	if _, err := s.ledger.Store.Write(ctx, &w); err != nil {
		s.ledger.Settings.Log.WarnContext(ctx, "could not count a refusal", "queue", full.Queue, "error", err)
	}
	s.ledger.announceRefusal(full)
}

func (l *Ledger) announceRefusal(err error) {
	if full, ok := errors.AsType[*FullError](err); ok {
		event := Event{Kind: EventRefused, At: l.Now(), Lane: task.Lane{Queue: full.Queue}, Reason: full.Reason}
		if full.Shed {
			event.Kind = EventShed
		}
		l.Events.Emit(event)
	}
}

func appendEnqueued(events []Event, drafts []*Draft) []Event {
	for _, d := range drafts {
		if !d.duplicate {
			events = append(events, taskEvent(EventEnqueued, &d.task, d.task.State, d.task.EnqueuedAt))
		}
	}
	return events
}
