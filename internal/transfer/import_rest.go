package transfer

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/weirqueue/weir/internal/archive"
	"github.com/weirqueue/weir/internal/audit"
	"github.com/weirqueue/weir/internal/batch"
	"github.com/weirqueue/weir/internal/document"
	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/recheck"
	"github.com/weirqueue/weir/internal/schedule"
	"github.com/weirqueue/weir/internal/settings"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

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

// addDoc joins the file's pauses, shared settings, overrides and audit log to the store's. Of any other document, the store's own stays.
func (im *importer) addDoc(ctx context.Context, r *archive.Record) error {
	doc := store.Doc{Name: r.Doc.Name, Value: r.Doc.Value}
	if err := checkDoc(im.node, doc); err != nil {
		return refuseLine(r.Line, "%w", err)
	}
	if err := im.lock(ctx); err != nil {
		return err
	}
	own, err := im.tx.Docs(ctx, store.DocQuery{Names: []string{doc.Name}})
	switch {
	case err != nil:
		return err
	case len(own) == 0 && strings.HasPrefix(doc.Name, document.BatchPrefix):
		if doc.Value, err = batch.ImportDoc(doc, im.movedRange); err != nil {
			return err
		}
	case len(own) == 0:
	case doc.Name == document.Pauses:
		if doc.Value, err = joinPauses(doc, own[0]); err != nil {
			return err
		}
	case doc.Name == document.Settings:
		if doc.Value, err = join(doc, own[0], settings.Declarations.Join); err != nil {
			return err
		}
	case doc.Name == document.Overrides:
		if doc.Value, err = join(doc, own[0], settings.Overrides.Join); err != nil {
			return err
		}
	case strings.HasPrefix(doc.Name, document.AuditPrefix):
		if doc.Value, err = join(doc, own[0], audit.Join); err != nil {
			return err
		}
	default:
		if strings.HasPrefix(doc.Name, document.SchedulePrefix) || strings.HasPrefix(doc.Name, document.DependencyPrefix) {
			kept, tenant := guard.SplitName(strings.Replace(strings.TrimPrefix(doc.Name, document.HoldPrefix), "/", " ", 1))
			if tenant != "" {
				kept += " for tenant " + tenant
			}
			im.Kept = append(im.Kept, kept)
		}
		return nil
	}
	return document.Put(ctx, im.tx, doc.Name, doc.Value)
}

func joinPauses(docs ...store.Doc) ([]byte, error) {
	all := node.Pauses{}
	for _, doc := range docs {
		pauses, err := document.Decode[node.Pauses](doc)
		if err != nil {
			return nil, err
		}
		maps.Copy(all, pauses)
	}
	return json.Marshal(all)
}

// checkDoc refuses a document that would stop every worker that read it.
func checkDoc(nd *node.Node, doc store.Doc) (err error) {
	under := func(prefix string) bool { return strings.HasPrefix(doc.Name, prefix) }
	switch {
	case doc.Name == document.Pauses:
		_, err = document.Decode[node.Pauses](doc)
	case doc.Name == document.Settings:
		var all settings.Declarations
		if all, err = document.Decode[settings.Declarations](doc); err == nil {
			err = all.Validate()
		}
	case doc.Name == document.Overrides:
		var all settings.Overrides
		if all, err = document.Decode[settings.Overrides](doc); err == nil {
			err = all.Validate()
		}
	case under(document.AuditPrefix):
		_, err = document.Decode[[]audit.Entry](doc)
	case under(document.PressurePrefix):
		_, err = document.Decode[guard.Pressure](doc)
	case under(document.ImportedPrefix):
		_, err = document.Decode[bool](doc)
	case under(document.DependencyPrefix):
		err = guard.NewSet(nd.Protection, func(guard.Change) {}).Load(strings.TrimPrefix(doc.Name, document.DependencyPrefix), doc.Value, 1)
	case under(document.SchedulePrefix):
		err = checkScheduleDoc(doc)
	case under(document.BatchPrefix):
		err = batch.CheckDoc(doc)
	case under(document.UpkeepPrefix):
		err = fmt.Errorf("document %q is no part of an export", doc.Name)
	}
	return err
}

func checkScheduleDoc(doc store.Doc) error {
	r, err := schedule.Decode(doc.Value)
	if err != nil {
		return err
	}
	if doc.Name != document.SchedulePrefix+r.Name {
		return fmt.Errorf("document %q holds the schedule %q", doc.Name, r.Name)
	}
	return r.Normalize(math.MaxInt)
}

// join returns the document that holds both the store's own value and the imported one.
func join[T any](imported, own store.Doc, both func(own, imported T) T) ([]byte, error) {
	more, err := document.Decode[T](imported)
	if err != nil {
		return nil, err
	}
	all, err := document.Decode[T](own)
	if err != nil {
		return nil, err
	}
	return json.Marshal(both(all, more))
}
