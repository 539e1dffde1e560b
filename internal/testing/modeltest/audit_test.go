package modeltest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/testing/longwork"
)

// An audit compares the store with the journal.
type audit struct {
	*fleet
	store  store.Store
	queue  *weir.Queue
	stored map[string][]weir.Task // by name

	longWorkLeft []string // the unfinished tasks of that workload, which has an audit of its own
}

func (a *audit) load(ctx context.Context) error {
	a.stored, a.longWorkLeft = map[string][]weir.Task{}, nil
	for t, err := range a.queue.List(ctx, weir.Filter{}) {
		if err != nil {
			return err
		}
		if longwork.Owns(&t) {
			if !t.State.Finished() {
				a.longWorkLeft = append(a.longWorkLeft, fmt.Sprint(t.ID, " is ", t.State))
			}
			continue
		}
		var name string
		if err := json.Unmarshal(t.Payload, &name); err != nil {
			return err
		}
		a.stored[name] = append(a.stored[name], t)
	}
	return nil
}

// is reports whether a task is stored, and in one of the states.
func (a *audit) is(name string, states ...weir.State) bool {
	return len(a.stored[name]) > 0 && slices.Contains(states, a.stored[name][0].State)
}

// holds reports whether the predecessor of t, or a task ahead of it, keeps it from running.
func (a *audit) holds(t *sentTask) bool {
	return t.predecessor != "" && !a.is(t.predecessor, weir.Succeeded) || slices.ContainsFunc(t.ahead, func(ahead *sentTask) bool {
		return len(a.stored[ahead.name]) > 0 && !a.is(ahead.name, weir.Succeeded, weir.Cancelled)
	})
}

// awaitEnd waits until each task has ended, or has a reason to stay blocked.
func (a *audit) awaitEnd(ctx context.Context) error {
	for limit := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if err := a.load(ctx); err != nil {
			return err
		}
		left := a.longWorkLeft
		for name, stored := range a.stored {
			if state := stored[0].State; !state.Finished() && (state != weir.Blocked || !a.holds(a.journal.tasks[name])) {
				left = append(left, fmt.Sprint(name, " is ", state))
			}
		}
		// A task that its transaction completed is listed as succeeded at once. If its
		// worker was then killed, it gets its line of history only when it is recovered.
		counts, err := lookup.Count(ctx, a.store, task.Lane{})
		if err != nil {
			return err
		}
		if running := counts[task.Running]; running > 0 {
			left = append(left, fmt.Sprint(running, " are running in the store"))
		}
		if len(left) == 0 {
			return nil
		}
		if time.Now().After(limit) {
			return fmt.Errorf("progress: after a minute, %q", left)
		}
	}
}

// run returns every broken promise. No worker may be running.
func (a *audit) run(ctx context.Context) error {
	effects, err := a.db.countEffects(ctx)
	if err = errors.Join(err, a.load(ctx)); err != nil {
		return err
	}
	broken := append(slices.Clone(a.journal.broken), a.checkCounts(ctx), longwork.Audit(ctx, a.queue, a.journal.longWork))
	for name, stale := range a.journal.stale {
		if stale {
			broken = append(broken, fmt.Errorf("unique key: no refresh of %s ran after the transaction that asked for one", name))
		}
	}
	for _, t := range a.journal.tasks {
		var stored weir.Task
		if len(a.stored[t.name]) > 0 {
			if stored, err = a.queue.Get(ctx, a.stored[t.name][0].ID); err != nil {
				return err
			}
		}
		err := errors.Join(a.checkPresence(t), a.checkOrder(t), checkRuns(t, effects[t.name]), checkHistory(t, stored))
		if err != nil {
			broken = append(broken, fmt.Errorf("%w\n%s", err, describe(t, stored)))
		}
	}
	return errors.Join(broken...)
}

func describe(t *sentTask, stored weir.Task) string {
	text := fmt.Sprintf("\t%s, %s, is %s: %+v", t.name, t.answer, stored.State, *t.request)
	for _, r := range t.runs {
		text += fmt.Sprintf("\n\trun from %d to %d, for line %d: %s (%s)", r.began, r.ended, r.turn, r.action, r.outcome)
	}
	for i, line := range stored.History {
		text += fmt.Sprintf("\n\tline %d: attempt %d %s %s", i, line.Attempt, line.Outcome, line.Error)
	}
	return text
}

func (a *audit) checkCounts(ctx context.Context) error {
	var recount task.Counts
	for page, err := range lookup.Pages(ctx, a.store, store.Query{}) {
		if err != nil {
			return err
		}
		for _, t := range page {
			recount[t.State]++
		}
	}
	kept, err := lookup.Count(ctx, a.store, task.Lane{})
	return errors.Join(err, differ("kept counts", kept, recount))
}

func (t *sentTask) lastRunSucceeded() bool {
	return len(t.runs) > 0 && t.runs[len(t.runs)-1].outcome == task.KindSucceeded
}

