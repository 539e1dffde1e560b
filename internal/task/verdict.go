package task

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A Ruling is what a handler's error says beyond "try again".
type Ruling uint8

// The rulings.
const (
	Permanent   Ruling = iota + 1 // no retry can succeed; the dependency is not blamed
	Snooze                        // not now, for the task's own reasons; the dependency is not blamed
	Overloaded                    // the dependency turned the call away (429): defer, and send it less
	RetryAfter                    // as Overloaded, and the dependency named a time
	Unavailable                   // the dependency could not answer (502 to 504): fail, and send it less
	Unblamed                      // a fault on this side, such as a payload that only a newer worker can decode: fail, and do not blame the dependency
)

// A VerdictError is an error with a [Ruling].
type VerdictError struct {
	Ruling Ruling
	Delay  time.Duration // the wait of a deferral, or the least wait before the retry of a failure
	Err    error
}

func (v *VerdictError) Error() string {
	if v.Err != nil {
		return v.Err.Error()
	}
	return [...]string{
		0:         "failed",
		Permanent: "permanent failure", Snooze: "snoozed", Overloaded: "overloaded",
		RetryAfter: "asked to retry later", Unavailable: "unavailable", Unblamed: "failed",
	}[v.Ruling]
}

func (v *VerdictError) Unwrap() error { return v.Err }

// NotStarted marks the error of work that the worker's own machine could not
// begin. It is a short deferral, which is safe even for a task with no retries.
func NotStarted(err error) error { return &VerdictError{Ruling: Snooze, Delay: time.Second, Err: err} }

// Blameless marks an error as a failure that says nothing of the task's dependency.
func Blameless(err error) error { return &VerdictError{Ruling: Unblamed, Err: err} }

// Undecodable marks the error of a payload that its handler cannot decode, so that it never ran.
func Undecodable(err error) error {
	return Blameless(&NoEffectError{fmt.Errorf("the payload does not fit its handler: %w", err)})
}

// RulingOf finds the ruling in err, or zero. A timeout is Unavailable, and a [Wait] is Snooze.
func RulingOf(err error) (Ruling, time.Duration) {
	if v, ok := errors.AsType[*VerdictError](err); ok {
		return v.Ruling, v.Delay
	}
	if _, ok := errors.AsType[*Wait](err); ok {
		return Snooze, 0
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return Unavailable, 0
	}
	return 0, 0
}

// OutcomeOf turns what a handler returned into an outcome.
func OutcomeOf(output []byte, err error) Outcome {
	if err == nil {
		return Outcome{Kind: KindSucceeded, Output: output}
	}
	if wait, ok := errors.AsType[*Wait](err); ok {
		return Outcome{Kind: KindWaiting, Error: wait.Error(), Wait: wait}
	}
	o := Outcome{Kind: KindFailed, Error: err.Error(), Output: output, NoEffect: provesNoEffect(err)}
	switch ruling, delay := RulingOf(err); ruling {
	case Permanent:
		o.Next = GiveUp
	case Snooze, Overloaded, RetryAfter:
		o.Kind, o.Delay = KindDeferred, delay
	default:
		o.Delay = delay
	}
	return o
}
