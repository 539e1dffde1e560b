package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/task"
)

// unhandled returns those of the types that have no handler here.
func (w *worker) unhandled(types []string) []string {
	return slices.DeleteFunc(slices.Clone(types), func(t string) bool { return w.handlers[t] != nil })
}

// waitingTypes lists the types without a handler that have unfinished tasks in the worker's queues.
func (w *worker) waitingTypes(ctx context.Context) (types []string, err error) {
	status, err := w.Status(ctx)
	for _, t := range status.Types {
		if t.Counts.Unfinished() == 0 || w.handlers[t.Name] != nil {
			continue
		}
		waits := w.flags.queues == nil
		for _, name := range w.flags.queues {
			some, err := unfinishedAmong(ctx, w.queue, weir.Filter{Queue: name, Type: t.Name}, 1)
			if err != nil {
				return nil, err
			}
			waits = waits || len(some) > 0
		}
		types = append(types, listIf(waits, t.Name)...)
	}
	return types, err
}

// inferType gives --exec the one type that waits in the store without a handler.
// If there is none, that is an error only for a worker that keeps going.
func (w *worker) inferType(ctx context.Context, keepsGoing bool) error {
	if w.flags.exec == "" || w.flags.execType != "" {
		return nil
	}
	types, err := w.waitingTypes(ctx)
	if err == nil {
		err = w.inferTypeFrom(types)
	}
	if err == nil && keepsGoing && w.flags.execType == "" {
		return usagef("--exec needs --type, as no task without a handler is waiting")
	}
	return err
}

func (w *worker) inferTypeFrom(types []string) error {
	if w.flags.exec == "" || w.flags.execType != "" {
		return nil
	}
	types = slices.DeleteFunc(w.unhandled(types), func(t string) bool { return t == task.TypeExec })
	if len(types) > 1 {
		return usagef("--exec needs --type, as several types have no handler: %s", strings.Join(types[:min(len(types), 10)], ", "))
	}
	if len(types) == 1 {
		w.handleWithExec(types[0])
	}
	return nil
}

const whyAllowExec = "anyone who can write to the database can add a command"

// adviseOn says how to get tasks of a type without a handler to run.
func (w *worker) adviseOn(taskType string) term.Text {
	if taskType == task.TypeExec {
		return "On PostgreSQL, exec tasks run only with --allow-exec: " + whyAllowExec + "."
	}
	return term.Join(" ", term.Sprintf("Nothing here handles type %q.", taskType),
		term.Plain(didYouMean(taskType, append(slices.Sorted(maps.Keys(w.handlers)), task.TypeExec))),
		term.Sprintf("Give it a command with --exec CMD --type %s, or in weir.toml.", term.Command(taskType)))
}
