// Package transfer exports a store to a file, and imports such a file into a store that may be in use.
// The format of the file is in package archive.
package transfer

import (
	"cmp"
	"context"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/weirqueue/weir/internal/archive"
	"github.com/weirqueue/weir/internal/document"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/steps"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/tasklog"
)

// An export writes what one snapshot holds.
type export struct {
	tx         store.Tx
	out        *archive.Writer
	counts     task.Counts
	successors []int64 // the tasks that come after others
}

// Export writes everything in the store but its workers, and counts the tasks.
func Export(ctx context.Context, node *node.Node, w io.Writer) (task.Counts, error) {
	e := export{out: archive.NewWriter(w, node.Now())}
	err := node.Store.Atomically(ctx, store.LockSnapshot, func(tx store.Tx) error {
		e.tx = tx
		for _, part := range []func(context.Context) error{e.tasks, e.logs, e.values, e.edges, e.keys, e.rechecks, e.docs, e.activity} {
			if err := cmp.Or(part(ctx), e.out.Err()); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return task.Counts{}, err
	}
	return e.counts, e.out.End()
}

func (e *export) tasks(ctx context.Context) error {
	for page, err := range lookup.Pages(ctx, e.tx, store.Query{Detail: store.Full}) {
		if err == nil {
			err = cmp.Or(e.page(ctx, page), e.out.Err())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *export) page(ctx context.Context, tasks []*task.Task) error {
	var idKeys []string
	var withHistory []int64
	for _, t := range tasks {
		if t.Named() {
			idKeys = append(idKeys, task.IDKeyPrefix+t.Name)
		}
		if t.RunState.Entries > 0 {
			withHistory = append(withHistory, t.Seq)
		}
	}
	keys, err := lookup.Keys(ctx, e.tx, idKeys)
	if err != nil {
		return err
	}
	histories, err := e.tx.History(ctx, withHistory)
	if err != nil {
		return err
	}
	for _, t := range tasks {
		e.out.Write(archive.Record{Task: archive.TaskOf(t, keys[task.IDKeyPrefix+t.Name].Digest, histories[t.Seq])})
		e.counts[t.State]++
		if t.Extras.Predecessors > 0 {
			e.successors = append(e.successors, t.Seq)
		}
	}
	return nil
}

func (e *export) logs(ctx context.Context) error {
	for query := (store.LogQuery{Through: store.LogKey{Seq: math.MaxInt64}, Limit: tasklog.PageSize}); e.out.Err() == nil; {
		chunks, err := e.tx.Logs(ctx, query)
		if err != nil || len(chunks) == 0 {
			return err
		}
		for _, c := range chunks {
			e.out.Write(archive.Record{Log: archive.LogOf(c)})
			query.After = c.LogKey
		}
	}
	return nil
}

func (e *export) values(ctx context.Context) error {
	for v, err := range steps.Values(ctx, e.tx, store.ValueQuery{Through: store.ValueKey{Seq: math.MaxInt64}}) {
		if err := cmp.Or(err, e.out.Err()); err != nil {
			return err
		}
		if v.Kind <= store.ValueProgress {
			e.out.Write(archive.Record{Value: archive.ValueOf(v)})
		}
	}
	return nil
}

func (e *export) edges(ctx context.Context) error {
	for successors := range slices.Chunk(e.successors, lookup.PageSize) {
		var query store.EdgeQuery
		for _, seq := range successors {
			query.From = append(query.From, store.EdgeCursor{Seq: seq})
		}
		for len(query.From) > 0 {
			query.Limit = 64 * lookup.PageSize / len(query.From)
			edges, err := e.tx.Edges(ctx, query)
			if err != nil {
				return err
			}
			read := map[int64]int{}
			query.From = query.From[:0]
			for _, edge := range edges {
				e.out.Write(archive.Record{Edge: new(archive.Edge(edge))})
				read[edge.Successor]++
				if read[edge.Successor] == query.Limit {
					query.From = append(query.From, store.EdgeCursor{Seq: edge.Successor, After: edge.Predecessor})
				}
			}
		}
	}
	return nil
}

// movedKeys are the kinds of key that have records of their own. That of an id goes with its task.
var movedKeys = []string{task.BatchKeyPrefix, task.ChildKeyPrefix, task.CascadeKeyPrefix, task.IdempotencyKeyPrefix, task.OrderingKeyPrefix, task.UniqueKeyPrefix}

func (e *export) keys(ctx context.Context) error {
	for _, prefix := range movedKeys {
		for key, err := range lookup.KeysByPrefix(ctx, e.tx, prefix) {
			if err != nil {
				return err
			}
			e.out.Write(archive.Record{Key: new(archive.Key(key))})
		}
	}
	return nil
}

// rechecks leaves out those that are due at once, as an import sets one for each task that is blocked or awaits a signal.
func (e *export) rechecks(ctx context.Context) error {
	rechecks, err := e.tx.Rechecks(ctx, time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC), math.MaxInt32)
	for _, recheck := range rechecks {
		if recheck.At.Year() > store.AtOnce.Year() {
			e.out.Write(archive.Record{Recheck: new(archive.Recheck(recheck))})
		}
	}
	return err
}

func (e *export) docs(ctx context.Context) error {
	docs, err := e.tx.Docs(ctx, store.DocQuery{})
	for _, doc := range docs {
		if !strings.HasPrefix(doc.Name, document.UpkeepPrefix) || strings.HasPrefix(doc.Name, document.BatchPrefix) {
			e.out.Write(archive.Record{Doc: &archive.Doc{Name: doc.Name, Value: doc.Value}})
		}
	}
	return err
}

func (e *export) activity(ctx context.Context) error {
	activity, err := e.tx.Activity(ctx, store.AtOnce)
	for _, bucket := range activity {
		e.out.Write(archive.Record{Activity: new(archive.Activity(bucket))})
	}
	return err
}
