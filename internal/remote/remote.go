// Package remote hands tasks to workers in other processes. Package httpapi puts it on HTTP.
package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/private"
	"github.com/weirqueue/weir/internal/ratelimit"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/worker"
)

// A Broker hands a queue's tasks to workers in other processes, under the same
// lifecycle, guards and ownership check as local handlers.
// Middleware does not apply. A token is good with every
// Broker of the same store. It is safe for concurrent use.
type Broker struct {
	queue *private.Queue

	mu        sync.Mutex
	runner    *worker.Remote // from the first request on
	working   context.Context
	stop      context.CancelFunc
	overdue   context.Context
	interrupt context.CancelFunc
	running   sync.WaitGroup
	err       error // why the last runner ended
}

// New returns a Broker that joins the store at its first request, and stays
// until [Broker.Shutdown] or until the store is closed. Schedules and pruning
// are left to [weir.Queue.Run].
func New(q *weir.Queue) *Broker {
	b := &Broker{queue: private.Of(q)}
	b.working, b.stop = context.WithCancel(context.Background())
	b.overdue, b.interrupt = context.WithCancel(context.Background())
	return b
}

// A Claim is a remote worker's request for tasks.
type Claim struct {
	Worker string        // its name in tasks' histories
	Types  []string      // those that it can run
	Queues []string      // none for all
	Max    int           // how many it can start now; zero means one
	Wait   time.Duration // how long to wait for the first
	Lease  time.Duration // how long it may go without a heartbeat; zero means [worker.DefaultLease]
}

func (c *Claim) check() error {
	const mostNames, mostTasks = 100, 1000
	switch {
	case c.Worker == "":
		return task.Invalidf("worker", "is required")
	case len(c.Types) == 0 || len(c.Types) > mostNames:
		return task.Invalidf("types", "must name from 1 to %d types", mostNames)
	case len(c.Queues) > mostNames:
		return task.Invalidf("queues", "must name at most %d queues", mostNames)
	case c.Max < 1 || c.Max > mostTasks:
		return task.Invalidf("max", "must be from 1 to %d, not %d", mostTasks, c.Max)
	case c.Lease < time.Second || c.Lease > worker.LongestLease:
		return task.Invalidf("leaseMs", "must be from 1s to %s, not %v", duration.Format(worker.LongestLease), c.Lease)
	}
	err := task.CheckName("worker", c.Worker, task.MaxNameLength)
	for _, name := range c.Types {
		err = cmp.Or(err, task.CheckName("types", name, task.MaxNameLength))
	}
	for _, name := range c.Queues {
		err = cmp.Or(err, task.CheckName("queues", name, task.MaxNameLength))
	}
	return err
}

// A Lease is an attempt that a remote worker holds. Its payload is not masked.
type Lease struct {
	*weir.Job
	Token string // proves the hold; it cannot be guessed, and never repeats

	runner  *worker.Remote
	attempt *worker.Job
}

func newLease(runner *worker.Remote, attempt *worker.Job, token string) Lease {
	return Lease{Job: weir.JobFrom(attempt), Token: token, runner: runner, attempt: attempt}
}

// AppendLog adds output to the attempt's log, and returns once that is on disk.
func (l *Lease) AppendLog(ctx context.Context, stream task.Stream, data []byte) error {
	return l.runner.AppendLog(ctx, l.attempt, stream, data)
}

// Context returns a context that ends with ctx, and can stand for that of the attempt's handler.
func (l *Lease) Context(ctx context.Context) context.Context { return l.attempt.Lend(ctx) }

// TimeLeft is how long the attempt has until its timeout or its task's deadline.
func (l *Lease) TimeLeft() time.Duration {
	deadline, _ := l.attempt.Deadline()
	return time.Until(deadline)
}

// Stopped says why the worker should stop and settle: the attempt has timed out,
// or was cancelled or interrupted. Otherwise it is nil.
func (l *Lease) Stopped() error {
	if why := l.attempt.Stopped(); !l.wasLeft(why) {
		return why
	}
	return nil
}

// Refusal returns what to tell the worker when one of its requests has failed with err.
func (l *Lease) Refusal(err error) error {
	if l.wasLeft(err) {
		return worker.ErrStopped
	}
	return err
}

// wasLeft reports whether err may mean only that this server has left the lease to others.
func (l *Lease) wasLeft(err error) bool {
	return errors.Is(err, weir.ErrNotOwner) && l.runner.LeftLeases()
}

