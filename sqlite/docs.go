package sqlite

import (
	"slices"
	"strings"

	"github.com/weirqueue/weir/internal/store"
)

func (x *txn) putDocs(docs []store.Doc) {
	if len(docs) == 0 {
		return
	}
	version := x.query(`SELECT doc_version FROM weir_meta`).first()
	for _, d := range docs {
		if d.Value == nil {
			x.exec(`DELETE FROM weir_document WHERE name = ?`, d.Name)
			continue
		}
		version++
		x.exec(`INSERT OR REPLACE INTO weir_document VALUES (?, ?, ?)`, d.Name, version, d.Value)
	}
	x.exec(`UPDATE weir_meta SET doc_version = ?`, version)
}

func (x *txn) docVersion() int64 { return x.query(`SELECT max(version) FROM weir_document`).first() }

func (x *txn) docs(q store.DocQuery) []store.Doc {
	var docs []store.Doc
	consider := func(r row) (hasPrefix bool) {
		name, version := r.text(0), r.int(1)
		hasPrefix = strings.HasPrefix(name, q.Prefix)
		if hasPrefix && name > q.After && version > q.Since {
			docs = append(docs, store.Doc{Name: name, Version: version, Value: r.blob(2)})
		}
		return hasPrefix
	}
	switch {
	case q.Names != nil:
		for _, name := range slices.Compact(slices.Sorted(slices.Values(q.Names))) {
			x.query(`SELECT * FROM weir_document WHERE name = ?`, name).rows(consider)
		}
	case q.Since > 0:
		for r := range x.query(`SELECT * FROM weir_document WHERE version > ?`, q.Since).rows {
			consider(r)
		}
		slices.SortFunc(docs, func(a, b store.Doc) int { return strings.Compare(a.Name, b.Name) })
	default:
		x.query(`SELECT * FROM weir_document WHERE name >= ? ORDER BY name`, max(q.Prefix, q.After)).rows(consider)
	}
	return docs
}
