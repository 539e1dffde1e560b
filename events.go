package weir

import "github.com/weirqueue/weir/internal/guard"

// Events about a dependency. If one has a Tenant or a Type, it is only about that.
const (
	EventOpen      = EventKind(guard.Opened)
	EventHalfOpen  = EventKind(guard.HalfOpened)
	EventClosed    = EventKind(guard.Closed)
	EventThrottled = EventKind(guard.Throttled)
)

// Subscribe calls fn with each event until cancel is called. No lock or
// transaction is held meanwhile, so fn may enqueue or call any other method.
//
// A call such as Enqueue, Cancel or MarkDown delivers its events before it returns.
// The events of a worker, and of its handlers' calls, are delivered in order on another
// goroutine, before Run or Drain returns. So fn must be safe for concurrent use.
// No event is dropped: a worker waits for fn, unless one call takes over 250 ms.
func (q *Queue) Subscribe(fn func(Event)) (cancel func()) { return q.node.Events.Subscribe(fn) }
