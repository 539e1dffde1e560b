package httpapi

import (
	"context"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/filter"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/private"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/worker"
)

func (a *API) routeTasks() {
	typed(a, route{"GET /v1/tasks", "list-tasks", Read, "List tasks, a page at a time"}, a.list, filterParameters()...)
	a.routeLogs()
	typed(a, route{"GET /v1/tasks/{id}", "get-task", readOwn, "Get a task with its history, or wait for it to end"}, a.get)
	typed(a, route{"POST /v1/tasks/{id}/cancel", "cancel-task", Operate, "Cancel a task"}, a.cancel)
	typed(a, route{"POST /v1/tasks/{id}/replay", "replay-task", Operate, "Requeue a dead-lettered or cancelled task"}, a.replay)
	typed(a, route{"POST /v1/cancel", "cancel-tasks", Operate, "Cancel the tasks that match"}, a.cancelAll, filterParameters()...)
	typed(a, route{"POST /v1/replay", "replay-tasks", Operate, "Requeue the dead letters that match"}, a.replayAll, filterParameters()...)
	typed(a, route{"POST /v1/prune", "prune-tasks", Operate, "Delete the finished tasks that match, or erase a customer's data"}, a.prune, filterParameters()...)
}

type getInput struct {
	ID     string `path:"id"`
	WaitMs int64  `query:"waitMs" minimum:"0" maximum:"60000" doc:"How long to wait for the task to end. After that, it is returned in its current state."`
}

func (a *API) get(ctx context.Context, in *getInput) (weir.Task, error) {
	producer := limitedTo(ctx)
	if in.WaitMs > 0 {
		if err := a.awaitEnd(ctx, producer, in); err != nil {
			return weir.Task{}, err
		}
	}
	t, err := a.queue.Get(ctx, in.ID)
	return t, checkOwn(producer, in.ID, t.Producer, err)
}

// awaitEnd returns when the task has ended, the wait is over, or the server stops.
func (a *API) awaitEnd(ctx context.Context, producer string, in *getInput) error {
	if t, err := a.findOwn(ctx, producer, in.ID); err != nil || t.State.Finished() {
		return err
	}
	if a.serving.Err() != nil { // with the task as its answer, the client would ask again at once
		return worker.ErrStopped
	}
	waiting, leave, err := a.enter(ctx, a.polls)
	if err != nil {
		return err
	}
	defer leave()
	waiting, cancel := context.WithTimeout(waiting, duration.FromMillis(in.WaitMs))
	defer cancel()
	if err := lookup.AwaitEnd(waiting, private.Of(a.queue).Node.Store, in.ID); waiting.Err() == nil {
		return err
	}
	return nil
}

type listInput struct {
	Selection selection
	Newest    bool   `query:"newest" doc:"List the last enqueued first."`
	Brief     bool   `query:"brief" doc:"Leave out payloads and results."`
	Cursor    string `query:"cursor" doc:"The last page's next. A page can be short or empty and still have a next."`
	Limit     int    `query:"limit" minimum:"1" maximum:"1000" default:"100" doc:"At most 100, unless the list is brief."`
}

func (a *API) list(ctx context.Context, in *listInput) (weir.Page, error) {
	const mostInFull = 100 // each can have a payload and a result of a megabyte
	f := in.Selection.filter
	f.Newest, f.Brief, f.Explain = in.Newest, in.Brief, true
	if !in.Brief {
		in.Limit = min(in.Limit, mostInFull)
	}
	return a.queue.Page(ctx, f, in.Cursor, in.Limit)
}

type taskInput struct {
	ID string `path:"id"`
}

func (a *API) cancel(ctx context.Context, in *taskInput) (weir.Task, error) {
	if err := a.queue.Cancel(ctx, in.ID); err != nil {
		return weir.Task{}, err
	}
	return a.queue.Get(ctx, in.ID)
}

type replayInput struct {
	ID        string `path:"id"`
	NewKey    bool   `query:"newKey" doc:"Give the task a new effect key. A service may then repeat what an earlier attempt did."`
	StartOver bool   `query:"startOver" doc:"Forget the task's finished steps and its cursor."`
}

func (a *API) replay(ctx context.Context, in *replayInput) (weir.Task, error) {
	if err := a.queue.Replay(ctx, in.ID, filter.ReplayOptions(in.NewKey, in.StartOver)...); err != nil {
		return weir.Task{}, err
	}
	return a.queue.Get(ctx, in.ID)
}

type changed struct {
	Count int `json:"count" doc:"How many tasks were changed."`
}

type cancelAllInput struct {
	Selection selection
	All       bool `query:"all" doc:"Needed if there is no filter."`
}

func (a *API) cancelAll(ctx context.Context, in *cancelAllInput) (out changed, err error) {
	f, err := in.Selection.forChange(task.CancelRule, in.All)
	if err == nil {
		out.Count, err = a.queue.CancelAll(ctx, f)
	}
	return out, err
}

type replayAllInput struct {
	Selection selection
	All       bool  `query:"all" doc:"Needed if there is no filter."`
	NewKey    bool  `query:"newKey" doc:"Give each task a new effect key. A service may then repeat what an earlier attempt did."`
	StartOver bool  `query:"startOver" doc:"Forget each task's finished steps and its cursor."`
	TryFirst  int   `query:"tryFirst" minimum:"1" maximum:"1000" doc:"Replay this many first, and the others only if those succeed. If they do not, the answer is 409."`
	WaitMs    int64 `query:"waitMs" minimum:"1" maximum:"60000" default:"30000" doc:"How long the tasks of tryFirst may take to succeed."`
}

func (a *API) replayAll(ctx context.Context, in *replayAllInput) (out changed, err error) {
	f, err := in.Selection.forChange(task.ReplayRule, in.All)
	if err != nil {
		return out, err
	}
	options := filter.ReplayOptions(in.NewKey, in.StartOver)
	if in.TryFirst > 0 {
		var leave func()
		if ctx, leave, err = a.enter(ctx, a.polls); err != nil {
			return out, err
		}
		defer leave()
		options = append(options, weir.TryFirst(in.TryFirst, duration.FromMillis(in.WaitMs)))
	}
	out.Count, err = a.queue.ReplayAll(ctx, f, options...)
	return out, err
}
