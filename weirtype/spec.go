package weirtype

import (
	"encoding/json"
	"time"

	"github.com/weirqueue/weir/internal/duration"
)

// A Spec is a task as it is enqueued. A zero field takes its default. Its JSON form is the one
// in task files and in the HTTP API. Most programs use weir.Define and task options instead.
type Spec struct {
	ID             string          `json:"id,omitzero"`             // names the task; if it is empty, one is generated
	Type           string          `json:"type"`                    // selects the handler; it is the only required field
	Payload        json.RawMessage `json:"payload,omitzero"`        // the handler's input
	MaxRetries     *int            `json:"maxRetries,omitzero"`     // allows this many attempts after the first
	TimeoutMs      int64           `json:"timeoutMs,omitzero"`      // limits each attempt
	Queue          string          `json:"queue,omitzero"`          // the named queue; the default is "default"
	Priority       *int            `json:"priority,omitzero"`       // puts it ahead of tasks with a lower number
	DelayMs        int64           `json:"delayMs,omitzero"`        // the wait before the first attempt
	RunAt          time.Time       `json:"runAt,omitzero"`          // the earliest start, in place of DelayMs
	Deadline       time.Time       `json:"deadline,omitzero"`       // when all attempts must have ended
	IdempotencyKey string          `json:"idempotencyKey,omitzero"` // deduplicates enqueues within KeyWindow
	UniqueKey      string          `json:"uniqueKey,omitzero"`      // deduplicates enqueues until the task starts
	Dependency     string          `json:"dependency,omitzero"`     // names the service that the task calls
	Tenant         string          `json:"tenant,omitzero"`         // names the customer that the task is for
	Cost           float64         `json:"cost,omitzero"`           // how much each attempt counts against its dependency's rates; the default is 1
	After          []string        `json:"after,omitzero"`          // lists the ids of tasks that must succeed first
	AfterSignal    string          `json:"afterSignal,omitzero"`    // names a signal that it must be sent before it starts
	RunAlways      bool            `json:"runAlways,omitzero"`      // runs it even if those tasks fail
	OrderingKey    string          `json:"orderingKey,omitzero"`    // runs tasks with the same key one at a time
	Tags           []string        `json:"tags,omitzero"`           // are labels to find the task by; at most 16, of 255 bytes each

	RetryOnlyIfNoEffect bool `json:"retryOnlyIfNoEffect,omitzero"` // runs it again only after an attempt that is known to have changed nothing

	Backoff          BackoffPolicy   `json:"-"` // spaces the retries
	DeadlineIn       time.Duration   `json:"-"` // a deadline counted from the enqueue; the earlier deadline applies
	KeyWindow        time.Duration   `json:"-"` // how long IdempotencyKey deduplicates
	RejectDuplicates bool            `json:"-"` // makes a repeat of IdempotencyKey an error
	Untrusted        bool            `json:"-"` // keeps an http task from reaching private addresses
	Producer         string          `json:"-"` // who added it over HTTP, and may therefore read and signal it
	AfterOwnOnly     bool            `json:"-"` // lets After name only its siblings if it is a child, and else only tasks of its Producer
	Trace            string          `json:"-"` // tracing context, which each attempt receives
	Call             *EnqueueOptions `json:"-"` // holds options such as InTx; leave it as Definition.Spec set it
}

// EnqueueOptions say how a task is to be enqueued. They are not stored with it.
type EnqueueOptions struct {
	Tx              Tx   // is set by InTx; nil means that the queue commits by itself
	WaitForRoom     bool // waits while the queue is full
	Compensating    bool // enqueues even if the context has ended
	AsChild         bool // makes the tasks children of the task being handled
	InheritDeadline bool // passes on the deadline of the task being handled
}

// A Tx is your own open transaction, wrapped by the Tx method of a store. No other implementation is accepted.
type Tx interface {
	// Origin returns the location of that store, and the driver's value for the transaction.
	Origin() (location string, driverTx any)
}

// A Receipt says what became of an enqueued task.
type Receipt struct {
	ID        string `json:"id"`              // the task's id
	Duplicate bool   `json:"duplicate"`       // means that nothing was added, and ID names the existing task
	State     State  `json:"state"`           // the state of the task with that ID
	Pruned    bool   `json:"pruned,omitzero"` // means that the existing task was pruned, so State is not set
}

// Totals count the tasks of a stream that was enqueued.
type Totals struct {
	Added      int `json:"added"`      // counts the new tasks
	Duplicates int `json:"duplicates"` // counts the tasks that already existed
}

// Imported is the result of an import.
type Imported struct {
	Totals               // counts the tasks
	Interrupted int      `json:"interrupted"`   // counts the added tasks that were running when they were exported
	Kept        []string `json:"kept,omitzero"` // names the schedules and dependencies for which the store kept its own state
}

// A BackoffPolicy spaces a task's retries. The wait before retry n is
// min(Base x 2^(n-1), Cap), plus up to 10%. A zero field takes its default.
type BackoffPolicy struct {
	Base       time.Duration `toml:"base"`       // the wait before the first retry; the default is 500 ms
	Cap        time.Duration `toml:"cap"`        // the longest wait; the default is 30 s, or 10 min for http tasks
	FullJitter bool          `toml:"fullJitter"` // picks a random wait between zero and the computed one
}

// storedBackoff is a BackoffPolicy in JSON, which has no form for durations.
type storedBackoff struct {
	Base       duration.Value `json:"base,omitzero"`
	Cap        duration.Value `json:"cap,omitzero"`
	FullJitter bool           `json:"fullJitter,omitzero"`
}

// MarshalJSON writes the durations as text.
func (b BackoffPolicy) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedBackoff{duration.Value(b.Base), duration.Value(b.Cap), b.FullJitter})
}

// UnmarshalJSON reads what MarshalJSON writes.
func (b *BackoffPolicy) UnmarshalJSON(data []byte) error {
	var s storedBackoff
	err := json.Unmarshal(data, &s)
	*b = BackoffPolicy{time.Duration(s.Base), time.Duration(s.Cap), s.FullJitter}
	return err
}
