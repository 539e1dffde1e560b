package postgres

import (
	"context"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// A writeBuilder turns a Write into as few statements as its order allows, and
// collects what they return.
type writeBuilder struct {
	store       *Store
	w           *store.Write
	userTx      bool // a user's transaction, which takes no locks and keeps its settings
	alone       bool // it is a transaction of its own, and may reach another server than the reads before it
	hasTasks    bool // the transaction holds LockTasks
	waitForKeys bool // the server is to wait for keys

	statements []*statement
	counts     store.CountDelta
	counted    bool
	refs       map[*task.Task]int64

	seqs     []int64 // of the inserted tasks
	xid      int64   // of a user's transaction
	queue    queueRead
	released int // how many blocked tasks it queued
	large    []*task.Task
	written  store.Written
}

func (wb *writeBuilder) build() {
	w := wb.w
	wb.counts = w.CountDelta()
	if !wb.userTx && !wb.hasTasks && (len(w.Changes)+len(w.Claims) > 0 || !w.Promote.IsZero() || checksOwners(w)) {
		wb.add(wb.store.shareTasks())
		wb.hasTasks = true
	}
	wb.duplicates()
	wb.insert()
	wb.link()
	wb.change()
	wb.logs()
	wb.values()
	wb.rechecks()
	wb.delete()
	wb.deleteSearchTerms()
	wb.promote()
	wb.claim()
	wb.docs()
	wb.readQueue()
	if !wb.counted && len(wb.counts.Lanes)+len(w.Activity) > 0 {
		wb.add(wb.count(new(statement)).then("select"))
	}
	wb.sweep()
}

func (wb *writeBuilder) add(statements ...*statement) {
	wb.statements = append(wb.statements, statements...)
}

// count adds the Write's counts and activity to st, unless another statement has them.
func (wb *writeBuilder) count(st *statement) *statement {
	if wb.counted {
		return st
	}
	wb.counted = true
	addCountDelta(st, wb.counts.Lanes)
	addActivity(st, wb.w.Activity)
	return st
}

func (wb *writeBuilder) effects() effects {
	e := effects{wake: wb.w.Wakes() || wb.written.Woke || wb.released > 0, deltas: max(len(wb.counts.Lanes), len(wb.w.Activity), wb.written.Promoted)}
	if len(wb.w.Duplicates) > 0 {
		e.deltas++
	}
	e.droppedRechecks = len(wb.w.DropRechecks)
	for i := range wb.w.Changes {
		if wb.w.Changes[i].Task.State == task.Running {
			e.leftRunning++
		}
	}
	return e
}

// finish hands over the results of statements that have all succeeded.
func (wb *writeBuilder) finish(ctx context.Context, r *reader) (store.Written, error) {
	for i, t := range wb.w.Insert {
		t.Seq = wb.seqs[i]
	}
	for i, claimed := range wb.written.Claimed {
		sortClaimed(claimed, wb.w.Claims[i].Pick)
	}
	if wb.queue.Partial {
		wb.written.Queue = wb.queue.result()
	}
	return wb.written, r.readPayloads(ctx, wb.large)
}

// ref stands for t in a statement: its seq or, for a task that is being
// inserted, minus its place among those, from 1. refSQL turns it into a seq.
func (wb *writeBuilder) ref(t *task.Task) int64 {
	if wb.refs == nil {
		wb.refs = make(map[*task.Task]int64, len(wb.w.Insert))
		for i, inserted := range wb.w.Insert {
			wb.refs[inserted] = int64(-1 - i)
		}
	}
	if ref, ok := wb.refs[t]; ok {
		return ref
	}
	return t.Seq
}

const (
	freshSQL = `(select seqs from fresh)[-ref]`
	refSQL   = `case when ref > 0 then ref else ` + freshSQL + ` end`
)
