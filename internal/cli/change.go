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

func (a *app) cancelCommand() *cobra.Command {
	var all bool
	c := change{
		verb: "cancel", done: "cancelled", rule: task.CancelRule, cascade: bulk.Cancelling,
		apply: func(ctx context.Context, q *weir.Queue, f weir.Filter) (int, error) { return q.CancelAll(ctx, f) },
	}
	cmd := &cobra.Command{
		Use:   "cancel [ID...]",
		Short: "Cancel tasks, running ones too",
		Long: `Cancel the unfinished tasks that ids and flags select. A running command is ended, with all that it started.

A dead letter is cancelled, and so no longer counted as one, if its id, --state or --cause names it. replay-failures can bring a cancelled task back.`,
		Example: `weir cancel nightly-backup
weir cancel --queue mail --dry-run
weir cancel --all`,
		RunE: a.withTasks(func(ctx context.Context, q *queue, ids []string) error {
			if len(ids) == 0 && !c.narrows() && !all {
				return usagef("cancel needs ids, a flag that selects tasks, or --all")
			}
			return a.change(ctx, q, &c, ids)
		}),
	}
	c.register(cmd, "only tasks in these states, with commas between")
	cmd.Flags().BoolVar(&all, "all", false, "cancel every unfinished task")
	return cmd
}

func (a *app) replayCommand() *cobra.Command {
	var newKey, startOver bool
	var trial trialFlags
	c := change{
		verb: "requeue", done: "requeued", rule: task.ReplayRule, cascade: bulk.Replaying,
		apply: func(ctx context.Context, q *weir.Queue, f weir.Filter) (int, error) {
			return a.replay(ctx, q, f, &trial, filter.ReplayOptions(newKey, startOver))
		},
	}
	cmd := &cobra.Command{
		Use:   "replay-failures [ID...]",
		Short: "Queue dead letters again, with all their retries",
		Long: `Queue dead letters again: all of them, or those that ids and flags select. Each gets all its retries back, and keeps its history. A cancelled task is queued again if its id or --state names it.

Each keeps its effect key, which it sends to services as the Idempotency-Key. So a service that did the work for an earlier attempt does not do it twice. If a service keeps answering that key with its old error, use --new-key.

With --try-first N, it replays N of the tasks and waits. It replays the others only if all of those succeed. A worker must be running.

This command does not run the tasks. Start weir run-workers, or repeat your weir run. The tasks of a map run only when you repeat that map.`,
		Example: `weir replay-failures
weir replay-failures --error 'connection refused' --dry-run
weir replay-failures --type charge --try-first 10
weir replay-failures nightly-backup`,
		RunE: a.withTasks(func(ctx context.Context, q *queue, ids []string) error {
			if err := a.change(ctx, q, &c, ids); err != nil || c.dryRun || a.json {
				return err
			}
			return a.noteNoWorker(ctx, q)
		}),
	}
	c.register(cmd, "dead-lettered (the default), cancelled, or both")
	trial.register(cmd)
	cmd.Flags().BoolVar(&startOver, "start-over", false, "forget the finished steps and the cursor of each task")
	cmd.Flags().BoolVar(&newKey, "new-key", false, "send a new effect key; a service may then repeat what an earlier attempt did")
	return cmd
}

// noteNoWorker says so if there are tasks that no worker is there to run.
func (a *app) noteNoWorker(ctx context.Context, q *queue) error {
	status, err := q.Status(ctx)
	if err != nil {
		return err
	}
	shared, ofMaps, err := q.countsIn(ctx, nil)
	a.noteMapTasks(ofMaps)
	if needsWorker(&status, shared) {
		a.note(term.Dim.On("No worker is running: repeat your weir run, or start " + a.commandLine("run-workers") + "."))
	}
	return err
}
