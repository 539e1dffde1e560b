package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weirqueue/weir/internal/schedule"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// A Scheduler is one worker's part in running the schedules. It follows their
// documents, so it takes a lock only when one is due. It is safe for concurrent use.
type Scheduler struct {
	ledger *Ledger

	mu         sync.Mutex
	undeclared []schedule.Schedule
	seen       int64 // every document up to this version has been loaded
	known      map[string]*followed
}

// followed is a schedule as it was last read. It may since have been removed.
type followed struct {
	*schedule.Record
	ended []string // the runs in its history that need no more watching
}

// NewScheduler returns a scheduler that starts by declaring these schedules.
func (l *Ledger) NewScheduler(declare []schedule.Schedule) *Scheduler {
	return &Scheduler{ledger: l, undeclared: slices.Clone(declare), known: map[string]*followed{}}
}

// Fire does what the schedules call for up to the time by. It reports whether
// that made work, and the first tick after by, or zero. Trouble with one
// schedule does not keep it from the others.
func (s *Scheduler) Fire(ctx context.Context, by time.Time) (fired bool, next time.Time, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.undeclared = slices.DeleteFunc(s.undeclared, func(declared schedule.Schedule) bool {
		failure := s.ledger.SetSchedule(ctx, declared)
		err = errors.Join(err, failure)
		return failure == nil
	})
	err = errors.Join(err, s.load(ctx))
	for name, f := range s.known {
		freed, failure := s.freeLastSteps(ctx, f)
		for ran := true; ran && failure == nil && f.Due(by); fired = fired || ran {
			ran, failure = s.tick(ctx, f, by)
		}
		if fired = fired || freed; errors.Is(failure, ErrNotFound) {
			delete(s.known, name)
		} else if failure != nil {
			err = errors.Join(err, fmt.Errorf("schedule %q: %w", name, failure))
		} else if !f.Paused && f.Next.After(by) && (next.IsZero() || f.Next.Before(next)) {
			next = f.Next
		}
	}
	return fired, next, err
}

func (s *Scheduler) load(ctx context.Context) error {
	docs, err := s.ledger.Store.Docs(ctx, store.DocQuery{Prefix: schedulePrefix, Since: s.seen})
	for _, doc := range docs {
		s.seen = max(s.seen, doc.Version)
		r, failure := schedule.Decode(doc.Value)
		if failure != nil {
			err = errors.Join(err, failure)
		} else if f := s.known[r.Name]; f != nil {
			f.Record = r
		} else {
			s.known[r.Name] = &followed{Record: r}
		}
	}
	return err
}

// tick deals with the next tick, and reports whether the schedule has moved on.
func (s *Scheduler) tick(ctx context.Context, f *followed, by time.Time) (moved bool, err error) {
	var after *schedule.Record
	var skipsBefore int64
	var refusal *ItemError
	decide := func(r *schedule.Record, active *task.Task) *schedule.Run {
		after, skipsBefore = r, r.Skips
		run := r.Tick(by, active != nil)
		if run != nil && refusal != nil {
			r.Refused(task.Clean(refusalReason(refusal.Err), task.MaxKeyLength))
			return nil
		}
		if run != nil {
			r.Started(run)
		}
		return run
	}
	// A refusal takes the whole transaction with it, so it is recorded in another.
	if _, err = s.ledger.enqueueRun(ctx, f.Name, decide); errors.As(err, &refusal) {
		_, err = s.ledger.enqueueRun(ctx, f.Name, decide)
	}
	if err != nil {
		return false, err
	}
	if after.Skips > skipsBefore {
		s.ledger.announceSkips(ctx, after, after.Skips-skipsBefore)
	}
	moved, f.Record = !after.Next.Equal(f.Next), after
	return moved, nil
}

// refusalReason leaves out what differs each time, so that skips in a row share an entry.
func refusalReason(err error) string {
	if full, ok := errors.AsType[*FullError](err); ok {
		return fmt.Sprintf("queue %q was full", full.Queue)
	}
	return err.Error()
}

// EventSkipped reports ticks of a schedule that were not run.
const EventSkipped EventKind = "skipped"

func (l *Ledger) announceSkips(ctx context.Context, r *schedule.Record, n int64) {
	for _, e := range slices.Backward(r.History) {
		if e.Skipped > 0 {
			l.Settings.Log.WarnContext(ctx, "schedule skipped", "schedule", r.Name, "ticks", n, "reason", e.Reason)
			l.Events.Emit(Event{Kind: EventSkipped, At: l.Now(), Reason: fmt.Sprintf("schedule %q: %s", r.Name, e.Reason)})
			return
		}
	}
}

// freeLastSteps cancels the steps between a failure and a step that is to run
// always. They would otherwise wait for a replay, and no notice would go out.
func (s *Scheduler) freeLastSteps(ctx context.Context, f *followed) (freed bool, err error) {
	if !slices.ContainsFunc(f.Tasks, func(step task.Spec) bool { return step.RunAlways }) {
		return false, nil
	}
	var ended []string
	for _, e := range f.History {
		var p schedule.Progress
		if !slices.Contains(f.ended, e.Run) {
			if p, err = RunProgress(ctx, s.ledger.Store, e.Run); err != nil {
				return freed, err
			}
		}
		if len(p.InTheWay) == 0 && p.Active == nil {
			ended = append(ended, e.Run)
			continue
		}
		n, err := s.ledger.amendAll(ctx, InPages(p.InTheWay), func(t *task.Task, now time.Time) (task.Change, bool) {
			change, ok := s.ledger.cancel(t, "an earlier step of its run failed", now)
			return change, ok && t.State == task.Blocked
		})
		if freed = freed || n > 0; err != nil {
			return freed, err
		}
	}
	f.ended = ended
	return freed, nil
}
