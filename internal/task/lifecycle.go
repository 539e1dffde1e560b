package task

import (
	"fmt"
	"time"

	"github.com/weirqueue/weir/internal/duration"
)

// Policy is what the lifecycle needs to know beyond the task itself.
type Policy struct {
	Backoff    Backoff
	DeferLimit time.Duration // a deferral this long after the first attempt is a failure
	MaxAge     time.Duration // zero for none
}

// shortestAttempt is how long before its deadline a task can still start.
const shortestAttempt = 10 * time.Millisecond

// Apply returns what o does to t, or false if o cannot happen to a task in its
// state. Every change of state is decided here, except becoming due and being claimed.
func Apply(t *Task, o Outcome, p Policy, now time.Time) (Change, bool) {
	s := transition{Change: Change{Task: t, To: Status{Attempts: t.Attempts, RunState: t.RunState}}, o: o, p: p, now: now}
	switch {
	case t.State == Running:
		return s.endAttempt()
	case o.Kind == KindCancelled && t.State != Succeeded && t.State != Cancelled:
		s.finish(Cancelled)
	case o.Kind == KindExpired && !t.State.Finished():
		s.deadLetter(o.Error)
	case o.Kind == KindReplayed && (t.State == DeadLettered || t.State == Cancelled):
		s.replay()
	case o.Kind == KindReleased && (t.State == Blocked || t.AwaitedSignal() != ""):
		s.release()
		return s.Change, true
	default:
		return Change{}, false
	}
	s.addEntry(Entry{})
	return s.Change, true
}

// Start is the status of a task that has just been enqueued.
func Start(t *Task) Status {
	if t.Extras.blocks() {
		return Status{State: Blocked}
	}
	return waiting(Status{}, t.Extras.RunAt, t.EnqueuedAt, Scheduled)
}

// Flag returns the change that sets a flag on a running task and leaves it running.
func Flag(t *Task, flag Flags) Change {
	c := Change{Task: t, To: t.Status}
	c.To.Flags |= flag
	return c
}

// Expiry is when t may no longer start, or zero, and the error that it then gets.
func Expiry(t *Task, maxAge time.Duration) (time.Time, string) {
	var at time.Time
	var why string
	if t.RunState.Children.Handled { // it has no attempt left to start
		return at, why
	}
	if deadline := t.Deadline(); !deadline.IsZero() {
		at, why = deadline.Add(-shortestAttempt), "deadline reached"
	}
	if maxAge > 0 {
		if old := t.Since().Add(maxAge); at.IsZero() || old.Before(at) {
			at, why = old, "expired: older than its queue's maximum age of "+duration.Format(maxAge)
		}
	}
	return at, why
}

// Expired returns the outcome for a task that may no longer start.
func Expired(t *Task, maxAge time.Duration, now time.Time) (Outcome, bool) {
	at, why := Expiry(t, maxAge)
	return Outcome{Kind: KindExpired, Error: why}, !at.IsZero() && !now.Before(at)
}

// A transition is one application of an outcome, under way.
type transition struct {
	Change
	o   Outcome
	p   Policy
	now time.Time
}

func (s *transition) endAttempt() (Change, bool) {
	t := s.Task
	if t.Flags.Has(Completed) {
		s.o = Outcome{Kind: KindSucceeded, Output: t.Result, Worker: s.o.Worker}
	}
	if s.o.Worker == "" {
		s.o.Worker = t.Worker
	}
	attempt := Entry{Attempt: t.Attempts + 1, Worker: s.o.Worker, StartedAt: t.StartedAt}
	if t.RunState.Wait != nil && s.o.Kind != KindReleased {
		s.To.RunState.Wait, s.To.RunState.FirstStart = nil, t.StartedAt // time spent waiting is not time spent deferred
	}
	s.To.RunState.Children = ChildState{Added: t.HasChildren()} // new keys may sort before those that it has passed
	switch s.o.Kind {
	case KindSucceeded:
		if t.HasChildren() {
			s.handled()
			break
		}
		s.succeed()
		s.route()
		return s.Change, true
	case KindReleased:
		if !t.Flags.Has(CancelRequested) {
			return s.Change, true
		}
		s.o.Kind, attempt = KindCancelled, Entry{}
	case KindExpired, KindRejected:
		s.deadLetter(s.o.Error)
		attempt = Entry{}
	case KindCancelled:
		s.To.Attempts++
	case KindWaiting:
		s.wait()
	case KindFailed, KindTimedOut, KindPanicked, KindCrashed, KindInterrupted, KindDeferred:
		s.tryAgain()
	default:
		return Change{}, false
	}
	if s.o.Kind == KindCancelled || t.Flags.Has(CancelRequested) {
		s.finish(Cancelled)
	}
	if s.To.RunState.FirstStart.IsZero() {
		s.To.RunState.FirstStart = attempt.StartedAt
	}
	s.route()
	s.addEntry(attempt)
	return s.Change, true
}

// tryAgain follows an attempt that did not finish the work. It may find that the task must not run again.
func (s *transition) tryAgain() {
	switch {
	case s.unsafeToRepeat():
		s.stopRepeats()
	case s.o.Kind == KindInterrupted:
		s.interrupt()
	case s.o.Kind == KindDeferred:
		s.postpone()
	case s.excusable():
		s.excuse()
	default:
		s.fail()
	}
}

