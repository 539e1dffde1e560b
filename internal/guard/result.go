package guard

import (
	"context"
	"errors"
	"time"

	"github.com/weirqueue/weir/internal/machine"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// A Signal is what the end of a call says about the dependency.
type Signal uint8

// The signals.
const (
	NoEvidence  Signal = iota // it says nothing
	Succeeded                 // it served the call
	Failed                    // it failed, with no sign that load was the cause
	Overloaded                // it turned the call away
	Unavailable               // it could not answer, or not in time
	unstarted
)

// A Result is how a call ended.
type Result struct {
	Signal     Signal
	RetryAfter time.Duration // with Overloaded, the wait that the dependency asked for
	Error      string
	Class      weirtype.AnswerClass // empty if the call was not answered and did not fail, as when it was cancelled
	Status     int                  // the HTTP status of a failure, if it had one
	Heard      string               `json:",omitzero"` // the dependency for which [Set.Hear] has counted it
}

// Unstarted hands a ticket back: nothing was called.
var Unstarted = Result{Signal: unstarted}

// ResultOf reads the result in what a handler or a guarded call returned.
func ResultOf(err error) Result {
	if err == nil {
		return Result{Signal: Succeeded, Class: weirtype.AnswerSuccess}
	}
	ruling, delay := task.RulingOf(err)
	r := Result{Signal: Failed, Error: err.Error()}
	switch {
	case machine.IsFault(err):
		return Result{}
	case ruling == task.Overloaded || ruling == task.RetryAfter:
		r.Signal, r.RetryAfter = Overloaded, delay
	case ruling == task.Unavailable || ruling == 0 && timeout(err):
		r.Signal = Unavailable
	case ruling == task.Permanent:
		r.Signal = NoEvidence
	case ruling != 0 || errors.Is(err, context.Canceled):
		return Result{}
	}
	r.Class, r.Status = classOf(err, ruling)
	return r
}

// isFailure reports whether the result counts towards opening a breaker. A
// refusal that names a time does not: the pause deals with that.
func (r Result) isFailure() bool {
	return r.Signal == Failed || r.Signal == Unavailable || r.Signal == Overloaded && r.RetryAfter <= 0
}

// showsDown reports whether the failure is the service's, whatever the task: it could
// not be reached, said that it is unavailable, or did not answer.
func (r Result) showsDown() bool {
	return r.Signal == Unavailable || r.Signal == Failed && (r.Class == weirtype.AnswerConnection || r.Class == weirtype.AnswerOverload)
}

// timedOut reports whether the call's time ran out with no answer.
func (r Result) timedOut() bool { return r.Class == weirtype.AnswerTimeout && r.Status == 0 }

// A failure is what a breaker keeps of a result.
type failure struct {
	cause  string
	status int
}

func (r Result) failure() failure { return failure{r.cause(), r.Status} }

// cause is the error, fit for the middle of a sentence.
func (r Result) cause() string { return task.Clean(task.FirstLine(r.Error), maxCause) }

const maxCause = 200
