package weir_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/weirtest"
)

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
