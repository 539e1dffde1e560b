// Package enqueue adds tasks to a store. The usual way has four steps:
//
//  1. [Enqueuer.Add] turns each spec into a [PreparedTask], which is checked and has its defaults.
//  2. addInSharedCommit lets concurrent calls share a commit.
//  3. commit finds how much room the queues have, and tries again after a conflict.
//  4. write leaves out duplicates, and calls the store's Write.
//
// Tasks with predecessors, very long lists and tasks in a user's transaction need several
// writes in one transaction. For them a [Stream] takes the place of steps 2 and 3.
package enqueue

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/event"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/pace"
	"github.com/weirqueue/weir/internal/pressure"
	"github.com/weirqueue/weir/internal/recheck"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// An Enqueuer adds the tasks of one process. It is safe for concurrent use.
type Enqueuer struct {
	*node.Node
	pressure  *pressure.Monitor
	committer pace.Committer[*request]
	depths    depths
}

// New returns an enqueuer that obeys the levels that m reports.
func New(node *node.Node, m *pressure.Monitor) *Enqueuer { return &Enqueuer{Node: node, pressure: m} }

// A List is the specs of one call. Each is built when it is needed, so that a long list of typed payloads is not copied.
type List struct {
	Len     int
	Spec    func(i int) (task.Spec, error)
	Compact task.Compactor // for the payloads
	Parent  *Parent        // if set, the tasks are its children
	Step    string         // the step of Parent that adds them, if any

	refusalCounted bool // by an earlier try of the same call
}

// ListOf returns a list of specs whose payloads may come from anywhere.
func ListOf(specs []task.Spec) List {
	return List{Len: len(specs), Spec: func(i int) (task.Spec, error) { return specs[i], nil }, Compact: task.CompactJSON}
}

// Add adds the tasks, all or none. A refusal is a [*weirtype.ItemError].
func (e *Enqueuer) Add(ctx context.Context, specs List, call task.CallOptions) (_ []weirtype.Receipt, err error) {
	var userTx store.UserTx
	if call.Tx != nil {
		if userTx, err = store.CheckUserTx(e.Store, call.Tx); err != nil {
			return nil, err
		}
	} else if call.WaitForRoom {
		return e.waitForRoom(ctx, specs)
	}
	if ctx.Err() != nil || specs.Len == 0 {
		return nil, ctx.Err()
	}
	tasks, err := e.PrepareAll(specs)
	switch {
	case err != nil:
	case specs.Parent != nil:
		err = e.addChildren(ctx, userTx, tasks, specs, call)
	default:
		err = e.add(ctx, userTx, tasks)
	}
	if err != nil {
		return nil, err
	}
	return lists.Map(tasks, (*PreparedTask).Receipt), nil
}

// add commits the tasks or, if userTx is not nil, writes them there.
func (e *Enqueuer) add(ctx context.Context, userTx store.UserTx, tasks []*PreparedTask) error {
	const mostInOneWrite = 4 * maxWriteTasks // a longer list is written in parts, to bound memory
	switch {
	case userTx != nil:
		return e.addInUserTx(ctx, userTx, tasks)
	case len(tasks) > mostInOneWrite || slices.ContainsFunc(tasks, hasPredecessors):
		return e.addInOwnTx(ctx, tasks)
	}
	return e.addInSharedCommit(ctx, &request{tasks: tasks})
}

// waitForRoom tries again, less and less often, for as long as a queue is full.
func (e *Enqueuer) waitForRoom(ctx context.Context, specs List) ([]weirtype.Receipt, error) {
	for pause := 10 * time.Millisecond; ; pause *= 2 {
		receipts, err := e.Add(ctx, specs, task.CallOptions{})
		full, isFull := errors.AsType[*weirtype.FullError](err)
		if !isFull {
			return receipts, err
		}
		specs.refusalCounted = true
		pause = min(pause, full.RetryAfter, time.Second)
		if ended := pace.Sleep(ctx, pause/2+rand.N(pause/2+1)); ended != nil {
			return nil, fmt.Errorf("%w while waiting for room: %w", ended, err)
		}
	}
}

func (e *Enqueuer) announceAdded(ctx context.Context, tasks []*PreparedTask) {
	e.pressure.FlushObserved(ctx)
	if e.Events.Wanted() {
		e.Events.Emit(ctx, appendEnqueued(nil, tasks)...)
	}
	if slices.ContainsFunc(tasks, isBlocked) {
		recheck.ProcessAll(ctx, e.Node)
	}
}

func (e *Enqueuer) announceRefusal(ctx context.Context, err error) {
	if full, ok := errors.AsType[*weirtype.FullError](err); ok {
		refusal := weirtype.Event{Kind: weirtype.EventRefused, At: e.Now(), Queue: full.Queue, Reason: full.Reason}
		if full.Shed {
			refusal.Kind = weirtype.EventShed
		}
		e.Events.Emit(ctx, refusal)
	}
}

func appendEnqueued(events []weirtype.Event, tasks []*PreparedTask) []weirtype.Event {
	for _, p := range tasks {
		if !p.Duplicate {
			events = append(events, event.OfTask(weirtype.EventEnqueued, &p.Task, p.Task.State, p.Task.EnqueuedAt))
		}
	}
	return events
}

func hasPredecessors(p *PreparedTask) bool { return len(p.After) > 0 }

func isBlocked(p *PreparedTask) bool { return !p.Duplicate && p.Task.State == task.Blocked }
