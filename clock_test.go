package weir_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/private"
	"github.com/weirqueue/weir/internal/prune"
	"github.com/weirqueue/weir/internal/testing/teststore"
)

const month = 30 * duration.Day

// A handClock is a store whose clock stands still until the test moves it, in either direction.
type handClock struct {
	weir.Store
	now atomic.Pointer[time.Time]
}

func (c *handClock) Now() time.Time       { return *c.now.Load() }
func (c *handClock) move(d time.Duration) { c.now.Store(new(c.Now().Add(d))) }

// A clockScene is a queue on a handClock. Each note fails or is deferred, as its text says, the first time that it runs.
type clockScene struct {
	*weir.Queue
	*handClock
	t   *testing.T
	ran journal
}

func onEachHandClock(t *testing.T, test func(*testing.T, *clockScene)) {
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		s := &clockScene{t: t, handClock: &handClock{Store: open()}}
		s.now.Store(new(time.Now().UTC().Truncate(time.Second)))
		s.Queue = weir.New(s.handClock)
		note.Handle(s.Queue, func(_ context.Context, text string) error {
			again := slices.Contains(s.ran.read(), text)
			s.ran.write(text)
			switch {
			case text == "fails" && !again:
				return errBroken
			case text == "snoozes" && !again:
				return weir.Snooze(time.Hour)
			}
			return nil
		})
		test(t, s)
	})
}

func (s *clockScene) add(text string, options ...weir.TaskOption) weir.Receipt {
	receipt, err := note.Enqueue(s.t.Context(), s.Queue, text, options...)
	check(s.t, err)
	return receipt
}

// after moves the clock, lets a new worker do what is due, and returns what ran, in order of name.
func (s *clockScene) after(d time.Duration) []string {
	s.move(d)
	before := len(s.ran.read())
	_, err := s.Drain(s.t.Context(), weir.MaxWait(0))
	check(s.t, err)
	return append([]string{}, slices.Sorted(slices.Values(s.ran.read()[before:]))...)
}

func (s *clockScene) addWaits() {
	s.add("fails", weir.Backoff(weir.BackoffPolicy{Base: 50 * time.Minute, Cap: time.Hour}))
	s.add("snoozes")
	s.add("delayed", weir.Delay(time.Hour))
	s.add("dated", weir.RunAt(s.Now().Add(time.Hour)))
	s.add("keyed", weir.IdempotencyKey("k"), weir.KeyWindow(time.Hour))
	equal(s.t, "first attempts", s.after(0), []string{"fails", "keyed", "snoozes"})
}

func (s *clockScene) keyHolds() bool { return s.add("keyed", weir.IdempotencyKey("k")).Duplicate }

func TestWaitsThatBeganUnderAClockThatWasAheadLastTheirLength(t *testing.T) {
	onEachHandClock(t, func(t *testing.T, s *clockScene) {
		s.move(month)
		s.addWaits()
		equal(t, "at the correction", s.after(-month), []string{})
		equal(t, "before their time", s.after(45*time.Minute), []string{})
		equal(t, "the key holds", s.keyHolds(), true)
		equal(t, "in time", s.after(15*time.Minute), []string{"delayed", "fails", "snoozes"})
		equal(t, "the key holds", s.keyHolds(), false)

		s.after(0)
		s.move(month)
		periods, err := private.Of(s).Timeline(t.Context(), 2*time.Hour)
		check(t, err)
		equal(t, "the timeline repeats the past", slices.ContainsFunc(periods, func(p private.Period) bool { return p.Arrived != 0 }), false)
		equal(t, "at the time that was named", s.after(0), []string{"dated"})
	})
}

func TestAClockThatIsBehindForAWhileCutsNoWaitShort(t *testing.T) {
	onEachHandClock(t, func(t *testing.T, s *clockScene) {
		s.addWaits()
		equal(t, "under the wrong clock", s.after(-month), []string{})
		equal(t, "after the correction", s.after(month+time.Minute), []string{})
		equal(t, "the key holds", s.keyHolds(), true)
		equal(t, "in time", s.after(time.Hour), []string{"dated", "delayed", "fails", "snoozes"})
	})
}

func TestADelayRecoversThoughNoWorkerSawTheWrongClock(t *testing.T) {
	onEachHandClock(t, func(t *testing.T, s *clockScene) {
		s.move(month)
		s.add("delayed", weir.Delay(time.Minute))
		equal(t, "at the correction", s.after(-month), []string{})
		equal(t, "in time", s.after(time.Minute), []string{"delayed"})
	})
}

func TestAScheduleAndItsStepsGoOnAfterTheClockIsSetBack(t *testing.T) {
	onEachHandClock(t, func(t *testing.T, s *clockScene) {
		backoff := weir.Backoff(weir.BackoffPolicy{Base: time.Minute, Cap: time.Hour})
		check(t, s.SetSchedule(t.Context(), hourly(step(t, "fails", backoff), step(t, "last", weir.After("fails")))))
		equal(t, "under the wrong clock", s.after(month), []string{"fails"})
		equal(t, "at the correction", s.after(-month), []string{})
		equal(t, "the rest of that run", s.after(2*time.Minute), []string{"fails", "last"})
		equal(t, "the next tick", s.after(time.Hour), []string{"fails", "last"})
	})
}

func TestARunningWorkerNoticesThatTheClockIsSetBack(t *testing.T) {
	onEachHandClock(t, func(t *testing.T, s *clockScene) {
		s.move(month)
		id := s.add("snoozes").ID
		ctx, stop := context.WithCancel(t.Context())
		stopped := make(chan error)
		go func() { stopped <- s.Run(ctx) }()
		is := func(state weir.State) bool {
			task, err := s.Get(t.Context(), id)
			return err == nil && task.State == state
		}
		eventually(t, "it was deferred", func() bool { return is(weir.Scheduled) })
		due := s.Now().Add(time.Hour)
		s.move(-month)
		s.add("new") // it wakes the worker before the worker has looked at the clock
		eventually(t, "a new task ran", func() bool { return slices.Contains(s.ran.read(), "new") })
		eventually(t, "it ran again", func() bool {
			if s.Now().Before(due.Add(-duration.Day)) {
				s.move(5 * time.Minute)
			}
			return is(weir.Succeeded)
		})
		stop()
		check(t, <-stopped)
	})
}

func TestATaskFromTheFutureDoesNotHoldUpTheRetention(t *testing.T) {
	onEachHandClock(t, func(t *testing.T, s *clockScene) {
		s.move(12 * month)
		s.add("from the future")
		s.after(0)
		s.move(-12 * month)
		_, err := note.EnqueueMany(t.Context(), s.Queue, make([]string, 2*lookup.PageSize))
		check(t, err)
		s.after(0)
		s.move(month)
		pruned, err := prune.Older(t.Context(), private.Of(s.Queue).Node, weir.Succeeded, duration.Day, false)
		check(t, err)
		equal(t, "pruned", pruned, 2*lookup.PageSize)
	})
}
