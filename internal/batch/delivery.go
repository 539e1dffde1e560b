package batch

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/pace"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

const (
	// deliveryPage bounds the results that are in memory at once.
	deliveryPage = 32
	// lookEvery is how long a delivery in order waits before it asks the store what holds it up.
	lookEvery = time.Second
)

var errPrunedEarly = errors.New("a task of the batch was pruned before its output was delivered")

// A Delivery hands on the tasks of a batch as they end. If it falls behind, no more tasks start.
type Delivery struct {
	// InOrder keeps the order of the input. Otherwise tasks come in the order in which they end.
	InOrder bool
	// SkipDelivered leaves out the successes that an earlier run delivered.
	// After a crash, the last few may come again, unless a checkpoint tells them apart.
	SkipDelivered bool
	// Checkpoint, if set, says where the output stands. It is asked after each delivery, and stored with the record of it.
	Checkpoint func() string
	// ResumeAt, if set, is given the last stored checkpoint when a batch resumes with SkipDelivered.
	ResumeAt func(checkpoint string)
	// Continues, if set, reports whether the output up to a stored checkpoint is where this run's goes.
	// If it is not, a run with another input skips nothing, in spite of SkipDelivered.
	Continues func(checkpoint string) bool
	// Wanted, if set, can save reading a success back from the store, by reporting that its result is of no interest. It must be quick.
	Wanted func(result []byte) bool
	// Deliver is called, for one task at a time, with each success and each new dead letter. Earlier says
	// that the task ended in an earlier run. An error stops the drain, which returns it.
	Deliver func(ctx context.Context, t *task.Task, earlier bool) error
}

func (d *Delivery) currentCheckpoint() string {
	if d.Checkpoint == nil {
		return ""
	}
	return d.Checkpoint()
}

// skips reports whether a run with these options leaves out what the generation's earlier runs delivered.
func (o *Options) skips(doc *generationDoc) bool {
	d := o.Delivery
	sameInput := !o.Stream && o.Input == doc.Input || doc.Delivered == nil // format 1 recorded neither
	return d.SkipDelivered && (sameInput || d.Continues == nil || d.Continues(doc.Checkpoint))
}

// A Deliverer hands on each task of a batch after its end is committed, and
// records which successes it has handed on. So none is missed, whichever run or
// process it ended in, and only a crash between the two can repeat one.
type Deliverer struct {
	Delivery
	batch     *Batch
	untracked bool          // the earlier runs left no document, and are taken to have delivered all
	wake      chan struct{} // there is more in ready
	unsaved   chan struct{} // there is more in delivered

	mu         sync.Mutex
	members    []int64 // in the order of the input
	next       int     // with InOrder, the index of the first member that has not ended
	ended      seqSet
	earlier    seqSet // had ended when the input named them
	taken      seqSet // are in ready, have left it, or are not to be delivered
	ready      []int64
	delivered  seqSet
	checkpoint string
	dirty      bool // delivered has changes that must be saved
}

// An ending is how and when a member ended.
type ending struct {
	seq   int64
	state task.State
	at    int64 // in microseconds, as stores keep it
}

func endingOf(seq int64, s *task.Status) ending { return ending{seq, s.State, s.EndedAt.UnixMicro()} }

// sortEndings gives an order that a resumed run finds again, so that it can compare its output with what is already there.
func sortEndings(endings []ending) {
	slices.SortFunc(endings, func(a, b ending) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.seq, b.seq)) })
}

func newDeliverer(b *Batch, d Delivery, doc *generationDoc) *Deliverer {
	d.SkipDelivered = b.options.skips(doc)
	deliverer := &Deliverer{Delivery: d, batch: b, untracked: doc.Delivered == nil, wake: make(chan struct{}, 1), unsaved: make(chan struct{}, 1)}
	if d.SkipDelivered && doc.Delivered != nil {
		deliverer.delivered = slices.Clone(*doc.Delivered)
		if d.ResumeAt != nil {
			d.ResumeAt(doc.Checkpoint)
		}
	}
	return deliverer
}

