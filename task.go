package weir

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/explain"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/mask"
	"github.com/weirqueue/weir/internal/steps"
	"github.com/weirqueue/weir/internal/store"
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

// Get returns all that is known of a task.
func (q *Queue) Get(ctx context.Context, id string) (Task, error) {
	found, err := lookup.Find(ctx, q.node.Store, []string{id}, store.Full)
	if err != nil {
		return Task{}, err
	}
	views, err := q.views(ctx, found, false)
	if err != nil {
		return Task{}, err
	}
	t, v := found[0], views[0]
	stored, err := steps.Summarize(ctx, q.node.Store, t.Seq)
	if err != nil {
		return Task{}, err
	}
	v.Steps, v.Signals, v.Cursor = stored.Steps, stored.Signals, stored.Cursor
	if err := q.addHistory(ctx, t, &v); err != nil {
		return Task{}, err
	}
	if err := q.addLinks(ctx, t, &v); err != nil || t.State.Finished() {
		return v, err
	}
	scene, err := explain.Load(ctx, q.node)
	if err == nil {
		err = v.explain(ctx, scene, t)
	}
	return v, err
}

func (t *Task) explain(ctx context.Context, scene *explain.Scene, stored *task.Task) error {
	reason, err := scene.Task(ctx, stored)
	t.Waiting, t.BlockedBy, t.Stranded = reason.Why, reason.BlockedBy, reason.Stranded
	return err
}

func (q *Queue) addHistory(ctx context.Context, t *task.Task, v *Task) error {
	v.History = []Entry{}
	if t.RunState.Entries > 0 {
		history, err := q.node.Store.History(ctx, []int64{t.Seq})
		if err != nil {
			return err
		}
		// More may have happened since the task was read.
		v.History = append(v.History, history[t.Seq][:min(t.RunState.Entries, len(history[t.Seq]))]...)
	}
	if t.State == Succeeded {
		v.History = append(v.History, t.Success())
	} else if unedited := slices.DeleteFunc(slices.Clone(v.History), isEdit); len(unedited) > 0 && t.State != Running {
		last := unedited[len(unedited)-1]
		v.Result, v.StartedAt, v.Worker = mask.Result(last.Output), last.StartedAt, last.Worker
	}
	for i := range v.History {
		v.History[i].Output = mask.Result(v.History[i].Output)
	}
	return nil
}

func (q *Queue) addLinks(ctx context.Context, t *task.Task, v *Task) (err error) {
	ids := func(successors bool) (ids []string, more bool, err error) {
		for page, err := range lookup.Linked(ctx, q.node.Store, t.Seq, successors, store.Brief) {
			if err != nil || len(ids) > 0 {
				return ids, true, err
			}
			ids = lists.Map(page, (*task.Task).ID)
		}
		return ids, false, nil
	}
	if t.Extras.Predecessors > 0 {
		if v.After, v.MoreAfter, err = ids(false); err != nil {
			return err
		}
	}
	if t.HasChildren() {
		if v.ChildCounts, err = lookup.CountChildren(ctx, q.node.Store, t); err != nil {
			return err
		}
	}
	if v.Next, err = q.nextInLine(ctx, t); err != nil {
		return err
	}
	if v.Children, v.MoreChildren, err = ids(true); err != nil || t.State != Blocked || t.RunState.Behind == 0 {
		return err
	}
	ahead, err := q.node.Store.Tasks(ctx, []int64{t.RunState.Behind}, store.Brief)
	if len(ahead) > 0 {
		v.Behind = ahead[0].ID()
	}
	return err
}

// nextInLine returns the id of the task that waits for t under their ordering key.
func (q *Queue) nextInLine(ctx context.Context, t *task.Task) (id string, err error) {
	if t.Extras.OrderingKey == "" || t.State == Succeeded {
		return "", nil
	}
	for page, err := range lookup.Pages(ctx, q.node.Store, store.Query{States: []State{Blocked}, Blocker: t.Seq}) {
		if err != nil {
			return "", err
		}
		if i := slices.IndexFunc(page, func(other *task.Task) bool { return other.RunState.Behind == t.Seq }); i >= 0 {
			return page[i].ID(), nil
		}
	}
	return "", nil
}

// Wait waits for a task to end, in whichever process, and returns it as [Queue.Get] does.
func (q *Queue) Wait(ctx context.Context, id string) (Task, error) {
	if err := lookup.AwaitEnd(ctx, q.node.Store, id); err != nil {
		return Task{}, err
	}
	return q.Get(ctx, id)
}
