package weir_test

import (
	"context"
	"errors"
	"fmt"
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

// A tree lists each note's children, with spaces between.
type tree map[string]string

// grow handles notes: each adds its children, named by their payloads, and then calls then, which may be nil.
func (tr tree) grow(q *weirtest.Queue, then func(context.Context, string) error, options ...weir.TaskOption) *journal {
	return record(q, func(ctx context.Context, name string) error {
		for child := range strings.FieldsSeq(tr[name]) {
			if _, err := note.Enqueue(ctx, q.Queue, child, slices.Concat(options, []weir.TaskOption{weir.AsChild(), weir.ID(child)})...); err != nil {
				return err
			}
		}
		if then == nil {
			return nil
		}
		return then(ctx, name)
	})
}

var family = tree{"root": "a b c", "a": "a1 a2", "a1": "a11", "c": "c1"}

const familySize = 8

func countState(q *weirtest.Queue, state weir.State) int {
	return len(q.Tasks(weir.Filter{States: []weir.State{state}}))
}

func TestWhatComesAfterAParentRunsOnceAfterAllItsDescendants(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		ran := family.grow(q, nil)
		add(t, q, "start")
		add(t, q, "root", weir.After("start"), weir.Tenant("acme"), weir.Tags("order:1"))
		add(t, q, "done", weir.After("root"))
		q.DrainAll()
		equal(t, "runs", len(ran.read()), familySize+2)
		equal(t, "the last run", ran.read()[familySize+1], "done")
		root := q.Task("root")
		equal(t, "history", outcomes(root), []string{"handled", "succeeded"})
		equal(t, "attempts", root.Attempts, 1)
		equal(t, "children", root.ChildCounts, weir.Counts{weir.Succeeded: 3})
		leaf := q.Task("a11")
		equal(t, "parent, tenant and tags", append([]string{leaf.Parent, leaf.Tenant}, leaf.Tags...), []string{"a1", "acme", "order:1"})
		equal(t, "history without children", outcomes(q.Task("b")), []string{"succeeded"})
	})
}

func TestAParentKeepsItsResultAndOutput(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		record(q, nil)
		parent := weir.DefineFunc[int, int]("parent")
		parent.Handle(q.Queue, func(ctx context.Context, n int) (int, error) {
			fmt.Fprint(weir.JobFrom(ctx).Stdout(), "adding")
			_, err := note.Enqueue(ctx, q.Queue, "late", weir.AsChild(), weir.Delay(72*time.Hour))
			return 2 * n, err
		})
		// The deadline is for its own attempts.
		ended := weirtest.Run(q, parent.Definition, 21, weir.DeadlineIn(time.Hour))
		equal(t, "result", fmt.Sprint(ended.State, " ", string(ended.Result)), "succeeded 42")
		equal(t, "output", logText(t, q, ended.ID, weir.LogOptions{}), "adding")
	})
}

func TestARetriedParentDoesNotAddItsChildrenTwice(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		ran := record(q, func(ctx context.Context, name string) error {
			if name != "root" {
				return nil
			}
			attempt := weir.JobFrom(ctx).Attempt()
			for _, child := range [][]string{{"twin", "x"}, {"y", "x", "twin", "twin"}, {"twin", "y", "twin", "x"}}[attempt-1] {
				if _, err := note.Enqueue(ctx, q.Queue, child, weir.AsChild(), weir.RunAt(time.Now())); err != nil {
					return err
				}
			}
			if _, err := note.Enqueue(ctx, q.Queue, fmt.Sprint("named in attempt ", attempt), weir.AsChild(), weir.ID("named")); err != nil || attempt == 3 {
				return err
			}
			return errBroken
		})
		add(t, q, "root")
		q.DrainAll(weir.MaxWait(0))
		_, err := q.Prune(t.Context(), weir.Filter{}, weir.PruneOptions{}) // it must keep the children
		check(t, err)
		q.DrainAll()
		equal(t, "runs", slices.Sorted(slices.Values(ran.read())), []string{"named in attempt 1", "root", "root", "root", "twin", "twin", "x", "y"})
	})
}

func TestEqualChildrenOfDifferentStepsAreDifferent(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		ran := record(q, func(ctx context.Context, name string) error {
			if name != "root" {
				return nil
			}
			for _, day := range []string{"monday", "tuesday"} {
				_, err := weir.Step(ctx, day, func(ctx context.Context) (weir.Receipt, error) {
					return note.Enqueue(ctx, q.Queue, "remind", weir.AsChild())
				})
				if err = errors.Join(err, weir.Sleep(ctx, day, 24*time.Hour)); err != nil {
					return err
				}
			}
			return nil
		})
		add(t, q, "root")
		q.DrainAll()
		equal(t, "runs", ran.read(), []string{"root", "remind", "root", "remind", "root"})
	})
}

