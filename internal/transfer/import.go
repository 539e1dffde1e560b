package transfer

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/weirqueue/weir/internal/archive"
	"github.com/weirqueue/weir/internal/document"
	"github.com/weirqueue/weir/internal/enqueue"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/recheck"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// lateLocks stop workers, so an import takes them only when it comes to lines and documents.
const lateLocks = store.LockDocs | store.LockTasks

// An importer adds a file's records, a page at a time, within one transaction.
type importer struct {
	node *node.Node
	tx   store.Tx
	weirtype.Imported

	moves     []move  // in the order of the file
	links     []link  // likewise
	existing  []int64 // the seqs of the file's tasks that the store already had; sorted once pastTasks
	pastTasks bool
	blocked   bool

	pending []*archive.Record
	bytes   int
}

// Import adds what [Export] wrote, all or none. What is wrong with the
// file, or keeps it from fitting into this store, is an [*archive.Error].
func Import(ctx context.Context, node *node.Node, from io.Reader) (weirtype.Imported, error) {
	r, err := archive.NewReader(from)
	if err != nil {
		return weirtype.Imported{}, err
	}
	if err := node.LoadShared(ctx); err != nil {
		return weirtype.Imported{}, err
	}
	im, again := importer{node: node}, false
	err = node.Store.Atomically(ctx, store.LockDepth, func(tx store.Tx) (err error) {
		receipt := document.ImportedPrefix + r.Header.ID
		if again, err = document.Read[bool](ctx, tx, receipt); again || err != nil {
			return err
		}
		im.tx = tx
		if err := im.run(ctx, r); err != nil {
			return err
		}
		_, err = tx.Write(ctx, &store.Write{Locks: lateLocks, Docs: []store.Doc{{Name: receipt, Value: []byte("true")}}})
		return err
	})
	switch {
	case err != nil:
		return weirtype.Imported{}, err
	case again:
		return countDuplicates(ctx, r)
	case im.blocked:
		recheck.ProcessAll(ctx, node)
	}
	return im.Imported, nil
}

func countDuplicates(ctx context.Context, r *archive.Reader) (found weirtype.Imported, err error) {
	for record, err := range r.Records() {
		if err != nil {
			return weirtype.Imported{}, err
		}
		if err := ctx.Err(); err != nil {
			return weirtype.Imported{}, err
		}
		if record.Task != nil {
			found.Duplicates++
		}
	}
	return found, nil
}

func (im *importer) run(ctx context.Context, r *archive.Reader) error {
	for record, err := range r.Records() {
		if err != nil {
			return err
		}
		lastTask := record.Task == nil && !im.pastTasks
		if lastTask || len(im.pending) == lookup.PageSize || im.bytes > enqueue.MaxWriteBytes {
			if err := im.flush(ctx, lastTask); err != nil {
				return err
			}
		}
		im.pending, im.bytes = append(im.pending, record), im.bytes+record.Bytes
	}
	return im.flush(ctx, true)
}

// flush adds the pending records, which are either all tasks or none.
func (im *importer) flush(ctx context.Context, lastTask bool) error {
	records := im.pending
	im.pending, im.bytes = nil, 0
	if im.pastTasks {
		return im.addRest(ctx, records)
	}
	if err := im.addTasks(ctx, records); err != nil || !lastTask {
		return err
	}
	im.pastTasks = true
	slices.Sort(im.existing)
	return im.joinLines(ctx)
}

func (im *importer) lock(ctx context.Context) error {
	_, err := im.tx.Write(ctx, &store.Write{Locks: lateLocks})
	return err
}

func refuseLine(line int, format string, args ...any) error {
	return &archive.Error{Line: line, Err: fmt.Errorf(format, args...)}
}

// addRest adds records that are not tasks.
func (im *importer) addRest(ctx context.Context, records []*archive.Record) error {
	w := store.Write{WaitForKeys: true}
	var keys []*archive.Record
	for _, r := range records {
		switch {
		case r.Log != nil:
			if seq := im.moved(r.Log.Seq); im.added(seq) {
				w.Logs = append(w.Logs, store.LogWrite{Add: []store.LogChunk{r.Log.Chunk(seq)}})
			}
		case r.Value != nil:
			if seq := im.moved(r.Value.Seq); im.added(seq) {
				w.Values = append(w.Values, store.ValuePut{Value: r.Value.Value(seq)})
			}
		case r.Edge != nil:
			if successor := im.moved(r.Edge.Successor); im.added(successor) {
				w.Edges = append(w.Edges, store.Edge{Successor: successor, Predecessor: im.moved(r.Edge.Predecessor)})
			}
		case r.Recheck != nil:
			if seq := im.moved(r.Recheck.Seq); im.added(seq) {
				w.Rechecks = append(w.Rechecks, store.RecheckPut{At: r.Recheck.At, Task: &task.Task{Seq: seq}})
			}
		case r.Activity != nil:
			if im.Duplicates == 0 { // otherwise the store has counted some of it already
				w.Activity = append(w.Activity, store.ActivityBucket(*r.Activity))
			}
		case r.Key != nil:
			keys = append(keys, r)
		case r.Doc != nil:
			if err := im.addDoc(ctx, r); err != nil {
				return err
			}
		}
	}
	var err error
	if w.Keys, err = im.keyPuts(ctx, keys); err != nil {
		return err
	}
	_, err = im.tx.Write(ctx, &w)
	return err
}