// wasAdded reports whether a task is stored or ever ran.
func (a *audit) wasAdded(name string) bool {
	return len(a.stored[name])+len(a.journal.tasks[name].runs) > 0
}

func (a *audit) checkPresence(t *sentTask) error {
	added, copies := a.wasAdded(t.name), len(a.stored[t.name])
	mayBePruned := t.tenant == trimmed && t.identity != byID && t.lastRunSucceeded()
	switch {
	case copies > 1:
		return fmt.Errorf("deduplication: it is stored %d times", copies)
	case t.answer == rolledBack && added:
		return errors.New("transaction: it was rolled back, and was added all the same")
	case (t.answer == acknowledged || added) && copies == 0 && !mayBePruned:
		return errors.New("durability: it is not in the store")
	case added != a.wasAdded(t.names[0]):
		return errors.New("atomicity: only some tasks of its call were added")
	}
	return nil
}

// checkOrder checks that what a task waits for had ended before its first run.
func (a *audit) checkOrder(t *sentTask) error {
	if len(t.runs) == 0 {
		return nil
	}
	if a.holds(t) {
		return errors.New("order: it ran, although another task holds it")
	}
	before := t.ahead
	if t.predecessor != "" {
		before = append(slices.Clone(before), a.journal.tasks[t.predecessor])
	}
	for _, other := range before {
		if n := len(other.runs); n > 0 && other.runs[n-1].ended > t.runs[0].began {
			return fmt.Errorf("order: it began before %s had ended", other.name)
		}
	}
	return nil
}

func checkRuns(t *sentTask, effects int) error {
	committed := 0
	for i, r := range t.runs {
		switch {
		case committed > 0:
			return errors.New("transaction: it ran again after it had completed")
		case i > 0 && r.turn <= t.runs[i-1].turn:
			return errors.New("history: it ran again, and no line says why")
		case r.effectKey != t.runs[0].effectKey:
			return errors.New("effect key: it changed")
		case r.committed:
			committed++
		}
	}
	return differ("transaction: rows in the user's table", effects, committed)
}

// checkHistory checks the stored history, unless the task was pruned or never added.
func checkHistory(t *sentTask, stored weir.Task) error {
	if stored.ID == "" {
		return nil
	}
	lines := stored.History
	runOf := make([]*run, len(lines))
	for _, r := range t.runs {
		if r.turn >= len(lines) {
			return errors.New("history: a run has no line")
		}
		runOf[r.turn] = r
	}
	for i, line := range lines {
		if !explains(line, runOf[i], t) {
			return fmt.Errorf("history: line %d is not what happened", i)
		}
	}
	return errors.Join(checkAttempts(t, stored, runOf), checkSelections(t, lines))
}

// explains reports whether a line of history fits the run that it is for, which is nil if no handler was called.
func explains(line weir.Entry, r *run, t *sentTask) bool {
	switch {
	case r != nil && (r.committed || line.Outcome == r.outcome):
		return line.Outcome == r.outcome
	case line.Outcome == task.KindCrashed:
		return r == nil || r.process.store.killed.Load()
	case line.Outcome == task.KindInterrupted:
		return r == nil || r.outcome != task.KindSucceeded
	case line.Outcome == task.KindCancelled:
		return r == nil || t.tenant == aborted
	}
	return r == nil && line.Outcome == task.KindReplayed
}

// checkAttempts checks that a task gets neither more attempts than it may nor, before it is dead-lettered, fewer.
func checkAttempts(t *sentTask, stored weir.Task, runOf []*run) error {
	spent, over := 0, false
	for i, line := range stored.History {
		switch {
		case line.Outcome == task.KindReplayed:
			spent, over = 0, false
		case over && line.Attempt > 0:
			return errors.New("attempt bound: it ran when it should have been dead-lettered")
		case line.Outcome.Failure() || line.Outcome == task.KindInterrupted && t.maxRetries == 0:
			spent++
			gaveUp := line.Outcome == task.KindFailed && runOf[i].action == giveUp
			over = spent > t.maxRetries || gaveUp
		}
	}
	if stored.State == weir.DeadLettered && !over {
		return errors.New("attempt bound: it was dead-lettered with attempts left")
	}
	return nil
}

// checkSelections checks that bulk changes took only what their filters selected.
func checkSelections(t *sentTask, lines []weir.Entry) error {
	for i, line := range lines {
		changed := line.Outcome == task.KindCancelled || line.Outcome == task.KindReplayed
		switch {
		case changed && t.tenant != trimmed && t.tenant != aborted:
			return errors.New("selection: another tenant's bulk change took it")
		case line.Outcome == task.KindCancelled && i < len(lines)-1:
			return errors.New("selection: it was revived after it was cancelled")
		case line.Outcome == task.KindCancelled && t.tenant == trimmed && line.Attempt > 0:
			return errors.New("selection: it was cancelled while it ran")
		}
	}
	return nil
}
