package enqueue

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/activity"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/recheck"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// A request is one caller's tasks, which are added all or none.
type request struct {
	tasks []*PreparedTask
	err   error // an *ItemError if it was refused
}

// A heldKey is a key and the task that holds it.
type heldKey struct {
	task        *task.Task
	pruned      bool
	keyIsStored bool
	digest      int64
	expires     time.Time
}

// A writeBuilder works out what several requests add, given the keys that are already
// held. The store checks that those are still as they were read.
type writeBuilder struct {
	e       *Enqueuer
	now     time.Time
	room    capacities
	stored  map[string]heldKey
	added   map[string]heldKey
	parents map[int64]*task.Task // as they are stored
	mark    int64                // of the user's transaction, if workers can start tasks before that commits
	write   store.Write
}

// write adds the requests that can be added, in one Write, and sets err on the others.
func (e *Enqueuer) write(ctx context.Context, tx store.BaseTx, requests []*request, room capacities, waitForKeys bool) error {
	b := writeBuilder{e: e, now: e.Now(), room: room, write: store.Write{WaitForKeys: waitForKeys}}
	if err := b.readKeysHeld(ctx, tx, requests); err != nil {
		return err
	}
	if err := b.readMark(ctx, tx, requests); err != nil {
		return err
	}
	if err := b.readParents(ctx, tx, requests); err != nil {
		return err
	}
	for _, req := range requests {
		if p := parentOf(req); p != nil {
			req.err = b.addChildren(req, p)
		} else {
			req.err = b.addRequest(req)
		}
	}
	period := b.now.Truncate(activity.Period)
	for _, t := range b.write.Insert {
		activity.Bucket(&b.write, t.Lane.Queue, period).Arrived++
	}
	if len(b.write.Activity)+len(b.write.Duplicates) == 0 { // each insert and each counted refusal is in Activity
		return nil
	}
	if _, err := tx.Write(ctx, &b.write); err != nil {
		return err
	}
	e.depths.added(b.write.Activity)
	e.pressure.Observe(b.write.Insert)
	return nil
}

