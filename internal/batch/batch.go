// Package batch runs the tasks of one input, such as those of weir run or weir map, so that an
// interrupted run can be resumed. It also hands on their output as they end: see [Deliverer].
//
// A generation is one start of a batch, with the runs that resumed it. A member is a task of the
// present input. A leftover is a task of an earlier run that is no longer in the input.
package batch

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weirqueue/weir/internal/document"
	"github.com/weirqueue/weir/internal/enqueue"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// Options say how to open a batch.
type Options struct {
	// Again cancels what an earlier run left, and starts anew.
	Again bool
	// Exclusive keeps all workers but its own from running the batch's tasks.
	Exclusive bool
	// Stream says that more tasks will come through [Batch.Add], until [Batch.EndInput].
	Stream bool
	// ResumeWithin refuses, with a [*StaleError], to resume a batch that has been idle for this long. Zero is no limit.
	ResumeWithin time.Duration
	// Scope, if set, resumes only a batch that was last opened with the same scope.
	Scope string
	// Input is a digest of the input. Two runs at once share a batch if theirs are equal, and otherwise each has its own.
	Input string
	// Delivery, if set, is given each task as it ends.
	Delivery *Delivery
}

// Totals say what a batch's input has come to so far.
type Totals struct {
	Added      int         `json:"added"`
	Existing   task.Counts `json:"existing"`   // tasks of the input that were already there
	Cancelled  int         `json:"cancelled"`  // unfinished leftovers that are no longer in the input
	Superseded int         `json:"superseded"` // dead letters of earlier runs
}

// A Batch is the tasks of one input, which can be run, left and resumed. Its
// tasks have lanes of their own, named for the input and a generation.
type Batch struct {
	ID        string
	Resumed   bool
	Deliverer *Deliverer // nil without [Options.Delivery]

	node     *node.Node
	enqueuer *enqueue.Enqueuer
	id       task.BatchID
	options  Options
	earlier  []string // the values of Lane.Batch under which the generation had tasks
	retired  []*generation

	mu        sync.Mutex
	totals    Totals
	repeats   map[content]int32
	members   []int64 // in the order of the input
	isMember  seqSet
	outside   []int64        // members that are still in other lanes
	stopping  map[int64]bool // leftovers that were running, and so could not yet leave
	inputOpen bool
}

// A content is the start of a spec's digest.
type content [12]byte

// Open resumes the unfinished batch of that name, or starts it anew, and adds the tasks that it lacks.
func Open(ctx context.Context, e *enqueue.Enqueuer, name string, specs iter.Seq2[task.Spec, error], o Options) (*Batch, error) {
	b := &Batch{node: e.Node, enqueuer: e, options: o, repeats: map[content]int32{}, stopping: map[int64]bool{}, inputOpen: o.Stream}
	b.id = task.BatchID{Exclusive: o.Exclusive, Name: hashBatchName(name)}
	g, err := b.begin(ctx)
	for errors.Is(err, store.ErrConflict) { // another process has opened it meanwhile
		g, err = b.begin(ctx)
	}
	if err != nil {
		return nil, err
	}
	if o.Delivery != nil {
		b.Deliverer = newDeliverer(b, *o.Delivery, &g.doc)
	}
	if err := b.Add(ctx, specs); err != nil {
		// If the document cannot be put back, the next run only finds less in it.
		_ = b.editDoc(context.WithoutCancel(ctx), func(doc *generationDoc) { *doc = g.doc })
		return nil, err
	}
	if err := b.retire(ctx); err != nil {
		return nil, err
	}
	if o.Stream {
		return b, nil
	}
	b.repeats = nil
	return b, b.dropLeftovers(ctx, b.earlier...)
}

func hashBatchName(name string) string {
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:8])
}

