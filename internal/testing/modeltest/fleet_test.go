package modeltest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/testing/longwork"
)

const (
	clients        = 3 // each has a worker beside it
	stepsPerClient = 30
)

// A fleet is clients and real workers that use one database at the same time, through a store that fails.
type fleet struct {
	db      *database
	journal journal
	faults  faults
	ended   sync.Map
}

func newFleet(db *database, seed uint64) *fleet {
	return &fleet{
		db:      db,
		journal: journal{tasks: map[string]*sentTask{}, lines: map[string][]*sentTask{}, stale: map[string]bool{}},
		faults:  faults{rand: rand.New(rand.NewPCG(seed, clients)), injected: map[fault]int{}},
	}
}

func (f *fleet) connect(s store.Store) *faultyStore {
	return &faultyStore{Store: s, faults: &f.faults, ended: &f.ended}
}

// play runs the scripts, lets the work finish, and returns every broken promise.
// The seed fixes the scripts and which writes fail, but not how goroutines take turns.
func (f *fleet) play(ctx context.Context, seed uint64) error {
	var all []*client
	for range clients {
		s := f.db.open()
		all = append(all, &client{f, s, weir.New(f.connect(s), queueOptions...), f.start(ctx, f.connect(s))})
	}
	var scripts errgroup.Group
	for i, c := range all {
		scripts.Go(func() error { return c.play(ctx, newScript(rand.New(rand.NewPCG(seed, uint64(i))), i, stepsPerClient)) })
	}
	err := scripts.Wait()

	a := audit{fleet: f, store: all[0].store, queue: weir.New(all[0].store)}
	if err == nil {
		err = a.awaitEnd(ctx)
	}
	f.faults.stop()
	for _, c := range all {
		err = errors.Join(err, c.worker.stop())
	}
	return errors.Join(err, a.run(ctx))
}

// A client enqueues tasks, changes them in bulk, and restarts or kills its worker.
type client struct {
	*fleet
	store  store.Store
	queue  *weir.Queue
	worker *process
}

func (c *client) play(ctx context.Context, script []operation) error {
	for _, op := range script {
		time.Sleep(op.pause)
		if err := c.do(ctx, op); err != nil && !errors.Is(err, errInjected) {
			return fmt.Errorf("%s: %w", op.do, err)
		}
	}
	return nil
}

func (c *client) do(ctx context.Context, op operation) (err error) {
	waiting := []weir.State{weir.Queued, weir.Scheduled, weir.Retrying, weir.Blocked}
	switch op.do {
	case "enqueue":
		return c.enqueue(ctx, op.request)
	case "cancel waiting":
		_, err = c.queue.CancelAll(ctx, weir.Filter{Tenant: trimmed, States: waiting})
	case "cancel all":
		_, err = c.queue.CancelAll(ctx, weir.Filter{Tenant: aborted, States: weir.States()})
	case "replay":
		for _, tenant := range []string{trimmed, aborted} {
			if _, err := c.queue.ReplayAll(ctx, weir.Filter{Tenant: tenant}); err != nil {
				return err
			}
		}
	case "prune":
		_, err = c.queue.Prune(ctx, weir.Filter{Tenant: trimmed}, weir.PruneOptions{})
	case "refresh":
		return c.changeAndRefresh(ctx, op.name)
	case "long work":
		return c.startLongWork(ctx, op.name, 10*op.pause)
	case "restart":
		err = c.worker.stop()
		c.worker = c.start(ctx, c.connect(c.store))
	case "crash":
		c.worker.kill()
		c.worker = c.start(ctx, c.connect(c.store))
	}
	return err
}

// startLongWork sends the signal after a pause, in which its task may or may not begin to wait.
func (c *client) startLongWork(ctx context.Context, id string, pause time.Duration) error {
	for _, send := range []func(context.Context, *weir.Queue, string) error{longwork.Start, longwork.Signal} {
		err := send(ctx, c.queue, id)
		for errors.Is(err, errInjected) {
			err = send(ctx, c.queue, id)
		}
		if err != nil {
			return err
		}
		time.Sleep(pause)
	}
	return nil
}

// changeAndRefresh asks in a slow transaction for a refresh that is already waiting. One must run after the commit.
func (c *client) changeAndRefresh(ctx context.Context, name string) error {
	if _, err := refresh.Enqueue(ctx, c.queue, name, weir.UniqueKey(name), weir.Delay(5*time.Millisecond)); err != nil {
		return err
	}
	return c.db.inTx(ctx, false, func(tx *sql.Tx) error {
		if _, err := refresh.Enqueue(ctx, c.queue, name, weir.UniqueKey(name), weir.InTx(c.db.wrap(tx))); err != nil {
			return err
		}
		time.Sleep(20 * time.Millisecond)
		c.journal.setStale(name, true)
		return nil
	})
}

// enqueue sends a task that has an identity until it has been acknowledged twice, and any other once.
func (c *client) enqueue(ctx context.Context, req *request) error {
	c.journal.sending(req)
	if req.identity == none || req.rollBack {
		return c.send(ctx, req)
	}
	for answers := 0; answers < 2; {
		if err := c.send(ctx, req); err == nil {
			answers++
		} else if !errors.Is(err, errInjected) {
			return err
		}
	}
	return nil
}

func (c *client) send(ctx context.Context, req *request) (err error) {
	definition := single
	if req.batched {
		definition = batched
	}
	var receipts []weir.Receipt
	if req.inTx {
		err = c.db.inTx(ctx, req.rollBack, func(tx *sql.Tx) (err error) {
			receipts, err = definition.EnqueueMany(ctx, c.queue, req.names, append(req.options(), weir.InTx(c.db.wrap(tx)))...)
			return err
		})
	} else {
		receipts, err = definition.EnqueueMany(ctx, c.queue, req.names, req.options()...)
	}
	if err == nil {
		c.journal.answered(req, receipts)
	}
	return err
}

func (req *request) options() []weir.TaskOption {
	options := []weir.TaskOption{
		weir.Tenant(req.tenant), weir.Uses(req.dependency), weir.OrderingKey(req.line),
		weir.Priority(req.priority), weir.MaxRetries(req.maxRetries), weir.Delay(req.delay),
	}
	if req.predecessor != "" {
		options = append(options, weir.After(req.predecessor))
	}
	switch req.identity {
	case byID:
		options = append(options, weir.ID(req.names[0]))
	case byKey:
		options = append(options, weir.IdempotencyKey(req.names[0]))
	}
	return options
}
