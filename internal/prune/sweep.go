package prune

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weirqueue/weir/internal/activity"
	"github.com/weirqueue/weir/internal/batch"
	"github.com/weirqueue/weir/internal/document"
	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// Sweep deletes expired idempotency keys, old activity and the state of dependencies that are no longer used.
func Sweep(ctx context.Context, node *node.Node) error {
	if err := batch.Sweep(ctx, node); err != nil {
		return err
	}
	for {
		now := node.Now()
		written, err := node.Store.Write(ctx, &store.Write{Sweep: store.Sweep{KeysBefore: now, ActivityBefore: now.Add(-activity.Retention)}})
		if err != nil {
			return err
		}
		if written.Swept < store.SweepLimit {
			return sweepDependencies(ctx, node)
		}
	}
}

// sweepDependencies deletes the state of the dependencies that have no unfinished tasks and are not being called.
func sweepDependencies(ctx context.Context, node *node.Node) error {
	docs, err := node.Store.Docs(ctx, store.DocQuery{Prefix: document.DependencyPrefix})
	if err != nil {
		return err
	}
	stale, now := map[string]bool{}, node.Now()
	for _, doc := range docs {
		if guard.Disposable(doc.Value, guard.StaleAfter, now) {
			stale[strings.TrimPrefix(doc.Name, document.DependencyPrefix)] = true
		}
	}
	return dropDependencies(ctx, node, stale, task.Counts.Unfinished, guard.StaleAfter)
}

// dropDependencies deletes the state of those candidates that have none of the tasks that
// count counts, and are [guard.Disposable]. It changes candidates.
func dropDependencies(ctx context.Context, node *node.Node, candidates map[string]bool, count func(task.Counts) int64, quiet time.Duration) error {
	delete(candidates, "")
	if len(candidates) == 0 {
		return nil
	}
	lanes, err := node.Store.LaneCounts(ctx, store.LaneQuery{})
	if err != nil {
		return err
	}
	for i := range lanes {
		if count(lanes[i].Counts) > 0 {
			delete(candidates, lanes[i].Lane.Dependency)
		}
	}
	for names := range slices.Chunk(slices.Sorted(maps.Keys(candidates)), lookup.PageSize) {
		if err := dropDependencyDocs(ctx, node, names, quiet); err != nil {
			return err
		}
	}
	return nil
}

func dropDependencyDocs(ctx context.Context, node *node.Node, names []string, quiet time.Duration) error {
	return node.Store.Atomically(ctx, store.LockDocs, func(tx store.Tx) error {
		docs, err := tx.Docs(ctx, document.Dependencies(names))
		if err != nil {
			return err
		}
		var w store.Write
		for _, doc := range docs {
			if guard.Disposable(doc.Value, quiet, node.Now()) {
				w.Docs = append(w.Docs, store.Doc{Name: doc.Name})
			}
		}
		_, err = tx.Write(ctx, &w)
		return err
	})
}

// sweepLogs deletes the logs of pruned tasks, also those that an interrupted prune left.
// It takes many short commits, as one could hold up the workers for minutes.
func sweepLogs(ctx context.Context, node *node.Node) error {
	for {
		written, err := node.Store.Write(ctx, &store.Write{Sweep: store.Sweep{Logs: true}})
		if err != nil || !written.SweptLogs {
			return err
		}
	}
}
