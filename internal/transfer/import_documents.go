package transfer

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"strings"

	"github.com/weirqueue/weir/internal/archive"
	"github.com/weirqueue/weir/internal/audit"
	"github.com/weirqueue/weir/internal/batch"
	"github.com/weirqueue/weir/internal/document"
	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/schedule"
	"github.com/weirqueue/weir/internal/settings"
	"github.com/weirqueue/weir/internal/store"
)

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
		doc.Value, err = batch.ImportDoc(doc, im.movedRange)
	case len(own) == 0:
	case doc.Name == document.Pauses:
		doc.Value, err = join(doc, own[0], joinPauses)
	case doc.Name == document.Settings:
		doc.Value, err = join(doc, own[0], settings.Declarations.Join)
	case doc.Name == document.Overrides:
		doc.Value, err = join(doc, own[0], settings.Overrides.Join)
	case strings.HasPrefix(doc.Name, document.AuditPrefix):
		doc.Value, err = join(doc, own[0], audit.Join)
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
	if err != nil {
		return err
	}
	return document.Put(ctx, im.tx, doc.Name, doc.Value)
}

func joinPauses(own, imported node.Pauses) node.Pauses {
	all := node.Pauses{}
	maps.Copy(all, imported)
	maps.Copy(all, own)
	return all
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
