package worker

import (
	"sync"

	"github.com/weirqueue/weir/internal/pace"
)

// A crew is the goroutines that run jobs. Every job starts at once, but a
// goroutine is called in only when the last has taken a job and more are waiting.
// Quick jobs then share a few goroutines whose stacks are already grown.
type crew struct {
	taken *pace.Muster

	mu      sync.Mutex
	waiting []*Job
	called  bool            // a goroutine is on its way to waiting
	resting []chan struct{} // the last to rest is called first
	closed  bool
}

func (c *crew) run(jobs []*Job) {
	c.taken.Expect(len(jobs))
	c.mu.Lock()
	c.waiting = append(c.waiting, jobs...)
	c.call()
	c.mu.Unlock()
	c.taken.Wait()
}

// call needs c.mu held.
func (c *crew) call() {
	if c.called || len(c.waiting) == 0 {
		return
	}
	c.called = true
	if last := len(c.resting) - 1; last >= 0 {
		c.resting[last] <- struct{}{}
		c.resting = c.resting[:last]
	} else {
		go c.serve()
	}
}

func (c *crew) serve() {
	bell := make(chan struct{}, 1)
	for called := true; called; _, called = <-bell {
		for j := c.take(true, bell); j != nil; j = c.take(false, bell) {
			c.taken.Arrive()
			j.run()
		}
	}
}

// take returns the next job or, if there is none, nil, and the caller then waits for its bell.
func (c *crew) take(justCalled bool, bell chan struct{}) *Job {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.called = c.called && !justCalled
	switch {
	case len(c.waiting) > 0:
		j := c.waiting[0]
		c.waiting[0], c.waiting = nil, c.waiting[1:]
		c.call()
		return j
	case c.closed:
		close(bell)
	default:
		c.resting = append(c.resting, bell)
	}
	return nil
}

// close ends each goroutine once it has nothing to do.
func (c *crew) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, bell := range c.resting {
		close(bell)
	}
	c.resting, c.closed = nil, true
}
