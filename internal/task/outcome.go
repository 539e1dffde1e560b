package task

import "time"

// KindReleased is for a task that was claimed but never started, or is no longer blocked. It is not kept in history.
const KindReleased Kind = "released"

// Next is what a failure asks for. MaxRetries and the deadline overrule it.
type Next uint8

// The choices.
const (
	RetryLater Next = iota // after the backoff
	RetryNow
	GiveUp
)

// An Outcome is something that happened to a task, as input to [Apply].
type Outcome struct {
	Kind      Kind
	Next      Next
	Error     string
	Stack     string        // of a panic
	Delay     time.Duration // of a deferral, where zero backs off; or the least wait after a failure
	Output    []byte        // JSON: the result, or what a failed attempt produced
	Remote    bool          // of a crash: the task was running in another process than the one that died
	Worker    string        // who ran the attempt, if not the task's owner
	Excused   bool          // of a failure: its dependency was down, and is held
	NoEffect  bool          // the attempt is known to have changed nothing
	NewKey    bool          // of a replay: the task gets a new effect key
	StartOver bool          // of a replay: the task forgets its steps and its cursor

	Wait      *Wait     // of KindWaiting
	StoppedAt *StepCall // the step that was refused or has failed, if it names a dependency
}

// A Change takes a task from the status that it has to another.
type Change struct {
	Task  *Task // as it was read; a store checks that it still is
	To    Status
	Entry *Entry // if set, the new history entry, whose number is To.RunState.Entries
	Lane  *Lane  // if set, the task's new lane

	StartOver bool // whoever writes the change must drop the task's steps and its cursor

	Edited *Task // if set, it has the task's new Priority, Payload and Extras; see [Change.Body]
}

// HistoryEntry is what the change adds to the history that users see, if anything.
func (c *Change) HistoryEntry() (Entry, bool) {
	switch {
	case c.Entry != nil:
		return *c.Entry, true
	case c.To.State == Succeeded && c.Task.State != Succeeded:
		return c.To.Success(), true
	}
	return Entry{}, false
}

// Success is the last entry of a succeeded task's history, which is not stored.
func (s *Status) Success() Entry {
	if s.RunState.Children.Handled { // its last attempt has an entry of its own
		return Entry{Outcome: KindSucceeded, EndedAt: s.EndedAt}
	}
	return Entry{Attempt: s.Attempts, Outcome: KindSucceeded, Worker: s.Worker, StartedAt: s.StartedAt, EndedAt: s.EndedAt}
}
