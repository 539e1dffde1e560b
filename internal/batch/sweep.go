package batch

import (
	"context"
	"errors"

	"github.com/weirqueue/weir/internal/document"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// Forget deletes the documents of the generations with these keys, if they have no task left and no process works them.
func Forget(ctx context.Context, node *node.Node, keys map[string]bool) error {
	all, err := generations(ctx, node, "")
	if err != nil {
		return err
	}
	return dropDocs(ctx, node, all, func(g *generation) bool { return keys[g.id.Key()] && g.counts.Total() == 0 })
}

// dropDocs deletes the documents of the generations that are over, unless a process works them.
func dropDocs(ctx context.Context, node *node.Node, all []*generation, over func(*generation) bool) error {
	var drops []store.Doc
	for _, g := range all {
		if g.stored.Name != "" && !g.live && over(g) {
			drops = append(drops, store.Doc{Name: g.stored.Name, Version: g.stored.Version})
		}
	}
	if err := document.Replace(ctx, node.Store, drops); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil // the next sweep will see to it
}

// Sweep deletes the documents of the batches that have nothing left to resume or replay.
func Sweep(ctx context.Context, node *node.Node) error {
	docs, err := node.Store.Docs(ctx, store.DocQuery{Prefix: document.BatchPrefix})
	if err != nil || len(docs) == 0 {
		return err
	}
	all, err := generations(ctx, node, "")
	if err != nil {
		return err
	}
	return dropDocs(ctx, node, all, func(g *generation) bool {
		done := g.counts[task.Succeeded] == g.counts.Total() && (!g.doc.mayHaveMore() || g.counts.Total() == 0)
		return done && node.Now().Sub(g.doc.OpenedAt) > longestOpening
	})
}

// Unfinished returns the keys of the generations that a later run may go on with.
func Unfinished(ctx context.Context, node *node.Node) (map[string]bool, error) {
	// Most streams end by being cut short, so one with nothing left to run is not kept for ever.
	const keptOpenFor = duration.Day
	all, err := generations(ctx, node, "")
	if err != nil {
		return nil, err
	}
	open := map[string]bool{}
	for _, g := range all {
		switch {
		case g.counts[task.Succeeded] < g.counts.Total():
			open[g.id.Key()] = true
		case g.live && g.doc.KeptOpen: // a stream that is running may never end
		case g.doc.mayHaveMore():
			idle, err := idleFor(ctx, node, g, keptOpenFor)
			if err != nil {
				return nil, err
			}
			open[g.id.Key()] = idle < keptOpenFor
		}
	}
	return open, nil
}