// extend takes the members so far, and those of the new ones that had already ended.
func (d *Deliverer) extend(members []int64, ended []ending) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.members = members
	sortEndings(ended)
	for _, m := range ended {
		if m.state == task.Succeeded && d.SkipDelivered && d.untracked {
			d.delivered.add(m.seq)
		}
		d.earlier.add(m.seq)
		d.end(m.seq, m.state == task.Succeeded && !d.delivered.has(m.seq))
	}
	d.advance()
}

// observe takes committed changes.
func (d *Deliverer) observe(changes []task.Change) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var wanted []ending
	for i := range changes {
		c := &changes[i]
		// A child is in its parent's batch, but is no member: it has no place in the order, and no later run finds it.
		if c.Task.Lane.Batch != d.batch.ID || c.Lane != nil || !c.To.State.Finished() || c.Task.Extras.Parent != "" {
			continue
		}
		if c.Task.State == c.To.State && d.ended.has(c.Task.Seq) { // the worker found an end that is already known
			continue
		}
		unwanted := c.To.State == task.Succeeded && d.Wanted != nil && !d.Wanted(c.To.Result)
		if unwanted {
			d.delivered.add(c.Task.Seq) // not worth a commit, but it keeps the ranges whole
		}
		if unwanted || c.To.State == task.Cancelled {
			d.end(c.Task.Seq, false)
		} else {
			wanted = append(wanted, endingOf(c.Task.Seq, &c.To))
		}
	}
	sortEndings(wanted)
	for _, m := range wanted {
		d.end(m.seq, true)
	}
	d.advance()
}

func (d *Deliverer) end(seq int64, deliver bool) {
	again := d.ended.has(seq) // it was replayed meanwhile, and has lost its place
	d.ended.add(seq)
	switch {
	case !deliver:
		d.taken.add(seq)
	case again || !d.InOrder:
		d.take(seq)
	}
}

func (d *Deliverer) take(seq int64) {
	d.taken.add(seq)
	d.ready = append(d.ready, seq)
	pace.Signal(d.wake)
}

// advance makes ready the members that wait for no earlier one.
func (d *Deliverer) advance() {
	for ; d.InOrder && d.next < len(d.members) && d.ended.has(d.members[d.next]); d.next++ {
		if seq := d.members[d.next]; !d.taken.has(seq) {
			d.take(seq)
		}
	}
}

// Backlog is how many tasks are ready and not yet delivered.
func (d *Deliverer) Backlog() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.ready)
}

// Start delivers in the background, and calls progressed after each task, or
// failed once. Finish delivers the rest, given the final counts of the batch.
func (d *Deliverer) Start(ctx context.Context, progressed, failed func()) (finish func(task.Counts) error) {
	unwatch := d.batch.node.Events.WatchChanges(d.observe)
	saving, stopSaving := context.WithCancel(ctx)
	last := make(chan struct{})
	var deliverer, saver sync.WaitGroup
	var deliverErr error
	saver.Go(func() { d.keepSaving(ctx, saving.Done()) })
	deliverer.Go(func() {
		if deliverErr = d.run(ctx, last, progressed); deliverErr != nil {
			failed()
		}
	})
	return func(counts task.Counts) error {
		unwatch()
		err := d.catchUp(ctx, counts)
		close(last)
		deliverer.Wait()
		stopSaving()
		saver.Wait()
		return cmp.Or(deliverErr, err, d.save(ctx), d.leave(ctx))
	}
}

// leave records that this process was not killed with output still to deliver.
func (d *Deliverer) leave(ctx context.Context) error {
	return d.batch.editDoc(ctx, func(doc *generationDoc) {
		if doc.Deliverer == ownProcess() {
			doc.Deliverer = process{}
		}
	})
}

