package ledger

import (
	"context"
	"slices"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// Every kind of key shares one table, told apart by these prefixes. They are stored.
const (
	idPrefix          = "i:"
	idempotencyPrefix = "k:"
	uniquePrefix      = "u:"
	batchPrefix       = "b:"
	linePrefix        = "o:" // held by the last task under an ordering key
)

// typed scopes a key to a task type. No name can hold the separator.
func typed(prefix string, t *task.Task, key string) string {
	return prefix + t.Lane.Type + "\x1f" + key
}

// ownKeys are the keys that go when t does. Its idempotency key outlives it.
func ownKeys(t *task.Task) []string {
	var names []string
	if t.Name != "" {
		names = append(names, idPrefix+t.Name)
	}
	if t.Terms.UniqueKey != "" {
		names = append(names, typed(uniquePrefix, t, t.Terms.UniqueKey))
	}
	if t.Terms.BatchKey != "" {
		names = append(names, batchPrefix+t.Terms.BatchKey)
	}
	if t.Terms.OrderingKey != "" {
		names = append(names, linePrefix+t.Terms.OrderingKey)
	}
	return names
}

func readKeys(ctx context.Context, tx store.Guest, names []string) (map[string]store.Key, error) {
	if len(names) == 0 {
		return nil, nil
	}
	keys, err := tx.Keys(ctx, store.KeyQuery{Names: slices.Compact(slices.Sorted(slices.Values(names)))})
	byName := make(map[string]store.Key, len(keys))
	for _, key := range keys {
		byName[key.Name] = key
	}
	return byName, err
}

func readTasks(ctx context.Context, tx store.Guest, seqs []int64, detail store.Detail) (map[int64]*task.Task, error) {
	if len(seqs) == 0 {
		return nil, nil
	}
	tasks, err := tx.Tasks(ctx, slices.Compact(slices.Sorted(slices.Values(seqs))), detail)
	bySeq := make(map[int64]*task.Task, len(tasks))
	for _, t := range tasks {
		bySeq[t.Seq] = t
	}
	return bySeq, err
}

// Lookup returns the tasks with these ids, in order, and nil for each id that no task has.
func Lookup(ctx context.Context, tx store.Guest, ids []string, detail store.Detail) ([]*task.Task, error) {
	var names []string
	for _, id := range ids {
		if task.CheckName("id", id, task.MaxIDLength) == nil {
			names = append(names, idPrefix+id)
		}
	}
	keys, err := readKeys(ctx, tx, names)
	if err != nil {
		return nil, err
	}
	seqs := make([]int64, len(ids))
	for i, id := range ids {
		if key, ok := keys[idPrefix+id]; ok {
			seqs[i] = key.Seq
		} else if seq, ok := task.ParseID(id); ok {
			seqs[i] = seq
		}
	}
	bySeq, err := readTasks(ctx, tx, seqs, detail)
	found := make([]*task.Task, len(ids))
	for i, seq := range seqs {
		if t := bySeq[seq]; t != nil && t.ID() == ids[i] {
			found[i] = t
		}
	}
	return found, err
}

// Find is [Lookup] for ids that must all exist.
func (l *Ledger) Find(ctx context.Context, ids []string, detail store.Detail) ([]*task.Task, error) {
	tasks, err := Lookup(ctx, l.Store, ids, detail)
	if err != nil {
		return nil, err
	}
	if i := slices.Index(tasks, nil); i >= 0 {
		return nil, notFound(ids[i])
	}
	return tasks, nil
}

// Named returns up to limit tasks whose user-given id starts with prefix.
func (l *Ledger) Named(ctx context.Context, prefix string, limit int, detail store.Detail) ([]*task.Task, error) {
	if task.CheckName("id", prefix, task.MaxIDLength) != nil {
		return nil, ctx.Err()
	}
	return named(ctx, l.Store, prefix, limit, detail)
}

func named(ctx context.Context, tx store.Guest, prefix string, limit int, detail store.Detail) ([]*task.Task, error) {
	keys, err := tx.Keys(ctx, store.KeyQuery{Prefix: idPrefix + prefix, Limit: limit})
	if err != nil || len(keys) == 0 {
		return nil, err
	}
	seqs := lists.Map(keys, func(key store.Key) int64 { return key.Seq })
	return tx.Tasks(ctx, seqs, detail)
}
