package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/weirqueue/weir/internal/enqueue"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// asParent is what a job knows of the children that it adds.
type asParent struct {
	attempt  atomic.Pointer[enqueue.Parent] // nil until it adds one
	added    atomic.Bool
	inUserTx atomic.Bool // it has tried to add some in a transaction of its own
	passed   atomic.Bool // a call of AwaitChildren has found nothing to wait for
}

// Lend returns a context that ends with ctx, and belongs to j. It is for a request that a remote worker makes.
func (j *Job) Lend(ctx context.Context) context.Context { return context.WithValue(ctx, jobKey{}, j) }

// ParentFrom returns the attempt that ctx belongs to, so that it can add children to the store s.
func ParentFrom(ctx context.Context, s store.Store, inUserTx bool) (*enqueue.Parent, error) {
	j, err := soleJob(ctx, "AsChild")
	if err != nil {
		return nil, err
	}
	if own := j.Node().Store.Location(); own != s.Location() {
		return nil, task.Invalidf("AsChild", "needs a queue on the parent's store (%s)", own)
	}
	if inUserTx {
		j.asParent.inUserTx.Store(true)
	}
	parent := enqueue.NewParent(j.Task, &j.asParent.added)
	if j.worker.config.ForRemote { // each request stands alone, as it may be sent again, or to another server
		return parent, nil
	}
	j.asParent.attempt.CompareAndSwap(nil, parent)
	return j.asParent.attempt.Load(), nil
}

// AddChildren adds children to ctx's job, through the queue whose worker runs it.
func AddChildren(ctx context.Context, specs []task.Spec) ([]weirtype.Receipt, error) {
	return JobFrom(ctx).worker.config.AddChildren(ctx, specs)
}

// noteChildren brings the stored flags up to date with the children that the handler added.
// The settlement would otherwise conflict, and its whole commit would have to be repeated.
func (j *Job) noteChildren() {
	if j.asParent.added.Load() {
		j.stored = new(*j.stored)
		j.stored.Flags |= task.AddedChildren
	}
}

// AwaitChildren returns a [*task.Wait] unless all the children of ctx's job have succeeded.
func AwaitChildren(ctx context.Context) error {
	j, err := soleJob(ctx, "AwaitChildren")
	if err != nil {
		return err
	}
	var wait error
	key := j.Task.Extras.OrderingKey
	for page, err := range lookup.Children(ctx, j.Node().Store, j.Task, store.Brief) {
		if err != nil {
			return err
		}
		for _, child := range page {
			switch {
			case child.State == task.Succeeded:
			case key != "" && child.Extras.OrderingKey == key:
				return &task.VerdictError{Ruling: task.Permanent, Err: fmt.Errorf(
					"it cannot wait for its child %q, which is behind it under ordering key %q", child.ID(), key)}
			default:
				wait = &task.Wait{For: task.WaitForChildren}
			}
		}
		if wait != nil && key == "" {
			break
		}
	}
	if wait == nil {
		j.asParent.passed.Store(true)
		return nil
	}
	return cmp.Or(j.checkEndlessWait(ctx), wait)
}

// waitedOften reports whether the attempt follows a wait for children, and many before it.
func (j *Job) waitedOften() bool {
	const mostRounds = 20
	was := &j.Task.RunState
	return was.Entries >= mostRounds && was.Wait != nil && was.Wait.For == task.WaitForChildren
}

// NoteRound stores what a remote parent does first: read its children, or add new ones that only their
// payloads tell apart. The server that later runs checkEndlessWait for it may have seen neither.
func NoteRound(ctx context.Context, addedUnnamed bool) error {
	j := JobFrom(ctx)
	if !j.waitedOften() {
		return nil
	}
	notes, err := readNotes(ctx, j.Node(), []*task.Task{j.Task}, noteRound)
	if err != nil || !notes[0].At.IsZero() {
		return err
	}
	return saveNote(ctx, j.Node(), j.Task, noteRound, leaseNote{At: j.Node().Now(), Unnamed: addedUnnamed})
}

// checkEndlessWait stops a parent whose children's payloads change with each attempt. It would add
// children and wait for them for ever, as that spends no attempt. Work in rounds has a cursor, ids or an earlier wait.
func (j *Job) checkEndlessWait(ctx context.Context) error {
	if !j.waitedOften() {
		return nil
	}
	endless := !j.asParent.passed.Load() && j.asParent.attempt.Load().AddedUnnamed()
	if j.worker.config.ForRemote {
		notes, err := readNotes(ctx, j.Node(), []*task.Task{j.Task}, noteRound)
		if err != nil {
			return err
		}
		endless = notes[0].Unnamed
	}
	if !endless {
		return nil
	}
	if cursor, err := j.Steps().Cursor(); cursor != nil || err != nil {
		return err
	}
	return misuse(errors.New("it adds new children each time that it has waited for the others; if their payloads change between attempts, give them ids"))
}

// InGroupCall reports whether ctx is that of a handler for many tasks.
func InGroupCall(ctx context.Context) bool { return ctx.Value(itemsKey{}) != nil }

// soleJob returns the one job that ctx belongs to. What is named needs that.
func soleJob(ctx context.Context, name string) (*Job, error) {
	j := JobFrom(ctx)
	if j == nil || InGroupCall(ctx) {
		return nil, &task.InvalidError{Problem: name + " needs the context of a handler for one task"}
	}
	return j, nil
}
