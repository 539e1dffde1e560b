package httpapi

import (
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/task"
)

func (a *API) routeEdit() {
	a.withBody(route{"POST /v1/tasks/{id}/edit", "edit-task", Operate, "Run a task now, or change its time, priority, queue or payload"}, huma.Operation{
		Description: "A new payload also needs enqueue access, and gives the task a new effect key.",
		Parameters:  []*huma.Param{parameter("path", "id", "")},
		RequestBody: requestBody(schemaOf[weir.Edit](a)),
		Responses:   map[string]*huma.Response{"200": response("The task", plainJSON, schemaOf[weir.Task](a))},
	}, a.edit)
}

func (a *API) edit(w http.ResponseWriter, r *http.Request) error {
	edit, err := readAs[weir.Edit](a, w, r)
	if err == nil && edit.Payload != nil {
		edit.Untrusted = true
		err = a.permitPayload(r, edit.Payload)
	}
	if err != nil {
		return err
	}
	t, err := a.queue.Edit(r.Context(), r.PathValue("id"), edit)
	if err != nil {
		return err
	}
	return write(w, http.StatusOK, plainJSON, &t)
}

// permitPayload keeps a client from making a task that it could not have enqueued.
func (a *API) permitPayload(r *http.Request, payload []byte) error {
	if err := a.accessOf(r).permit(Enqueue); err != nil {
		return err
	}
	t, err := a.queue.Get(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	if err := a.permitType(t.Type); err != nil || a.check == nil {
		return err
	}
	if origin, _ := task.OriginOf(t.Payload); origin == t.Dependency { // it was not named, so it follows the new URL
		t.Dependency = ""
	}
	return a.check(weir.Spec{Type: t.Type, Payload: payload, Dependency: t.Dependency, Tenant: t.Tenant, Untrusted: true})
}
