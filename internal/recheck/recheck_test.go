package recheck_test

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirqueue/weir/internal/enqueue"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/recheck"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/testing/nodetest"
	"github.com/weirqueue/weir/internal/testing/teststore"
)

func TestMain(m *testing.M) { teststore.Main(m) }

func TestATaskWaitsForAllItsParents(t *testing.T) {
	nodetest.Each(t, node.Settings{}, func(t *testing.T, p *nodetest.Process) {
		p.Enqueue(task.Spec{ID: "a"}, task.Spec{ID: "b"},
			task.Spec{ID: "successor", After: []string{"a", "b"}}, task.Spec{ID: "cleanup", After: []string{"a", "b"}, RunAlways: true})
		p.Succeed("a")
		p.Want(task.Blocked, "successor", "cleanup")
		nodetest.Equal(t, "blocker", p.Task("successor").Blocker, p.Task("b").Seq)
		p.DeadLetter("b")
		p.Want(task.Blocked, "successor")
		p.Want(task.Queued, "cleanup")
	})
}

func TestALineReleasesOneTaskAtATime(t *testing.T) {
	nodetest.Each(t, node.Settings{}, func(t *testing.T, p *nodetest.Process) {
		for _, id := range []string{"a", "b", "c"} {
			p.Enqueue(task.Spec{ID: id, OrderingKey: "k"})
		}
		p.Want(task.Blocked, "b", "c")
		p.Succeed("a")
		p.Want(task.Queued, "b")
		p.DeadLetter("b")
		p.Want(task.Blocked, "c")
		first, err := recheck.FirstUnfinished(t.Context(), p.Store, p.Task("c").RunState.Behind)
		nodetest.Check(t, err)
		nodetest.Equal(t, "the task that holds up the line", first, p.Task("b").Seq)
	})
}

func TestATaskExpiresAtItsDeadline(t *testing.T) {
	nodetest.Each(t, node.Settings{}, func(t *testing.T, p *nodetest.Process) {
		p.Enqueue(task.Spec{ID: "a", DeadlineIn: time.Hour})
		recheck.ProcessAll(t.Context(), p.Node)
		p.Want(task.Queued, "a")
		p.MoveClock(2 * time.Hour)
		recheck.ProcessAll(t.Context(), p.Node)
		p.Want(task.DeadLettered, "a")
	})
}

// A keyCounter counts the queries for keys by prefix.
type keyCounter struct {
	store.Tx
	queries int
}

func (c *keyCounter) Keys(ctx context.Context, q store.KeyQuery) ([]store.Key, error) {
	if q.Names == nil {
		c.queries++
	}
	return c.Tx.Keys(ctx, q)
}

// A pass holds a lock that stops every worker, so it must not make a round trip for each parent.
func TestAPassReadsTheChildrenOfAllParentsAtOnce(t *testing.T) {
	nodetest.Each(t, node.Settings{}, func(t *testing.T, p *nodetest.Process) {
		ctx := t.Context()
		var settle store.Write
		for i := range 6 {
			id := strconv.Itoa(i)
			p.Enqueue(task.Spec{ID: id, Type: "parent"})
			children := enqueue.List{
				Len: i + 1, Compact: task.CompactJSON, Parent: enqueue.NewParent(p.Claim(id), new(atomic.Bool)),
				Spec: func(int) (task.Spec, error) { return task.Spec{Type: "child"}, nil },
			}
			_, err := p.Add(ctx, children, task.CallOptions{})
			nodetest.Check(t, err)
			parent := p.Task(id)
			change, _ := p.Apply(parent, task.Outcome{Kind: task.KindSucceeded}, p.Now())
			settle.Changes = append(settle.Changes, change)
			settle.Rechecks = append(settle.Rechecks, store.RecheckPut{At: store.AtOnce, Task: parent})
		}
		_, err := p.Store.Write(ctx, &settle)
		nodetest.Check(t, err)

		var counter keyCounter
		nodetest.Check(t, p.Store.Atomically(ctx, store.LockTasks, func(tx store.Tx) error {
			counter.Tx = tx
			_, _, err := recheck.ProcessIn(ctx, p.Node, &counter, p.Now())
			return err
		}))
		nodetest.Equal(t, "queries for children", counter.queries, 1)
		for _, c := range settle.Changes {
			parent := p.Task(c.Task.Name)
			blockers, err := p.Store.Tasks(ctx, []int64{parent.Blocker}, store.Brief)
			nodetest.Check(t, err)
			nodetest.Equal(t, "blocked by its own child", len(blockers) == 1 && blockers[0].IsChildOf(parent), true)
		}
	})
}