func TestAnAttemptThatHasEndedAddsNoChildren(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		var old context.Context
		var err error
		record(q, func(ctx context.Context, _ string) error {
			if old == nil {
				old = context.WithoutCancel(ctx)
				return errBroken
			}
			_, err = note.Enqueue(old, q.Queue, "stray", weir.AsChild())
			return nil
		})
		add(t, q, "root")
		q.DrainAll()
		equal(t, "refused", errors.Is(err, weir.ErrNotOwner), true)
		equal(t, "tasks", total(t, q), 1)
		_, err = note.Enqueue(t.Context(), q.Queue, "orphan", weir.AsChild())
		mentions(t, fmt.Sprint(err), "AsChild", "handler")
	})
}

func TestParentsWaitForResultsWithoutASlotOrRoomInTheQueue(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		fib := weir.DefineFunc[int, int]("fib", weir.MaxRetries(0))
		fib.Handle(q.Queue, func(ctx context.Context, n int) (sum int, err error) {
			if n >= 2 {
				_, err = fib.EnqueueMany(ctx, q.Queue, []int{n - 1, n - 2}, weir.AsChild())
			} else {
				sum = n
			}
			if err = errors.Join(err, weir.AwaitChildren(ctx)); err != nil {
				return 0, err
			}
			for child, err := range weir.JobFrom(ctx).Children(ctx) {
				part, bad := weir.ResultOf[int](child)
				if err = errors.Join(err, bad); err != nil {
					return 0, err
				}
				sum += part
			}
			return sum, nil
		})
		equal(t, "result", string(weirtest.Run(q, fib.Definition, 7).Result), "13")
		equal(t, "tasks", total(t, q), 41)
	}, weir.WithWorkers(1), weir.WithQueue("default", weir.QueueLimits{MaxDepth: 2}))
}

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

func TestAParentWhoseChildrenKeepChangingDoesNotWaitForEver(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		record(q, func(ctx context.Context, name string) (err error) {
			turn := weir.JobFrom(ctx).Turn()
			switch {
			case name == "rounds" && turn < 25:
				err = weir.SaveCursor(ctx, turn)
			case name != "changing":
				return nil
			}
			_, enqueueErr := note.Enqueue(ctx, q.Queue, fmt.Sprint(turn), weir.AsChild(), weir.Delay(time.Hour))
			return errors.Join(err, enqueueErr, weir.AwaitChildren(ctx))
		})
		add(t, q, "changing")
		add(t, q, "rounds")
		q.DrainAll()
		mentions(t, q.Task("changing").Error, "give them ids")
		equal(t, "one with a cursor", q.Task("rounds").ChildCounts, weir.Counts{weir.Succeeded: 25})
	})
}

func TestChildrenMayShareTheirParentsOrderingKey(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		ran := tree{"root": "a b", "a": "a1", "waiter": "w1"}.grow(q, func(ctx context.Context, name string) error {
			if name == "waiter" {
				return weir.AwaitChildren(ctx)
			}
			return nil
		}, weir.OrderingKey("host"))
		add(t, q, "root", weir.OrderingKey("host"))
		add(t, q, "done", weir.After("root"))
		q.DrainAll()
		equal(t, "runs", ran.read(), []string{"root", "a", "b", "a1", "done"})

		add(t, q, "waiter", weir.OrderingKey("host"))
		q.DrainAll()
		mentions(t, q.Task("waiter").Error, `cannot wait for its child "w1"`)
	})
}

func TestAChildMayComeAfterASiblingButNotAnAncestor(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		refused := &journal{}
		ran := tree{"root": "a", "a": "a1"}.grow(q, func(ctx context.Context, name string) error {
			if name != "a" {
				return nil
			}
			for _, id := range []string{"a", "root", "done", "a1"} {
				_, err := note.Enqueue(ctx, q.Queue, "after "+id, weir.AsChild(), weir.After(id))
				if _, invalid := errors.AsType[*weir.InvalidError](err); invalid {
					refused.write(id)
				}
			}
			return nil
		})
		add(t, q, "root")
		add(t, q, "done", weir.After("root"))
		q.DrainAll()
		equal(t, "refused", refused.read(), []string{"a", "root", "done"})
		equal(t, "runs", ran.read(), []string{"root", "a", "a1", "after a1", "done"})
	})
}

