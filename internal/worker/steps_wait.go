package worker

import (
	"context"
	"time"

	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/steps"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// longestSleep keeps times within what JSON and the stores can hold.
const longestSleep = 100 * 365 * 24 * time.Hour

// Sleep returns nil once d has passed since the first call with this name. Until then the error is a [*task.Wait].
func (s *Steps) Sleep(name string, d time.Duration) error {
	record, err := s.find(weirtype.StepSleep, name)
	if err != nil {
		return err
	}
	if record.Until.IsZero() {
		record.Until = waitEnd(record.StartedAt, d)
	}
	now := s.job.Node().Now()
	s.redate(&record, task.WaitForTime, now)
	if now.Before(record.Until) && record.EndedAt.IsZero() {
		return s.beginWait(record, task.WaitForTime)
	}
	return s.endWait(record)
}

// Await returns the payload of a signal. Until that is sent, the error is a [*task.Wait]. The timeout counts
// from the first call with this name, and zero means none. After it the error is a [*weirtype.SignalTimeoutError].
func (s *Steps) Await(name string, timeout time.Duration) ([]byte, error) {
	record, err := s.find(weirtype.StepAwait, name)
	if err != nil {
		return nil, err
	}
	if timeout != 0 && !s.has(&record) {
		record.Until = waitEnd(record.StartedAt, timeout)
	}
	late := func(at time.Time) bool { return !record.Until.IsZero() && !at.Before(record.Until) }
	now := s.job.Node().Now() // before the read, so that a signal in time is seen
	var signal *weirtype.SignalInfo
	err = s.useStore(func(ctx context.Context) (err error) {
		signal, err = steps.Received(ctx, s.job.Node().Store, s.job.Task, name)
		return err
	})
	if signal == nil {
		s.redate(&record, task.WaitForSignal, now)
	}
	switch {
	case err != nil:
		return nil, err
	case !record.TimedOut && signal != nil && (!late(signal.SentAt) || !late(now)): // it may have been sent under a clock that was ahead
		return signal.Payload, s.endWait(record)
	case !record.TimedOut && signal == nil && !late(now):
		return nil, s.beginWait(record, task.WaitForSignal)
	}
	record.TimedOut = true
	if err := s.endWait(record); err != nil {
		return nil, err
	}
	return nil, task.Blameless(&weirtype.SignalTimeoutError{Name: name, Until: record.Until})
}

// redate corrects the copy of a wait that seems to begin in the future, because the clock was set back. If the task was
// woken from it, package clockwatch has found it over. Otherwise it counts from now.
func (s *Steps) redate(record *steps.Record, kind task.WaitKind, now time.Time) {
	if record.Until.IsZero() || !record.EndedAt.IsZero() || duration.Ahead(record.StartedAt, now) == 0 {
		return
	}
	length, start := record.Until.Sub(record.StartedAt), now
	if last := s.job.Task.RunState.Wait; last != nil && last.For == kind && last.Name == record.Name {
		start = now.Add(-length)
	}
	record.StartedAt, record.Until = start, waitEnd(start, length)
}

func waitEnd(start time.Time, d time.Duration) time.Time {
	return start.Add(min(max(d, 0), longestSleep)).Truncate(time.Microsecond)
}

func (s *Steps) has(record *steps.Record) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, stored := s.records[steps.Key(record.Kind, record.Name)]
	return stored
}

// beginWait records when the wait ends, and returns the error that makes the task wait.
func (s *Steps) beginWait(record steps.Record, kind task.WaitKind) error {
	if !s.has(&record) {
		if err := s.save(record); err != nil {
			return err
		}
	}
	return &task.Wait{For: kind, Name: record.Name, Until: record.Until}
}

// endWait records how the wait ended, so that no clock and no late signal can change that.
func (s *Steps) endWait(record steps.Record) error {
	if !record.EndedAt.IsZero() {
		s.pass(&record)
		return nil
	}
	record.EndedAt = s.job.Node().Now()
	return s.save(record)
}
