package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/duration"
)

func (a *API) routeSchedules() {
	typed(a, route{"GET /v1/schedules", "list-schedules", Read, "List the schedules, with their next runs"},
		func(ctx context.Context, _ *struct{}) (scheduleList, error) {
			all, err := a.queue.Schedules(ctx)
			return scheduleList{all}, err
		})
	typed(a, route{"GET /v1/schedules/{name}", "get-schedule", Read, "Get a schedule"},
		func(ctx context.Context, in *nameInput) (weir.ScheduleStatus, error) {
			return a.queue.Schedule(ctx, in.Name)
		})
	a.withBody(route{"PUT /v1/schedules/{name}", "set-schedule", Operate, "Add or update a schedule"}, huma.Operation{
		Parameters:  []*huma.Param{parameter("path", "name", "")},
		RequestBody: requestBody(schemaOf[schedule[weir.Spec]](a)),
		Responses:   map[string]*huma.Response{"200": response("The schedule, and what changed", plainJSON, schemaOf[storedSchedule](a))},
	}, a.setSchedule)
	typed(a, route{"DELETE /v1/schedules/{name}", "remove-schedule", Operate, "Remove a schedule"}, named(a.queue.RemoveSchedule))
	typed(a, route{"POST /v1/schedules/{name}/run", "run-schedule", Operate, "Enqueue a run of a schedule now"}, a.runSchedule)
	typed(a, route{"POST /v1/schedules/{name}/pause", "pause-schedule", Operate, "Stop a schedule's ticks"}, named(a.queue.PauseSchedule))
	typed(a, route{"POST /v1/schedules/{name}/resume", "resume-schedule", Operate, "Undo a pause"}, named(a.resumeSchedule))
}

type storedSchedule struct {
	weir.ScheduleStatus
	weir.ScheduleUpdate
}

type scheduleList struct {
	Schedules []weir.ScheduleStatus `json:"schedules"`
}

// A schedule has specs in the OpenAPI document. A request is read with raw JSON, for [API.decodeTask].
type schedule[Task weir.Spec | json.RawMessage] struct {
	Cron         string `json:"cron,omitzero" doc:"A crontab's five fields, or a word such as @daily."`
	EveryMs      int64  `json:"everyMs,omitzero" doc:"An interval, in place of cron."`
	TimeZone     string `json:"timeZone,omitzero"`
	CatchUp      string `json:"catchUp,omitzero" enum:"once,skip,all"`
	CatchUpLimit int    `json:"catchUpLimit,omitzero"`
	Overlap      string `json:"overlap,omitzero" enum:"skip,allow"`
	Tasks        []Task `json:"tasks" doc:"What each run enqueues."`
}

func (a *API) setSchedule(w http.ResponseWriter, r *http.Request) error {
	in, err := readAs[schedule[json.RawMessage]](a, w, r)
	if err != nil {
		return err
	}
	s := weir.Schedule{
		Name: r.PathValue("name"), Cron: in.Cron, Every: duration.FromMillis(in.EveryMs), TimeZone: in.TimeZone,
		CatchUp: weir.CatchUp(in.CatchUp), CatchUpLimit: in.CatchUpLimit, Overlap: weir.Overlap(in.Overlap),
	}
	for i, data := range in.Tasks {
		spec, err := a.decodeTask(data, sender{})
		if err != nil {
			return problemf(problemOf(err).Status, "task %d: %v", i+1, err)
		}
		s.Tasks = append(s.Tasks, spec)
	}
	update, err := a.queue.PutSchedule(r.Context(), s)
	if err != nil {
		return err
	}
	status, err := a.queue.Schedule(r.Context(), s.Name)
	if err != nil {
		return err
	}
	return write(w, http.StatusOK, plainJSON, &storedSchedule{status, update})
}

type run struct {
	Tasks []weir.Receipt `json:"tasks"`
}

func (a *API) runSchedule(ctx context.Context, in *nameInput) (out run, err error) {
	if err = a.permitSchedule(ctx, in.Name); err == nil {
		out.Tasks, err = a.queue.RunSchedule(ctx, in.Name)
	}
	return out, err
}

func (a *API) resumeSchedule(ctx context.Context, name string) error {
	if err := a.permitSchedule(ctx, name); err != nil {
		return err
	}
	return a.queue.ResumeSchedule(ctx, name)
}

// permitSchedule keeps a client from starting commands that it could not have enqueued.
func (a *API) permitSchedule(ctx context.Context, name string) error {
	s, err := a.queue.Schedule(ctx, name)
	for _, spec := range s.Tasks {
		err = cmp.Or(err, a.permitType(spec.Type))
	}
	return err
}
