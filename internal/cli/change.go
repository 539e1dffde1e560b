package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/bulk"
	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/filter"
	"github.com/weirqueue/weir/internal/task"
)

// A change is something that a command does to the tasks that it is given by id or by filter.
type change struct {
	filterFlags
	dryRun bool

	verb, done string // as in "would cancel" and "cancelled"
	rule       task.StateRule
	cascade    bulk.Cascade // or "" if it leaves descendants alone
	apply      func(context.Context, *weir.Queue, weir.Filter) (int, error)
}

// A changed is what a command that changes tasks prints as JSON.
type changed struct {
	Count  int  `json:"count"`
	DryRun bool `json:"dryRun"`
}

func (c *change) register(cmd *cobra.Command, state string) {
	c.filterFlags.register(cmd, state)
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "only say which tasks it would "+c.verb)
}

// change changes the tasks, and says how many. It is an error if an id names a task in the wrong state.
func (a *app) change(ctx context.Context, q *queue, c *change, ids []string) error {
	f, err := c.selection(ctx, q, ids)
	if err != nil {
		return err
	}
	var n int
	if c.dryRun {
		n, err = a.previewTrees(ctx, q, f, c.cascade)
	} else {
		n, err = c.apply(ctx, q.Queue, f)
	}
	if err != nil {
		return err
	}
	return a.printChanged(ctx, q, f, changed{n, c.dryRun}, c.verb, c.done)
}

func (c *change) selection(ctx context.Context, q *queue, ids []string) (weir.Filter, error) {
	f := c.with(ids)
	for _, s := range f.States {
		if !c.rule.Allows(s) {
			return f, usagef("cannot %s a task that is %s", c.verb, s)
		}
	}
	if len(f.States) > 0 || f.Cause != "" || len(ids) == 0 {
		return filter.For(c.rule, f), nil
	}
	for t, err := range q.List(ctx, weir.Filter{IDs: ids, Brief: true}) {
		if err != nil {
			return f, err
		}
		if !c.rule.Allows(t.State) && t.State.String() != c.done {
			return f, usagef("cannot %s %q: it is %s\nNothing was changed.", c.verb, t.ID, t.State)
		}
	}
	return filter.For(c.rule, f), nil
}

// preview shows the first of the tasks that f selects, and counts them all.
func (a *app) preview(ctx context.Context, q *queue, f weir.Filter) (int, error) {
	const shown = 10
	counts, err := q.CountMatches(ctx, f)
	if err != nil || a.json {
		return int(counts.Total()), err
	}
	first, err := firstMatches(ctx, q, f, shown)
	printTasks(a.out, newTaskTable(), first, q.store.Now())
	return int(counts.Total()), err
}

// previewTrees is preview, but it also counts the descendants that the change would reach.
func (a *app) previewTrees(ctx context.Context, q *queue, f weir.Filter, cascade bulk.Cascade) (int, error) {
	n, err := a.preview(ctx, q, f)
	if err != nil || cascade == "" {
		return n, err
	}
	f.Brief = true
	more, err := cascade.CountDescendants(ctx, q.store, func(yield func(string, error) bool) {
		q.List(ctx, f)(func(t weir.Task, err error) bool { return yield(t.ID, err) })
	})
	if more > 0 && !a.json {
		a.out.Printf("These have %s to change too.", term.Count(more, "descendant"))
	}
	return n + more, err
}

func (a *app) printChanged(ctx context.Context, q *queue, f weir.Filter, c changed, verb, done string) error {
	if c.Count == 0 {
		if err := a.warnOfUnknown(ctx, q, f); err != nil {
			return err
		}
	}
	return a.print(c, func() { a.sayChanged(c, verb, done) })
}

func (a *app) sayChanged(c changed, verb, done string) {
	switch {
	case c.Count == 0:
		a.out.Printf("There is no task to %s.", verb)
	case c.DryRun:
		a.out.Printf("Would %s %s.", verb, term.Count(c.Count, "task"))
	default:
		a.out.Printf("%s %s.", term.Count(c.Count, "task"), done)
	}
}
