package weir

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/steps"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/worker"
	"github.com/weirqueue/weir/weirtype"
)

type (
	// A StepInfo is one of the Steps of a [Task]. See [weirtype.StepInfo].
	StepInfo = weirtype.StepInfo
	// A SignalInfo is one of the Signals of a [Task]. See [weirtype.SignalInfo].
	SignalInfo = weirtype.SignalInfo
	// A SignalTimeoutError means that [Await] gave up. See [weirtype.SignalTimeoutError].
	SignalTimeoutError = weirtype.SignalTimeoutError
)

// A StepOption is a setting of [Step].
type StepOption func(*stepOptions)

type stepOptions struct{ dependency string }

// StepUses names the dependency that a step calls. The step counts as one call, under that dependency's limits.
// While the dependency takes no calls, the task waits at this step. It holds no slot and spends no attempt.
func StepUses(dependency string) StepOption {
	return func(o *stepOptions) { o.dependency = dependency }
}

// Step runs fn, and stores its result under name before it returns. In a later attempt at the task,
// it returns the stored result and does not run fn. If fn fails, nothing is stored. A handler must
// return any error from Step, as it may mean that the task has to wait.
//
// The result goes through JSON, in the first attempt too. A name can be used once in an attempt.
// If the process dies after fn and before the commit, fn runs again, so pass [EffectKey] to the services that it calls.
func Step[R any](ctx context.Context, name string, fn func(context.Context) (R, error), options ...StepOption) (R, error) {
	var none R
	var o stepOptions
	for _, option := range options {
		option(&o)
	}
	attempt, err := worker.StepsFrom(ctx)
	if err != nil {
		return none, err
	}
	step, err := attempt.Begin(ctx, name, o.dependency)
	if err == nil && !step.Done {
		step.Result, err = runStep(attempt.Context(ctx, name), attempt, o.dependency, fn)
	}
	if err != nil {
		return none, err
	}
	return decodeStored[R](step.Result, "the result of step", name)
}

var errStepPanicked = task.Blameless(errors.New("it panicked"))

func runStep[R any](ctx context.Context, attempt *worker.Steps, dependency string, fn func(context.Context) (R, error)) (data []byte, err error) {
	name := worker.StepName(ctx)
	returned := false
	defer func() {
		if !returned { // so that the step can run again if the panic is recovered
			_ = attempt.Fail(name, errStepPanicked)
		}
	}()
	result, err := fn(ctx)
	returned = true
	if err == nil {
		data, err = encodeResult(result)
	}
	if err == nil {
		return data, attempt.Finish(name, data, false)
	}
	_ = attempt.Fail(name, err) // only for a remote worker does it use the store
	if dependency != "" {
		err = guard.Blame(dependency, err)
	}
	return nil, fmt.Errorf("step %q: %w", name, err)
}

// decodeStored fails in a way that is retried, as a newer worker may be able to decode the value.
func decodeStored[T any](data []byte, what, name string) (T, error) {
	value, err := decode[T](data)
	if err != nil {
		return value, task.Blameless(fmt.Errorf("%s %q does not fit its type: %w", what, name, err))
	}
	return value, nil
}

// EffectKey is an idempotency key for what a [Step] does elsewhere. Each step has its own, which is
// the same in every attempt. Outside a step it is [Job.EffectKey], and outside a handler it is empty.
// It is also empty in a [Definition.HandleMany] handler, where each item's Job has its own key.
func EffectKey(ctx context.Context) string {
	job := worker.JobFrom(ctx)
	if job == nil || worker.InGroupCall(ctx) {
		return ""
	}
	if step := worker.StepName(ctx); step != "" {
		return steps.EffectKey(job.Task, step)
	}
	return job.Task.EffectKey()
}

// SaveCursor stores how far the task has got, for [LoadCursor] in a later attempt. The cursor
// is on disk when SaveCursor returns. It still works for a few seconds after ctx has ended.
func SaveCursor[T any](ctx context.Context, cursor T) error {
	attempt, err := worker.StepsFrom(ctx)
	if err != nil {
		return err
	}
	data, err := json.Marshal(cursor)
	if err != nil {
		return Permanent(fmt.Errorf("the cursor cannot be written as JSON: %w", err))
	}
	return attempt.SaveCursor(data)
}

// LoadCursor returns what [SaveCursor] last stored for the task, or the zero value.
func LoadCursor[T any](ctx context.Context) (cursor T, err error) {
	attempt, err := worker.StepsFrom(ctx)
	if err != nil {
		return cursor, err
	}
	data, err := attempt.Cursor()
	if err != nil {
		return cursor, err
	}
	return decodeStored[T](data, "the cursor of task", JobFrom(ctx).ID())
}

// Sleep returns nil once d has passed since the task first called it with this name. Until then it returns an
// error, which the handler must return. The task then waits, with no slot and at no cost in attempts,
// and its handler runs again from the top.
func Sleep(ctx context.Context, name string, d time.Duration) error {
	attempt, err := worker.StepsFrom(ctx)
	if err != nil {
		return err
	}
	return attempt.Sleep(name, d)
}

// Await returns the payload of the signal with this name, even if that was sent before the call. See [Queue.Signal].
// Until it is sent, the task waits as in [Sleep]. The timeout counts from the first call, and zero means none.
// After the timeout the error is a [*SignalTimeoutError], in every later attempt too.
func Await[T any](ctx context.Context, name string, timeout time.Duration) (payload T, err error) {
	attempt, err := worker.StepsFrom(ctx)
	if err != nil {
		return payload, err
	}
	data, err := attempt.Await(name, timeout)
	if err != nil {
		return payload, err
	}
	return decodeStored[T](data, "the payload of signal", name)
}

// IsWaiting reports whether a handler's error only means that its task has to wait, as in [Sleep]. It is no failure.
func IsWaiting(err error) bool { return is[*task.Wait](err) }
