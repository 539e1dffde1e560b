package prune

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weirqueue/weir/internal/alertstate"
	"github.com/weirqueue/weir/internal/document"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/weirtype"
)

// What stands in place of an erased subject.
const erasedTask, erasedDependency = "an erased task", "an erased dependency"

// forgetAlerts takes the customer out of the troubles that alert rules have open, or have yet to send.
// The troubles stay, so that whoever was told of one is also told of its end.
func (p *pruner) forgetAlerts(ctx context.Context, tx store.Tx, e *Erasure) error {
	docs, err := tx.Docs(ctx, store.DocQuery{Prefix: document.AlertPrefix})
	if err != nil {
		return err
	}
	for _, doc := range docs {
		state, err := document.Decode[alertstate.State](doc)
		editTroubles(&state, func(t *alertstate.Trouble) { err = errors.Join(err, p.forgetTrouble(ctx, tx, e, t)) })
		if err != nil {
			return err
		}
		if err := document.Save(ctx, tx, doc.Name, state); err != nil {
			return err
		}
	}
	return nil
}

func editTroubles(state *alertstate.State, edit func(*alertstate.Trouble)) {
	for _, d := range state.Outbox {
		for _, troubles := range [][]alertstate.Trouble{d.News.Began, d.News.Ended} {
			for i := range troubles {
				edit(&troubles[i])
			}
		}
	}
	open := map[string]alertstate.OpenTrouble{}
	for name, t := range state.Open {
		subject := t.Subject
		edit(&t.Trouble)
		if t.Subject != subject { // the name holds the subject, and the time tells erased ones apart
			name = fmt.Sprint(t.Name(), " ", t.Since.UnixMicro())
		}
		open[name] = t
	}
	state.Open = open
}

func (p *pruner) forgetTrouble(ctx context.Context, tx store.Tx, e *Erasure, t *alertstate.Trouble) error {
	theirs := slices.ContainsFunc([]string{e.Tenant, e.Tag}, func(name string) bool { return name != "" && strings.Contains(t.Reason, name) })
	switch {
	case t.Problem == weirtype.ProblemStranded || t.Problem == weirtype.ProblemStuck:
		found, err := lookup.ByID(ctx, tx, []string{t.Subject}, store.Brief)
		if err != nil {
			return err
		}
		if found[0] == nil {
			t.Subject, theirs = erasedTask, true
		}
	case p.dependencies[t.Subject] && (t.Kind == alertstate.Outage || t.Problem == weirtype.ProblemDependency):
		t.Subject, theirs = erasedDependency, true
	}
	switch {
	case theirs && t.Kind == alertstate.Problem: // the alert of a problem says nothing but its reason
		t.Reason = fmt.Sprintf("a %s problem, whose details were erased", t.Problem)
	case theirs:
		t.Reason = "its details were erased"
	}
	return nil
}
