package weir_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/weirtest"
)

func edited(t *testing.T, q *weirtest.Queue, id string, edit weir.Edit) weir.Task {
	t.Helper()
	task, err := q.Edit(t.Context(), id, edit)
	check(t, err)
	return task
}

func TestAMendedTaskKeepsItsPlaceAndGetsANewEffectKey(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		keys := map[string]string{}
		ran := record(q, func(ctx context.Context, text string) error {
			if keys[text] = weir.JobFrom(ctx).EffectKey(); text == "poison" {
				return weir.Permanent(errBroken)
			}
			return nil
		})
		add(t, q, "poison", weir.OrderingKey("k"))
		add(t, q, "behind", weir.OrderingKey("k"))
		add(t, q, "dependent", weir.After("poison", "behind"))
		q.DrainAll()

		equal(t, "without a time", edited(t, q, "poison", weir.Edit{Priority: new(1)}).State, weir.DeadLettered)
		edited(t, q, "behind", weir.Edit{Priority: new(9), Now: true})
		edited(t, q, "poison", weir.Edit{Payload: []byte(` "fixed" `), Now: true})
		q.DrainAll()
		equal(t, "ran", ran.read(), []string{"poison", "fixed", "behind", "dependent"})
		equal(t, "history", outcomes(q.Task("poison")), []string{"failed", "edited", "edited", "replayed", "succeeded"})
		equal(t, "the key changed", keys["fixed"] != keys["poison"], true)
		add(t, q, "poison", weir.OrderingKey("k")) // its producer may still repeat the enqueue

		_, err := q.Edit(t.Context(), "poison", weir.Edit{Now: true})
		equal(t, "refused as", errorOf[*weir.StateError](t, err).State, weir.Succeeded)
	})
}

func TestAnEditChangesWhenATaskRuns(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		ran := record(q, nil)
		for _, id := range []string{"postponed", "plain", "urgent", "moved"} {
			add(t, q, id)
		}
		add(t, q, "delayed", weir.Delay(24*time.Hour))
		edited(t, q, "postponed", weir.Edit{RunAt: q.Now().Add(time.Hour)})
		edited(t, q, "urgent", weir.Edit{Priority: new(5)})
		edited(t, q, "moved", weir.Edit{Queue: "other"})
		edited(t, q, "delayed", weir.Edit{Now: true})
		equal(t, "an edit that changes nothing", outcomes(edited(t, q, "plain", weir.Edit{Now: true, Payload: []byte(`"plain"`)})), []string{})
		q.DrainAll(weir.OnlyQueues("default"))
		equal(t, "ran", ran.read(), []string{"urgent", "plain", "delayed", "postponed"})
	}, weir.WithWorkers(1))
}

func TestARunningWorkerNoticesAnEdit(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		record(q, nil)
		check(t, q.Pause(t.Context(), "default"))
		add(t, q, "a")
		add(t, q, "expires")
		running(t, q)
		edited(t, q, "a", weir.Edit{Queue: "other"})
		reaches(t, q, "a", weir.Succeeded)
		q.Advance(2 * time.Hour)
		check(t, q.Pause(t.Context(), "short"))
		edited(t, q, "expires", weir.Edit{Queue: "short"})
		mentions(t, reaches(t, q, "expires", weir.DeadLettered).Error, "maximum age")
	}, weir.WithQueue("short", weir.QueueLimits{MaxAge: time.Hour}))
}

func TestAWrongEditIsRefused(t *testing.T) {
	t.Parallel()
	q := weirtest.New(t)
	_, err := q.Enqueue(t.Context(), weir.Spec{
		ID: "a", Type: "http", Payload: []byte(`{"url":"https://old.example","headers":{"Authorization":"secret"}}`), Deadline: q.Now().Add(time.Hour),
	})
	check(t, err)
	for want, edit := range map[string]weir.Edit{
		"changes nothing":       {},
		"together":              {Now: true, RunAt: q.Now()},
		"deadline":              {RunAt: q.Now().Add(2 * time.Hour)},
		"is not JSON":           {Payload: []byte(`{`)},
		"control character":     {Queue: "a\n"},
		"url":                   {Payload: []byte(`{}`)},
		"credential was hidden": {Payload: q.Task("a").Payload},
	} {
		_, err := q.Edit(t.Context(), "a", edit)
		mentions(t, errorOf[*weir.InvalidError](t, err).Error(), want)
	}
	_, err = q.Edit(t.Context(), "b", weir.Edit{Now: true})
	equal(t, "not found", errors.Is(err, weir.ErrNotFound), true)
	equal(t, "the dependency follows the URL", edited(t, q, "a", weir.Edit{Payload: []byte(`{"url":"https://new.example"}`)}).Dependency, "new.example")
}

