package transfer

import (
	"context"
	"slices"
	"strings"

	"github.com/weirqueue/weir/internal/archive"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/recheck"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

func (im *importer) keyPuts(ctx context.Context, records []*archive.Record) ([]store.KeyPut, error) {
	names := make([]string, len(records))
	for i, r := range records {
		names[i] = r.Key.Name
		known := slices.ContainsFunc(movedKeys, func(prefix string) bool { return strings.HasPrefix(names[i], prefix) })
		if !known || i > 0 && names[i] <= names[i-1] {
			return nil, refuseLine(r.Line, "key %q is of no known kind, or is out of order", names[i])
		}
	}
	if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, task.OrderingKeyPrefix) }) {
		if err := im.lock(ctx); err != nil {
			return nil, err
		}
	}
	stored, err := lookup.Keys(ctx, im.tx, names)
	if err != nil {
		return nil, err
	}
	var puts []store.KeyPut
	for _, r := range records {
		key := r.Key
		holder := &task.Task{Seq: im.moved(key.Seq), Nonce: key.Nonce, Name: task.FormatID(key.Holder, key.Seq, key.Nonce)}
		own, held := stored[key.Name]
		take := !held && !im.had(holder.Seq)
		if held && own.Nonce != key.Nonce {
			if take, err = im.takesOver(ctx, r, holder.Seq, own); err != nil {
				return nil, err
			}
		}
		if take {
			puts = append(puts, store.KeyPut{Name: key.Name, Task: holder, Digest: key.Digest, Expires: key.Expires, Replaces: own.Nonce})
		}
	}
	return puts, nil
}

// takesOver reports whether the file's holder of a key, now at seq, replaces the store's own.
func (im *importer) takesOver(ctx context.Context, r *archive.Record, seq int64, own store.Key) (bool, error) {
	orderingKey, isLine := strings.CutPrefix(own.Name, task.OrderingKeyPrefix)
	switch {
	case im.had(seq):
		return false, nil
	case im.had(own.Seq): // the file is a later export of a store that was imported before
		return true, nil
	case strings.HasPrefix(own.Name, task.UniqueKeyPrefix):
		holders, err := lookup.BySeq(ctx, im.tx, []int64{own.Seq}, store.Brief)
		holder := holders[own.Seq]
		return holder == nil || !holder.YetToStart(), err
	case !isLine:
		return r.Key.Expires.After(own.Expires), nil
	}
	ownLast, err := recheck.FirstUnfinished(ctx, im.tx, own.Seq)
	if err != nil || ownLast == 0 {
		return true, err
	}
	last, err := recheck.FirstUnfinished(ctx, im.tx, seq)
	if last != 0 {
		err = refuseLine(r.Line, "this store also has unfinished tasks with the ordering key %q, and Weir cannot know which come first: finish or cancel them", orderingKey)
	}
	return false, err
}
