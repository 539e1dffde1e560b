package weirtype

import (
	"encoding/json"
	"time"
)

// An Event is something that this process did. It is reported after it was committed, and
// only the fields that apply are set. For example, a task's last failure has the kind
// [EventFailed] and the state [DeadLettered].
type Event struct {
	Kind EventKind `json:"kind"` // says what happened
	At   time.Time `json:"at"`   // when it happened

	Queue      string `json:"queue"`                // the named queue
	Type       string `json:"type"`                 // the task's type
	Dependency string `json:"dependency,omitempty"` // the service that the event or its task concerns
	Tenant     string `json:"tenant,omitempty"`     // the task's tenant
	Batch      string `json:"batch,omitempty"`      // the task's batch

	TaskID    string    `json:"taskId,omitzero"`    // is set if the event is about a task
	State     *State    `json:"state,omitzero"`     // the task's state after the event
	Attempt   int       `json:"attempt,omitzero"`   // is set if an attempt started or ended
	DueAt     time.Time `json:"dueAt,omitzero"`     // when the task could first have started, or gone on after its last wait
	StartedAt time.Time `json:"startedAt,omitzero"` // when the attempt started
	Resumed   bool      `json:"resumed,omitzero"`   // means that the attempt started after a wait, and so is no retry
	Reason    string    `json:"reason,omitzero"`    // the error, or why a state changed
	Truncated bool      `json:"truncated,omitzero"` // means that the task succeeded with a result that was cut short
}

// An EventKind says what an [Event] reports. Besides those below, each outcome
// in a task's history and each change in a dependency's state is one.
type EventKind string

// Events that are not kept in a task's history.
const (
	EventEnqueued EventKind = "enqueued"
	EventStarted  EventKind = "started"
	EventRefused  EventKind = "refused"
	EventShed     EventKind = "shed"
)

// How an attempt can end.
const (
	EventSucceeded   EventKind = "succeeded"
	EventHandled     EventKind = "handled" // the handler succeeded, and the task will once its children have
	EventFailed      EventKind = "failed"
	EventTimedOut    EventKind = "timed-out"
	EventPanicked    EventKind = "panicked"
	EventCrashed     EventKind = "crashed"
	EventDeferred    EventKind = "deferred"
	EventWaiting     EventKind = "waiting" // for a time, a signal, a step's dependency or the task's children
	EventInterrupted EventKind = "interrupted"
)

// What can happen to a task apart from an attempt.
const (
	EventCancelled EventKind = "cancelled"
	EventExpired   EventKind = "expired"  // past its deadline or its queue's maximum age
	EventRejected  EventKind = "rejected" // by an open breaker that is set to fail
	EventReplayed  EventKind = "replayed"
	EventEdited    EventKind = "edited"
)

// Failure reports whether k is an attempt that failed, timed out, panicked or crashed.
func (k EventKind) Failure() bool {
	return k == EventFailed || k == EventTimedOut || k == EventPanicked || k == EventCrashed
}

// An Entry is one line of a task's history.
type Entry struct {
	Attempt   int             `json:"attempt,omitzero"`   // the attempt's number, or zero if none was running
	Outcome   EventKind       `json:"outcome"`            // says what happened, such as [EventFailed]
	Worker    string          `json:"worker,omitzero"`    // names the worker that ran the attempt
	StartedAt time.Time       `json:"startedAt,omitzero"` // when the attempt started
	EndedAt   time.Time       `json:"endedAt"`            // when the outcome happened
	Error     string          `json:"error,omitzero"`     // the attempt's error
	Stack     string          `json:"stack,omitzero"`     // the stack trace of a panic
	Output    json.RawMessage `json:"output,omitzero"`    // what the handler returned beside its error
}
