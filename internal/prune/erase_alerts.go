package prune

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/weirqueue/weir/internal/document"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/weirtype"
)

// An object is part of an alert rule's state. It has no type here, so that a rewrite keeps every field.
type object = map[string]any

// forgetAlerts takes the customer out of the troubles that alert rules have open, or have yet to send.
// The troubles stay, so that whoever was told of one is also told of its end.
func (p *pruner) forgetAlerts(ctx context.Context, tx store.Tx, e *Erasure) error {
	docs, err := tx.Docs(ctx, store.DocQuery{Prefix: document.AlertPrefix})
	if err != nil {
		return err
	}
	for _, doc := range docs {
		state, err := document.Decode[object](doc)
		if err != nil {
			return err
		}
		for _, trouble := range troublesIn(state) {
			if err := p.forgetTrouble(ctx, tx, e, trouble); err != nil {
				return err
			}
		}
		if open, ok := state["open"].(object); ok {
			state["open"] = withoutErasedNames(open)
		}
		data, _ := json.Marshal(state) // it was read from JSON
		if err := document.Put(ctx, tx, doc.Name, data); err != nil {
			return err
		}
	}
	return nil
}

// troublesIn returns every object within a value that has a subject.
func troublesIn(value any) (troubles []object) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			troubles = append(troubles, troublesIn(item)...)
		}
	case object:
		if _, ok := v["subject"].(string); ok {
			return []object{v}
		}
		for _, field := range v {
			troubles = append(troubles, troublesIn(field)...)
		}
	}
	return troubles
}

// What stands in place of an erased subject.
const erasedTask, erasedDependency = "an erased task", "an erased dependency"

func (p *pruner) forgetTrouble(ctx context.Context, tx store.Tx, e *Erasure, trouble object) error {
	subject, _ := trouble["subject"].(string)
	reason, _ := trouble["reason"].(string)
	kind, _ := trouble["problem"].(string)
	theirs := slices.ContainsFunc([]string{e.Tenant, e.Tag}, func(name string) bool { return name != "" && strings.Contains(reason, name) })
	switch problem := weirtype.ProblemKind(kind); {
	case problem == weirtype.ProblemStranded || problem == weirtype.ProblemStuck:
		found, err := lookup.ByID(ctx, tx, []string{subject}, store.Brief)
		if err != nil {
			return err
		}
		if found[0] == nil {
			trouble["subject"], theirs = erasedTask, true
		}
	case p.dependencies[subject] && (trouble["kind"] == "outage" || problem == weirtype.ProblemDependency):
		trouble["subject"], theirs = erasedDependency, true
	}
	if theirs && kind == "" {
		trouble["reason"] = "its details were erased"
	} else if theirs { // the alert of a problem says nothing but its reason
		trouble["reason"] = fmt.Sprintf("a %s problem, whose details were erased", kind)
	}
	return nil
}

// withoutErasedNames renames the open troubles whose subject was erased, since a name holds the subject.
func withoutErasedNames(open object) object {
	renamed := object{}
	for name, value := range open {
		if trouble, _ := value.(object); trouble["subject"] == erasedTask || trouble["subject"] == erasedDependency {
			name = fmt.Sprint(trouble["subject"], " ", trouble["problem"], " ", trouble["since"])
		}
		renamed[name] = value
	}
	return renamed
}
