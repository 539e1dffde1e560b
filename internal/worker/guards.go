package worker

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirqueue/weir/internal/document"
	"github.com/weirqueue/weir/internal/event"
	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/store"
)

// Guards is a process's copy of what holds work back: each dependency's guards
// and the paused queues. It keeps that in step with the store.
type Guards struct {
	Set *guard.Set

	node   *node.Node
	saving chan struct{} // held from loading the documents until they are saved

	mu     sync.Mutex
	seen   int64 // every document up to this version has been loaded
	pauses node.Pauses

	unannounced  unannounced
	failingSteps failingSteps

	refreshing  atomic.Bool
	refreshedAt atomic.Pointer[time.Time]
}

const (
	// saveEvery spaces the writes that guarded calls cause.
	saveEvery = 10 * time.Millisecond
	// refreshLimit is how long a refresh waits for the store.
	refreshLimit = 10 * time.Second
)

// NewGuards returns guards that have yet to be loaded.
func NewGuards(node *node.Node) *Guards {
	g := &Guards{node: node, saving: make(chan struct{}, 1)}
	g.Set = guard.NewSet(node.Protection, g.changed)
	return g
}

// Paused reports whether the queue was paused when the guards were last loaded.
func (g *Guards) Paused(queue string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	_, paused := g.pauses[queue]
	return paused
}

// catchUp loads what has changed, if the store is known to have reached a newer version.
func (g *Guards) catchUp(ctx context.Context, version int64) error {
	if version <= g.version() {
		return nil
	}
	return g.load(ctx, g.node.Store, version)
}

func (g *Guards) version() int64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.seen
}

func (g *Guards) load(ctx context.Context, tx store.Tx, reached int64) error {
	docs, err := tx.Docs(ctx, store.DocQuery{Prefix: document.HoldPrefix, Since: g.version()})
	if err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, doc := range docs {
		if dependency, ok := strings.CutPrefix(doc.Name, document.DependencyPrefix); ok {
			err = g.Set.Load(dependency, doc.Value, doc.Version)
		} else if doc.Name == document.Settings || doc.Name == document.Overrides {
			err = g.node.UseShared(doc)
		} else if doc.Name == document.Pauses && doc.Version > g.seen {
			g.pauses, err = document.Decode[node.Pauses](doc)
		}
		if err != nil {
			return err
		}
		reached = max(reached, doc.Version)
	}
	g.seen = max(g.seen, reached)
	g.announceIfSaved() // a save that seemed to fail may be among the documents
	return nil
}

// Locked runs fn with the guards up to date and no other process changing them,
// and saves them in the same commit.
func (g *Guards) Locked(ctx context.Context, fn func(store.Tx) error) error {
	saved, err := g.save(ctx, fn)
	g.announce(ctx, saved)
	g.announceIfSaved()
	return err
}

// save is [Guards.Locked] up to the commit. It returns the changes that were committed.
func (g *Guards) save(ctx context.Context, fn func(store.Tx) error) (changes []guard.Change, err error) {
	select {
	case g.saving <- struct{}{}:
		defer func() { <-g.saving }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	var save guard.Save
	var written store.Written
	err = g.node.Store.Atomically(ctx, store.LockDocs, func(tx store.Tx) (err error) {
		if err := g.load(ctx, tx, 0); err != nil {
			return err
		}
		if err := fn(tx); err != nil {
			return err
		}
		var w store.Write
		changes = g.unannounced.take()
		save = g.Set.Unsaved(g.node.Now())
		w.QuietDocs = save.Quiet
		for dependency, value := range save.Docs {
			w.Docs = append(w.Docs, store.Doc{Name: document.DependencyPrefix + dependency, Value: value})
		}
		if len(w.Docs) > 0 {
			written, err = tx.Write(ctx, &w)
		}
		return err
	})
	if err != nil {
		g.unannounced.putBack(changes)
		return nil, err
	}
	g.Set.Saved(save, written.DocVersion)
	return changes, nil
}

// Refresh brings the guards in step with the store, in the background, if they
// have something to save or may be out of date. Guarded calls use it, so that
// they share state even in a process that runs no workers.
func (g *Guards) Refresh() {
	last := g.refreshedAt.Load()
	if (last == nil || time.Since(*last) >= pollEvery || g.Set.Dirty()) && g.refreshing.CompareAndSwap(false, true) {
		var rest time.Duration
		if last != nil {
			rest = saveEvery - time.Since(*last)
		}
		time.AfterFunc(rest, g.refresh) // a sleeping goroutine would outlive the store
	}
}

func (g *Guards) refresh() {
	ctx, cancel := context.WithTimeout(event.InBackground(context.Background()), refreshLimit)
	defer cancel()
	g.Set.CheckIn(g.node.Now())
	err := g.node.FollowShared(ctx)
	if err == nil && g.Set.Dirty() {
		err = g.Locked(ctx, func(store.Tx) error { return nil })
	} else if err == nil {
		err = g.load(ctx, g.node.Store, 0)
		g.Set.Forget(g.node.Now())
	}
	next := time.Now()
	if err != nil {
		next = next.Add(pollEvery) // ask a failing store less often
		if !errors.Is(err, store.ErrClosed) {
			g.node.Settings.Log.WarnContext(ctx, "sharing the state of dependencies failed", "error", err)
		}
	}
	g.refreshedAt.Store(&next)
	g.refreshing.Store(false)
	if err == nil {
		g.Refresh() // for what happened meanwhile
	}
}
