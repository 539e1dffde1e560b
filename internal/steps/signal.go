package steps

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/recheck"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// ErrTooLate means that a task has succeeded without the signal.
var ErrTooLate = errors.New("it can no longer use a signal")

// Send stores a signal for t, and has t looked at again. If one with that name was sent before, the first is kept.
func Send(ctx context.Context, tx store.BaseTx, t *task.Task, name string, payload []byte, now time.Time) (err error) {
	if err := task.RequireName("name", name, task.MaxNameLength); err != nil {
		return err
	}
	if payload, err = task.CompactJSON(payload, MaxSignal); err != nil {
		return task.Invalidf("payload", "%v", err)
	}
	query := store.ValuesOf(t.Seq, store.ValueSignal, store.ValueSignal)
	query.KeysOnly = true
	sent, err := tx.Values(ctx, query)
	duplicate := slices.ContainsFunc(sent, func(v store.Value) bool { return v.Name == name })
	switch {
	case err != nil || duplicate && t.State == task.Succeeded:
		return err
	case t.State == task.Succeeded:
		return ErrTooLate
	case !duplicate && len(sent) >= MaxSignals:
		return task.Invalidf("name", "would be one too many: a task can have %d signals", MaxSignals)
	}
	data, err := Encode(&weirtype.SignalInfo{Name: name, SentAt: now, Payload: payload})
	if err != nil {
		return err
	}
	// A duplicate is written too, as the first may be visible before it is durable.
	_, err = tx.Write(ctx, &store.Write{
		Values:   []store.ValuePut{{Value: store.Value{ValueKey: signalKey(t, name), Data: data}}},
		Rechecks: []store.RecheckPut{recheck.ForSignal(t)},
	})
	return err
}

// ReplaceSignal is [Send] in place of any signal with that name. It also forgets how t's wait for it ended.
func ReplaceSignal(ctx context.Context, tx store.Tx, t *task.Task, name string, payload []byte, now time.Time) error {
	_, err := tx.Write(ctx, &store.Write{DropValues: []store.ValueDrop{
		{Seq: t.Seq, Kind: store.ValueSignal, Name: name},
		{Seq: t.Seq, Kind: store.ValueStep, Name: Key(weirtype.StepAwait, name)},
	}})
	if err != nil {
		return err
	}
	return Send(ctx, tx, t, name, payload, now)
}

// Received returns t's signal with this name, or nil.
func Received(ctx context.Context, tx store.BaseTx, t *task.Task, name string) (*weirtype.SignalInfo, error) {
	found, err := tx.Values(ctx, store.ValueQuery{Keys: []store.ValueKey{signalKey(t, name)}})
	if err != nil || len(found) == 0 {
		return nil, err
	}
	signal, err := Decode[weirtype.SignalInfo](&found[0])
	return &signal, err
}

func signalKey(t *task.Task, name string) store.ValueKey {
	return store.ValueKey{Seq: t.Seq, Kind: store.ValueSignal, Name: name}
}
