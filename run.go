package weir

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/batch"
	"github.com/weirqueue/weir/internal/clockwatch"
	"github.com/weirqueue/weir/internal/explain"
	"github.com/weirqueue/weir/internal/private"
	"github.com/weirqueue/weir/internal/prune"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/worker"
)

// A RunOption is a setting of one call to [Queue.Run] or [Queue.Drain].
type RunOption func(*runConfig)

type runConfig = worker.Config

// OnlyQueues works the named queues and no others.
func OnlyQueues(names ...string) RunOption { return func(c *runConfig) { c.Queues = names } }

// MaxWait makes a drain leave the tasks that are not due within d, and give up
// on a dependency that it has probed for d without success.
func MaxWait(d time.Duration) RunOption { return func(c *runConfig) { c.MaxWait = max(d, 0) } }

// InterruptOn ends the grace period of a stop as soon as the channel is closed.
func InterruptOn(now <-chan struct{}) RunOption { return func(c *runConfig) { c.Interrupt = now } }

// Run works tasks until ctx ends. Then it claims nothing more, waits for the
// running tasks (see [WithGrace]), interrupts and requeues those that are left,
// and returns nil. If the store fails, it keeps trying. A Queue has one Run or
// Drain at a time; any number of processes may work one store.
func (q *Queue) Run(ctx context.Context, options ...RunOption) error {
	config := q.workerConfig(options...)
	config.AwaitStore = true
	_, _, err := q.work(ctx, config)
	return err
}

// Drain is [Queue.Run] that also returns when nothing is left. It waits for
// delayed tasks and retries (see [MaxWait]), but not for a paused queue or a
// type that nothing handles.
func (q *Queue) Drain(ctx context.Context, options ...RunOption) (Summary, error) {
	return q.drain(ctx, q.workerConfig(options...))
}

func (q *Queue) drain(ctx context.Context, config worker.Config) (Summary, error) {
	config.Drain = true
	worked, self, err := q.work(ctx, config)
	summary := Summary{Worked: worked}
	if err != nil {
		return summary, err
	}
	stopped := ctx.Err() != nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	lanes, err := q.node.Store.LaneCounts(ctx, store.LaneQuery{Lane: task.Lane{Batch: config.Batch}})
	if err != nil {
		return summary, err
	}
	if config.Queues != nil {
		lanes = slices.DeleteFunc(lanes, func(l store.LaneCount) bool { return !slices.Contains(config.Queues, l.Lane.Queue) })
	}
	if config.Batch == "" {
		if summary.LeftAlone, err = explain.LeftAlone(ctx, q.node, lanes); err != nil {
			return summary, err
		}
		lanes = slices.DeleteFunc(lanes, func(l store.LaneCount) bool { return l.Lane.Exclusive() })
	}
	summary.Counts = store.Total(lanes)
	summary.Waiting, err = explain.Left(ctx, q.node, lanes, self, stopped)
	return summary, err
}

func (q *Queue) workerConfig(options ...RunOption) worker.Config {
	c := worker.Config{MaxWait: -1, Grace: q.config.grace, OnCrash: q.config.OnCrash, Chores: q.chores()}
	c.Chores = append(c.Chores, worker.Once("finding the maps of format 1", func(ctx context.Context) error { return batch.ReserveOldMaps(ctx, q.node) }))
	c.AddChildren = func(ctx context.Context, specs []Spec) ([]Receipt, error) {
		return q.EnqueueMany(ctx, specs, AsChild())
	}
	if len(q.config.Pressure) > 0 {
		c.Newest = q.takesNewest
	}
	for _, option := range options {
		option(&c)
	}
	return c
}

// work runs a worker, and returns what it did and its last description of itself.
func (q *Queue) work(ctx context.Context, config worker.Config) (worked Activity, self worker.Report, err error) {
	if q.config.err != nil {
		return worked, self, q.config.err
	}
	q.runSchedules(&config)
	slots := q.applyPressure(&config)
	if task.ExclusiveBatch(config.Batch) {
		allowed := slots
		slots = func() int { return min(allowed(), int(q.slots.Load())) } // the commands of a map -j 1 may not be safe side by side
	}
	w := worker.New(q.node, q.guards, config)
	if !q.setWorker(nil, w) {
		return worked, self, errors.New("weir: this Queue is already running")
	}
	defer q.setWorker(w, nil)
	pool := worker.NewPool(w, q.handlers.all, slots)
	defer pool.Close()
	worked, err = w.Run(ctx, pool)
	pool.Describe(&self)
	self.Batch, self.Fault = config.Batch, w.Fault()
	return worked, self, err
}

func (q *Queue) setWorker(from, to *worker.Worker) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.worker != from {
		return false
	}
	q.worker = to
	return true
}

// idle reports whether no Run or Drain is under way.
func (q *Queue) idle() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.worker == nil
}

// nudge makes the queue's worker, if it has one, see whether it can start more.
func (q *Queue) nudge() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.worker != nil {
		q.worker.Nudge()
	}
}

// chores are what every worker does besides running tasks.
func (q *Queue) chores() []worker.Chore {
	clock := clockwatch.New(q.node)
	return append([]worker.Chore{
		{Name: "clock", First: true, Do: func(ctx context.Context) (time.Duration, error) { return clockwatch.Every, clock.Check(ctx) }},
		q.cascadeChore(),
		{Name: "sweep", Do: func(ctx context.Context) (time.Duration, error) {
			return worker.Periodically(ctx, q.node, "sweep", q.config.keyCleanup, func(ctx context.Context) error { return prune.Sweep(ctx, q.node) })
		}},
		q.pruneChore(),
		q.trendChore(),
	}, private.Of(q).LimitChores()...)
}
