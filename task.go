package weir

import (
	"encoding/json"
	"time"

	"github.com/weirqueue/weir/internal/mask"
	"github.com/weirqueue/weir/internal/task"
)

// A Task is a snapshot of a task. Credentials in the payloads of exec and http tasks are masked.
// After and the fields below it are set only by [Queue.Get] and [Queue.Wait].
type Task struct {
	ID             string          `json:"id"`                      // the id that you gave, or a generated one
	Type           string          `json:"type"`                    // selects the handler
	Payload        json.RawMessage `json:"payload"`                 // the handler's input
	MaxRetries     int             `json:"maxRetries"`              // allows this many attempts after the first
	TimeoutMs      int64           `json:"timeoutMs"`               // limits each attempt
	Queue          string          `json:"queue"`                   // its named queue
	Priority       int             `json:"priority"`                // puts it ahead of tasks with a lower number
	RunAt          time.Time       `json:"runAt,omitzero"`          // its earliest start
	Deadline       time.Time       `json:"deadline,omitzero"`       // when all attempts must have ended
	IdempotencyKey string          `json:"idempotencyKey,omitzero"` // is set by [IdempotencyKey]
	UniqueKey      string          `json:"uniqueKey,omitzero"`      // is set by [UniqueKey]
	Dependency     string          `json:"dependency,omitzero"`     // the service that it calls
	Tenant         string          `json:"tenant,omitzero"`         // the customer that it is for
	Cost           float64         `json:"cost,omitzero"`           // is set by [Cost]; zero means the default of 1
	RunAlways      bool            `json:"runAlways,omitzero"`      // is set by [RunAlways]
	AfterSignal    string          `json:"afterSignal,omitzero"`    // is set by [AfterSignal]
	OrderingKey    string          `json:"orderingKey,omitzero"`    // is set by [OrderingKey]
	Tags           []string        `json:"tags,omitzero"`           // are set by [Tags]
	Batch          string          `json:"batch,omitzero"`          // the id of its [Batch]
	Producer       string          `json:"-"`                       // is copied from its [Spec]

	State      State           `json:"state"`              // where it is in its life
	Attempts   int             `json:"attempts"`           // counts those since the last replay, including a running one
	EnqueuedAt time.Time       `json:"enqueuedAt"`         // when it was added
	DueAt      time.Time       `json:"dueAt,omitzero"`     // when a scheduled or retrying task may start
	StartedAt  time.Time       `json:"startedAt,omitzero"` // when the latest attempt started
	EndedAt    time.Time       `json:"endedAt,omitzero"`   // when it finished
	Worker     string          `json:"worker,omitzero"`    // ran the latest attempt
	Stuck      bool            `json:"stuck,omitzero"`     // means that its context has ended but its handler has not returned
	Progress   *Progress       `json:"progress,omitzero"`  // what a running attempt last gave to [ReportProgress]
	Result     json.RawMessage `json:"result"`             // its result; Get also gives the output of a failed last attempt
	Error      string          `json:"error"`              // its latest error
	Cause      string          `json:"cause,omitzero"`     // what a dead letter's error has in common with others

	// Awaits is the name of the signal that the task needs before it goes on.
	Awaits string `json:"awaits,omitzero"`
	// Waiting says why the task has yet to run. It is set by Get, and by List with Explain.
	Waiting string `json:"waiting"`
	// BlockedBy is set along with Waiting. It is the id of the task at the start of the chain that a blocked task waits for.
	BlockedBy string `json:"blockedBy,omitzero"`
	// Stranded is set along with Waiting. It means that it is blocked until someone replays or cancels a task.
	Stranded bool `json:"stranded,omitzero"`

	After        []string `json:"after,omitzero"`        // lists up to 1,000 tasks that it depends on
	Children     []string `json:"children,omitzero"`     // lists up to 1,000 tasks that come after it; these are not its ChildCounts
	Behind       string   `json:"behind,omitzero"`       // the task ahead of it under its ordering key
	Next         string   `json:"next,omitzero"`         // the task that waits for it under that key
	MoreAfter    bool     `json:"moreAfter,omitzero"`    // means that After is incomplete
	MoreChildren bool     `json:"moreChildren,omitzero"` // means that Children is incomplete

	Parent      string `json:"parent,omitzero"`      // the task that added it with [AsChild]
	ChildCounts Counts `json:"childCounts,omitzero"` // counts the tasks that it added so; it is set by Get

	History []Entry `json:"history,omitzero"` // lists what has happened to it, oldest first

	Steps   []StepInfo      `json:"steps,omitzero"`   // lists its finished steps and its waits, oldest first
	Signals []SignalInfo    `json:"signals,omitzero"` // lists the signals that it was sent, oldest first
	Cursor  json.RawMessage `json:"cursor,omitzero"`  // what [SaveCursor] last stored

	RetryOnlyIfNoEffect bool `json:"retryOnlyIfNoEffect,omitzero"` // is set by [RetryOnlyIfNoEffect]
}

func view(t *task.Task) Task {
	v := Task{
		ID: t.ID(), Type: t.Lane.Type, Payload: mask.Payload(t.Lane.Type, t.Payload), MaxRetries: t.MaxRetries,
		TimeoutMs: t.Timeout.Milliseconds(), Queue: t.Lane.Queue, Priority: int(t.Priority),
		RunAt: t.Extras.RunAt, Deadline: t.Deadline(), IdempotencyKey: t.Extras.IdempotencyKey, UniqueKey: t.Extras.UniqueKey,
		Dependency: t.Lane.Dependency, Tenant: t.Lane.Tenant, RunAlways: t.Extras.RunAlways,
		AfterSignal: t.Extras.AfterSignal, Awaits: t.AwaitedSignal(), RetryOnlyIfNoEffect: t.Extras.RetryOnlyIfNoEffect,
		OrderingKey: t.Extras.OrderingKey, Tags: t.Extras.Tags, Cost: t.Extras.Cost, Batch: t.Lane.Batch, Parent: t.Extras.Parent, Producer: t.Extras.Producer,
		State: t.State, Attempts: t.Attempts, EnqueuedAt: t.EnqueuedAt, DueAt: t.Due, StartedAt: t.StartedAt, EndedAt: t.EndedAt,
		Worker: t.Worker, Stuck: t.Flags.Has(task.Stuck), Result: mask.Result(t.Result), Error: t.RunState.Error, Cause: t.Cause,
	}
	if t.State == Running {
		v.Attempts++
	}
	if t.Flags.Has(task.Completed) && !t.HasChildren() { // committed, though its worker has yet to say so
		v.State, v.Error = Succeeded, ""
	}
	return v
}
