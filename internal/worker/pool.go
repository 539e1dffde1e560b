package worker

import (
	"context"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"sync/atomic"

	"github.com/weirqueue/weir/internal/pace"
	"github.com/weirqueue/weir/internal/planner"
	"github.com/weirqueue/weir/internal/task"
)

// A Handler runs the tasks of one type in this process.
type Handler struct {
	Run   func(context.Context, *Job) ([]byte, error)
	Group *GroupHandler // if set, Run must end in [Job.JoinGroupCall]
	// Retired keeps its tasks from being claimed. It still runs those that were claimed just before.
	Retired bool
}

// A Pool is the [Runner] for Go handlers.
type Pool struct {
	handlers func() map[string]*Handler
	slots    func() int
	nudge    func()

	open       map[string]*groupCall // by type: those that have a slot and are still filling
	slotless   atomic.Int64          // jobs that share another's slot
	offers     []Offer
	goroutines goroutinePool
}

// NewPool returns a runner for w. What handlers and slots return may change;
// the caller then wakes w.
func NewPool(w *Worker, handlers func() map[string]*Handler, slots func() int) *Pool {
	return &Pool{handlers: handlers, slots: slots, nudge: w.Nudge, open: map[string]*groupCall{}, goroutines: goroutinePool{taken: pace.NewWakeGroup()}}
}

// Close ends the idle goroutines, and those that wait for a group call to fill, once the worker has stopped.
func (p *Pool) Close() {
	for _, c := range p.open {
		c.timer.Stop()
		go c.abandon()
	}
	p.goroutines.close()
}

// Accepts implements [Runner].
func (p *Pool) Accepts(lane *task.Lane) bool { return p.handles(lane.Type) }

func (p *Pool) handles(taskType string) bool {
	h := p.handlers()[taskType]
	return h != nil && !h.Retired
}

// Describe implements [Runner].
func (p *Pool) Describe(r *Report) {
	r.Slots, r.Types = p.slots(), slices.Sorted(maps.Keys(p.handlers()))
	r.Types = slices.DeleteFunc(r.Types, func(taskType string) bool { return !p.handles(taskType) })
	r.Busy = max(0, r.Busy-int(p.slotless.Load()))
}

// Offers implements [Runner]. Group calls that are still filling come first, as they need no further slot.
func (p *Pool) Offers(busy int, stopping bool) []Offer {
	p.offers = p.offers[:0]
	for taskType, c := range p.open {
		if stopping || c.waited.Load() {
			p.launch(taskType)
			continue
		}
		accept := func(lane *task.Lane) bool { return lane.Type == taskType }
		p.offers = append(p.offers, Offer{Offer: planner.Offer{Free: c.Size - c.members, Accept: accept}, Start: p.start})
	}
	slots := p.slots()
	if free := slots - busy + int(p.slotless.Load()); free > 0 {
		p.offers = append(p.offers, Offer{Offer: planner.Offer{Free: free, Slots: slots}, Start: p.start})
	}
	return p.offers
}

func (p *Pool) start(jobs []*Job) {
	handlers := p.handlers()
	for _, j := range jobs {
		j.handler = handlers[j.Task.Lane.Type]
		if j.handler.Group != nil {
			p.addToGroupCall(j, j.handler.Group)
		}
	}
	p.goroutines.run(jobs)
}

func (j *Job) run() {
	var output []byte
	protect(func() (err error) {
		if output, err = j.handler.Run(j, j); err != nil {
			_ = err.Error() // a nil pointer in an error panics here, where that is caught
		}
		return err
	}, func(err error) {
		if j.groupCall != nil {
			j.groupCall.leave(j)
		}
		j.Finish(output, err)
	})
}

// protect calls done with what fn returns, or with its panic, even if it ends its goroutine.
func protect(fn func() error, done func(error)) {
	var err error
	returned := false
	defer func() {
		if !returned {
			why := "the handler ended its goroutine"
			if value := recover(); value != nil {
				why = fmt.Sprint("panic: ", value)
			}
			err = &OutcomeError{Outcome: task.Outcome{Kind: task.KindPanicked, Error: why, Stack: string(debug.Stack())}}
		}
		done(err)
	}()
	err = fn()
	returned = true
}
