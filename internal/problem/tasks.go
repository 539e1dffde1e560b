package problem

import (
	"context"
	"fmt"

	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

func (f *Facts) readStuck(ctx context.Context, s store.Store) error {
	if f.counts[task.Running] == 0 {
		return nil
	}
	stuck := func(t *task.Task) bool { return t.Flags.Has(task.Stuck) || f.PastTimeout(t) }
	for page, err := range lookup.Filter(lookup.Pages(ctx, s, store.Query{States: []task.State{task.Running}}), stuck) {
		if err != nil {
			return err
		}
		f.stuck = append(f.stuck, page...)
	}
	return nil
}

func (f *Facts) stuckTasks() []Problem {
	if len(f.stuck) == 0 {
		return nil
	}
	first, n := f.stuck[0], int64(len(f.stuck))
	return []Problem{{
		Kind: weirtype.ProblemStuck, Severity: weirtype.SeverityError, Hazard: true, Subject: first.ID(), Tasks: n,
		Title: plural(n, "running task") + " should have stopped", Detail: fmt.Sprintf("%q: %s", first.ID(), f.Running(first)),
	}}
}

func (f *Facts) deadLetters() []Problem {
	n := f.counts[task.DeadLettered]
	if n == 0 {
		return nil
	}
	p := Problem{Kind: weirtype.ProblemDeadLetters, Severity: weirtype.SeverityWarning, Tasks: n, Title: plural(n, "dead letter")}
	if f.TopCause != "" {
		p.Detail = "most often " + f.TopCause
	}
	return []Problem{p}
}
