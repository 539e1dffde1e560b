package weir

import (
	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/ledger"
	"github.com/weirqueue/weir/internal/task"
)

// An Event is something that this process did, reported after it was committed. It has
// a Kind, the time At, and what applies of Queue, Type, Dependency, Tenant, Batch and Reason.
//
// One about a task has its TaskID, the time DueAt when it could first have started, and
// a pointer to the State that it is then in. So a task's last failure has the kind
// [EventFailed] and the state [DeadLettered]. One about an attempt has its Attempt and StartedAt.
type Event = ledger.Event

// An EventKind says what an [Event] reports.
type EventKind = ledger.EventKind

// Events about tasks. From EventSucceeded on, they are the outcomes in a task's history.
const (
	EventEnqueued    = ledger.EventEnqueued
	EventRefused     = ledger.EventRefused
	EventShed        = ledger.EventShed
	EventStarted     = ledger.EventStarted
	EventSucceeded   = EventKind(task.KindSucceeded)
	EventFailed      = EventKind(task.KindFailed)
	EventTimedOut    = EventKind(task.KindTimedOut)
	EventPanicked    = EventKind(task.KindPanicked)
	EventCrashed     = EventKind(task.KindCrashed)
	EventDeferred    = EventKind(task.KindDeferred)
	EventInterrupted = EventKind(task.KindInterrupted)
	EventCancelled   = EventKind(task.KindCancelled)
	EventExpired     = EventKind(task.KindExpired)
	EventRejected    = EventKind(task.KindRejected)
	EventReplayed    = EventKind(task.KindReplayed)
)

// Events about a dependency.
const (
	EventOpen      = EventKind(guard.Opened)
	EventHalfOpen  = EventKind(guard.HalfOpened)
	EventClosed    = EventKind(guard.Closed)
	EventThrottled = EventKind(guard.Throttled)
)

// Subscribe calls fn with each event until cancel is called. No event is
// dropped, so fn holds up the queue while it runs: it must be quick, and safe to
// call from several goroutines.
func (q *Queue) Subscribe(fn func(Event)) (cancel func()) { return q.ledger.Events.Subscribe(fn) }
