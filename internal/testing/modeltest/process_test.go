package modeltest

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/testing/longwork"
)

var (
	single  = weir.Define[string]("single")
	batched = weir.Define[string]("batched")
	refresh = weir.Define[string]("refresh") // reads what a transaction has changed

	errPlanned = errors.New("the handler failed, as the test planned")
)

// Waits are short, and nothing is held because it fails often.
var queueOptions = []weir.Option{
	weir.WithWorkers(4), weir.WithGrace(0),
	weir.WithBackoff(weir.BackoffPolicy{Base: time.Millisecond, Cap: 4 * time.Millisecond}),
	weir.WithTenantLimit(capped, runningLimit),
	weir.WithDependency(limitedDependency, weir.Protection{
		Concurrency: weir.ConcurrencyPolicy{Max: runningLimit},
		Outage:      weir.OutagePolicy{Mode: weir.ModeOff}, Budget: weir.BudgetPolicy{Mode: weir.ModeOff},
	}),
}

// A process is a real worker, from its start until it is stopped or killed.
type process struct {
	fleet    *fleet
	store    *faultyStore
	handlers sync.RWMutex // read-locked by each running handler
	cancel   context.CancelFunc
	done     chan error
}

func (f *fleet) start(ctx context.Context, s *faultyStore) *process {
	p := &process{fleet: f, store: s, done: make(chan error, 1)}
	q := weir.New(s, queueOptions...)
	single.Handle(q, whileAlive(p, p.handle))
	batched.HandleMany(q, 3, 2*time.Millisecond, whileAlive(p, p.handleMany))
	refresh.Handle(q, whileAlive(p, func(_ context.Context, name string) error {
		f.journal.setStale(name, false)
		return nil
	}))
	longwork.Handle(q, f.journal.noteLongWork)
	ctx, p.cancel = context.WithCancel(ctx)
	go func() { p.done <- q.Run(ctx) }()
	return p
}

// stop interrupts the handlers, and waits until their outcomes are recorded.
func (p *process) stop() error {
	p.cancel()
	return <-p.done
}

// kill ends the process at a moment when no handler is running. It records no more outcomes, and starts no more handlers.
func (p *process) kill() {
	p.handlers.Lock()
	p.store.killed.Store(true)
	p.handlers.Unlock()
	_ = p.stop() // it may say what it could not record
}

// whileAlive calls a handler, unless the process has been killed.
func whileAlive[T any](p *process, handler func(context.Context, T) error) func(context.Context, T) error {
	return func(ctx context.Context, input T) error {
		p.handlers.RLock()
		defer p.handlers.RUnlock()
		if p.store.killed.Load() {
			return errPlanned
		}
		return handler(ctx, input)
	}
}

func (p *process) handle(ctx context.Context, name string) error {
	return p.act(ctx, weir.Complete, p.fleet.journal.begin(p, weir.JobFrom(ctx), name))
}

// handleMany treats items that are to do the same as one, and others one by one.
func (p *process) handleMany(ctx context.Context, items []weir.Item[string]) error {
	var runs []*run
	for _, item := range items {
		runs = append(runs, p.fleet.journal.begin(p, item.Job, item.Payload))
	}
	if slices.ContainsFunc(runs, func(r *run) bool { return r.action != runs[0].action }) {
		for i, item := range items {
			item.Done(p.act(ctx, item.Complete, runs[i]))
		}
		return nil
	}
	err := p.act(ctx, weir.Complete, runs...)
	for _, item := range items {
		item.Done(err)
	}
	return nil
}

// act does what the script says for runs that have the same action, and returns the handler's answer.
func (p *process) act(ctx context.Context, completeIn func(context.Context, weir.Tx) error, runs ...*run) (err error) {
	action, db, committed := runs[0].action, p.fleet.db, false
	defer func() {
		for _, r := range runs {
			p.fleet.journal.end(r, committed, err)
		}
	}()
	time.Sleep(runs[0].task.takes)
	switch action {
	case succeed:
		return nil
	case fail:
		return errPlanned
	case giveUp:
		return weir.Permanent(errPlanned)
	case snooze:
		return weir.Snooze(time.Millisecond)
	}
	err = db.inTx(ctx, action == completeThenUndo, func(tx *sql.Tx) error {
		for _, r := range runs {
			if err := db.addEffect(tx, r.task.name); err != nil {
				return err
			}
		}
		return completeIn(ctx, db.wrap(tx))
	})
	committed = err == nil && action != completeThenUndo
	if committed && action == completeThenFail {
		return errPlanned
	}
	return err
}
