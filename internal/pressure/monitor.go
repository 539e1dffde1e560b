package pressure

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirqueue/weir/internal/document"
	"github.com/weirqueue/weir/internal/event"
	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// A Monitor is what this process last saw of the queues' pressure. Enqueuing and
// claiming read it without I/O. It is safe for concurrent use.
type Monitor struct {
	OnLevel func(queue string, from guard.Level, to guard.PressureStatus) // may be nil

	node *node.Node
	last atomic.Pointer[snapshot]
	turn chan struct{} // held while the store is being asked

	mu         sync.Mutex
	changes    []levelChange // yet to be announced
	announcing bool
	observed   map[string]int64 // tasks that observe mode let in, yet to be added to the shared count
	flushedAt  time.Time
	unflushed  atomic.Bool
}

// NewMonitor returns a monitor that has yet to read the store.
func NewMonitor(node *node.Node) *Monitor {
	return &Monitor{node: node, turn: make(chan struct{}, 1), observed: map[string]int64{}}
}

type snapshot struct {
	at        time.Time
	queues    map[string]guard.Pressure
	observing bool // some queue is at a level whose actions are only counted
}

type levelChange struct {
	queue string
	from  guard.Level
	to    guard.PressureStatus
	first bool // the process has only just looked, so it may be no news
}

func (m *Monitor) queues() map[string]guard.Pressure {
	if last := m.last.Load(); last != nil {
		return last.queues
	}
	return nil
}

// Last is the queue's pressure as this process last saw it.
func (m *Monitor) Last(queue string) guard.Pressure { return m.queues()[queue] }

// Refresh reads the shared settings and the pressure, and announces the levels that have changed.
func (m *Monitor) Refresh(ctx context.Context) error { return m.RefreshAfter(ctx, 0) }

// RefreshAfter is Refresh unless the last one was less than age ago. It may write, so the caller must hold no lock.
func (m *Monitor) RefreshAfter(ctx context.Context, age time.Duration) error {
	if m.newerThan(age) {
		return nil
	}
	select {
	case m.turn <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	var err error
	if !m.newerThan(age) {
		if err = m.node.FollowShared(ctx); err == nil {
			err = m.load(ctx, m.node.Store, true)
		}
	}
	<-m.turn
	m.FlushObserved(ctx)
	m.announceLevels(ctx)
	return err
}

// RefreshInUserTx is RefreshAfter for a caller inside a user's transaction.
// It writes nothing, waits for no one, and calls the callbacks on another goroutine.
func (m *Monitor) RefreshInUserTx(ctx context.Context, from store.QueueReader, age time.Duration) error {
	if m.newerThan(age) {
		return nil
	}
	if err := m.node.LoadSharedFrom(ctx, from); err != nil {
		return err
	}
	err := m.load(ctx, from, false)
	background := event.InBackground(context.WithoutCancel(ctx))
	m.node.Events.Outbox.Deliver(background, 1, func(int) { m.announceLevels(background) })
	return err
}

func (m *Monitor) load(ctx context.Context, from store.QueueReader, save bool) error {
	queues, err := m.read(ctx, from, save)
	if err == nil {
		m.update(&snapshot{at: m.node.Store.Now(), queues: queues})
	}
	return err
}

func (m *Monitor) newerThan(age time.Duration) bool {
	last := m.last.Load()
	return last != nil && m.node.Store.Now().Sub(last.at).Abs() < age
}

func (m *Monitor) update(s *snapshot) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.queues()
	for _, queue := range slices.Sorted(maps.Keys(s.queues)) {
		from, to := before[queue].Level, s.queues[queue].PressureStatus
		if from != to.Level {
			m.changes = append(m.changes, levelChange{queue, from, to, before == nil})
		}
		s.observing = s.observing || to.Observing && len(to.Actions) > 0
	}
	m.last.Store(s)
}

// announceLevels keeps the changes in order, and holds no lock meanwhile, as a callback may enqueue.
func (m *Monitor) announceLevels(ctx context.Context) {
	m.mu.Lock()
	for !m.announcing && len(m.changes) > 0 {
		c := m.changes[0]
		m.changes, m.announcing = m.changes[1:], true
		m.mu.Unlock()
		if !c.first {
			m.node.Settings.Log.WarnContext(ctx, "queue now at level "+c.to.Level.String(), "queue", c.queue, "reason", c.to.Reason)
		}
		m.node.Events.Emit(ctx, weirtype.Event{Kind: weirtype.EventKind(c.to.Level.String()), At: m.node.Now(), Queue: c.queue, Reason: c.to.Reason})
		if m.OnLevel != nil {
			m.OnLevel(c.queue, c.from, c.to)
		}
		m.mu.Lock()
		m.announcing = false
	}
	m.mu.Unlock()
}

// Observe counts the added tasks that a queue in observe mode would have refused.
func (m *Monitor) Observe(added []*task.Task) {
	last := m.last.Load()
	if last == nil || !last.observing {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range added {
		p := last.queues[t.Lane.Queue]
		if _, against := p.Against(int(t.Priority)); against && p.Observing {
			m.observed[t.Lane.Queue]++
			m.unflushed.Store(true)
		}
	}
}

// FlushObserved adds to the shared counts, at most once in MeasureEvery.
func (m *Monitor) FlushObserved(ctx context.Context) {
	if !m.unflushed.Load() {
		return
	}
	var observed map[string]int64
	m.mu.Lock()
	if now := m.node.Now(); now.Sub(m.flushedAt).Abs() >= MeasureEvery {
		observed, m.observed, m.flushedAt = m.observed, map[string]int64{}, now
		m.unflushed.Store(false)
	}
	m.mu.Unlock()
	for queue, n := range observed {
		err := document.Edit(ctx, m.node.Store, document.PressurePrefix+queue, func(p *guard.Pressure) error {
			p.WouldRefuse += n
			return nil
		})
		if err != nil {
			m.node.Settings.Log.WarnContext(ctx, "could not count what would have been refused", "queue", queue, "error", err)
		}
	}
}
