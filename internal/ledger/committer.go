package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weirqueue/weir/internal/pace"
	"github.com/weirqueue/weir/internal/store"
)

// busyRetry is how often an order that waits for a user's transaction tries again.
const busyRetry = 20 * time.Millisecond

// A committer lets concurrent callers share commits, without a timer: a caller
// that finds it idle writes at once, and what arrives meanwhile is the next batch.
type committer struct {
	mu      sync.Mutex
	writing bool
	waiting []*order
}

// submit adds one order, in a commit that others may share.
func (l *Ledger) submit(ctx context.Context, o *order) error {
	c := &l.committer
	c.mu.Lock()
	if c.writing {
		o.done = make(chan struct{})
		c.waiting = append(c.waiting, o)
		c.mu.Unlock()
		if err := c.await(ctx, o); err != nil {
			return err
		}
	} else {
		c.writing = true
		c.mu.Unlock()
		l.commit(ctx, []*order{o})
		if batch := c.next(); batch != nil {
			go l.commitBatches(context.WithoutCancel(ctx), batch)
		}
	}
	// An order whose key is in a user's open transaction waits alone, and holds up no one.
	for errors.Is(o.err, store.ErrBusy) {
		if l.commit(ctx, []*order{o}); errors.Is(o.err, store.ErrBusy) {
			if err := pace.Sleep(ctx, busyRetry); err != nil {
				return err
			}
		}
	}
	return o.refusal()
}

func (c *committer) await(ctx context.Context, o *order) error {
	select {
	case <-o.done:
		return nil
	case <-ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.Index(c.waiting, o); i >= 0 {
		c.waiting = slices.Delete(c.waiting, i, i+1)
		return context.Cause(ctx)
	}
	return fmt.Errorf("the task may yet be added, as its commit was under way: %w", context.Cause(ctx))
}

// next takes the waiting orders or, if there are none, leaves the committer idle.
func (c *committer) next() []*order {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.waiting) == 0 {
		c.writing = false
		return nil
	}
	batch := c.waiting
	c.waiting = make([]*order, 0, len(batch))
	return batch
}

func (c *committer) pending() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.waiting)
}

func (l *Ledger) commitBatches(ctx context.Context, batch []*order) {
	c := &l.committer
	for ; batch != nil; batch = c.next() {
		l.commit(ctx, batch)
		expected := len(batch) + c.pending()
		for _, o := range batch {
			close(o.done)
		}
		pace.Gather(c.pending, expected)
	}
}

// commit places the orders, and leaves each one's outcome in its err.
func (l *Ledger) commit(ctx context.Context, orders []*order) {
	err := store.ErrConflict
	for errors.Is(err, store.ErrConflict) {
		err = l.placeWithinRoom(ctx, orders)
	}
	if err != nil {
		for _, o := range orders {
			o.err = err
		}
	}
}

func (l *Ledger) placeWithinRoom(ctx context.Context, orders []*order) error {
	room, err := l.rooms(ctx, l.Store, orders, false)
	if err != nil {
		return err
	}
	if !room.tight() {
		return l.place(ctx, l.Store, orders, room, false)
	}
	return l.Store.Atomically(ctx, store.LockDepth, func(tx store.Tx) error {
		if room, err = l.rooms(ctx, tx, orders, true); err != nil {
			return err
		}
		return l.place(ctx, tx, orders, room, false)
	})
}
