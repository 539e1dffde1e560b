// Package filter reads a [weir.Filter] from text. The command line's flags, the
// HTTP API's parameters and the dashboard's form are all made from [Fields].
package filter

import (
	"slices"
	"strings"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/task"
)

// A Field is one text field of a [weir.Filter].
type Field struct {
	Name        string // of the query parameter
	Flag, Short string
	Help        string // the word in backquotes stands for the value
	Label, Hint string // in the dashboard's form
	FromLinks   bool   // nobody types it, so the form shows it only once a link has set it
	OfFailure   bool   // it changes as a task fails, so there is no waiting for such tasks
	In          func(*weir.Filter) *string
}

// Fields lists them all, in the order of the dashboard's form.
var Fields = []Field{{
	Name: "idPrefix", Flag: "id-prefix", Label: "Id", Hint: "Whole or its start", In: func(f *weir.Filter) *string { return &f.IDPrefix },
	Help: "only tasks whose id starts with this `text`; generated ids never match",
}, {
	Name: "tag", Flag: "tag", Label: "Tag", In: func(f *weir.Filter) *string { return &f.Tag },
	Help: "only tasks with this `tag`",
}, {
	Name: "key", Flag: "key", Label: "Key", Hint: "Idempotency, unique or ordering", In: func(f *weir.Filter) *string { return &f.Key },
	Help: "only tasks with this idempotency, unique or ordering `key`",
}, {
	Name: "error", Flag: "error", Label: "Error", Hint: "Any part of it", OfFailure: true, In: func(f *weir.Filter) *string { return &f.Error },
	Help: "only tasks whose last error contains this `text`; case is ignored",
}, {
	Name: "queue", Flag: "queue", Short: "q", Label: "Queue", In: func(f *weir.Filter) *string { return &f.Queue },
	Help: "only tasks in the queue with this `name`",
}, {
	Name: "type", Flag: "type", Label: "Type", In: func(f *weir.Filter) *string { return &f.Type },
	Help: "only tasks of this `type`",
}, {
	Name: "dependency", Flag: "dependency", Label: "Dependency", In: func(f *weir.Filter) *string { return &f.Dependency },
	Help: "only tasks that call the service with this `name`",
}, {
	Name: "tenant", Flag: "tenant", Label: "Tenant", In: func(f *weir.Filter) *string { return &f.Tenant },
	Help: "only tasks for the tenant with this `name`",
}, {
	Name: "worker", Flag: "worker", Label: "Worker", In: func(f *weir.Filter) *string { return &f.Worker },
	Help: "only tasks whose latest attempt is or was on the worker with this `name`",
}, {
	Name: "batch", Flag: "batch", Label: "Batch", FromLinks: true, In: func(f *weir.Filter) *string { return &f.Batch },
	Help: "only tasks of the run or map with this batch `id`",
}, {
	Name: "parent", Flag: "parent", Label: "Parent", FromLinks: true, In: func(f *weir.Filter) *string { return &f.Parent },
	Help: "only the children of the task with this `id`",
}, {
	Name: "cause", Flag: "cause", Label: "Group of dead letters", FromLinks: true, OfFailure: true, In: func(f *weir.Filter) *string { return &f.Cause },
	Help: "only dead letters with this `cause`, as status gives it",
}}

// Parse reads the parameter "state" and each of the [Fields]. Value returns "" for one that was not given.
func Parse(value func(name string) string) (f weir.Filter, err error) {
	for _, field := range Fields {
		*field.In(&f) = value(field.Name)
	}
	if text := value("state"); text != "" {
		f.States, err = ParseStates(text)
	}
	return f, err
}

// ParseStates reads names of states, with commas between them.
func ParseStates(text string) ([]weir.State, error) {
	names := strings.Split(text, ",")
	states := make([]weir.State, len(names))
	for i, name := range names {
		if err := states[i].UnmarshalText([]byte(name)); err != nil {
			return nil, err
		}
	}
	return states, nil
}

// Narrows reports whether f has a state or one of the [Fields].
func Narrows(f weir.Filter) bool {
	return len(f.States) > 0 || slices.ContainsFunc(Fields, func(field Field) bool { return *field.In(&f) != "" })
}

// For fills in the states that an operator means by f, for a change with this rule.
// A cause means dead letters, and a task that is named by its id may be in any allowed state.
func For(rule task.StateRule, f weir.Filter) weir.Filter {
	switch {
	case len(f.States) > 0:
	case f.Cause != "":
		f.States = []weir.State{weir.DeadLettered}
	case len(f.IDs) > 0:
		f.States = rule.Allowed
	default:
		f.States = rule.Default
	}
	return f
}

// ReplayOptions returns the options that flags, parameters or a form ask for.
func ReplayOptions(newKey, startOver bool) (options []weir.ReplayOption) {
	if newKey {
		options = append(options, weir.NewKey())
	}
	if startOver {
		options = append(options, weir.StartOver())
	}
	return options
}
