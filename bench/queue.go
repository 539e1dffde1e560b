package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

// A payload is 100 bytes of JSON, give or take the digits of N.
type payload struct {
	N       int    `json:"n"`
	To      string `json:"to"`
	Subject string `json:"subject"`
}

func newPayload(n int) payload {
	return payload{N: n, To: "someone@example.com", Subject: "Your order has shipped and should arrive this week"}
}

// A queue is what the workloads need of each system, through its public API.
type queue interface {
	enqueue(ctx context.Context, p payload) error
	enqueueMany(ctx context.Context, ps []payload) error
	// start works tasks with handle until the run ends.
	start(ctx context.Context, handle func(context.Context, payload) error) error
	// idle reports whether every task's outcome is committed.
	idle(ctx context.Context) (bool, error)
	count(ctx context.Context) (all, succeeded int, err error)
}

const bulk = 5000

func fill(ctx context.Context, q queue, n int) error {
	for from := 0; from < n; from += bulk {
		ps := make([]payload, min(bulk, n-from))
		for i := range ps {
			ps[i] = newPayload(from + i)
		}
		if err := q.enqueueMany(ctx, ps); err != nil {
			return err
		}
	}
	return nil
}

// A tally checks that each of n tasks ran.
type tally struct {
	ran  []atomic.Int32
	left atomic.Int64
	done chan struct{}
}

func newTally(n int) *tally {
	t := &tally{ran: make([]atomic.Int32, n), done: make(chan struct{})}
	t.left.Store(int64(n))
	return t
}

func (t *tally) handle(_ context.Context, p payload) error {
	if t.ran[p.N].Add(1) == 1 && t.left.Add(-1) == 0 {
		close(t.done)
	}
	return nil
}

// wait returns when every task has run and committed holds.
func (t *tally) wait(ctx context.Context, committed func(context.Context) (bool, error)) error {
	select {
	case <-t.done:
	case <-ctx.Done():
		return ctx.Err()
	}
	for {
		if yes, err := committed(ctx); yes || err != nil {
			return err
		}
		time.Sleep(time.Millisecond)
	}
}

func (t *tally) check() error {
	for n := range t.ran {
		if runs := t.ran[n].Load(); runs != 1 {
			return fmt.Errorf("task %d ran %d times", n, runs)
		}
	}
	return nil
}

func expect(ctx context.Context, q queue, all, succeeded int) error {
	gotAll, gotSucceeded, err := q.count(ctx)
	if err == nil && (gotAll != all || gotSucceeded != succeeded) {
		err = fmt.Errorf("the store has %d tasks and %d successes, want %d and %d", gotAll, gotSucceeded, all, succeeded)
	}
	return err
}
