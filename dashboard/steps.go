package dashboard

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/steps"
	"github.com/weirqueue/weir/internal/task"
)

const mostSteps = 50

// A stepRow is a step, a wait or a signal, with its place on the task's timeline.
type stepRow struct {
	steps.Line
	bar
	At   time.Time
	Took string
}

func stepsOf(t *weir.Task, now time.Time) (rows list[stepRow]) {
	lines, axis := steps.Timeline(t.Steps, t.Signals), axisOf(t, now)
	rows.Hidden = int64(max(len(lines)-mostSteps, 0))
	for _, l := range lines[rows.Hidden:] {
		row := stepRow{Line: l, At: cmp.Or(l.StartedAt, l.EndedAt)}
		row.bar, row.Detail = axis.bar(row.At, cmp.Or(l.EndedAt, now)), line(l.Detail)
		if !l.StartedAt.IsZero() && !l.EndedAt.IsZero() {
			row.Took = elapsed(l.EndedAt.Sub(l.StartedAt))
		}
		rows.Rows = append(rows.Rows, row)
	}
	return rows
}

func hasSteps(t *weir.Task) bool { return len(t.Steps) > 0 || len(t.Cursor) > 0 }

func startOverButton(t weir.Task) *button {
	if !task.ReplayRule.Allows(t.State) || !hasSteps(&t) {
		return nil
	}
	return newButton("Start over", t.ID, "start-over", "id", t.ID, startOverInput.Name, "yes").dangerous()
}

func askStartOver(r request) (*question, error) {
	return &question{
		Title: "Replay this task from its start?", Subject: r.form.Get("id"), Confirm: "Replay from the start", Danger: true,
		Detail: "It forgets its finished steps and its cursor, and does that work again. It keeps its signals.", Inputs: []input{newKeyInput},
	}, nil
}

func signalButton(t weir.Task) *button {
	if t.Awaits == "" {
		return nil
	}
	return newButton("Send signal", t.ID, "signal", "id", t.ID, "name", t.Awaits)
}

func askSignal(r request) (*question, error) {
	return &question{
		Title: "Send this task its signal?", Subject: r.form.Get("id"), Facts: []fact{{"Signal", r.form.Get("name")}}, Confirm: "Send",
		Detail: "A signal cannot be taken back. Only weir edit --signal can correct its payload.",
		Inputs: []input{{Name: "payload", Label: "Payload, as JSON, if it needs one", Kind: manyLines}},
	}, nil
}

func signal(r request) (string, error) {
	id, name := r.form.Get("id"), r.form.Get("name")
	var payload json.RawMessage
	if text := r.typed("payload"); text != "" {
		if err := json.Unmarshal([]byte(text), &payload); err != nil {
			return "", &weir.InvalidError{Field: "payload", Problem: "is not JSON: " + err.Error()}
		}
	}
	return "Sent the signal " + quoted(name) + " to task " + quoted(id) + ".", r.q.Signal(r.ctx, id, name, payload)
}
