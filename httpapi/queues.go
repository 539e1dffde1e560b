package httpapi

import (
	"context"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/duration"
)

func (a *API) routeQueues() {
	typed(a, route{"GET /v1/status", "get-status", Read, "Say what is in the store, what is wrong, and why tasks are waiting"},
		func(ctx context.Context, _ *struct{}) (weir.Status, error) { return a.queue.Status(ctx) })
	typed(a, route{"GET /v1/queues", "list-queues", Read, "List the queues, with their counts and rates"},
		func(ctx context.Context, _ *struct{}) (queueList, error) {
			status, err := a.queue.Status(ctx)
			return queueList{status.Queues}, err
		})
	typed(a, route{"POST /v1/queues/{name}/pause", "pause-queue", Operate, "Start no more of a queue's tasks"}, named(a.queue.Pause))
	typed(a, route{"POST /v1/queues/{name}/resume", "resume-queue", Operate, "Undo a pause"}, named(a.queue.Resume))
	typed(a, route{"PUT /v1/queues/{name}/readings/{reading}", "report-reading", Operate, "Feed a reading into a queue's pressure, for a minute"},
		func(ctx context.Context, in *readingInput) (done, error) {
			return done{in.Name}, a.queue.ReportReading(ctx, in.Name, in.Reading, in.Value)
		})

	typed(a, route{"GET /v1/dependencies", "list-dependencies", Read, "List the dependencies, the troubled ones first"},
		func(ctx context.Context, _ *struct{}) (dependencyList, error) {
			all, err := a.queue.Dependencies(ctx)
			return dependencyList{all}, err
		})
	typed(a, route{"POST /v1/dependencies/{name}/down", "mark-down", Operate, "Hold a dependency's tasks, for maintenance"},
		func(ctx context.Context, in *downInput) (done, error) {
			return done{in.Name}, a.queue.MarkDown(ctx, in.Name, in.Reason, duration.FromMillis(in.ForMs))
		})
	typed(a, route{"POST /v1/dependencies/{name}/up", "mark-up", Operate, "End whatever holds a dependency's tasks"}, named(a.queue.MarkUp))
}

type queueList struct {
	Queues []weir.QueueStatus `json:"queues"`
}

type dependencyList struct {
	Dependencies []weir.Dependency `json:"dependencies"`
}

type nameInput struct {
	Name string `path:"name"`
}

type readingInput struct {
	Name    string  `path:"name"`
	Reading string  `path:"reading"`
	Value   float64 `query:"value" required:"true"`
}

type downInput struct {
	Name   string `path:"name"`
	Reason string `query:"reason"`
	ForMs  int64  `query:"forMs" minimum:"0" maximum:"31536000000" doc:"Without it, the hold lasts until the dependency is marked up."`
}

// done is the answer to an operation on something with a name.
type done struct {
	Name string `json:"name"`
}

func named(do func(context.Context, string) error) func(context.Context, *nameInput) (done, error) {
	return func(ctx context.Context, in *nameInput) (done, error) { return done{in.Name}, do(ctx, in.Name) }
}
