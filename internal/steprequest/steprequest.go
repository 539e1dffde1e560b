// Package steprequest has the requests with which commands and remote workers use steps, waits and the cursor.
package steprequest

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/worker"
	"github.com/weirqueue/weir/weirtype"
)

// A Request is something that an attempt asks for. Do needs the attempt's context. See [EndsAttempt] for its errors.
type Request[Answer any] interface {
	Do(ctx context.Context, steps *worker.Steps) (Answer, error)
}

// EndsAttempt reports whether the error of a request is the outcome of its attempt: the task has to wait, or was rejected.
func EndsAttempt(err error) bool {
	_, waits := errors.AsType[*task.Wait](err)
	_, ruled := errors.AsType[*worker.OutcomeError](err)
	return waits || ruled
}

// BeginStep asks whether a step's work has to be done.
type BeginStep struct {
	Name       string `json:"name"`
	Dependency string `json:"dependency,omitzero" doc:"The service that the step calls. While that takes no calls, the task waits."`
}

// Begun answers [BeginStep].
type Begun struct {
	Done      bool            `json:"done" doc:"The step was finished before: use its result, and do not do its work."`
	Result    json.RawMessage `json:"result,omitzero"`
	EffectKey string          `json:"effectKey,omitzero" doc:"An idempotency key for what this step does elsewhere."`
}

// Do implements [Request].
func (r BeginStep) Do(ctx context.Context, steps *worker.Steps) (Begun, error) {
	step, err := steps.Begin(ctx, r.Name, r.Dependency)
	return Begun{Done: step.Done, Result: step.Result, EffectKey: steps.EffectKey(r.Name)}, err
}

// FinishStep says how a step's work ended.
type FinishStep struct {
	Name        string          `json:"name"`
	Result      json.RawMessage `json:"result,omitzero"`
	Hidden      bool            `json:"hidden,omitzero" doc:"Do not show the result to people, as it holds a secret."`
	Error       string          `json:"error,omitzero" doc:"The work failed, so store nothing. If that also fails the attempt, name the step in settle instead."`
	Unavailable bool            `json:"unavailable,omitzero" doc:"With error: the step's dependency could not answer."`
}

// Done answers a request that returns nothing.
type Done struct{}

// Do implements [Request].
func (r FinishStep) Do(_ context.Context, steps *worker.Steps) (Done, error) {
	if r.Error == "" {
		return Done{}, steps.Finish(r.Name, r.Result, r.Hidden)
	}
	failure := &task.VerdictError{Err: errors.New(r.Error)}
	if r.Unavailable {
		failure.Ruling = task.Unavailable
	}
	return Done{}, steps.Fail(r.Name, failure)
}

// Cursor reads or replaces the task's cursor. It is its own answer.
type Cursor struct {
	Cursor json.RawMessage `json:"cursor,omitzero" doc:"Any JSON value. Leave it out to read the one that is stored."`
}

// Do implements [Request].
func (r Cursor) Do(_ context.Context, steps *worker.Steps) (Cursor, error) {
	if r.Cursor != nil {
		return r, steps.SaveCursor(r.Cursor)
	}
	cursor, err := steps.Cursor()
	return Cursor{cursor}, err
}

// Sleep waits for a time.
type Sleep struct {
	Name       string `json:"name"`
	DurationMs int64  `json:"durationMs" doc:"It counts from the first request with this name."`
}

// Do implements [Request].
func (r Sleep) Do(_ context.Context, steps *worker.Steps) (Done, error) {
	return Done{}, steps.Sleep(r.Name, duration.FromMillis(r.DurationMs))
}

// Await waits for a signal.
type Await struct {
	Name      string `json:"name"`
	TimeoutMs int64  `json:"timeoutMs,omitzero" doc:"It counts from the first request with this name. Leave it out for none."`
}

// Awaited answers [Await].
type Awaited struct {
	TimedOut bool            `json:"timedOut" doc:"The signal did not come in time. Every later attempt gets the same answer."`
	Payload  json.RawMessage `json:"payload,omitzero"`
}

// Do implements [Request].
func (r Await) Do(_ context.Context, steps *worker.Steps) (Awaited, error) {
	payload, err := steps.Await(r.Name, duration.FromMillis(r.TimeoutMs))
	if _, late := errors.AsType[*weirtype.SignalTimeoutError](err); late {
		return Awaited{TimedOut: true}, nil
	}
	return Awaited{Payload: payload}, err
}
