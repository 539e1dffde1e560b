package weir

import (
	"context"
	"slices"

	"github.com/weirqueue/weir/internal/explain"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/mask"
	"github.com/weirqueue/weir/internal/steps"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// Get returns all that is known of a task.
func (q *Queue) Get(ctx context.Context, id string) (Task, error) {
	found, err := lookup.Find(ctx, q.node.Store, []string{id}, store.Full)
	if err != nil {
		return Task{}, err
	}
	views, err := q.views(ctx, found, false)
	if err != nil {
		return Task{}, err
	}
	t, v := found[0], views[0]
	stored, err := steps.Summarize(ctx, q.node.Store, t.Seq)
	if err != nil {
		return Task{}, err
	}
	v.Steps, v.Signals, v.Cursor = stored.Steps, stored.Signals, stored.Cursor
	if err := q.addHistory(ctx, t, &v); err != nil {
		return Task{}, err
	}
	if err := q.addLinks(ctx, t, &v); err != nil || t.State.Finished() {
		return v, err
	}
	scene, err := explain.Load(ctx, q.node)
	if err == nil {
		err = v.explain(ctx, scene, t)
	}
	return v, err
}

func (t *Task) explain(ctx context.Context, scene *explain.Scene, stored *task.Task) error {
	reason, err := scene.Task(ctx, stored)
	t.Waiting, t.BlockedBy, t.Stranded = reason.Why, reason.BlockedBy, reason.Stranded
	return err
}

func (q *Queue) addHistory(ctx context.Context, t *task.Task, v *Task) error {
	v.History = []Entry{}
	if t.RunState.Entries > 0 {
		history, err := q.node.Store.History(ctx, []int64{t.Seq})
		if err != nil {
			return err
		}
		// More may have happened since the task was read.
		v.History = append(v.History, history[t.Seq][:min(t.RunState.Entries, len(history[t.Seq]))]...)
	}
	if t.State == Succeeded {
		v.History = append(v.History, t.Success())
	} else if unedited := slices.DeleteFunc(slices.Clone(v.History), isEdit); len(unedited) > 0 && t.State != Running {
		last := unedited[len(unedited)-1]
		v.Result, v.StartedAt, v.Worker = mask.Result(last.Output), last.StartedAt, last.Worker
	}
	for i := range v.History {
		v.History[i].Output = mask.Result(v.History[i].Output)
	}
	return nil
}

func (q *Queue) addLinks(ctx context.Context, t *task.Task, v *Task) (err error) {
	ids := func(successors bool) (ids []string, more bool, err error) {
		for page, err := range lookup.Linked(ctx, q.node.Store, t.Seq, successors, store.Brief) {
			if err != nil || len(ids) > 0 {
				return ids, true, err
			}
			ids = lists.Map(page, (*task.Task).ID)
		}
		return ids, false, nil
	}
	if t.Extras.Predecessors > 0 {
		if v.After, v.MoreAfter, err = ids(false); err != nil {
			return err
		}
	}
	if t.HasChildren() {
		if v.ChildCounts, err = lookup.CountChildren(ctx, q.node.Store, t); err != nil {
			return err
		}
	}
	if v.Next, err = q.nextInLine(ctx, t); err != nil {
		return err
	}
	if v.Children, v.MoreChildren, err = ids(true); err != nil || t.State != Blocked || t.RunState.Behind == 0 {
		return err
	}
	ahead, err := q.node.Store.Tasks(ctx, []int64{t.RunState.Behind}, store.Brief)
	if len(ahead) > 0 {
		v.Behind = ahead[0].ID()
	}
	return err
}

// nextInLine returns the id of the task that waits for t under their ordering key.
func (q *Queue) nextInLine(ctx context.Context, t *task.Task) (id string, err error) {
	if t.Extras.OrderingKey == "" || t.State == Succeeded {
		return "", nil
	}
	for page, err := range lookup.Pages(ctx, q.node.Store, store.Query{States: []State{Blocked}, Blocker: t.Seq}) {
		if err != nil {
			return "", err
		}
		if i := slices.IndexFunc(page, func(other *task.Task) bool { return other.RunState.Behind == t.Seq }); i >= 0 {
			return page[i].ID(), nil
		}
	}
	return "", nil
}

// Wait waits for a task to end, in whichever process, and returns it as [Queue.Get] does.
func (q *Queue) Wait(ctx context.Context, id string) (Task, error) {
	if err := lookup.AwaitEnd(ctx, q.node.Store, id); err != nil {
		return Task{}, err
	}
	return q.Get(ctx, id)
}

func isEdit(e Entry) bool { return e.Outcome == EventEdited }
