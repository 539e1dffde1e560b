package worker

import (
	"context"
	"time"

	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// NeedsChore keeps tasks from waiting behind a costly one that can no longer start, as after a cancel.
func (g *Guards) NeedsChore() Chore {
	return Chore{Name: "rates", First: true, Do: func(ctx context.Context) (time.Duration, error) {
		return 5 * time.Second, g.dropNeeds(ctx)
	}}
}

func (g *Guards) dropNeeds(ctx context.Context) error {
	if err := g.load(ctx, g.node.Store, 0); err != nil {
		return err
	}
	needs := g.Set.Needs()
	if len(needs) == 0 {
		return nil
	}
	tasks, err := lookup.BySeq(ctx, g.node.Store, lists.Map(needs, func(n guard.Need) int64 { return n.Seq }), store.Brief)
	if err != nil {
		return err
	}
	now := g.node.Now()
	for _, n := range needs {
		t := tasks[n.Seq]
		if t == nil || t.State != task.Queued || g.Paused(t.Lane.Queue) || g.Set.AllowScope(guard.ScopeOf(&t.Lane), now).Held {
			g.Set.DropNeed(n, now)
		}
	}
	if !g.Set.Dirty() {
		return nil
	}
	return g.Locked(ctx, func(store.Tx) error { return nil })
}
