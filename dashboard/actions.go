package dashboard

import (
	"context"
	"fmt"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/filter"
)

// actions has every change that the dashboard can make.
var actions = map[string]action{
	"pause":           {do: byName("queue", (*weir.Queue).Pause, "Paused queue %s. Its running tasks were left to finish.")},
	"resume":          {do: byName("queue", (*weir.Queue).Resume, "Resumed queue %s.")},
	"mark-down":       {ask: askMarkDown, do: markDown},
	"mark-up":         {do: byName("dependency", (*weir.Queue).MarkUp, "Marked %s up.")},
	"cancel":          {ask: askCancel, do: byName("id", (*weir.Queue).Cancel, "Cancelled task %s.")},
	"replay":          {do: replay},
	"replay-new-key":  {ask: askNewKey, do: replay},
	"start-over":      {ask: askStartOver, do: replay},
	"signal":          {ask: askSignal, do: signal},
	"run-now":         {do: runNow},
	"edit":            {ask: askEdit, do: edit},
	"set":             {ask: askSet, do: set},
	"unset":           {ask: askUnset, do: unset},
	"pause-schedule":  {do: byName("schedule", (*weir.Queue).PauseSchedule, "Paused schedule %s.")},
	"resume-schedule": {do: byName("schedule", (*weir.Queue).ResumeSchedule, "Resumed schedule %s.")},
	"run-schedule":    {ask: askRunSchedule, do: runSchedule},
	"erase":           {ask: askErase, do: erase},
	"cancel-matches":  {ask: askCancelMatches, do: cancelMatches},
	"prune-matches":   {ask: askPruneMatches, do: pruneMatches},
	"replay-matches":  {ask: askReplayMatches, do: replayMatches},
}

// quoted is a user's text, as a notice names it.
func quoted(name string) string { return "“" + line(name) + "”" }

// byName is an action on the one thing that a field names. The notice has a %s for that name.
func byName(field string, do func(*weir.Queue, context.Context, string) error, notice string) func(request) (string, error) {
	return func(r request) (string, error) {
		name := r.form.Get(field)
		return fmt.Sprintf(notice, quoted(name)), do(r.q, r.ctx, name)
	}
}

func askCancel(r request) (*question, error) {
	t, err := r.q.Get(r.ctx, r.form.Get("id"))
	asked := &question{
		Title: "Cancel this task?", Subject: t.ID, Confirm: "Cancel task", Danger: true,
		Detail: "It stays in the store, and can be replayed. If it is running, it stops when its handler returns.",
	}
	if t.ChildCounts.Total() > 0 {
		asked.Detail += " Its unfinished descendants are cancelled too."
	}
	return asked, err
}

func askNewKey(r request) (*question, error) {
	return &question{
		Title: "Replay this task with a new effect key?", Subject: r.form.Get("id"), Confirm: "Replay with a new key", Danger: true,
		Detail: "A service may then repeat what an earlier attempt did, such as a payment.",
	}, nil
}

// newKeyInput and startOverInput are the choices of a replay, which [replayOptions] reads.
var (
	newKeyInput    = input{Name: "newKey", Kind: checkbox, Label: "Use new keys. A service may then repeat what an earlier attempt did."}
	startOverInput = input{Name: "startOver", Kind: checkbox, Label: "Start over. Finished steps are forgotten, and run again."}
)

func replayOptions(r request) []weir.ReplayOption {
	return filter.ReplayOptions(r.form.Has(newKeyInput.Name), r.form.Has(startOverInput.Name))
}

func replay(r request) (string, error) {
	id := r.form.Get("id")
	return "Replayed task " + quoted(id) + ".", r.q.Replay(r.ctx, id, replayOptions(r)...)
}

func askMarkDown(r request) (*question, error) {
	return &question{
		Title: "Mark this dependency down?", Subject: r.form.Get("dependency"), Confirm: "Mark down",
		Detail: "Every worker holds its tasks. They spend no attempts meanwhile.",
		Inputs: []input{
			{Name: "reason", Label: "Reason", Hint: "Planned maintenance"},
			{Name: "for", Label: "For how long, if not until it is marked up", Hint: "30m"},
		},
	}, nil
}

func markDown(r request) (string, error) {
	d, err := r.duration("for")
	if err != nil {
		return "", err
	}
	name := r.form.Get("dependency")
	notice := "Marked " + quoted(name) + " down"
	if d > 0 {
		notice += " for " + duration.Format(d)
	}
	return notice + ".", r.q.MarkDown(r.ctx, name, r.typed("reason"), d)
}

func askRunSchedule(r request) (*question, error) {
	return &question{Title: "Run this schedule now?", Subject: r.form.Get("schedule"), Detail: "Its timetable stays as it is.", Confirm: "Run now"}, nil
}

func runSchedule(r request) (string, error) {
	name := r.form.Get("schedule")
	receipts, err := r.q.RunSchedule(r.ctx, name)
	return fmt.Sprintf("Enqueued %s of schedule %s.", plural(int64(len(receipts)), "task"), quoted(name)), err
}
