package weir

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/mask"
	"github.com/weirqueue/weir/internal/private"
	"github.com/weirqueue/weir/internal/ratelimit"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/worker"
)

// DefaultLease is how long a remote worker may go without a heartbeat, unless its [Claim] says otherwise.
const DefaultLease = worker.DefaultLease

// A Remote hands a queue's tasks to workers in other processes, under the same
// lifecycle, guards and ownership check as local handlers. Package httpapi puts
// one on HTTP. Middleware does not apply. A token is good with every Remote of
// the same store. It is safe for concurrent use.
type Remote struct {
	queue *Queue

	mu        sync.Mutex
	runner    *worker.Remote // from the first request on
	working   context.Context
	stop      context.CancelFunc
	overdue   context.Context
	interrupt context.CancelFunc
	running   sync.WaitGroup
	err       error // why the last runner ended
}

// NewRemote returns a Remote that joins the store at its first request, and stays
// until [Remote.Shutdown] or until the store is closed. Schedules and pruning
// are left to [Queue.Run].
func NewRemote(q *Queue) *Remote {
	r := &Remote{queue: q}
	r.working, r.stop = context.WithCancel(context.Background())
	r.overdue, r.interrupt = context.WithCancel(context.Background())
	return r
}

// A Claim is a remote worker's request for tasks.
type Claim struct {
	Worker string        // its name in tasks' histories
	Types  []string      // those that it can run
	Queues []string      // none for all
	Max    int           // how many it can start now; zero means one
	Wait   time.Duration // how long to wait for the first
	Lease  time.Duration // how long it may go without a heartbeat; zero means [DefaultLease]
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
	Job // the attempt, as a handler would see it

	Token string // proves the hold; it cannot be guessed, and never repeats

	runner *worker.Remote
}

// AppendLog adds text to the attempt's log, and returns once that is on disk. Credentials in it are masked.
func (l *Lease) AppendLog(ctx context.Context, stream Stream, text string) error {
	to := storedStreams[stream]
	if to == 0 {
		return task.Invalidf("stream", `must be "stdout" or "stderr", not %.40q`, stream)
	}
	return l.runner.AppendLog(ctx, l.job, to, []byte(mask.Text(text)))
}

// Context returns a context that ends with ctx, and can stand for that of the attempt's handler.
func (l *Lease) Context(ctx context.Context) context.Context { return l.job.Lend(ctx) }

// TimeLeft is how long the attempt has until its timeout or its task's deadline.
func (l *Lease) TimeLeft() time.Duration {
	deadline, _ := l.job.Deadline()
	return time.Until(deadline)
}

// Stopped says why the worker should stop and settle: the attempt has timed out,
// or was cancelled or interrupted. Otherwise it is nil.
func (l *Lease) Stopped() error { return l.job.Stopped() }

// Claim starts up to c.Max tasks and returns them, or nothing after c.Wait. No
// task is claimed ahead of a waiting call. An attempt whose lease lapses counts
// as a crash; see [WithCrashPolicy].
func (r *Remote) Claim(ctx context.Context, c Claim) ([]Lease, error) {
	c.Max, c.Lease = cmp.Or(c.Max, 1), cmp.Or(c.Lease, DefaultLease)
	if err := cmp.Or(r.queue.config.err, c.check()); err != nil {
		return nil, err
	}
	runner, err := r.start()
	if err != nil {
		return nil, err
	}
	held, err := runner.Claim(ctx, worker.Claim{
		Interest: worker.Interest{Types: c.Types, Queues: c.Queues}, Worker: c.Worker, Max: c.Max, Wait: c.Wait, Lease: c.Lease,
	})
	if len(held) == 0 {
		r.mu.Lock()
		defer r.mu.Unlock()
		return nil, cmp.Or(err, r.err)
	}
	leases := make([]Lease, len(held))
	for i, l := range held {
		leases[i] = Lease{Job{l.Job}, l.Token, runner}
	}
	return leases, nil
}

// start returns the runner, and starts one if there is none.
func (r *Remote) start() (*worker.Remote, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.working.Err() != nil {
		return nil, worker.ErrStopped
	}
	if r.runner == nil {
		q := r.queue
		config := q.workerConfig()
		config.Interrupt = r.overdue.Done()
		config.ForRemote, config.Chores = true, private.Of(q).LimitChores()
		runner := worker.NewRemote(worker.New(q.node, q.guards, config), q.idle)
		r.runner, r.err = runner, nil
		r.running.Go(func() {
			runner.Run(r.working, func(err error) {
				r.mu.Lock()
				defer r.mu.Unlock()
				r.runner, r.err = nil, err
			})
		})
	}
	return r.runner, nil
}

// current is [Remote.start] for a lease that exists, which is served until the runner has stopped.
func (r *Remote) current() (*worker.Remote, error) {
	r.mu.Lock()
	runner := r.runner
	r.mu.Unlock()
	if runner != nil {
		return runner, nil
	}
	return r.start()
}

// Heartbeat renews a lease and returns it. If it has ended, the error is [ErrNotOwner].
func (r *Remote) Heartbeat(ctx context.Context, token string) (Lease, error) {
	runner, err := r.current()
	if err != nil {
		return Lease{}, err
	}
	job, err := runner.Renew(ctx, token)
	if err != nil {
		return Lease{}, err
	}
	return Lease{Job{job}, token, runner}, nil
}

// A Settlement is how a remote worker's attempt ended.
type Settlement struct {
	Token       string          // that of its [Lease]
	Result      json.RawMessage // as a [Handler] returns it
	Err         error           // likewise
	Header      http.Header     // of its dependency's last answer, if any; the quotas in it are learned
	Interrupted bool            // the worker is stopping: requeue the task at no cost
}

// Settled is the answer to a [Settlement].
type Settled struct {
	State State // the task's new state
	Err   error // why the outcome was not recorded, such as [ErrNotOwner]
}

// Settle ends attempts, and returns once their outcomes are on disk. Concurrent
// calls share commits. If ctx ends first, the outcomes are still written.
func (r *Remote) Settle(ctx context.Context, settlements ...Settlement) []Settled {
	jobs, answers := make([]*worker.Job, len(settlements)), make([]Settled, len(settlements))
	runner, err := r.current()
	var visits sync.WaitGroup
	for i, s := range settlements {
		if s.Interrupted {
			_, noEffect := errors.AsType[*task.NoEffectError](s.Err)
			s.Err = worker.HandedBack(noEffect)
		}
		if answers[i].Err = err; err != nil {
			continue
		}
		quotas := ratelimit.Read(s.Header, time.Now())
		if jobs[i] = runner.FinishOwn(s.Token, s.Result, s.Err, quotas); jobs[i] == nil {
			visits.Go(func() { jobs[i], answers[i].Err = runner.FinishVisiting(ctx, s.Token, s.Result, s.Err, quotas) })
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
func (r *Remote) Shutdown(ctx context.Context) error {
	r.mu.Lock()
	r.stop()
	r.mu.Unlock()
	defer context.AfterFunc(ctx, r.interrupt)()
	r.running.Wait()
	return r.err
}
