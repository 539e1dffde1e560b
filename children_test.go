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
