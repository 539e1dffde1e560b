// Package event tells subscribers what this process has done, after it is committed.
// Work in the background never waits for their code: see [Outbox].
package event

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// Skipped reports ticks of a schedule that were not run.
const Skipped weirtype.EventKind = "skipped"

// A Bus hands events to subscribers. Its zero value is ready to use.
type Bus struct {
	Outbox Outbox

	mu          sync.Mutex
	subscribers atomic.Pointer[[]subscriber]
	watcher     atomic.Pointer[func([]task.Change)]
}

// A subscriber is a pointer because functions cannot be compared.
type subscriber *func(weirtype.Event)

// WatchChanges shows fn each commit's changes at once, until cancel is called. There is
// one watcher at a time. It may be called under a lock, so it must not use the store.
func (b *Bus) WatchChanges(fn func([]task.Change)) (cancel func()) {
	b.watcher.Store(&fn)
	return func() { b.watcher.CompareAndSwap(&fn, nil) }
}

// FoundEnded shows the watcher a task whose end this process did not see committed, as a change to the status that it has.
func (b *Bus) FoundEnded(t *task.Task) {
	if watch := b.watcher.Load(); watch != nil {
		(*watch)([]task.Change{{Task: t, To: t.Status}})
	}
}

// Subscribe calls fn with each event until cancel is called.
func (b *Bus) Subscribe(fn func(weirtype.Event)) (cancel func()) {
	b.edit(func(all []subscriber) []subscriber { return append(all, &fn) })
	return func() {
		b.edit(func(all []subscriber) []subscriber {
			return slices.DeleteFunc(all, func(other subscriber) bool { return other == &fn })
		})
	}
}

func (b *Bus) edit(change func([]subscriber) []subscriber) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.subscribers.Store(new(change(slices.Clone(b.current()))))
}

func (b *Bus) current() []subscriber {
	if all := b.subscribers.Load(); all != nil {
		return *all
	}
	return nil
}

// Wanted reports whether anyone listens, so that busy paths can skip building events.
func (b *Bus) Wanted() bool { return len(b.current()) > 0 }

// Emit gives events to every subscriber. The caller holds no lock, or ctx is [InBackground].
func (b *Bus) Emit(ctx context.Context, events ...weirtype.Event) {
	if len(events) == 0 || !b.Wanted() {
		return
	}
	b.Outbox.Deliver(ctx, len(events), func(i int) {
		for _, fn := range b.current() {
			(*fn)(events[i])
		}
	})
}

// Started reports that claimed tasks are about to run.
func (b *Bus) Started(ctx context.Context, tasks []*task.Task) {
	if !b.Wanted() {
		return
	}
	events := make([]weirtype.Event, len(tasks))
	for i, t := range tasks {
		events[i] = OfTask(weirtype.EventStarted, t, task.Running, t.StartedAt)
		events[i].Attempt, events[i].StartedAt, events[i].Resumed = t.Attempts+1, t.StartedAt, t.RunState.Wait != nil
	}
	b.Emit(ctx, events...)
}

// truncatedEnd is how the result of a command or an HTTP call ends if it was cut. Looking for it costs no decoding.
var truncatedEnd = []byte(`,"truncated":true}`)

// Changed reports committed changes that are part of a task's history.
func (b *Bus) Changed(ctx context.Context, changes []task.Change) {
	if watch := b.watcher.Load(); watch != nil {
		(*watch)(changes)
	}
	if !b.Wanted() {
		return
	}
	events := make([]weirtype.Event, 0, len(changes))
	for i := range changes {
		c := &changes[i]
		if entry, ok := c.HistoryEntry(); ok {
			event := OfTask(entry.Outcome, c.Task, c.To.State, entry.EndedAt)
			event.Attempt, event.StartedAt, event.Reason = entry.Attempt, entry.StartedAt, entry.Error
			event.Truncated = c.To.State == task.Succeeded && bytes.HasSuffix(c.To.Result, truncatedEnd)
			if c.To.State == task.DeadLettered {
				event.Reason = c.To.RunState.Error
			}
			events = append(events, event)
		}
	}
	b.Emit(ctx, events...)
}

// OfTask returns an event about t, which is now in state.
func OfTask(kind weirtype.EventKind, t *task.Task, state task.State, at time.Time) weirtype.Event {
	return weirtype.Event{
		Kind: kind, At: at, TaskID: t.ID(), State: &state, DueAt: t.DueSince(),
		Queue: t.Lane.Queue, Type: t.Lane.Type, Dependency: t.Lane.Dependency, Tenant: t.Lane.Tenant, Batch: t.Lane.Batch,
	}
}