// Claim starts up to c.Max tasks and returns them, or nothing after c.Wait. No
// task is claimed ahead of a waiting call. An attempt whose lease lapses counts
// as a crash; see [weir.WithCrashPolicy].
func (b *Broker) Claim(ctx context.Context, c Claim) ([]Lease, error) {
	c.Max, c.Lease = cmp.Or(c.Max, 1), cmp.Or(c.Lease, worker.DefaultLease)
	if err := cmp.Or(b.queue.Err, c.check()); err != nil {
		return nil, err
	}
	runner, err := b.start()
	if err != nil {
		return nil, err
	}
	held, err := runner.Claim(ctx, worker.Claim{
		Interest: worker.Interest{Types: c.Types, Queues: c.Queues}, Worker: c.Worker, Max: c.Max, Wait: c.Wait, Lease: c.Lease,
	})
	if len(held) == 0 {
		b.mu.Lock()
		defer b.mu.Unlock()
		return nil, cmp.Or(err, b.err)
	}
	leases := make([]Lease, len(held))
	for i, l := range held {
		leases[i] = newLease(runner, l.Job, l.Token)
	}
	return leases, nil
}

// start returns the runner, and starts one if there is none.
func (b *Broker) start() (*worker.Remote, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.working.Err() != nil {
		return nil, worker.ErrStopped
	}
	if b.runner == nil {
		runner := b.newRunner()
		b.runner, b.err = runner, nil
		b.running.Go(func() {
			runner.Run(b.working, func(err error) {
				b.mu.Lock()
				defer b.mu.Unlock()
				b.runner, b.err = nil, err
			})
		})
	}
	return b.runner, nil
}

func (b *Broker) newRunner() *worker.Remote {
	q := b.queue
	config := q.WorkerConfig()
	config.Interrupt = b.overdue.Done()
	config.ForRemote, config.Chores = true, q.LimitChores()
	return worker.NewRemote(worker.New(q.Node, q.Guards, config), q.Idle)
}

// current is [Broker.start] for a lease that exists, which is served until the runner has stopped.
func (b *Broker) current() (*worker.Remote, error) {
	b.mu.Lock()
	runner := b.runner
	b.mu.Unlock()
	if runner != nil {
		return runner, nil
	}
	return b.start()
}

// Renew renews a lease and returns it, for a request of its attempt. If it has ended, the error is [weir.ErrNotOwner].
func (b *Broker) Renew(ctx context.Context, token string) (Lease, error) {
	runner, err := b.current()
	if err != nil {
		return Lease{}, err
	}
	return renew(ctx, runner, token)
}

// Heartbeat is [Broker.Renew] for a request that only reports. That needs nothing but
// the store, so it also works after Shutdown, when there may be no other server yet.
func (b *Broker) Heartbeat(ctx context.Context, token string) (Lease, error) {
	runner, err := b.current()
	if err != nil {
		runner = b.newRunner() // it is never run
	}
	return renew(ctx, runner, token)
}

func renew(ctx context.Context, runner *worker.Remote, token string) (Lease, error) {
	job, err := runner.Renew(ctx, token)
	if err != nil {
		return Lease{}, err
	}
	return newLease(runner, job, token), nil
}

// A Settlement is how a remote worker's attempt ended.
type Settlement struct {
	Token       string
	Result      json.RawMessage     // as a [weir.Handler] returns it
	Err         error               // likewise
	Quotas      []ratelimit.Reading // those that its dependency stated
	Interrupted bool                // the worker is stopping: requeue the task at no cost
}

// Settled is the answer to a [Settlement]: the task's new state, or an error
// such as [weir.ErrNotOwner].
type Settled struct {
	State weir.State
	Err   error
}

// Settle ends attempts, and returns once their outcomes are on disk. Concurrent
// calls share commits. If ctx ends first, the outcomes are still written.
func (b *Broker) Settle(ctx context.Context, settlements ...Settlement) []Settled {
	jobs, answers := make([]*worker.Job, len(settlements)), make([]Settled, len(settlements))
	runner, err := b.current()
	var visits sync.WaitGroup
	for i, s := range settlements {
		if s.Interrupted {
			_, noEffect := errors.AsType[*task.NoEffectError](s.Err)
			s.Err = worker.HandedBack(noEffect)
		}
		if answers[i].Err = err; err != nil {
			continue
		}
		if jobs[i] = runner.FinishOwn(s.Token, s.Result, s.Err, s.Quotas); jobs[i] == nil {
			visits.Go(func() { jobs[i], answers[i].Err = runner.FinishVisiting(ctx, s.Token, s.Result, s.Err, s.Quotas) })
		}
	}
	visits.Wait()
	for i, job := range jobs {
		if job != nil {
			answers[i].State, answers[i].Err = runner.Await(ctx, job)
		}
	}
	return answers
}

// Shutdown ends the waiting claims, refuses new ones, and waits for the leases to
// be settled. When the grace time or ctx ends, it leaves the rest to other servers.
func (b *Broker) Shutdown(ctx context.Context) error {
	b.mu.Lock()
	b.stop()
	b.mu.Unlock()
	defer context.AfterFunc(ctx, b.interrupt)()
	b.running.Wait()
	return b.err
}