// succeed writes no history entry: the status already holds the same facts.
func (s *transition) succeed() {
	s.finish(Succeeded)
	s.To.Attempts++
	s.To.Worker, s.To.StartedAt, s.To.Result = s.o.Worker, s.Task.StartedAt, s.o.Output
	s.To.RunState.Error = ""
}

func (s *transition) fail() {
	s.To.Attempts++
	s.To.RunState.Deferrals = 0
	s.To.RunState.Error = Clean(s.o.Error, maxStatusError)
	if s.o.Kind == KindCrashed && !s.o.Remote {
		s.To.RunState.Crashes++
	}
	switch {
	case s.o.Kind == KindCrashed && s.Task.MaxRetries == 0:
		s.deadLetter("outcome unknown: " + s.o.Error)
	case s.o.Next == GiveUp || s.To.Attempts > s.Task.MaxRetries && s.Task.inTime(s.now):
		s.deadLetter(s.o.Error)
	case s.To.Attempts > s.Task.MaxRetries:
		s.deadLetter("deadline reached: " + s.o.Error)
	case s.o.Next == RetryNow:
		s.retry(0, Retrying)
	default:
		s.retry(max(BackoffDelay(s.p.Backoff, s.To.Attempts, s.Task.Nonce), min(s.o.Delay, longestWait)), Retrying)
	}
}

func (t *Task) inTime(now time.Time) bool {
	_, late := Expired(t, 0, now)
	return !late
}

func (s *transition) interrupt() {
	if s.Task.MaxRetries == 0 {
		s.stopRepeats()
	}
}

// excusable reports whether a failure in an outage may go uncounted. A task that must not be repeated is not.
func (s *transition) excusable() bool {
	return s.o.Excused && s.Task.MaxRetries > 0 && s.o.Next != GiveUp && !s.deferredTooLong()
}

// excuse turns a failure into a deferral. It needs no backoff, since the hold spaces the attempts.
func (s *transition) excuse() {
	s.o.Kind = KindDeferred
	s.To.RunState.Excused++
	s.To.RunState.Error = Clean(s.o.Error, maxStatusError)
	s.retry(min(s.o.Delay, longestWait), Scheduled)
}

func (s *transition) deferredTooLong() bool {
	first := s.To.RunState.FirstStart
	return !first.IsZero() && s.now.Sub(first) > s.p.DeferLimit
}

func (s *transition) postpone() {
	if s.deferredTooLong() {
		s.o.Kind = KindFailed
		s.o.Error = fmt.Sprintf("still deferred %s after its first attempt: %s", duration.Format(s.p.DeferLimit), s.o.Error)
		s.fail()
		return
	}
	s.To.RunState.Deferrals++
	s.To.RunState.Error = Clean(s.o.Error, maxStatusError)
	wait := min(s.o.Delay, longestWait)
	if wait <= 0 {
		wait = BackoffDelay(s.p.Backoff, s.To.RunState.Deferrals, s.Task.Nonce)
	}
	s.retry(wait, Scheduled)
}

// retry makes the task wait. If it would expire meanwhile, it is dead-lettered at once.
func (s *transition) retry(wait time.Duration, as State) {
	due := s.now.Add(wait)
	if expiry, late := Expired(s.Task, s.p.MaxAge, due); late {
		s.deadLetter(expiry.Error + ": " + s.o.Error)
		return
	}
	s.waitUntil(due, as)
}

func (s *transition) replay() {
	was := s.Task.RunState
	s.To = Status{RunState: RunState{Entries: was.Entries, Replays: was.Replays + 1, ReplayedAt: s.now, KeyVersion: was.KeyVersion, Detour: was.Detour}}
	s.To.RunState.Children = ChildState{Added: was.Children.Added, Handled: was.Children.Handled}
	if s.o.StartOver {
		s.StartOver = true
		s.route()
	}
	if s.o.NewKey {
		s.To.RunState.KeyVersion++
	}
	if !s.Task.Extras.RunAlways { // or a predecessor that had ended may have been replayed too
		s.To.RunState.Cleared = was.Cleared
	}
	s.To.RunState.InLine, s.To.RunState.Behind = !s.Task.OutOfLine(), was.Behind
	s.To.State = Blocked
	if !s.Task.Extras.blocks() && !was.Children.Handled {
		s.waitUntil(s.Task.firstDue(), Scheduled)
	}
}

func (e *Extras) blocks() bool {
	return e.Predecessors > 0 || e.OrderingKey != "" || e.AfterSignal != ""
}

func (s *transition) waitUntil(due time.Time, as State) { s.To = waiting(s.To, due, s.now, as) }

// waiting returns s as queued or, if due is still to come, in the state given.
func waiting(s Status, due, now time.Time, as State) Status {
	s.State = Queued
	if due.After(now) {
		s.State, s.Due = as, due
	}
	return s
}

func (s *transition) deadLetter(why string) {
	s.finish(DeadLettered)
	s.To.RunState.Error = Clean(why, maxStatusError)
	s.To.Cause = CauseOf(s.To.RunState.Error)
}

func (s *transition) finish(as State) {
	s.To.State, s.To.EndedAt, s.To.Due, s.To.Cause = as, s.now, time.Time{}, ""
	s.To.RunState.Wait, s.To.RunState.Children.Stranded = nil, false
}

func (s *transition) addEntry(e Entry) {
	e.Outcome, e.EndedAt, e.Output = s.o.Kind, s.now, s.o.Output
	e.Error, e.Stack = Clean(s.o.Error, maxEntryError), Clean(s.o.Stack, maxStack)
	s.Entry = &e
	s.To.RunState.Entries++
}
