package batch

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weirqueue/weir/internal/document"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// longestOpening bounds how long a process that died while it added a batch's tasks is taken to be at it.
const longestOpening = 10 * time.Minute

// A generationDoc is what is stored about a generation, besides its tasks.
type generationDoc struct {
	Scope      string    `json:"scope,omitzero"`
	Input      string    `json:"input,omitzero"`
	KeptOpen   bool      `json:"keptOpen,omitzero"` // a stream was cut short, or output could not be written
	GivenUp    bool      `json:"givenUp,omitzero"`
	OpenedAt   time.Time `json:"openedAt"`
	Opener     process   `json:"opener,omitzero"`    // until its worker has joined the store
	Deliverer  process   `json:"deliverer,omitzero"` // until it has delivered all it can, which may be long after its worker has left
	Delivered  *seqSet   `json:"delivered,omitzero"`
	Checkpoint string    `json:"checkpoint,omitzero"` // of the output, when that was delivered
}

// mayHaveMore reports whether there may be more to do, even if every task has ended.
func (doc *generationDoc) mayHaveMore() bool { return doc.KeptOpen || doc.Deliverer.PID != 0 }

// A generation is one start of a batch, with the runs that resumed it.
// Generation 0 holds the cancelled leftovers of an exclusive batch, and never runs.
type generation struct {
	id       task.BatchID    // of its highest part
	lanes    map[string]bool // the values of Lane.Batch that its tasks have
	counts   task.Counts
	doc      generationDoc
	stored   store.Doc
	live     bool // a process is opening or working it
	stranded bool // all that is unfinished waits for a child that has failed; set only for an exclusive batch
}

// resumable reports whether the generation is not over, and is within scope.
func (g *generation) resumable(scope string) bool {
	started := g.counts.Total() > 0
	keptOpen := (g.doc.KeptOpen || g.doc.Deliverer.gone()) && g.counts[task.Cancelled] == 0 // cancelling is how the user discards a batch
	open := g.counts.Unfinished() > 0 && !g.stranded || keptOpen || g.live && !started
	givenUp := g.doc.GivenUp && g.counts[task.Succeeded] == 0
	return g.id.Generation > 0 && open && !givenUp && g.within(scope)
}

func (g *generation) within(scope string) bool { return scope == "" || scope == g.doc.Scope }

// generations returns those of the batch with this hashed name or, if it is empty, of all. The newest come first.
func generations(ctx context.Context, node *node.Node, name string) ([]*generation, error) {
	// Documents are read before workers, as a process joins before it takes itself out of the document.
	docs, docsErr := node.Store.Docs(ctx, store.DocQuery{Prefix: document.BatchPrefix + name})
	workers, workersErr := node.Store.Workers(ctx)
	lanes, err := node.Store.LaneCounts(ctx, store.LaneQuery{OnlyBatches: true})
	if err = errors.Join(docsErr, workersErr, err); err != nil {
		return nil, err
	}
	byKey := map[string]*generation{}
	of := func(batch string) *generation {
		id, ok := task.ParseBatchID(batch)
		g := byKey[id.Key()]
		if g == nil {
			g = &generation{id: id, lanes: map[string]bool{}}
		}
		if ok && strings.HasPrefix(id.Name, name) {
			byKey[id.Key()], g.id.Part = g, max(g.id.Part, id.Part)
		}
		return g
	}
	for _, lane := range lanes {
		g := of(lane.Lane.Batch)
		g.lanes[lane.Lane.Batch] = true
		g.counts.Add(lane.Counts)
	}
	for _, doc := range docs {
		g := of(strings.TrimPrefix(doc.Name, document.BatchPrefix))
		if g.doc, err = document.Decode[generationDoc](doc); err != nil {
			return nil, err
		}
		opener := g.doc.Opener
		g.stored, g.live = doc, opener.PID != 0 && opener != ownProcess() && node.Now().Sub(g.doc.OpenedAt) < longestOpening && !opener.gone()
	}
	for _, w := range workers {
		var report struct {
			process
			Batch string `json:"batch"`
		}
		if w.Alive && json.Unmarshal(w.Report, &report) == nil && report.Batch != "" && !report.gone() {
			of(report.Batch).live = true
		}
	}
	return slices.SortedFunc(maps.Values(byKey), func(a, b *generation) int { return b.id.Generation - a.id.Generation }), nil
}

// stranded is [Batch.Stranded] for the tasks whose Lane.Batch is among batches, which have these counts.
func (b *Batch) stranded(ctx context.Context, counts task.Counts, batches ...string) (bool, error) {
	if n := counts[task.Blocked]; !b.options.Exclusive || n == 0 || n < counts.Unfinished() || counts[task.DeadLettered]+counts[task.Cancelled] == 0 {
		return false, nil
	}
	for _, batch := range batches {
		for page, err := range lookup.Pages(ctx, b.node.Store, store.Query{States: []task.State{task.Blocked}, Lane: task.Lane{Batch: batch}}) {
			if err != nil || slices.ContainsFunc(page, func(t *task.Task) bool { return t.Extras.Parent == "" && !t.RunState.Children.Stranded }) {
				return false, err
			}
		}
	}
	return true, nil
}

// toResume picks the generation that a run goes on with, or nil. One that another
// process is working is shared only if the input is the same.
func toResume(all []*generation, o *Options) *generation {
	if o.Again {
		return nil
	}
	for _, g := range all {
		if !o.Stream && g.doc.Input == o.Input && g.resumable(o.Scope) {
			return g
		}
	}
	newest := slices.IndexFunc(all, func(g *generation) bool { return g.within(o.Scope) && g.counts.Total() > 0 })
	if newest >= 0 && !all[newest].live && all[newest].resumable(o.Scope) {
		return all[newest]
	}
	return nil
}
