package weir_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/steps"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/testing/teststore"
	"github.com/weirqueue/weir/weirtest"
)

// step runs a step that writes its name in the journal, and returns its effect key.
func (j *journal) step(ctx context.Context, name string, options ...weir.StepOption) (string, error) {
	return weir.Step(ctx, name, func(ctx context.Context) (string, error) {
		j.write(name)
		return weir.EffectKey(ctx), nil
	}, options...)
}

func (j *journal) steps(ctx context.Context, names ...string) error {
	for _, name := range names {
		if _, err := j.step(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func TestAStepRunsOnceAndHasItsOwnEffectKey(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		var ran, keys journal
		record(q, func(ctx context.Context, _ string) error {
			a, _ := ran.step(ctx, "a")
			keys.write(a)
			_, err := weir.Step(ctx, "b", func(ctx context.Context) (int, error) {
				keys.write(weir.EffectKey(ctx))
				return 0, errBroken
			})
			return err
		})
		add(t, q, "x", weir.MaxRetries(1))
		q.DrainAll()
		equal(t, "steps that ran", ran.read(), []string{"a"})
		k := keys.read()
		equal(t, "keys of the retry", k[2:], k[:2])
		equal(t, "a and b share a key", k[0] == k[1], false)
		equal(t, "error", q.Task("x").Error, `step "b": broken`)

		check(t, q.Replay(t.Context(), "x"))
		q.DrainAll()
		equal(t, "after a replay", ran.read(), []string{"a"})
		check(t, q.Replay(t.Context(), "x", weir.StartOver()))
		q.DrainAll()
		equal(t, "after starting over", ran.read(), []string{"a", "a"})
		equal(t, "keys after starting over", keys.read()[10:], k[:2])
	})
}

func TestADeployMayAddDropAndReorderSteps(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		var ran journal
		record(q, func(ctx context.Context, _ string) error {
			return errors.Join(ran.steps(ctx, "a", "b", "c"), weir.Sleep(ctx, "dropped", time.Hour))
		})
		add(t, q, "x", weir.MaxRetries(0))
		q.DrainAll(weir.MaxWait(time.Minute))
		record(q, func(ctx context.Context, _ string) error { return ran.steps(ctx, "c", "new", "a") })
		q.DrainAll()
		equal(t, "steps that ran", ran.read(), []string{"a", "b", "c", "new"})
		equal(t, "history", outcomes(q.Task("x")), []string{"waiting", "succeeded"})
	})
}

func TestACursorSurvivesAnErrorAPanicAndAStop(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		var loaded journal
		stoppable := make(chan struct{})
		record(q, func(ctx context.Context, _ string) error {
			page, err := weir.LoadCursor[int](ctx)
			check(t, err)
			loaded.write(fmt.Sprint(page))
			if page == 0 {
				close(stoppable)
				<-ctx.Done()
			}
			check(t, weir.SaveCursor(ctx, page+1))
			switch page {
			case 0, 1:
				return errBroken
			case 2:
				panic("broken")
			}
			return nil
		})
		add(t, q, "x")
		stop := running(t, q)
		<-stoppable
		stop()
		q.DrainAll()
		equal(t, "cursors", loaded.read(), []string{"0", "1", "2", "3"})
		equal(t, "history", outcomes(q.Task("x")), []string{"interrupted", "failed", "panicked", "succeeded"})
	}, weir.WithGrace(time.Millisecond))
}

func TestAnEndedAttemptCannotStore(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		var first context.Context
		record(q, func(ctx context.Context, _ string) error {
			if first == nil {
				first = context.WithoutCancel(ctx)
				return errBroken
			}
			_, err := new(journal).step(first, "late")
			equal(t, "a late step is refused", errors.Is(err, weir.ErrNotOwner), true)
			equal(t, "a late cursor is refused", errors.Is(weir.SaveCursor(first, 1), weir.ErrNotOwner), true)
			return nil
		})
		add(t, q, "x")
		q.DrainAll()
		got := q.Task("x")
		equal(t, "attempts, steps and cursor", []int{got.Attempts, len(got.Steps), len(got.Cursor)}, []int{2, 0, 0})
	})
}

func TestMisusedStepsAreDeadLetteredWithTheCause(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		large := func(ctx context.Context, name string, size int) error {
			_, err := weir.Step(ctx, name, func(context.Context) (string, error) { return strings.Repeat("x", size), nil })
			return err
		}
		cases := map[string]func(context.Context) error{
			"for a second time":    func(ctx context.Context) error { return new(journal).steps(ctx, "a", "a") },
			"is required":          func(ctx context.Context) error { return weir.Sleep(ctx, "", 1) },
			"the limit of 1048576": func(ctx context.Context) error { return large(ctx, "a", 1<<20) },
			"the limit of 65536":   func(ctx context.Context) error { return weir.SaveCursor(ctx, make([]byte, 64<<10)) },
			"can have 16 MiB in all": func(ctx context.Context) (err error) {
				for i := 0; err == nil; i++ {
					err = large(ctx, fmt.Sprint(i), 1<<20-2)
				}
				return err
			},
		}
		record(q, func(ctx context.Context, cause string) error { return cases[cause](ctx) })
		for cause := range cases {
			add(t, q, cause, weir.Timeout(time.Hour))
		}
		q.DrainAll()
		for cause := range cases {
			got := q.Task(cause)
			equal(t, cause, []any{got.State, got.Attempts, strings.Contains(got.Error, cause)}, []any{weir.DeadLettered, 1, true})
		}
		_, err := new(journal).step(t.Context(), "a")
		mentions(t, err.Error(), "needs the context of a handler")
	})
}