// begin chooses the generation, and records that this process has it. It returns the generation as it was.
func (b *Batch) begin(ctx context.Context) (*generation, error) {
	node, o := b.node, &b.options
	all, err := generations(ctx, node, b.id.Name)
	if err != nil {
		return nil, err
	}
	// A line whose child has failed has failed too, and must not keep the next run from starting anew.
	for _, g := range all {
		if g.stranded, err = b.stranded(ctx, g.counts, slices.Collect(maps.Keys(g.lanes))...); err != nil {
			return nil, err
		}
	}
	g, err := b.unlessStale(ctx, toResume(all, o))
	if err != nil {
		return nil, err
	}
	b.Resumed, b.retired = g != nil, nil
	if g == nil {
		g = &generation{id: task.BatchID{Generation: 1}}
		for _, old := range all {
			g.id.Generation = max(g.id.Generation, old.id.Generation+1)
			if !old.live || o.Again {
				b.retired = append(b.retired, old)
			}
		}
	}
	b.id.Generation, b.id.Part = g.id.Generation, 0
	if o.Stream && b.Resumed { // what is left must not start until the stream has named it again
		b.id.Part = g.id.Part + 1
	}
	b.ID, b.earlier = b.id.String(), slices.Collect(maps.Keys(g.lanes))
	input := o.Input
	if o.Stream {
		input = "stream" // its content is unknown, so it equals no other input
	}
	doc := generationDoc{Scope: o.Scope, Input: input, KeptOpen: o.Stream, OpenedAt: node.Now(), Opener: ownProcess()}
	doc.Delivered, doc.Checkpoint = g.doc.Delivered, g.doc.Checkpoint
	if o.Delivery != nil {
		doc.Deliverer = ownProcess()
	}
	if o.Delivery != nil && (!b.Resumed || !o.skips(&g.doc)) {
		doc.Delivered, doc.Checkpoint = &seqSet{}, o.Delivery.currentCheckpoint()
	}
	value, err := json.Marshal(doc)
	if err != nil {
		return nil, err
	}
	return g, document.Replace(ctx, node.Store, []store.Doc{{Name: b.docName(), Value: value, Version: g.stored.Version}})
}

func (b *Batch) docName() string { return document.BatchPrefix + b.id.Key() }

func (b *Batch) editDoc(ctx context.Context, edit func(*generationDoc)) error {
	return document.Edit(ctx, b.node.Store, b.docName(), func(doc *generationDoc) error {
		edit(doc)
		return nil
	})
}

// Joined is called once the batch's worker has joined the store, which from then on shows that it is being worked.
func (b *Batch) Joined(ctx context.Context) error {
	return b.editDoc(ctx, func(doc *generationDoc) { doc.Opener = process{} })
}

// GiveUp makes the next run start anew, unless a task has succeeded by then.
func (b *Batch) GiveUp(ctx context.Context) error {
	return b.editDoc(ctx, func(doc *generationDoc) { doc.GivenUp = true })
}

// KeepOpen makes the next run resume, even if every task has ended.
func (b *Batch) KeepOpen(ctx context.Context) error {
	return b.editDoc(ctx, func(doc *generationDoc) { doc.KeptOpen = true })
}

// Totals says what the input has come to so far.
func (b *Batch) Totals() Totals {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.totals
}

// Add adds the next part of the input, all or none.
func (b *Batch) Add(ctx context.Context, specs iter.Seq2[task.Spec, error]) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.repeats == nil {
		return errors.New("the input of this batch has ended")
	}
	first, before := len(b.members), b.totals
	var ended []ending
	_, err := b.enqueuer.AddStream(ctx, specs, b.prepare, func(p *enqueue.PreparedTask) {
		b.addMember(p)
		if b.Deliverer != nil && p.Holder.State.Finished() && !p.Pruned {
			ended = append(ended, endingOf(p.Holder.Seq, &p.Holder.Status))
		}
	})
	if err != nil {
		b.members, b.totals, b.repeats = b.members[:first], before, nil
		return err
	}
	for _, seq := range b.members[first:] {
		b.isMember.add(seq)
	}
	if b.Deliverer != nil {
		b.Deliverer.extend(b.members, ended)
	}
	return b.adopt(ctx)
}