func TestAReplayGoesOnOnlyIfItsTrialSucceeds(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		var mended atomic.Int64 // the common cause first, and then the rare one
		record(q, func(_ context.Context, text string) error {
			switch {
			case text == "rare" && mended.Load() < 2:
				return weir.Permanent(errors.New("a rare cause"))
			case mended.Load() < 1:
				return weir.Permanent(errBroken)
			}
			return nil
		})
		for i := range 20 {
			add(t, q, fmt.Sprint(i))
		}
		add(t, q, "rare")
		q.DrainAll()
		dead := weir.Filter{States: []weir.State{weir.DeadLettered}}

		mended.Store(1)
		_, err := q.ReplayAll(t.Context(), dead, weir.TryFirst(1, time.Millisecond))
		mentions(t, errorOf[*weir.TrialError](t, err).Error(), "the other 20 were not replayed", "when the time was up")

		running(t, q)
		n, err := q.ReplayAll(t.Context(), dead, weir.TryFirst(3, time.Minute))
		equal(t, "the rare cause was tried", errorOf[*weir.TrialError](t, err).Task.ID, "rare")
		equal(t, "tried, and still dead", []int{n, len(q.Tasks(dead))}, []int{3, 18})

		mended.Store(2)
		n, err = q.ReplayAll(t.Context(), weir.Filter{Limit: 10}, weir.TryFirst(3, time.Minute))
		check(t, err)
		equal(t, "replayed within a limit", []int{n, len(q.Tasks(dead))}, []int{10, 8})
	})
}

func TestATaskThatSleepsInItsHandlerTakesNoTime(t *testing.T) {
	t.Parallel()
	q := weirtest.New(t)
	record(q, func(ctx context.Context, _ string) error { return weir.Sleep(ctx, "rest", time.Hour) })
	add(t, q, "a")
	q.DrainAll(weir.MaxWait(0))
	_, err := q.Edit(t.Context(), "a", weir.Edit{Now: true})
	mentions(t, errorOf[*weir.InvalidError](t, err).Error(), "waiting inside its handler")
	edited(t, q, "a", weir.Edit{Priority: new(1)})
	q.DrainAll()
	equal(t, "state", q.Task("a").State, weir.Succeeded)
}

func TestANewPayloadNeedsAChoiceAboutTheSteps(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		shipped := map[string]string{}
		record(q, func(ctx context.Context, text string) error {
			charged, err := weir.Step(ctx, "charge", func(context.Context) (string, error) { return text, nil })
			if err == nil && text != "fixed" {
				return weir.Permanent(errBroken)
			}
			shipped[weir.JobFrom(ctx).ID()] = charged
			return err
		})
		add(t, q, "keeps")
		add(t, q, "restarts")
		q.DrainAll()
		fixed := []byte(`"fixed"`)
		_, err := q.Edit(t.Context(), "keeps", weir.Edit{Payload: fixed, Now: true})
		mentions(t, errorOf[*weir.InvalidError](t, err).Error(), "keep the steps", "start over")
		edited(t, q, "keeps", weir.Edit{Payload: fixed, Now: true, KeepSteps: true})
		edited(t, q, "restarts", weir.Edit{Payload: fixed, Now: true, StartOver: true})
		q.DrainAll()
		equal(t, "what was charged", shipped, map[string]string{"keeps": "keeps", "restarts": "fixed"})
	}, weir.WithWorkers(1))
}

func TestAnEditDoesNotOverfillAQueue(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		add(t, q, "a")
		add(t, q, "b")
		edited(t, q, "a", weir.Edit{Queue: "small"})
		edited(t, q, "a", weir.Edit{Queue: "small", Priority: new(1)})
		_, err := q.Edit(t.Context(), "b", weir.Edit{Queue: "small"})
		mentions(t, errorOf[*weir.InvalidError](t, err).Error(), "is full")
	}, weir.WithQueue("small", weir.QueueLimits{MaxDepth: 1}))
}

func TestAnEditMendsASignalThatWasWrongOrLate(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		var ran, got journal
		record(q, func(ctx context.Context, _ string) error {
			if err := ran.steps(ctx, "charge"); err != nil {
				return err
			}
			address, err := weir.Await[string](ctx, "address", time.Hour)
			if err == nil {
				got.write(address)
			}
			return err
		})
		add(t, q, "wrong", weir.MaxRetries(0))
		add(t, q, "late", weir.MaxRetries(0))
		check(t, q.Signal(t.Context(), "wrong", "address", 12))
		check(t, q.Signal(t.Context(), "wrong", "other", 1))
		equal(t, "dead letters", q.DrainAll().Counts[weir.DeadLettered], 2)

		for name, payload := range map[string]string{"": "1", "address": "{"} {
			_, err := q.Edit(t.Context(), "wrong", weir.Edit{Signals: map[string]json.RawMessage{name: []byte(payload)}})
			_ = errorOf[*weir.InvalidError](t, err)
		}
		equal(t, "signals after edits that were refused", len(q.Task("wrong").Signals), 2)
		for _, id := range []string{"wrong", "late"} {
			_, err := q.Edit(t.Context(), id, weir.Edit{Signals: map[string]json.RawMessage{"address": []byte(`"High Street"`)}, Now: true})
			check(t, err)
		}
		equal(t, "succeeded", q.DrainAll().Counts[weir.Succeeded], 2)
		equal(t, "addresses", got.read(), []string{"High Street", "High Street"})
		equal(t, "charges", len(ran.read()), 2)
		equal(t, "signals", len(q.Task("wrong").Signals), 2)
		mentions(t, q.Task("late").History[2].Error, `new signal "address"`)
	})
}