func TestATaskHasOnlySoManyStepsAndSignals(t *testing.T) {
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		s := open()
		q := weirtest.On(t, s)
		var ran journal
		record(q, func(ctx context.Context, _ string) error {
			if err := weir.Sleep(ctx, "first", time.Hour); err != nil {
				return err
			}
			return ran.steps(ctx, "last", "more")
		})
		add(t, q, "x")
		q.DrainAll(weir.MaxWait(0))
		found, err := lookup.Find(t.Context(), s, []string{"x"}, store.Brief)
		check(t, err)
		var w store.Write // in one commit, for speed
		for kind, n := range map[store.ValueKind]int{store.ValueStep: steps.MaxSteps - 2, store.ValueSignal: steps.MaxSignals - 1} {
			for i := range n {
				key := store.ValueKey{Seq: found[0].Seq, Kind: kind, Name: fmt.Sprint(i)}
				w.Values = append(w.Values, store.ValuePut{Value: store.Value{ValueKey: key, Data: []byte("{}")}})
			}
		}
		_, err = s.Write(t.Context(), &w)
		check(t, err)

		check(t, q.Signal(t.Context(), "x", "last", 1))
		check(t, q.Signal(t.Context(), "x", "last", 1))
		mentions(t, fmt.Sprint(q.Signal(t.Context(), "x", "more", 1)), "can have 1000 signals")
		q.DrainAll()
		equal(t, "steps that ran", ran.read(), []string{"last"})
		mentions(t, q.Task("x").Error, "can have 10000 steps")
	})
}

func TestStepsAndWaitsAreExported(t *testing.T) {
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		from, to := weirtest.On(t, open()), weirtest.New(t)
		var ran journal
		for _, q := range []*weirtest.Queue{from, to} {
			record(q, func(ctx context.Context, _ string) error {
				check(t, errors.Join(ran.steps(ctx, "a"), weir.SaveCursor(ctx, 7)))
				_, err := weir.Await[int](ctx, "paid", 72*time.Hour)
				return err
			})
		}
		add(t, from, "x")
		from.DrainAll(weir.MaxWait(time.Hour))
		check(t, from.Signal(t.Context(), "x", "paid", 1))
		var file bytes.Buffer
		_, err := from.Export(t.Context(), &file)
		check(t, err)
		_, err = to.Import(t.Context(), &file)
		check(t, err)
		before, after := from.Task("x"), to.Task("x")
		equal(t, "values", []any{after.Steps, after.Signals, string(after.Cursor)}, []any{before.Steps, before.Signals, "7"})
		to.DrainAll(weir.MaxWait(time.Hour))
		equal(t, "state and steps that ran", []any{to.Task("x").State, ran.read()}, []any{weir.Succeeded, []string{"a"}})
	})
}

// BenchmarkSteps reports the steps a second of 64 slots whose tasks have five steps each.
func BenchmarkSteps(b *testing.B) {
	for name, opener := range map[string]func(testing.TB) teststore.Opener{"sqlite": teststore.SQLite, "postgres": teststore.Postgres} {
		b.Run(name, func(b *testing.B) {
			q := weir.New(opener(b)(), weir.WithWorkers(64))
			note.Handle(q, func(ctx context.Context, text string) (err error) {
				for _, name := range [...]string{"a", "b", "c", "d", "e"} {
					if _, err = weir.Step(ctx, name, func(context.Context) (string, error) { return text, nil }); err != nil {
						break
					}
				}
				return err
			})
			_, err := note.EnqueueMany(b.Context(), q, make([]string, b.N))
			check(b, err)
			b.ResetTimer()
			summary, err := q.Drain(b.Context())
			check(b, err)
			equal(b, "succeeded", summary.Counts[weir.Succeeded], int64(b.N))
			b.ReportMetric(5*float64(b.N)/b.Elapsed().Seconds(), "steps/s")
		})
	}
}

func TestAReplayedTaskDoesNotTakeThePlaceOfANewOneWithItsUniqueKey(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		var ran journal
		record(q, func(ctx context.Context, _ string) error {
			return errors.Join(ran.steps(ctx, "read the pages"), weir.Permanent(errBroken))
		})
		add(t, q, "first", weir.UniqueKey("index"))
		q.DrainAll()
		check(t, q.Replay(t.Context(), "first"))
		add(t, q, "second", weir.UniqueKey("index"))
		q.DrainAll()
		equal(t, "times that the pages were read", len(ran.read()), 2)
	})
}

func TestAHandlerForManyTasksHasNoEffectKeyOfItsOwn(t *testing.T) {
	t.Parallel()
	q := weirtest.New(t)
	var keys journal
	note.HandleMany(q.Queue, 2, time.Minute, func(ctx context.Context, items []weir.Item[string]) error {
		keys.write(weir.EffectKey(ctx))
		for _, item := range items {
			item.Done(nil)
		}
		return nil
	})
	add(t, q, "a")
	add(t, q, "b")
	q.DrainAll()
	equal(t, "keys", keys.read(), []string{""})
}
