package enqueue

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/pace"
	"github.com/weirqueue/weir/internal/pressure"
	"github.com/weirqueue/weir/internal/recheck"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// One write of a stream holds at most this many tasks, and about this many bytes.
const (
	maxWriteTasks = 4 * lookup.PageSize
	MaxWriteBytes = 8 << 20
)

// A Stream adds tasks within one transaction, in as many writes as they need.
type Stream struct {
	e         *Enqueuer
	tx        store.BaseTx
	counter   store.QueueReader   // counts the queues' depths
	onAdded   func(*PreparedTask) // may be nil
	conflicts int                 // how many more it may retry

	pending        []*PreparedTask // for the next write
	bytes          int             // of their payloads
	seen           int
	graph          graph
	totals         weirtype.Totals
	blocked        bool
	refusalCounted bool
	events         []weirtype.Event
}

// InStream runs fn in a transaction that holds lock. After the commit, it announces what fn added to the stream.
func (e *Enqueuer) InStream(ctx context.Context, lock store.Lock, fn func(store.Tx, *Stream) error) (weirtype.Totals, error) {
	if err := e.pressure.RefreshAfter(ctx, pressure.MeasureEvery); err != nil {
		return weirtype.Totals{}, err
	}
	s := Stream{e: e}
	err := e.Store.Atomically(ctx, lock, func(tx store.Tx) error {
		s.tx, s.counter = tx, tx
		return fn(tx, &s)
	})
	if err != nil {
		s.countRefusal(ctx, err)
		return weirtype.Totals{}, err
	}
	e.pressure.FlushObserved(ctx)
	e.Events.Emit(ctx, s.events...)
	if s.blocked {
		recheck.ProcessAll(ctx, e.Node)
	}
	return s.totals, nil
}

// AddStream adds the tasks, all or none, in bounded memory. It calls onAdded, if that is set, with each before the commit.
func (e *Enqueuer) AddStream(ctx context.Context, specs iter.Seq2[task.Spec, error], prepare func(task.Spec) (*PreparedTask, error), onAdded func(*PreparedTask)) (weirtype.Totals, error) {
	totals, err := e.InStream(ctx, store.LockDepth, func(_ store.Tx, s *Stream) error {
		s.onAdded = onAdded
		for spec, err := range specs {
			if err != nil {
				return err
			}
			p, err := prepare(spec)
			if err != nil {
				return &weirtype.ItemError{Index: s.seen, Err: err}
			}
			if err := s.add(ctx, p); err != nil {
				return err
			}
		}
		return s.finish(ctx)
	})
	return totals, raced(err)
}

// addInOwnTx takes turns with other producers only if a queue is nearly
// full. Unlike AddStream, it can start again after a conflict.
func (e *Enqueuer) addInOwnTx(ctx context.Context, tasks []*PreparedTask) error {
	room, err := e.capacities(ctx, e.Store, []*request{{tasks: tasks}}, false)
	if err != nil {
		return err
	}
	lock := store.LockNothing
	if room.tight() {
		lock = store.LockDepth
	}
	for {
		_, err := e.InStream(ctx, lock, func(_ store.Tx, s *Stream) error { return s.AddAll(ctx, tasks) })
		if !store.Contended(err) {
			return err
		}
		if err := pace.Sleep(ctx, store.BusyRetry); err != nil { // a user's transaction may hold their parent
			return err
		}
	}
}

// addInUserTx takes no lock, so the tasks in open transactions can take a queue
// past its limit. After an error the user must roll back.
func (e *Enqueuer) addInUserTx(ctx context.Context, tx store.UserTx, tasks []*PreparedTask) error {
	latest := tx.Latest()
	if err := e.pressure.RefreshInUserTx(ctx, latest, pressure.MeasureEvery); err != nil {
		return err
	}
	if err := checkPredecessors(ctx, tx, tasks); err != nil {
		return err
	}
	s := Stream{e: e, tx: tx, counter: latest, conflicts: store.UserTxTries}
	err := s.AddAll(ctx, tasks)
	if _, full := errors.AsType[*weirtype.FullError](err); full {
		go func() { // on SQLite no other write can begin until the user's ends
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
			defer cancel()
			s.countRefusal(ctx, err)
		}()
	}
	return raced(err)
}

func raced(err error) error {
	if errors.Is(err, store.ErrConflict) {
		return store.ErrRaced
	}
	return err
}

// AddAll adds the tasks, and ends the stream.
func (s *Stream) AddAll(ctx context.Context, tasks []*PreparedTask) error {
	for _, p := range tasks {
		if err := s.add(ctx, p); err != nil {
			return err
		}
	}
	return s.finish(ctx)
}

func (s *Stream) add(ctx context.Context, p *PreparedTask) error {
	s.pending, s.bytes = append(s.pending, p), s.bytes+len(p.Task.Payload)
	s.seen, s.refusalCounted = s.seen+1, p.refusalCounted
	if len(s.pending) < maxWriteTasks && s.bytes <= MaxWriteBytes {
		return nil
	}
	return s.flush(ctx)
}

func (s *Stream) finish(ctx context.Context) error {
	if err := s.flush(ctx); err != nil {
		return err
	}
	return s.graph.link(ctx, s.tx)
}

func (s *Stream) flush(ctx context.Context) error {
	tasks := s.pending
	s.pending, s.bytes = s.pending[:0], 0
	first := s.seen - len(tasks)
	requests := []*request{{tasks: tasks}}
	for {
		room, err := s.e.capacities(ctx, s.counter, requests, true)
		if err == nil {
			err = s.e.write(ctx, s.tx, requests, room, true)
		}
		if err == nil {
			break
		}
		s.conflicts--
		if !errors.Is(err, store.ErrConflict) || s.conflicts < 0 {
			return err
		}
	}
	if item, refused := errors.AsType[*weirtype.ItemError](requests[0].refusal()); refused {
		item.Index += first
		return item
	} else if requests[0].err != nil {
		return requests[0].err
	}
	for i, p := range tasks {
		if p.Duplicate {
			s.totals.Duplicates++
		} else {
			s.totals.Added++
			s.graph.add(p, first+i)
		}
		s.blocked = s.blocked || isBlocked(p)
		if s.onAdded != nil {
			s.onAdded(p)
		}
	}
	if s.e.Events.Wanted() {
		s.events = appendEnqueued(s.events, tasks)
	}
	return nil
}

// countRefusal counts a refusal whose own count was rolled back with the stream.
func (s *Stream) countRefusal(ctx context.Context, err error) {
	full, ok := errors.AsType[*weirtype.FullError](err)
	if !ok || s.refusalCounted {
		return
	}
	var w store.Write
	countRefusal(&w, full, s.seen, s.e.Now())
	if _, err := s.e.Store.Write(ctx, &w); err != nil {
		s.e.Settings.Log.WarnContext(ctx, "could not count a refusal", "queue", full.Queue, "error", err)
	}
	s.e.announceRefusal(ctx, full)
}
