package problem

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// stranded finds the blocked tasks that cannot run until someone acts.
type stranded struct {
	direct  []int64 // the tasks whose blocker has failed
	links   []link  // the tasks whose blocker is blocked too
	partial bool    // some blocked tasks were not read
	blocker string  // the id of the task that the first of direct waits for
	why     string  // about that first task
}

type link struct{ blocker, waiter int64 }

// readStranded stops after one page unless f is thorough, since millions of tasks may be blocked.
// Stranded tasks are soon among the oldest, as the others move on.
func (f *Facts) readStranded(ctx context.Context, s store.Store) error {
	if f.counts[task.Blocked] == 0 || f.counts[task.DeadLettered]+f.counts[task.Cancelled] == 0 {
		return nil
	}
	for blocked, err := range lookup.Pages(ctx, s, store.Query{States: []task.State{task.Blocked}}) {
		if err == nil {
			err = f.stranded.add(ctx, s, blocked)
		}
		if err != nil {
			return err
		}
		if !f.Thorough {
			f.stranded.partial = int64(len(blocked)) < f.counts[task.Blocked]
			break
		}
	}
	if f.stranded.partial && len(f.stranded.direct) == 0 {
		return f.stranded.searchFromFailures(ctx, s)
	}
	return nil
}

// searchFromFailures looks behind the newest failed tasks, for when older tasks wait long for something else.
func (s *stranded) searchFromFailures(ctx context.Context, tx store.Store) error {
	const mostFailures = 20
	failed, err := firstPage(ctx, tx, store.Query{States: []task.State{task.DeadLettered, task.Cancelled}, Newest: true, Limit: mostFailures})
	if err != nil {
		return err
	}
	s.links = nil                               // none of those leads to a failure
	for _, t := range slices.Backward(failed) { // the oldest first, so that a new failure does not change the answer
		blocked, err := firstPage(ctx, tx, store.Query{States: []task.State{task.Blocked}, Blocker: t.Seq, Limit: lookup.PageSize})
		if err == nil && len(blocked) > 0 {
			err = s.add(ctx, tx, blocked)
		}
		if err != nil || len(s.direct) > 0 {
			return err
		}
	}
	return nil
}

func (s *stranded) add(ctx context.Context, tx store.Tx, blocked []*task.Task) error {
	blockers, err := lookup.BySeq(ctx, tx, lists.Map(blocked, func(t *task.Task) int64 { return t.Blocker }), store.Brief)
	for _, t := range blocked {
		switch blocker := blockers[t.Blocker]; {
		case blocker == nil:
		case blocker.State == task.Blocked:
			s.links = append(s.links, link{blocker.Seq, t.Seq})
		case t.StrandedBy(blocker):
			s.direct = append(s.direct, t.Seq)
			if len(s.direct) == 1 {
				s.blocker, s.why = blocker.ID(), fmt.Sprintf("%q waits for %q, which is %s", t.ID(), blocker.ID(), blocker.State)
			}
		}
	}
	return err
}

// count follows the links only when all have been read, because a parent is older than the child that it waits for.
func (s *stranded) count() int64 {
	slices.SortFunc(s.links, func(a, b link) int { return cmp.Compare(a.blocker, b.blocker) })
	found := slices.Clone(s.direct)
	for i := 0; i < len(found); i++ { // a task has one blocker, so none is found twice
		at, _ := slices.BinarySearchFunc(s.links, found[i], func(l link, seq int64) int { return cmp.Compare(l.blocker, seq) })
		for ; at < len(s.links) && s.links[at].blocker == found[i]; at++ {
			found = append(found, s.links[at].waiter)
		}
	}
	return int64(len(found))
}

func (f *Facts) strandedTasks() []Problem {
	s := &f.stranded
	if len(s.direct) == 0 {
		return nil
	}
	n := s.count()
	title := plural(n, "task") + " cannot run until you act"
	if s.partial {
		title = "At least " + title
	}
	return []Problem{{
		Kind: weirtype.ProblemStranded, Severity: weirtype.SeverityWarning, Hazard: true, Subject: s.blocker, Tasks: n,
		Title: title, Detail: s.why + "; replay that task, or cancel those that wait for it",
	}}
}
