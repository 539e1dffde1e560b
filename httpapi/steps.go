package httpapi

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirqueue/weir/internal/remote"
	"github.com/weirqueue/weir/internal/steprequest"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/worker"
)

func (a *API) routeSteps() {
	routeStep[beginStepRequest, begunAnswer](a, "steps/begin", "begin-step", "Begin a step, or get the result that it has stored")
	routeStep[finishStepRequest, waiting](a, "steps/finish", "finish-step", "Store the result of a step")
	routeStep[cursorRequest, steprequest.Cursor](a, "cursor", "cursor", "Save the task's cursor, or read it")
	routeStep[sleepRequest, waiting](a, "sleep", "sleep", "Wait for a time, without holding the task")
	routeStep[awaitRequest, awaitedAnswer](a, "await", "await", "Get a signal, or wait for it without holding the task")
}

type (
	beginStepRequest struct {
		leaseToken
		steprequest.BeginStep
	}
	finishStepRequest struct {
		leaseToken
		steprequest.FinishStep
		Dependency string `json:"dependency,omitzero" doc:"As in steps/begin, which another server may have answered."`
		callReport
	}
	cursorRequest struct {
		leaseToken
		steprequest.Cursor
	}
	sleepRequest struct {
		leaseToken
		steprequest.Sleep
	}
	awaitRequest struct {
		leaseToken
		steprequest.Await
	}

	begunAnswer struct {
		waiting
		steprequest.Begun
	}
	awaitedAnswer struct {
		waiting
		steprequest.Awaited
	}
)

// waiting is the answer to a request that has ended its attempt.
type waiting struct {
	Ended  bool   `json:"ended,omitzero" doc:"The task has to wait, so this attempt has ended. Drop the task, and do not settle it."`
	Reason string `json:"reason,omitzero" doc:"Why the attempt has ended."`
}

func (t leaseToken) token() string { return t.Token }

// Do implements [steprequest.Request].
func (r beginStepRequest) Do(ctx context.Context, steps *worker.Steps) (steprequest.Begun, error) {
	begun, err := r.BeginStep.Do(ctx, steps)
	if err == nil && !begun.Done {
		err = steps.NoteUnsure(r.Name, true)
	}
	return begun, err
}

// Do implements [steprequest.Request].
func (r finishStepRequest) Do(ctx context.Context, steps *worker.Steps) (done steprequest.Done, _ error) {
	s := settlement{Token: r.Token, Outcome: "succeeded", Error: r.Error, callReport: r.callReport}
	if r.Error != "" && r.Unavailable {
		s.Outcome = "unavailable"
	} else if r.Error != "" {
		s.Outcome = "failed"
	}
	parsed, err := s.parse()
	if err != nil {
		return done, err
	}
	call := task.StepCall{Step: r.Name, Dependency: r.Dependency}
	if parsed.Err == nil {
		if err := steps.Answered(ctx, call, false, parsed.Quotas); err != nil {
			return done, err
		}
		return r.FinishStep.Do(ctx, steps)
	}
	if err := failStep(ctx, call, &parsed); err != nil || !r.NoEffect {
		return done, err
	}
	return done, steps.NoteUnsure(r.Name, false)
}

// failStep ends a step of ctx's attempt with the error and the quotas in s.
func failStep(ctx context.Context, call task.StepCall, s *remote.Settlement) error {
	steps := worker.JobFrom(ctx).Steps()
	if err := steps.Answered(ctx, call, true, s.Quotas); err != nil {
		return err
	}
	return steps.Fail(call.Step, s.Err)
}

// routeStep adds a route for one kind of request. Shown describes both of its answers: Out, and [waiting].
func routeStep[In interface {
	steprequest.Request[Out]
	token() string
}, Shown, Out any](a *API, path, id, summary string) {
	a.withBody(route{"POST /v1/work/" + path, id, Work, summary}, huma.Operation{
		Description: "It renews the lease, and answers once any change is on disk. Repeating it is harmless. A token whose lease has ended gets 409.",
		RequestBody: requestBody(schemaOf[In](a)),
		Responses:   map[string]*huma.Response{"200": response("The answer", plainJSON, schemaOf[Shown](a))},
	}, func(w http.ResponseWriter, r *http.Request) error {
		in, err := readAs[In](a, w, r)
		if err != nil {
			return err
		}
		lease, err := a.renew(r.Context(), in.token(), logLines{})
		if err != nil {
			return err
		}
		attempt := lease.Context(r.Context())
		steps := worker.JobFrom(attempt).Steps()
		out, err := in.Do(attempt, steps)
		if steprequest.EndsAttempt(err) {
			if err := steps.ReadUnsure(attempt); err != nil {
				return err
			}
			return a.endAttempt(w, r, in.token(), err)
		} else if err != nil {
			return lease.Refusal(err)
		}
		return write(w, http.StatusOK, plainJSON, &out)
	})
}

// endAttempt settles an attempt with the error of one of its requests, and says so.
func (a *API) endAttempt(w http.ResponseWriter, r *http.Request, token string, why error) error {
	ctx, cancel := context.WithTimeout(r.Context(), transferTime)
	defer cancel()
	if err := a.remote.Settle(ctx, remote.Settlement{Token: token, Err: why})[0].Err; err != nil {
		return err
	}
	return write(w, http.StatusOK, plainJSON, &waiting{Ended: true, Reason: why.Error()})
}
