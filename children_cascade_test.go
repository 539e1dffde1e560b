package weir_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/private"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/testing/teststore"
	"github.com/weirqueue/weir/weirtest"
)

func TestAParentLearnsOfAChildThatIsStrandedInTheSamePass(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		_, fail := failing("a11")
		family.grow(q, fail)
		add(t, q, "root")
		q.DrainAll()
		// As if the attempts of all its ancestors had ended in the commit that dead-lettered a11.
		check(t, private.Of(q.Queue).Node.Store.Atomically(t.Context(), store.LockTasks, func(tx store.Tx) error {
			blocked, err := tx.Scan(t.Context(), store.Query{States: []task.State{task.Blocked}, Limit: familySize})
			check(t, err)
			var w store.Write
			for _, ancestor := range blocked.Tasks {
				c := task.Change{Task: ancestor, To: ancestor.Status}
				c.To.Blocker, c.To.RunState.Children = 0, task.ChildState{Added: true, Handled: true}
				w.Changes, w.Rechecks = append(w.Changes, c), append(w.Rechecks, store.RecheckPut{At: store.AtOnce, Task: ancestor})
			}
			_, err = tx.Write(t.Context(), &w)
			return err
		}))
		add(t, q, "cleanup", weir.After("root"), weir.RunAlways())
		q.DrainAll()
		equal(t, "the task that runs always", q.Task("cleanup").State, weir.Succeeded)
	})
}

func TestADeadDescendantStrandsUntilItIsReplayed(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		broken, fail := failing("a11", "c")
		var slowed atomic.Int32
		ran := family.grow(q, func(ctx context.Context, name string) error {
			if (name == "a2" || name == "c1") && weir.JobFrom(ctx).Turn() == 0 {
				return weir.Snooze(time.Duration(slowed.Add(1)) * time.Hour)
			}
			return fail(ctx, name)
		})
		add(t, q, "root")
		add(t, q, "done", weir.After("root"))
		add(t, q, "cleanup", weir.After("done"), weir.RunAlways())
		q.DrainAll()
		equal(t, "runs until the cleanup", slices.Index(ran.read(), "cleanup"), familySize+2)
		done := q.Task("done")
		equal(t, "stranded", done.Stranded, true)
		mentions(t, done.Waiting, `it comes after "root"`, "dead-lettered", "replay")
		mentions(t, q.Task("a1").Waiting, `it waits for its child "a11", which is dead-lettered`)
		equal(t, "children", q.Task("root").ChildCounts, weir.Counts{weir.Blocked: 1, weir.Succeeded: 1, weir.DeadLettered: 1})

		broken.Clear()
		check(t, q.Replay(t.Context(), "a11"))
		q.DrainAll()
		mentions(t, q.Task("done").Waiting, `waits for "c", which is dead-lettered`)
		check(t, q.Replay(t.Context(), "c"))
		q.DrainAll()
		equal(t, "successes", countState(q, weir.Succeeded), familySize+2)
		equal(t, "runs after the cleanup", ran.read()[familySize+3:], []string{"a11", "c", "done"})
	})
}

func TestCancelAndReplayTakeInTheDescendants(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		var hang atomic.Bool
		hang.Store(true)
		ran := family.grow(q, func(ctx context.Context, name string) error {
			if (name == "a1" || name == "a11" || name == "c1") && hang.Load() {
				<-ctx.Done()
				_, err := note.Enqueue(context.WithoutCancel(ctx), q.Queue, "too late", weir.AsChild())
				return err
			}
			return nil
		})
		add(t, q, "root")
		add(t, q, "done", weir.After("root"))
		stop := running(t, q)
		eventually(t, "all had started", func() bool { return len(ran.read()) == familySize })
		for id, state := range map[string]weir.State{"root": weir.Blocked, "a": weir.Blocked, "c": weir.Blocked, "b": weir.Succeeded, "a2": weir.Succeeded} {
			reaches(t, q, id, state)
		}
		check(t, q.Cancel(t.Context(), "root"))
		eventually(t, "the rest were cancelled", func() bool { return countState(q, weir.Cancelled) == familySize-2 })
		stop()
		equal(t, "tasks", total(t, q), familySize+1)

		hang.Store(false)
		check(t, q.Replay(t.Context(), "root"))
		q.DrainAll()
		equal(t, "runs after the replay", slices.Sorted(slices.Values(ran.read()[familySize:])), []string{"a1", "a11", "c1", "done"})
	}, weir.WithWorkers(familySize))
}

// A oneCommitStore is that of a process which is killed after its first transaction.
type oneCommitStore struct {
	weir.Store
	used atomic.Bool
}

func (s *oneCommitStore) Atomically(ctx context.Context, locks store.Lock, do func(store.Tx) error) error {
	if s.used.Swap(true) {
		return errBroken
	}
	return s.Store.Atomically(ctx, locks, do)
}

func TestAWorkerFinishesACancelOrAReplayThatWasCutShort(t *testing.T) {
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		q := weirtest.On(t, open())
		killed := func() *weir.Queue { return weirtest.On(t, &oneCommitStore{Store: open()}).Queue }
		family.grow(q, func(ctx context.Context, name string) error {
			if family[name] != "" {
				return nil
			}
			return weir.Sleep(ctx, "leaf", time.Hour)
		})
		add(t, q, "root")
		q.DrainAll(weir.MaxWait(0))

		equal(t, "cut short", errors.Is(killed().Cancel(t.Context(), "root"), errBroken), true)
		equal(t, "cancelled at first", countState(q, weir.Cancelled), 1)
		check(t, q.Cancel(t.Context(), "b"))
		check(t, q.Replay(t.Context(), "b"))
		q.DrainAll()
		equal(t, "cancelled", countState(q, weir.Cancelled), familySize-1)
		equal(t, "one that was replayed meanwhile", q.Task("b").State, weir.Succeeded)

		equal(t, "cut short", errors.Is(killed().Replay(t.Context(), "root"), errBroken), true)
		equal(t, "replayed at first", countState(q, weir.Cancelled), familySize-2)
		q.DrainAll()
		equal(t, "succeeded", countState(q, weir.Succeeded), familySize)
		equal(t, "a key is left", strings.Contains(exported(t, q), `"d:`), false)
	})
}

func TestAnEraseCancelsTheChildrenThatHaveAnotherTenant(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		tree{"root": "a"}.grow(q, nil, weir.Tenant("courier"), weir.Delay(time.Hour))
		add(t, q, "root", weir.Tenant("acme"))
		q.DrainAll(weir.MaxWait(0))
		erased, err := q.Erase(t.Context(), weir.Filter{Tenant: "acme"}, weir.EraseOptions{})
		check(t, err)
		equal(t, "erased", erased.Count, 1)
		equal(t, "the child", q.Task("a").State, weir.Cancelled)
	})
}