func (b *writeBuilder) readKeysHeld(ctx context.Context, tx store.BaseTx, requests []*request) error {
	var names []string
	var lookalikes []int64
	for _, req := range requests {
		for _, p := range req.tasks {
			for _, key := range p.keys {
				names = append(names, key.name)
			}
			if seq, ok := task.ParseID(p.Task.Name); ok {
				lookalikes = append(lookalikes, seq)
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	keys, err := lookup.Keys(ctx, tx, names)
	if err != nil {
		return err
	}
	seqs := lookalikes
	for _, key := range keys {
		seqs = append(seqs, key.Seq)
	}
	holders, err := lookup.BySeq(ctx, tx, seqs, store.Brief)
	if err != nil {
		return err
	}
	b.stored, b.added = make(map[string]heldKey, len(keys)), make(map[string]heldKey, len(names))
	for name, key := range keys {
		h := heldKey{task: holders[key.Seq], keyIsStored: true, digest: key.Digest, expires: key.Expires}
		if h.task == nil || h.task.Nonce != key.Nonce {
			h.task, h.pruned = &task.Task{Seq: key.Seq, Nonce: key.Nonce, Name: key.Holder}, true
			h.task.State = task.Succeeded
		}
		b.stored[name] = h
	}
	// A generated id is in no key, but is taken all the same.
	for _, seq := range lookalikes {
		if t := holders[seq]; t != nil && t.Name == "" {
			b.stored[task.IDKeyPrefix+t.ID()] = heldKey{task: t}
		}
	}
	return nil
}

// readMark finds the mark of a user's transaction, if the requests have a unique key to store it under.
func (b *writeBuilder) readMark(ctx context.Context, tx store.BaseTx, requests []*request) (err error) {
	userTx, users := tx.(store.UserTx)
	hasUniqueKey := func(p *PreparedTask) bool { return p.Task.Extras.UniqueKey != "" }
	if users && slices.ContainsFunc(requests, func(req *request) bool { return slices.ContainsFunc(req.tasks, hasUniqueKey) }) {
		b.mark, err = userTx.Mark(ctx)
	}
	return err
}

func (b *writeBuilder) addRequest(req *request) error {
	w := &b.write
	inserts, keys, rechecks := len(w.Insert), len(w.Keys), len(w.Rechecks)
	for i, p := range req.tasks {
		err := b.addTask(p)
		if err == nil {
			continue
		}
		for _, t := range w.Insert[inserts:] {
			b.room.giveBack(t)
		}
		for _, key := range w.Keys[keys:] {
			delete(b.added, key.Name)
		}
		w.Insert, w.Keys, w.Rechecks = w.Insert[:inserts], w.Keys[:keys], w.Rechecks[:rechecks]
		// Only a stream waits for keys. It counts its refusals after it has rolled back.
		if full, ok := errors.AsType[*weirtype.FullError](err); ok && !w.WaitForKeys && !p.refusalCounted {
			countRefusal(w, full, len(req.tasks), b.now)
		}
		return &weirtype.ItemError{Index: i, Err: err}
	}
	return nil
}

func (b *writeBuilder) addTask(p *PreparedTask) error {
	// Keys come before room, so that a resend succeeds when the queue is full.
	for _, key := range p.keys {
		h, held := b.added[key.name]
		if !held {
			h, held = b.stored[key.name]
		}
		if held && b.stillHolds(key, h) {
			if h.keyIsStored {
				b.write.Duplicates = append(b.write.Duplicates, store.Key{Name: key.name, Nonce: h.task.Nonce})
			}
			if key.kind == uniqueKey {
				b.noteMerged(p, h.task)
			}
			return p.markDuplicate(key, h)
		}
	}
	t := &p.Task
	if err := b.room.take(t); err != nil {
		return err
	}
	t.Seq = 0 // a write that conflicted may have set it
	p.Holder, p.Duplicate, p.Pruned = t, false, false
	b.write.Insert = append(b.write.Insert, t)
	for _, key := range p.keys {
		if key.kind != mergedKey {
			b.putKey(key, t)
		}
	}
	b.write.Rechecks = recheck.Append(b.e.Node, b.write.Rechecks, t)
	return nil
}

func (b *writeBuilder) putKey(key wantedKey, holder *task.Task) {
	put := store.KeyPut{Name: key.name, Task: holder, Digest: key.digest, Expires: key.expires}
	if key.kind == uniqueKey {
		put.Digest = b.mark
	}
	if old, held := b.stored[key.name]; held {
		put.Replaces = old.task.Nonce
	}
	b.write.Keys = append(b.write.Keys, put)
	b.added[key.name] = heldKey{task: holder, digest: put.Digest}
}

func (b *writeBuilder) stillHolds(key wantedKey, h heldKey) bool {
	switch key.kind {
	case idempotencyKey, mergedKey:
		return h.expires.IsZero() || h.expires.After(b.now)
	case uniqueKey:
		// One that starts before the commit may miss what the new one is about. Only those of the same transaction cannot.
		return h.task.YetToStart() && (b.mark == 0 || h.digest == b.mark)
	default:
		return !h.pruned
	}
}

// markDuplicate makes p a duplicate of the key's holder, or says why it may not be.
func (p *PreparedTask) markDuplicate(key wantedKey, h heldKey) error {
	p.Holder, p.Duplicate, p.Pruned = h.task, true, h.pruned
	mismatch := key.digest != h.digest
	switch {
	case key.kind == idKey && mismatch:
		return &weirtype.DuplicateError{Field: "id", Key: p.Task.Name, Mismatch: true}
	case key.kind == idempotencyKey && (mismatch || p.reject):
		return &weirtype.DuplicateError{Field: "idempotencyKey", Key: p.Task.Extras.IdempotencyKey, Mismatch: mismatch}
	}
	return nil
}

// refusal returns the request's error. For a duplicate it fills in the id of the
// original, which is known only after the write.
func (req *request) refusal() error {
	item, ok := errors.AsType[*weirtype.ItemError](req.err)
	if !ok {
		return req.err
	}
	if duplicate, ok := errors.AsType[*weirtype.DuplicateError](item.Err); ok {
		p := req.tasks[item.Index]
		duplicate.Holder = p.Receipt()
		if p.Holder.Seq == 0 && p.Holder.Name == "" {
			duplicate.Holder.ID = "earlier in this list"
		}
	}
	return item
}

// countRefusal counts in the period and in the totals, so that a refusal stays in sight.
func countRefusal(w *store.Write, full *weirtype.FullError, tasks int, now time.Time) {
	counts := store.ActivityCounts{Refused: int64(tasks)}
	if full.Shed {
		counts = store.ActivityCounts{Shed: int64(tasks)}
	}
	activity.Bucket(w, full.Queue, now.Truncate(activity.Period)).Add(counts)
	activity.Bucket(w, full.Queue, time.Time{}).Add(counts)
}
