package httpapi

import (
	"context"
	stdjson "encoding/json"
	"errors"
	"iter"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/worker"
)

func (a *API) routeChildren() {
	a.withBody(route{"POST /v1/work/add-children", "addChildren", Work, "Add children to a claimed task, all or none"}, huma.Operation{
		Description: "A child that an earlier request or attempt added is a duplicate. Children of type exec or http also need enqueue access.",
		RequestBody: requestBody(schemaOf[newChildren](a)),
		Responses:   map[string]*huma.Response{"200": response("A receipt for each", plainJSON, schemaOf[[]weir.Receipt](a))},
	}, a.addChildren)
	a.withBody(route{"POST /v1/work/children", "children", Work, "Read the states and results of a claimed task's children"}, huma.Operation{
		Description: `To wait for those that have not succeeded, settle with the outcome "awaiting-children".`,
		RequestBody: requestBody(schemaOf[leaseToken](a)),
		Responses:   map[string]*huma.Response{"200": response("Oldest first", plainJSON, schemaOf[[]relative](a))},
	}, a.relatives(children))
}

type newChildren struct {
	Token string               `json:"token"`
	Step  string               `json:"step,omitzero" doc:"The step that adds them, or any other name for this request that is the same in each attempt. Equal children under different names are different."`
	Tasks []stdjson.RawMessage `json:"tasks" maxItems:"1000" doc:"Each is a task, as in POST /v1/tasks."`
}

func (a *API) addChildren(w http.ResponseWriter, r *http.Request) error {
	c, err := readAs[newChildren](a, w, r)
	if err != nil {
		return err
	}
	if len(c.Tasks) > maxItems {
		return problemf(http.StatusRequestEntityTooLarge, `field "tasks" has more than %d tasks`, maxItems)
	}
	specs, from := make([]weir.Spec, len(c.Tasks)), a.senderOf(r)
	for i, item := range c.Tasks {
		if specs[i], err = a.decodeTask(item, from); err != nil {
			p := problemOf(err)
			return problemf(p.Status, "task %d: %s", i+1, p.Detail)
		}
		if builtIn := specs[i].Type == task.TypeExec || specs[i].Type == task.TypeHTTP; builtIn && a.accessOf(r)&Enqueue == 0 {
			return problemf(http.StatusForbidden, "task %d: a child of type %s needs a token that may also enqueue", i+1, specs[i].Type)
		}
	}
	lease, err := a.renew(r.Context(), c.Token, logLines{})
	if err != nil {
		return err
	}
	receipts, err := a.queue.EnqueueMany(worker.WithStep(lease.Context(r.Context()), c.Step), specs, weir.AsChild())
	if errors.Is(err, context.Canceled) && r.Context().Err() == nil { // a worker would send it again after 503
		return problemf(http.StatusConflict, "the task was cancelled, so it can add no children")
	} else if err != nil {
		return err
	}
	if c.Step == "" && addedUnnamed(specs, receipts) {
		if err := worker.NoteRound(lease.Context(r.Context()), true); err != nil {
			return err
		}
	}
	return write(w, http.StatusOK, plainJSON, new(append([]weir.Receipt{}, receipts...)))
}

// addedUnnamed reports whether a new child was added that is known only by its payload.
func addedUnnamed(specs []weir.Spec, receipts []weir.Receipt) bool {
	for i, spec := range specs {
		if !receipts[i].Duplicate && spec.ID == "" && spec.IdempotencyKey == "" {
			return true
		}
	}
	return false
}

// children is [weir.Job.Children] for a remote worker. ctx belongs to its attempt.
func children(job *weir.Job, ctx context.Context) iter.Seq2[weir.Task, error] { //nolint:revive // it has the form of the method
	if err := worker.NoteRound(ctx, false); err != nil {
		return func(yield func(weir.Task, error) bool) { yield(weir.Task{}, err) }
	}
	return job.Children(ctx)
}

// A relative is a predecessor or a child of a claimed task.
type relative struct {
	ID     string             `json:"id"`
	State  weir.State         `json:"state"`
	Result stdjson.RawMessage `json:"result"`
	Error  string             `json:"error,omitzero"`
}

// relatives streams its array, since a task can have a million of them.
func (a *API) relatives(of func(*weir.Job, context.Context) iter.Seq2[weir.Task, error]) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		h, err := readAs[leaseToken](a, w, r)
		if err != nil {
			return err
		}
		lease, err := a.renew(r.Context(), h.Token, logLines{})
		if err != nil {
			return err
		}
		writeStream(w, plainJSON, func(out *stream) error {
			enc := jsontext.NewEncoder(out, lenientJSON)
			_ = enc.WriteToken(jsontext.BeginArray) // it is only buffered
			for t, err := range of(lease.Job, lease.Context(r.Context())) {
				if err != nil {
					return err
				}
				if err := json.MarshalEncode(enc, relative{t.ID, t.State, t.Result, t.Error}); err != nil {
					return err
				}
			}
			return enc.WriteToken(jsontext.EndArray)
		})
		return nil
	}
}