func TestAParentOfThousandsEndsAndIsPrunedWithThem(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		const width = 6000 // more than one pass reads
		var leaves, before atomic.Int64
		note.Handle(q.Queue, func(ctx context.Context, name string) (err error) {
			switch name {
			case "root":
				_, err = note.EnqueueMany(ctx, q.Queue, make([]string, width), weir.AsChild())
			case "done":
				before.Store(leaves.Load())
			default:
				leaves.Add(1)
			}
			return err
		})
		add(t, q, "root")
		add(t, q, "done", weir.After("root"))
		q.DrainAll()
		equal(t, "leaves before the end", before.Load(), width)
		_, err := q.Prune(t.Context(), weir.Filter{}, weir.PruneOptions{Named: true})
		check(t, err)
		equal(t, "keys left", strings.Contains(exported(t, q), `"key"`), false)
	}, weir.WithWorkers(256))
}

func TestABatchWorksAndResumesItsDescendants(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		broken, fail := failing("a11")
		tree{"#root": "a b", "a": "a1", "a1": "a11", "#gone": "g", "g": "g1"}.grow(q, func(ctx context.Context, name string) error {
			if name == "g1" {
				return weir.Snooze(time.Hour)
			}
			return fail(ctx, name)
		})
		_, err := openBatch(t, q, "crawl", "#root #gone", false).Drain(t.Context(), weir.MaxWait(0))
		check(t, err)
		broken.Clear()
		resumed := openBatch(t, q, "crawl", "#root", false)
		equal(t, "a descendant of a member", q.Task("a11").State, weir.DeadLettered)
		equal(t, "a descendant of a leftover", q.Task("g1").State, weir.Cancelled)
		check(t, q.Replay(t.Context(), "a11"))
		equal(t, "members", drainBatch(t, resumed), weir.Counts{weir.Succeeded: 1})
	})
}

func TestATreeMovesToAnotherStore(t *testing.T) {
	onTwo(t, func(t *testing.T, from, to *weirtest.Queue) {
		_, fail := failing("a1", "c1")
		family.grow(from, fail)
		add(t, from, "root")
		add(t, from, "done", weir.After("root"))
		from.DrainAll()
		add(t, to, "other") // so that the seqs differ
		imported(t, to, exported(t, from))
		equal(t, "children", to.Task("a").ChildCounts, from.Task("a").ChildCounts)

		ran := family.grow(to, nil)
		_, err := to.ReplayAll(t.Context(), weir.Filter{})
		check(t, err)
		to.DrainAll()
		equal(t, "runs", slices.Sorted(slices.Values(ran.read())), []string{"a1", "c1", "done", "other"})
		equal(t, "the last run", ran.read()[3], "done")
	})
}

func TestChildrenThatShareAUniqueKeyAreNotAddedAfterAWait(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		ran := record(q, func(ctx context.Context, name string) error {
			if name != "root" {
				return nil
			}
			pages := strings.Split("abcdefghijklmnopqrstuvwxyz", "")
			if _, err := note.EnqueueMany(ctx, q.Queue, pages, weir.AsChild(), weir.UniqueKey("index")); err != nil {
				return err
			}
			return errors.Join(weir.Sleep(ctx, "nap", time.Hour), weir.AwaitChildren(ctx))
		})
		add(t, q, "root")
		q.DrainAll()
		equal(t, "runs", ran.read(), []string{"root", "a", "root"})
		equal(t, "state", q.Task("root").State, weir.Succeeded)
	})
}

func TestARunOfAScheduleLastsWhileItsDescendantsCanRun(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		broken := "root"
		tree{"root": "a", "a": "a1"}.grow(q, func(ctx context.Context, name string) error {
			switch name {
			case broken:
				return weir.Permanent(errBroken)
			case "a1":
				_, err := weir.Await[int](ctx, "go", 0)
				return err
			}
			return nil
		})
		spec, err := note.Spec("root")
		check(t, err)
		check(t, q.SetSchedule(t.Context(), weir.Schedule{Name: "nightly", Every: 24 * time.Hour, Tasks: []weir.Spec{spec}}))
		unfinished := func() string {
			_, err := q.RunSchedule(t.Context(), "nightly")
			return errorOf[*weir.StateError](t, err).ID
		}
		receipts, err := q.RunSchedule(t.Context(), "nightly")
		check(t, err)
		q.DrainAll()
		equal(t, "beneath a dead parent", unfinished(), "a1")

		broken = "a1"
		check(t, q.Replay(t.Context(), receipts[0].ID))
		check(t, q.Signal(t.Context(), "a1", "go", 1))
		q.DrainAll()
		check(t, q.Replay(t.Context(), "a1"))
		equal(t, "after a replay", unfinished(), "a1")

		q.DrainAll()
		_, err = q.RunSchedule(t.Context(), "nightly")
		check(t, err)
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
