package httpapi

import (
	"cmp"
	"context"
	stdjson "encoding/json"
	"net/http"
	"slices"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/remote"
	"github.com/weirqueue/weir/internal/task"
)

func (a *API) routeWork() {
	a.withBody(route{"POST /v1/work/claim", "claim", Work, "Wait for tasks, and start them"}, huma.Operation{
		Description: "It answers as soon as there is a task. Ask only for as many as you can start now.",
		RequestBody: requestBody(schemaOf[claim](a)),
		Responses:   map[string]*huma.Response{"200": response("The tasks, if any", plainJSON, schemaOf[claimed](a))},
	}, a.claim)
	a.withBody(route{"POST /v1/work/heartbeat", "heartbeat", Work, "Renew a lease, report progress and add lines to its log, or an array of them"},
		listOperation[heartbeat, renewal](a, "A token whose lease has ended gets 409: drop the task."), a.heartbeat)
	a.withBody(route{"POST /v1/work/settle", "settle", Work, "Say how an attempt ended, or an array of them"},
		listOperation[settlement, settled](a, "It answers once the outcome is on disk. A token whose lease has ended gets 409."), a.settle)
	a.withBody(route{"POST /v1/work/parents", "parents", Work, "Read the results of the tasks that a claimed task comes after"}, huma.Operation{
		RequestBody: requestBody(schemaOf[leaseToken](a)),
		Responses:   map[string]*huma.Response{"200": response("Oldest first", plainJSON, schemaOf[[]relative](a))},
	}, a.relatives((*weir.Job).Parents))
	a.routeChildren()
}

type claim struct {
	Worker  string   `json:"worker" doc:"The worker's name in tasks' histories."`
	Types   []string `json:"types" doc:"Those that it can run. Not exec or http, whose payloads hold credentials."`
	Queues  []string `json:"queues,omitzero" doc:"None for all."`
	Max     int      `json:"max,omitzero" minimum:"1" maximum:"1000" default:"1"`
	WaitMs  int64    `json:"waitMs,omitzero" minimum:"0" maximum:"60000" doc:"How long to wait for a task."`
	LeaseMs int64    `json:"leaseMs,omitzero" minimum:"1000" maximum:"600000" default:"10000" doc:"How long without a heartbeat counts as a crash."`
}

type claimed struct {
	Tasks []lease `json:"tasks"`
}

type lease struct {
	Token      string             `json:"token" doc:"Names this attempt in later requests, to any server of the store."`
	ID         string             `json:"id"`
	Type       string             `json:"type"`
	Payload    stdjson.RawMessage `json:"payload"`
	Queue      string             `json:"queue"`
	Dependency string             `json:"dependency,omitzero"`
	Tenant     string             `json:"tenant,omitzero"`
	Attempt    int                `json:"attempt" doc:"Counts from 1."`
	MaxRetries int                `json:"maxRetries"`
	TimeLeftMs int64              `json:"timeLeftMs" doc:"Until the attempt's timeout or the task's deadline."`
	EffectKey  string             `json:"effectKey" doc:"An idempotency key for what the task does elsewhere; the same on every retry."`
	Trace      string             `json:"trace,omitzero" doc:"What the task carries for tracing."`
}

