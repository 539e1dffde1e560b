package archive

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/weirqueue/weir/internal/task"
)

const (
	// maxName is the longest name of a key or a document that a store takes.
	maxName    = 1500
	largestDoc = 2 * task.LargestPayload
)

// check refuses what a store could not hold, or a worker could not run.
func (r *Record) check() error {
	kinds := 0
	for _, set := range [...]bool{r.Task != nil, r.Log != nil, r.Value != nil, r.Edge != nil, r.Key != nil, r.Recheck != nil, r.Doc != nil, r.Activity != nil, r.End != nil} {
		if set {
			kinds++
		}
	}
	switch {
	case kinds != 1:
		return errors.New("a line must hold one of task, log, value, edge, key, alarm, document, flow and end")
	case r.Task != nil:
		return r.Task.check()
	case r.Log != nil:
		return r.Log.check()
	case r.Value != nil:
		return r.Value.check()
	case r.Key != nil:
		return cmp.Or(task.RequireName("name", strings.Replace(r.Key.Name, "\x1f", " ", 1), maxName), // that separates a type from its key
			task.CheckName("holder", r.Key.Holder, task.MaxIDLength), require(r.Key.Seq > 0 && r.Key.Nonce > 0, "seq", `and "nonce" must be positive`))
	case r.Recheck != nil:
		return checkTime("at", r.Recheck.At, true)
	case r.Doc != nil:
		return cmp.Or(task.RequireName("name", strings.Replace(r.Doc.Name, "\t", " ", 1), maxName), // that separates a dependency from a tenant
			require(r.Doc.Value != nil, "value", "is required"))
	case r.Activity != nil:
		return cmp.Or(task.RequireName("queue", r.Activity.Queue, task.MaxNameLength), r.Activity.checkCounts())
	}
	return nil
}

func (a *Activity) checkCounts() error {
	for _, n := range [...]int64{a.Arrived, a.Succeeded, a.Failed, a.DeadLettered, a.Cancelled, a.Refused, a.Shed} {
		if n < 0 || n > 1<<53 {
			return errors.New("a count is out of range")
		}
	}
	return nil
}

func (r *Task) check() (err error) {
	if r.State == nil {
		return require(false, "state", "is required")
	}
	spec := task.Spec{
		ID: r.Name, Type: r.Type, Payload: r.Payload, MaxRetries: &r.MaxRetries, TimeoutMs: r.TimeoutMs, Queue: r.Queue,
		Priority: new(int(r.Priority)), Dependency: r.Dependency, Tenant: r.Tenant, Deadline: r.Extras.Deadline,
		IdempotencyKey: r.Extras.IdempotencyKey, UniqueKey: r.Extras.UniqueKey, OrderingKey: r.Extras.OrderingKey,
		Backoff: r.Extras.Backoff, Cost: r.Extras.Cost, Trace: r.Extras.Trace, Tags: r.Extras.Tags, AfterSignal: r.Extras.AfterSignal,
	}
	if err := task.Normalize(&spec, task.LargestPayload); err != nil {
		return err
	}
	r.Payload, r.Extras.Tags = spec.Payload, spec.Tags
	if r.Result, err = task.CompactJSON(r.Result, task.LargestPayload); err != nil {
		return require(false, "result", err.Error())
	}
	r.cleanText()
	state := *r.State
	return cmp.Or(
		require(r.Nonce > 0, "nonce", "must be positive"),
		require(!slices.ContainsFunc(r.History, func(e task.Entry) bool { return len(e.Output) > task.LargestPayload }), "history", "has an output that is too large"),
		require(r.TimeoutMs > 0, "timeoutMs", "must be positive"),
		require(min(r.Attempts, r.Extras.Predecessors, r.RunState.Crashes, r.RunState.Deferrals, r.RunState.Excused, r.RunState.KeyVersion) >= 0 &&
			max(r.Attempts, r.RunState.Excused) < math.MaxInt32, "attempts", "or another count is out of range"),
		task.RequireName("queue", r.Queue, task.MaxNameLength),
		task.CheckName("detour", cmp.Or(r.RunState.Detour, new(task.Detour)).From, task.MaxNameLength),
		task.CheckName("batch", r.Batch, task.MaxNameLength),
		task.CheckName("batchKey", r.Extras.BatchKey, task.MaxKeyLength),
		task.CheckName("parent", r.Extras.Parent, task.MaxIDLength),
		task.CheckName("childKey", r.Extras.ChildKey, task.MaxKeyLength),
		checkTime("enqueuedAt", r.EnqueuedAt, true),
		checkTime("dueAt", r.Due, state == task.Scheduled || state == task.Retrying),
		checkTime("endedAt", r.EndedAt, state.Finished()),
	)
}

// cleanText makes the text of a task safe to print. Text that Weir wrote is already so.
func (r *Task) cleanText() {
	clean := func(limit int, texts ...*string) {
		for _, text := range texts {
			*text = task.Clean(*text, limit)
		}
	}
	clean(task.MaxKeyLength, &r.Worker, &r.Cause)
	clean(task.DefaultMaxPayload, &r.RunState.Error)
	for i := range r.History {
		e := &r.History[i]
		clean(task.DefaultMaxPayload, &e.Worker, &e.Error, &e.Stack, (*string)(&e.Outcome))
	}
}

func require(ok bool, field, problem string) error {
	if ok {
		return nil
	}
	return &task.InvalidError{Field: field, Problem: problem}
}

func checkTime(field string, t time.Time, needed bool) error {
	year := t.UTC().Year()
	return require(!needed || year > 1970 && year <= 9999, field, "must be a time in the years 1971 to 9999")
}
