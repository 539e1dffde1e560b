package weir

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weirqueue/weir/internal/enqueue"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/pressure"
	"github.com/weirqueue/weir/internal/private"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/worker"
	"github.com/weirqueue/weir/weirtype"
)

// A Store is a database of tasks, opened by package sqlite or postgres.
//
// Store cannot be implemented outside this module. The methods that it embeds are
// for the queue alone: they use internal types, and may change in any release.
type Store interface {
	store.Store

	// Close releases the database. Call it after every Run and Drain has returned.
	Close() error
}

// A Tx is a transaction of the caller's, from a store's Tx method. See [InTx] and [Complete].
type Tx = weirtype.Tx

// A Queue enqueues, runs and inspects the tasks in a store. It is safe for
// concurrent use. It needs no closing, but the store does.
type Queue struct {
	handle
	config       config
	node         *node.Node
	guards       *worker.Guards
	pressure     *pressure.Monitor
	enqueuer     *enqueue.Enqueuer
	enqueueChain EnqueueFunc // the middleware, and after it the enqueuer

	callsInTx atomic.Int64 // enqueues with InTx or AsChild that are passing through the middleware
	throttles throttles

	slots    atomic.Int64
	handlers handlerTable

	mu     sync.Mutex
	worker *worker.Worker // while one runs
}

// handle lets the packages of this module reach inside a Queue. See [private.Of].
type handle = private.Handle

// New returns a queue over a store. If an option is wrong, enqueuing and
// running return the error; [CheckOptions] finds it sooner.
func New(s Store, options ...Option) *Queue {
	q := &Queue{config: newConfig(options)}
	q.config.Source = q.source
	q.node = node.New(s, q.config.Settings)
	q.pressure = pressure.NewMonitor(q.node)
	q.enqueuer = enqueue.New(q.node, q.pressure)
	q.guards = worker.NewGuards(q.node)
	q.node.OnShared = q.guards.Set.Reconfigure
	q.initPressure()
	q.slots.Store(int64(q.config.workers))
	q.enqueueChain = chain(q.afterMiddleware, q.config.enqueueMiddleware)
	q.handle = private.NewHandle(&private.Queue{
		Node: q.node, Guards: q.guards, Enqueuer: q.enqueuer, Err: q.config.err,
		WorkerConfig: func() worker.Config { return q.workerConfig() }, Drain: q.drain, Nudge: q.nudge, Idle: q.idle, Unhandle: q.unhandle,
		Slots: q.Workers, OwnSlots: func() int { return int(q.slots.Load()) },
	})
	return q
}

// chain wraps inner so that the first middleware is the outermost.
func chain[F any, M ~func(F) F](inner F, middleware []M) F {
	for _, wrap := range slices.Backward(middleware) {
		inner = wrap(inner)
	}
	return inner
}

// Workers is how many tasks may run at once in this process. An override of "workers"
// takes the place of the process's own number, unless that is zero. See [Queue.Set].
func (q *Queue) Workers() int {
	own := int(q.slots.Load())
	if own == 0 {
		return 0
	}
	return cmp.Or(q.node.Shared().Workers, own)
}

// SetWorkers changes how many tasks may run at once, also while the queue is
// running. Tasks that have started go on; at zero no more start.
func (q *Queue) SetWorkers(n int) {
	q.slots.Store(int64(max(n, 0)))
	q.wake()
}

func (q *Queue) register(taskType string, h *worker.Handler) {
	q.handlers.set(taskType, h)
	q.node.TypesChanged()
	q.wake()
}

func (q *Queue) unhandle(taskType string) {
	if h := q.handlers.all()[taskType]; h != nil {
		q.register(taskType, &worker.Handler{Run: h.Run, Group: h.Group, Retired: true})
	}
}

func (q *Queue) wake() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.worker != nil {
		q.worker.Wake()
	}
}