func (a *API) claim(w http.ResponseWriter, r *http.Request) error {
	c, err := readAs[claim](a, w, r)
	switch {
	case err != nil:
		return err
	case c.WaitMs < 0 || c.WaitMs > maxWait.Milliseconds():
		return problemf(http.StatusUnprocessableEntity, `field "waitMs" must be from 0 to %d, not %d`, maxWait.Milliseconds(), c.WaitMs)
	case slices.Contains(c.Types, task.TypeExec) || slices.Contains(c.Types, task.TypeHTTP):
		return problemf(http.StatusForbidden, "remote workers cannot claim exec or http tasks, whose payloads hold credentials")
	}
	_, leave, err := a.enter(r.Context(), a.claims) // the remote ends its own claims at Shutdown
	if err != nil {
		return err
	}
	defer leave()
	extendWriteDeadline(w, duration.FromMillis(c.WaitMs))
	leases, err := a.remote.Claim(r.Context(), remote.Claim{
		Worker: c.Worker, Types: c.Types, Queues: c.Queues, Max: c.Max, Wait: duration.FromMillis(c.WaitMs), Lease: duration.FromMillis(c.LeaseMs),
	})
	if err != nil {
		return err
	}
	out := claimed{Tasks: make([]lease, len(leases))}
	for i, l := range leases {
		out.Tasks[i] = lease{
			Token: l.Token, ID: l.ID(), Type: l.Type(), Payload: l.Payload(), Queue: l.Queue(), Dependency: l.Dependency(), Tenant: l.Tenant(),
			Attempt: l.Attempt(), MaxRetries: l.MaxRetries(), TimeLeftMs: l.TimeLeft().Milliseconds(), EffectKey: l.EffectKey(), Trace: l.Trace(),
		}
	}
	return write(w, http.StatusOK, plainJSON, &out)
}

type leaseToken struct {
	Token string `json:"token"`
}

var errNoToken = &weir.InvalidError{Field: "token", Problem: "is required"}

// renew renews a lease, and adds the lines to its log.
func (a *API) renew(ctx context.Context, token string, lines logLines) (remote.Lease, error) {
	if token == "" {
		return remote.Lease{}, errNoToken
	}
	lease, err := a.remote.Renew(ctx, token)
	if err != nil {
		return lease, err
	}
	return lease, lines.writeTo(ctx, &lease)
}

// eachByToken calls do for the items of a list that have a token. Those with different tokens run side
// by side, so that they share commits. Those with the same token run in order, as their lines must.
func eachByToken(tokens []string, do func(item int)) {
	byToken := map[string][]int{}
	for i, token := range tokens {
		if token != "" {
			byToken[token] = append(byToken[token], i)
		}
	}
	var running sync.WaitGroup
	for _, items := range byToken {
		running.Go(func() {
			for _, i := range items {
				do(i)
			}
		})
	}
	running.Wait()
}

type heartbeat struct {
	Token    string               `json:"token"`
	Progress *task.ProgressReport `json:"progress,omitzero" doc:"How far the attempt has got."`
	logLines
}

type renewal struct {
	Stop   bool   `json:"stop" doc:"The attempt timed out, or was cancelled or interrupted. Keep up the heartbeats until it has stopped, and then settle it."`
	Reason string `json:"reason,omitzero"`
}

func (a *API) heartbeat(w http.ResponseWriter, r *http.Request) error {
	b, err := a.readList(w, r)
	if err != nil {
		return err
	}
	all, beats, tokens := make([]result[renewal], len(b.items)), make([]heartbeat, len(b.items)), make([]string, len(b.items))
	for i, item := range b.items {
		if beats[i], err = decode[heartbeat](item); err == nil {
			tokens[i] = beats[i].Token
		}
		if tokens[i] == "" {
			all[i] = resultOf(http.StatusOK, renewal{}, cmp.Or[error](err, errNoToken))
		}
	}
	eachByToken(tokens, func(i int) {
		p, err := a.renewOne(r.Context(), &beats[i])
		all[i] = resultOf(http.StatusOK, p, err)
	})
	return writeResults(w, b, all)
}

func (a *API) renewOne(ctx context.Context, b *heartbeat) (renewal, error) {
	lease, err := a.remote.Heartbeat(ctx, b.Token)
	if err == nil {
		err = b.writeTo(ctx, &lease)
	}
	if err != nil {
		return renewal{}, err
	}
	if p := b.Progress; p != nil {
		lease.ReportProgress(p.Done, p.Total, task.ProgressNote(p.Note))
	}
	if why := lease.Stopped(); why != nil {
		return renewal{Stop: true, Reason: why.Error()}, nil //nolint:nilerr // the reason to stop is the answer
	}
	return renewal{}, nil
}
