package httpapi

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/private"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/taskfile"
)

func (a *API) routeEnqueue() {
	op := listOperation[weir.Spec, weir.Receipt](a, "A task is on disk when it is acknowledged. A duplicate gets 200, and a full queue 429 "+
		`with Retry-After. Tasks of an array that are linked by "after" are added all or none.`)
	op.Parameters = []*huma.Param{parameter("header", "Idempotency-Key", `The task's idempotencyKey. Items of an array that have none get "KEY/INDEX".`)}
	op.Responses["201"] = response("The task was added", plainJSON, schemaOf[weir.Receipt](a))
	a.withBody(route{"POST /v1/tasks", "enqueue", Enqueue, "Add a task, or an array of tasks"}, op, a.enqueue)
}

func (a *API) enqueue(w http.ResponseWriter, r *http.Request) error {
	b, err := a.readList(w, r)
	if err != nil {
		return err
	}
	key := strings.Trim(r.Header.Get("Idempotency-Key"), `"`) // the header's draft quotes it; most clients do not
	if b.isArray {
		return a.enqueueArray(w, r, b, key)
	}
	spec, err := a.decodeTask(b.items[0], a.senderOf(r))
	if err != nil {
		return err
	}
	spec.IdempotencyKey = cmp.Or(spec.IdempotencyKey, key)
	if key != "" && key != spec.IdempotencyKey {
		return problemf(http.StatusUnprocessableEntity, `field "idempotencyKey" differs from the Idempotency-Key header`)
	}
	receipt, err := a.queue.Enqueue(r.Context(), spec)
	if err != nil {
		return err
	}
	w.Header()["Location"] = []string{"tasks/" + url.PathEscape(receipt.ID)}
	return write(w, statusOfReceipt(receipt), plainJSON, &receipt)
}

func (a *API) enqueueArray(w http.ResponseWriter, r *http.Request, b list, key string) error {
	specs, refusals := make([]weir.Spec, len(b.items)), make([]error, len(b.items))
	from := a.senderOf(r)
	for i, item := range b.items {
		specs[i], refusals[i] = a.decodeTask(item, from)
		if refusals[i] != nil {
			specs[i] = placeholder(item)
		} else if key != "" && specs[i].IdempotencyKey == "" {
			specs[i].IdempotencyKey = key + "/" + strconv.Itoa(i)
		}
	}
	all := make([]result[weir.Receipt], len(specs))
	for i, got := range a.queue.EnqueueEach(r.Context(), specs) {
		all[i] = resultOf(statusOfReceipt(got.Receipt), got.Receipt, cmp.Or(refusals[i], got.Err))
	}
	return writeResults(w, b, all)
}

// placeholder has the links of a refused item and no type. The queue refuses it too,
// and with it the rest of its chain.
func placeholder(item jsontext.Value) weir.Spec {
	var links struct {
		ID          jsontext.Value   `json:"id"`
		After       []jsontext.Value `json:"after"`
		OrderingKey string           `json:"orderingKey"`
	}
	_ = json.Unmarshal(item, &links, lenientJSON) // what cannot be read links nothing
	id := func(v jsontext.Value) string {
		if text, err := jsontext.AppendUnquote(nil, v); err == nil {
			return string(text)
		}
		return string(v) // a number is read as its digits
	}
	spec := weir.Spec{ID: id(links.ID), OrderingKey: links.OrderingKey}
	for _, predecessor := range links.After {
		spec.After = append(spec.After, id(predecessor))
	}
	return spec
}

func statusOfReceipt(receipt weir.Receipt) int {
	if receipt.Duplicate {
		return http.StatusOK
	}
	return http.StatusCreated
}

// decodeTask reads and checks a task, and marks it as untrusted.
func (a *API) decodeTask(data []byte, from sender) (weir.Spec, error) {
	spec, err := taskfile.Decode(data, private.Of(a.queue).Node.Settings.MaxPayload)
	if err != nil {
		return spec, decodeProblem(data, err)
	}
	spec.Untrusted, spec.Producer, spec.AfterOwnOnly = true, from.producer, from.readsOwnOnly
	if err := a.permitType(spec.Type); err != nil || a.check == nil {
		return spec, err
	}
	return spec, a.check(spec)
}

func (a *API) permitType(taskType string) error {
	if taskType == task.TypeExec && !a.allowExec {
		return problemf(http.StatusForbidden, "this server does not accept exec tasks; its operator can allow them with --allow-exec")
	}
	return nil
}