// EndInput says that a stream has no more. If it is whole, what it did not name is a leftover.
func (b *Batch) EndInput(whole bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.repeats, b.inputOpen = nil, b.inputOpen && !whole
}

// prepare gives each task without an id a key: its content, and which repeat of that it is.
func (b *Batch) prepare(spec task.Spec) (*enqueue.PreparedTask, error) {
	p, err := b.enqueuer.Prepare(spec)
	if err != nil {
		return nil, err
	}
	p.Task.Lane.Batch = b.ID
	if spec.ID == "" {
		spec.Payload, spec.After = p.Task.Payload, p.After
		digest := task.SpecDigest(&spec)
		c := content(digest[:])
		b.repeats[c]++
		p.SetBatchKey(fmt.Sprintf("%s.%x.%d", b.id.Key(), c, b.repeats[c]))
	}
	return p, nil
}

func (b *Batch) addMember(p *enqueue.PreparedTask) {
	if !p.Duplicate {
		b.totals.Added++
	} else {
		b.totals.Existing[p.Holder.State]++
	}
	if p.Pruned {
		return
	}
	b.members = append(b.members, p.Holder.Seq)
	if p.Holder.Lane.Batch != b.ID && p.Holder.State != task.Succeeded {
		b.outside = append(b.outside, p.Holder.Seq)
	}
}

// Expect reports whether more may come: from a stream, or as members that were still outside the batch.
func (b *Batch) Expect(ctx context.Context) (bool, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	more := b.repeats != nil || len(b.outside) > 0
	return more, b.adopt(ctx)
}

// Stranded reports whether an exclusive batch is over although tasks are unfinished, since those wait for children that have failed.
func (b *Batch) Stranded(ctx context.Context) (bool, error) {
	counts, err := lookup.Count(ctx, b.node.Store, task.Lane{Batch: b.ID})
	if err != nil {
		return false, err
	}
	return b.stranded(ctx, counts, b.ID)
}

// Conclude is called after a drain, even one that was stopped. It counts the tasks of the input, wherever they are.
func (b *Batch) Conclude(ctx context.Context, stopped bool) (task.Counts, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.finishLeftovers(ctx, stopped); err != nil {
		return task.Counts{}, err
	}
	counts, err := lookup.Count(ctx, b.node.Store, task.Lane{Batch: b.ID})
	if added := int64(b.totals.Added); err != nil || added == b.isMember.size() && counts.Total() == added {
		return counts, err
	}
	counts = task.Counts{}
	err = b.eachOf(ctx, lists.Unique(b.members), func(t *task.Task) { counts[t.State]++ })
	return counts, err
}

func (b *Batch) eachOf(ctx context.Context, seqs []int64, visit func(*task.Task)) error {
	for part := range slices.Chunk(seqs, lookup.PageSize) {
		tasks, err := b.node.Store.Tasks(ctx, part, store.Brief)
		if err != nil {
			return err
		}
		for _, t := range tasks {
			visit(t)
		}
	}
	return nil
}

// finishLeftovers deals with the leftovers that could not be dealt with when the batch was opened.
func (b *Batch) finishLeftovers(ctx context.Context, stopped bool) error {
	switch {
	case !b.options.Stream && len(b.stopping) == 0:
		return nil
	case !b.options.Stream:
		return b.dropLeftovers(ctx, b.earlier...)
	case b.inputOpen || stopped: // a signal also ends the stream's writer, so the input may be cut short
		return b.gather(ctx)
	}
	if err := b.dropLeftovers(ctx, b.earlier...); err != nil {
		return err
	}
	return b.editDoc(ctx, func(doc *generationDoc) { doc.KeptOpen = false })
}