func (d *Deliverer) run(ctx context.Context, last <-chan struct{}, progressed func()) error {
	for finishing := false; ; {
		d.mu.Lock()
		page := slices.Clone(d.ready[:min(len(d.ready), deliveryPage)])
		d.mu.Unlock()
		if len(page) > 0 {
			if err := d.deliver(ctx, page, progressed); err != nil {
				return err
			}
			continue
		}
		if finishing {
			return nil
		}
		select {
		case <-d.wake:
		case <-last:
			finishing = true
		case <-time.After(lookEvery):
			d.passCancelled(ctx)
		}
	}
}

// passCancelled stops waiting for the next members in order, if another process has cancelled them.
func (d *Deliverer) passCancelled(ctx context.Context) {
	if !d.InOrder {
		return
	}
	d.mu.Lock()
	awaited := slices.Clone(d.members[d.next:min(len(d.members), d.next+lookup.PageSize)])
	d.mu.Unlock()
	var cancelled []int64
	_ = d.batch.eachOf(ctx, awaited, func(t *task.Task) { // the next look makes up for an error
		if t.State == task.Cancelled {
			cancelled = append(cancelled, t.Seq)
		}
	})
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, seq := range slices.DeleteFunc(cancelled, d.ended.has) { // one may have been replayed since
		d.end(seq, false)
	}
	d.advance()
}

func (d *Deliverer) deliver(ctx context.Context, page []int64, progressed func()) error {
	var tasks map[int64]*task.Task
	err := pace.Retry(ctx, func() (err error) {
		tasks, err = lookup.BySeq(ctx, d.batch.node.Store, page, store.Full)
		return err
	})
	if err != nil {
		return err
	}
	for _, seq := range page {
		t := tasks[seq]
		if t == nil {
			return errPrunedEarly
		}
		d.mu.Lock()
		earlier := d.earlier.has(seq)
		d.mu.Unlock()
		if t.State == task.Succeeded || t.State == task.DeadLettered {
			if err := d.Deliver(ctx, t, earlier); err != nil {
				return err
			}
		}
		checkpoint := d.currentCheckpoint()
		d.mu.Lock()
		d.ready = d.ready[1:]
		if t.State == task.Succeeded {
			d.delivered.add(seq)
			d.checkpoint, d.dirty = checkpoint, true
			pace.Signal(d.unsaved)
		}
		d.mu.Unlock()
		progressed()
	}
	return nil
}

// catchUp finds the members that another process brought to an end.
func (d *Deliverer) catchUp(ctx context.Context, counts task.Counts) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if counts.Unfinished() > 0 && counts.Finished() == d.ended.size() {
		return nil
	}
	unseen := slices.DeleteFunc(slices.Clone(d.members), d.ended.has)
	found := 0
	err := d.batch.eachOf(ctx, unseen, func(t *task.Task) {
		found++
		if t.State.Finished() {
			d.end(t.Seq, t.State != task.Cancelled)
		}
	})
	d.advance()
	if err == nil && found < len(unseen) {
		return errPrunedEarly
	}
	return err
}

// keepSaving saves at once, so that a crash repeats little, but leaves the store to the worker most of the time.
func (d *Deliverer) keepSaving(ctx context.Context, stop <-chan struct{}) {
	for {
		select {
		case <-stop:
			return
		case <-d.unsaved:
		}
		began := time.Now()
		_ = d.save(ctx) // the next save makes up for it, and the last reports its error
		select {
		case <-stop:
			return
		case <-time.After(4 * time.Since(began)):
		}
	}
}

func (d *Deliverer) save(ctx context.Context) error {
	d.mu.Lock()
	delivered, checkpoint, dirty := slices.Clone(d.delivered), d.checkpoint, d.dirty
	d.dirty = false
	d.mu.Unlock()
	if !dirty {
		return nil
	}
	err := d.batch.editDoc(ctx, func(doc *generationDoc) { doc.Delivered, doc.Checkpoint = &delivered, checkpoint })
	d.mu.Lock()
	defer d.mu.Unlock()
	d.dirty = d.dirty || err != nil
	return err
}
