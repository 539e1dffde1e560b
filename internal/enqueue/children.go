package enqueue

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// A Parent is an attempt that adds children. It is safe for concurrent use.
//
// A child's key is made of its content, and of which repeat of that it is. A later attempt that adds
// the same children makes the same keys, in whatever order it adds them, so they are duplicates.
type Parent struct {
	claimed *task.Task
	added   *atomic.Bool
	unnamed atomic.Bool // see [Parent.AddedUnnamed]

	mu      sync.Mutex
	repeats repeats
	// A user's transaction may be rolled back and run again, so each counts by itself.
	userTx        task.Transaction
	userTxRepeats repeats
}

// NewParent returns the parent for the attempt that claimed a task. It sets added once the task is known to have [task.AddedChildren] in the store.
func NewParent(claimed *task.Task, added *atomic.Bool) *Parent {
	return &Parent{claimed: claimed, added: added, repeats: repeats{}}
}

// AddedUnnamed reports whether the attempt has added a new child that is known only by its payload. p may be nil.
func (p *Parent) AddedUnnamed() bool { return p != nil && p.unnamed.Load() }

// adopt makes the tasks p's children. The caller must report how their enqueue ended.
func (p *Parent) adopt(tasks []*PreparedTask, scope string, userTx task.Transaction) (ended func(error)) {
	contents, taken := make([]content, len(tasks)), make([]int, len(tasks))
	for i, child := range tasks {
		contents[i] = contentOf(&child.Task, scope)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	counted, kind := p.repeats, "own"
	if userTx != nil {
		if !task.SameTransaction(userTx, p.userTx) {
			p.userTx, p.userTxRepeats = userTx, repeats{}
		}
		counted, kind = p.userTxRepeats, "user"
	}
	id, prefix := p.claimed.ID(), p.claimed.ChildPrefix()
	for i, child := range tasks {
		taken[i] = counted.take(contents[i])
		sum := sha256.Sum256(fmt.Appendf(contents[i][:], "%s %d", kind, taken[i]))
		t := &child.Task
		t.Extras.Parent, t.Extras.ChildKey = id, prefix+hex.EncodeToString(sum[:len(content{})])
		t.Inherit(p.claimed)
		if t.Extras.UniqueKey != "" {
			child.keys = slices.Insert(child.keys, 0, mergedKeyOf(t))
		}
		child.parent, child.keys = p, slices.Insert(child.keys, 0, wantedKey{kind: childKey, name: t.Extras.ChildKey})
	}
	return func(err error) {
		if err == nil {
			if userTx == nil && slices.ContainsFunc(tasks, func(child *PreparedTask) bool { return !child.Duplicate }) {
				p.added.Store(true)
			}
			if scope == "" && slices.ContainsFunc(tasks, func(child *PreparedTask) bool { return !child.Duplicate && knownByPayload(&child.Task) }) {
				p.unnamed.Store(true)
			}
			return
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		for i, c := range slices.Backward(contents) {
			counted.giveBack(c, taken[i])
		}
	}
}

// mergedKeyOf is the key that is stored if a child's unique key makes it a duplicate. The unique key is free again
// once its holder starts, so a later attempt would otherwise add the child. It is kept as an idempotency key is.
func mergedKeyOf(child *task.Task) wantedKey {
	const kept = 30 * duration.Day
	return wantedKey{kind: mergedKey, name: task.IdempotencyKeyPrefix + child.Extras.ChildKey, expires: child.EnqueuedAt.Add(kept)}
}

// noteMerged stores that the holder of p's unique key stands for p, if p is a child.
func (b *writeBuilder) noteMerged(p *PreparedTask, holder *task.Task) {
	if i := slices.IndexFunc(p.keys, func(key wantedKey) bool { return key.kind == mergedKey }); i >= 0 {
		b.putKey(p.keys[i], holder)
	}
}

// addChildren is add for the children of specs.Parent.
func (e *Enqueuer) addChildren(ctx context.Context, userTx store.UserTx, tasks []*PreparedTask, specs List, call task.CallOptions) error {
	if err := specs.Parent.checkAncestors(ctx, cmp.Or[store.BaseTx](userTx, e.Store), tasks); err != nil {
		return err
	}
	ended := specs.Parent.adopt(tasks, specs.Step, call.Tx)
	err := e.add(ctx, userTx, tasks)
	ended(err)
	return err
}

// parentOf returns the attempt whose children the request adds, or nil.
func parentOf(req *request) *Parent {
	if len(req.tasks) == 0 {
		return nil
	}
	return req.tasks[0].parent
}

func addsChildren(req *request) bool { return parentOf(req) != nil }

// readParents reads the tasks that the requests add children to.
func (b *writeBuilder) readParents(ctx context.Context, tx store.BaseTx, requests []*request) (err error) {
	var seqs []int64
	for _, req := range requests {
		if p := parentOf(req); p != nil {
			seqs = append(seqs, p.claimed.Seq)
		}
	}
	b.parents, err = lookup.BySeq(ctx, tx, seqs, store.Brief)
	for _, t := range b.parents {
		if t.Flags.Has(task.Completed) { // a change to it must keep its result
			b.parents, err = lookup.BySeq(ctx, tx, seqs, store.Full)
			break
		}
	}
	return err
}

// addChildren is addRequest for children. The same write flags their parent, so the store refuses
// them if the attempt has lost its task, and refuses a settlement that does not know of them.
func (b *writeBuilder) addChildren(req *request, p *Parent) error {
	stored := b.parents[p.claimed.Seq]
	switch {
	case stored == nil || !stored.SameAttempt(p.claimed):
		return node.ErrNotOwner
	case stored.Flags.Has(task.CancelRequested):
		return fmt.Errorf("the task was cancelled, so it can add no children: %w", context.Canceled)
	}
	w, inserts := &b.write, len(b.write.Insert)
	if err := b.addRequest(req); err != nil {
		return err
	}
	// An import can bring the children of a parent that was here before it had any.
	unknown := !stored.HasChildren() && slices.ContainsFunc(req.tasks, func(child *PreparedTask) bool { return child.Holder.IsChildOf(stored) })
	if (len(w.Insert) > inserts || unknown) && !slices.ContainsFunc(w.Changes, func(c task.Change) bool { return c.Task == stored }) {
		w.Changes = append(w.Changes, task.Flag(stored, task.AddedChildren))
	}
	return nil
}

// checkAncestors refuses a child that would wait for a task which waits for it: an ancestor, or a task that one blocks.
func (p *Parent) checkAncestors(ctx context.Context, tx store.BaseTx, children []*PreparedTask) error {
	var ancestors map[int64]bool // read only if needed, as there may be very many
	for i, child := range children {
		if len(child.After) == 0 {
			continue
		}
		named, err := lookup.ByID(ctx, tx, child.After, store.Brief)
		if err != nil {
			return err
		}
		for _, t := range named {
			if t == nil || t.State == task.Succeeded || t.IsChildOf(p.claimed) {
				continue
			}
			if ancestors == nil {
				if ancestors, err = p.lineage(ctx, tx); err != nil {
					return err
				}
			}
			if ancestors[t.Seq] || ancestors[t.Blocker] && t.Blocker != t.RunState.Behind {
				return (&successor{index: i}).refuse(fmt.Sprintf("names %q, which cannot succeed until this child has", t.ID()))
			}
		}
	}
	return nil
}

// lineage returns the seqs of p and its ancestors.
func (p *Parent) lineage(ctx context.Context, tx store.BaseTx) (map[int64]bool, error) {
	seqs := map[int64]bool{}
	for t := p.claimed; t != nil && !seqs[t.Seq]; {
		seqs[t.Seq] = true
		if t.Extras.Parent == "" {
			break
		}
		parents, err := lookup.Parents(ctx, tx, []*task.Task{t})
		if err != nil {
			return nil, err
		}
		t = parents[0]
	}
	return seqs, nil
}
