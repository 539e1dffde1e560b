package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/ratelimit"
	"github.com/weirqueue/weir/internal/remote"
	"github.com/weirqueue/weir/internal/steprequest"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/worker"
)

type settlement struct {
	Token      string          `json:"token"`
	Outcome    string          `json:"outcome" enum:"succeeded,failed,permanent,unavailable,overloaded,snoozed,awaiting-children,interrupted"`
	Result     json.RawMessage `json:"result,omitzero" doc:"The task's result, or what a failed attempt produced."`
	Error      string          `json:"error,omitzero"`
	Step       string          `json:"step,omitzero" doc:"The step whose failure ends the attempt. The status and the headers are then that step's."`
	Dependency string          `json:"dependency,omitzero" doc:"That step's dependency, as in steps/begin."`
	callReport
	logLines
}

// A callReport is what a worker says of its call to a dependency, at the end of an attempt or of a step.
type callReport struct {
	DelayMs  float64           `json:"delayMs,omitzero" minimum:"0" doc:"For snoozed, when to run it again. For a failure, the dependency's Retry-After."`
	Status   int               `json:"status,omitzero" minimum:"0" maximum:"999" doc:"The HTTP status of the dependency's last answer."`
	Headers  map[string]string `json:"headers,omitzero" doc:"The headers of that answer. Weir reads its quotas and its Retry-After, and stores none of them."`
	NoEffect bool              `json:"noEffect,omitzero" doc:"The work changed nothing, so a task with retryOnlyIfNoEffect may run it again."`
}

type settled struct {
	State weir.State `json:"state" doc:"The task's new state."`
}

// parse turns the outcome into what a Go handler would have returned.
func (s *settlement) parse() (remote.Settlement, error) {
	header := make(http.Header, len(s.Headers))
	for name, value := range s.Headers {
		header.Add(name, value)
	}
	out := remote.Settlement{Token: s.Token, Result: s.Result, Quotas: ratelimit.Read(header, time.Now())}
	switch {
	case s.Token == "":
		return out, errNoToken
	case s.DelayMs < 0:
		return out, &weir.InvalidError{Field: "delayMs", Problem: "must not be negative"}
	case s.Status < 0 || s.Status > 999:
		return out, &weir.InvalidError{Field: "status", Problem: "must be an HTTP status"}
	case s.Step == "" && s.Dependency != "":
		return out, &weir.InvalidError{Field: "dependency", Problem: `is that of a step, so it needs the field "step"`}
	case s.Step != "" && slices.Contains([]string{"succeeded", "awaiting-children", "interrupted"}, s.Outcome):
		return out, &weir.InvalidError{Field: "step", Problem: "names a step that failed, so it does not go with the outcome " + s.Outcome}
	case s.Outcome == "succeeded":
		return out, nil
	}
	why, delay := errors.New(cmp.Or(s.Error, s.Outcome)), duration.FromMillis(int64(math.Ceil(min(s.DelayMs, 1<<53))))
	outcome := s.Outcome
	if s.Status != 0 {
		why = withStatus(s.Status, s.Error)
	}
	if slices.Contains([]string{"failed", "unavailable", "overloaded"}, outcome) {
		status := s.Status
		if outcome == "overloaded" {
			status = http.StatusTooManyRequests
		}
		ruling, asked := task.RulingOf(weir.CheckResponse(&http.Response{StatusCode: status, Header: header}))
		if delay = max(delay, asked); ruling == task.Overloaded || ruling == task.RetryAfter { // such as a 403 for a quota
			outcome = "overloaded"
		}
	}
	switch outcome {
	case "failed":
		out.Err = &task.VerdictError{Delay: delay, Err: why}
	case "permanent":
		out.Err = weir.Permanent(why)
	case "unavailable":
		out.Err = &task.VerdictError{Ruling: task.Unavailable, Delay: delay, Err: why}
	case "overloaded":
		out.Err = weir.Overloaded(why)
		if delay > 0 {
			out.Err = weir.RetryAfter(delay, why)
		}
	case "snoozed":
		out.Err = &task.VerdictError{Ruling: task.Snooze, Delay: delay, Err: why} // without a delay it backs off
	case "awaiting-children":
		out.Err = &task.Wait{For: task.WaitForChildren}
	case "interrupted":
		out.Err, out.Interrupted = why, true
	default:
		return out, &weir.InvalidError{Field: "outcome", Problem: fmt.Sprintf(
			"must be succeeded, failed, permanent, unavailable, overloaded, snoozed, awaiting-children or interrupted, not %.40q", s.Outcome)}
	}
	if s.NoEffect {
		out.Err = weir.NoEffect(out.Err)
	}
	return out, nil
}

// withStatus starts a worker's error with the status, unless the worker has.
func withStatus(code int, text string) error {
	status := &weir.StatusError{Code: code}
	if rest, repeated := strings.CutPrefix(text, status.Error()); repeated || text == "" {
		return fmt.Errorf("%w%s", status, rest)
	}
	return fmt.Errorf("%w: %s", status, text)
}

// needsLease reports whether [API.prepare] has anything to do.
func (s *settlement) needsLease() bool {
	return len(s.Lines) > 0 || s.Step != "" || s.Outcome == "awaiting-children"
}

// prepare does what a Go handler would have done before it returned.
func (a *API) prepare(ctx context.Context, s *settlement, parsed *remote.Settlement) error {
	lease, err := a.renew(ctx, s.Token, s.logLines)
	if err != nil {
		return err
	}
	ctx = lease.Context(ctx)
	switch {
	case s.Step != "":
		err, parsed.Quotas = failStep(ctx, task.StepCall{Step: s.Step, Dependency: s.Dependency}, parsed), nil
	case s.Outcome == "awaiting-children":
		if err = worker.AwaitChildren(ctx); err == nil || steprequest.EndsAttempt(err) {
			err = worker.JobFrom(ctx).Steps().ReadUnsure(ctx)
		} else if ruling, _ := task.RulingOf(err); ruling == task.Permanent {
			parsed.Err, err = err, nil
		}
	}
	return lease.Refusal(err)
}

func (a *API) settle(w http.ResponseWriter, r *http.Request) error {
	b, err := a.readList(w, r)
	if err != nil {
		return err
	}
	settlements, refusals := make([]remote.Settlement, len(b.items)), make([]error, len(b.items))
	sent, toPrepare := make([]*settlement, len(b.items)), make([]string, len(b.items))
	for i, item := range b.items {
		if !item.IsValid(task.AnyPayload) {
			// An outcome must be recorded even if its text was cut inside a character. This puts
			// U+FFFD in its place. What is not JSON stays as it is, for decode to refuse.
			_ = item.Format(lenientJSON)
		}
		var s settlement
		if s, refusals[i] = decode[settlement](item); refusals[i] == nil {
			settlements[i], refusals[i] = s.parse()
		}
		if refusals[i] == nil && s.needsLease() {
			sent[i], toPrepare[i] = new(s), s.Token
		}
	}
	ctx, cancel := context.WithTimeout(r.Context(), transferTime)
	defer cancel()
	eachByToken(toPrepare, func(i int) { refusals[i] = a.prepare(ctx, sent[i], &settlements[i]) })
	for i, refusal := range refusals {
		if refusal != nil {
			settlements[i].Token = "" // its lease is left as it is
		}
	}
	all := make([]result[settled], len(settlements))
	for i, got := range a.remote.Settle(ctx, settlements...) {
		all[i] = resultOf(http.StatusOK, settled{got.State}, cmp.Or(refusals[i], got.Err))
	}
	return writeResults(w, b, all)
}
