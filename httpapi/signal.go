package httpapi

import (
	"bytes"
	"encoding/json"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json/jsontext"
)

// signalOwn is what a signal needs: an operator can send one to any task, and a producer to its own.
const signalOwn = Operate | Enqueue

func (a *API) routeSignal() {
	body := requestBody(schemaOf[json.RawMessage](a))
	body.Required = false
	a.withBody(route{"POST /v1/tasks/{id}/signals/{name}", "signal-task", signalOwn, "Send a task a signal"}, huma.Operation{
		Description: "The body is the payload. Sending a name again does nothing. A task that has succeeded without the signal gets 409. " +
			"A token that can only enqueue can signal the tasks that it added.",
		Parameters:  []*huma.Param{parameter("path", "id", "The task."), parameter("path", "name", "The name that the task awaits.")},
		RequestBody: body,
		Responses:   map[string]*huma.Response{"204": {Description: "The signal is on disk"}},
	}, a.signal)
}

func (a *API) signal(w http.ResponseWriter, r *http.Request) error {
	id := r.PathValue("id")
	if err := a.permitSignal(r, id); err != nil {
		return err
	}
	data, err := a.read(w, r)
	if err != nil {
		return err
	}
	var payload json.RawMessage
	if len(bytes.TrimSpace(data)) > 0 {
		if err := (*jsontext.Value)(&data).Compact(); err != nil {
			return notJSON(err)
		}
		payload = data
	}
	if err := a.queue.Signal(r.Context(), id, r.PathValue("name"), payload); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (a *API) permitSignal(r *http.Request, id string) error {
	name := a.producer(r, Operate)
	if name == "" {
		return a.accessOf(r).permit(Operate)
	}
	_, err := a.findOwn(r.Context(), name, id)
	return err
}
