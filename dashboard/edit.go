package dashboard

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/private"
	"github.com/weirqueue/weir/internal/task"
)

// largestEdited is the most text that the form shows of a payload.
const largestEdited = 256 << 10

func editButton(t weir.Task) *button {
	if t.State == weir.Running || t.State == weir.Succeeded {
		return nil
	}
	return newButton("Edit", t.ID, "edit", "id", t.ID)
}

func runNowButton(t weir.Task) *button {
	waitsInHandler := slices.ContainsFunc(t.Steps, func(s weir.StepInfo) bool { return s.EndedAt.IsZero() })
	if t.State != weir.Scheduled && t.State != weir.Retrying || waitsInHandler {
		return nil
	}
	return newButton("Run now", t.ID, "run-now", "id", t.ID)
}

func runNow(r request) (string, error) {
	id := r.form.Get("id")
	_, err := r.q.Edit(r.ctx, id, weir.Edit{Now: true})
	return "Ended the wait of task " + quoted(id) + ".", err
}

// askEdit posts a digest of each value that it showed. So [edit] changes only what the
// reader changed, and neither undoes someone else's edit nor stores a masked credential.
func askEdit(r request) (*question, error) {
	t, err := r.q.Get(r.ctx, r.form.Get("id"))
	if err != nil {
		return nil, err
	}
	asked := &question{
		Title: "Edit this task?", Subject: t.ID, Confirm: "Save changes", Fields: r.form,
		Inputs: []input{
			{Name: "when", Label: "When to run it, if that is to change", Hint: "now, 30m or " + private.Of(r.q).Node.Now().Format(time.RFC3339)},
			{Name: "priority", Label: "Priority", Value: strconv.Itoa(t.Priority)},
			{Name: "queue", Label: "Queue", Value: t.Queue},
		},
	}
	var payload bytes.Buffer
	_ = json.Indent(&payload, t.Payload, "", "  ") // it fails only if there is none
	if t.Type == task.TypeExec || payload.Len() > largestEdited {
		asked.Detail = "To change its payload, use weir edit."
	} else {
		asked.Detail = "A new payload gets a new effect key, so a service may repeat what an earlier attempt did."
		asked.Inputs = append(asked.Inputs, input{Name: "payload", Label: "Payload, as JSON", Value: payload.String(), Kind: manyLines})
		if hasSteps(&t) {
			asked.Detail += " This task has steps, so a new payload needs one of the two choices."
			asked.Inputs = append(asked.Inputs, input{Name: "keepSteps", Kind: checkbox, Label: "Keep the steps, with the results of the old payload."}, startOverInput)
		}
	}
	for _, shown := range asked.Inputs {
		asked.Fields.Set("shown_"+shown.Name, digest(strings.TrimSpace(shown.Value)))
	}
	return asked, nil
}

// changed returns what the reader typed in an input of [askEdit], if it differs from what was shown.
func changed(r request, name string) (string, bool) {
	text := strings.ReplaceAll(r.typed(name), "\r\n", "\n") // as a browser sends the ends of lines
	return text, r.form.Has(name) && digest(text) != r.form.Get("shown_"+name)
}

func edit(r request) (string, error) {
	id := r.form.Get("id")
	t, err := r.q.Get(r.ctx, id)
	if err != nil {
		return "", err
	}
	e := weir.Edit{Untrusted: true, KeepSteps: r.form.Has("keepSteps"), StartOver: r.form.Has(startOverInput.Name)}
	if err := readWhen(&e, r.typed("when"), private.Of(r.q).Node.Now()); err != nil {
		return "", err
	}
	if _, ok := changed(r, "priority"); ok {
		e.Priority = new(int)
		if *e.Priority, err = r.number("priority"); err != nil {
			return "", err
		}
	}
	if text, ok := changed(r, "queue"); ok {
		e.Queue = text
	}
	if text, ok := changed(r, "payload"); ok {
		if t.Type == task.TypeExec { // or whoever reaches the dashboard could run any command
			return "", &weir.InvalidError{Field: "payload", Problem: "of a command can be changed only with weir edit"}
		}
		e.Payload = append([]byte{}, text...)
	}
	_, err = r.q.Edit(r.ctx, id, e)
	return "Edited task " + quoted(id) + ".", err
}

// readWhen takes "now", a delay or a time.
func readWhen(e *weir.Edit, text string, now time.Time) error {
	switch delay, err := duration.Parse(text); {
	case text == "":
	case strings.EqualFold(text, "now"):
		e.Now = true
	case err == nil:
		e.RunAt = now.Add(delay)
	case e.RunAt.UnmarshalText([]byte(text)) != nil:
		return &weir.InvalidError{Field: "when", Problem: "must be now, a delay such as 30m, or a time such as " + now.Format(time.RFC3339)}
	}
	return nil
}
