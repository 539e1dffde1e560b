package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/weirqueue/weir/internal/store"
)

const docVersionSQL = `select coalesce((select version from weir.document order by version desc limit 1), 0)`

func (wb *writeBuilder) docs() {
	w := wb.w
	if len(w.Evict) > 0 {
		wb.add(query(`delete from weir.session where name = any ($1)`, w.Evict))
	}
	var puts []store.Doc
	var drops [][]byte
	seen := map[string]bool{}
	for _, doc := range slices.Backward(w.Docs) { // the last of a name counts
		switch {
		case seen[doc.Name]:
		case doc.Value == nil:
			drops = append(drops, []byte(doc.Name))
		default:
			puts = append(puts, doc)
		}
		seen[doc.Name] = true
	}
	if drops != nil {
		wb.add(query(`delete from weir.document where name = any ($1)`, drops))
	}
	slices.Reverse(puts)
	if puts != nil {
		wb.add(query(`insert into weir.document select nextval('weir.doc_version'), name, value from (`).
			unnest("name, value", rowsOf(puts, func(r *rowSet, d store.Doc) { r.bytes([]byte(d.Name)).bytes(d.Value) })).
			add(`) as d on conflict (name) do update set version = excluded.version, value = excluded.value`))
	}
	if len(w.Docs) > 0 {
		wb.add(query(docVersionSQL).into(&wb.written.DocVersion))
	}
}

// Docs returns the documents that q selects, in order of name.
func (r *reader) Docs(ctx context.Context, q store.DocQuery) ([]store.Doc, error) {
	// The inner query has one condition, and so one index to choose.
	st := query(`select name, value, version from (select * from weir.document where `)
	switch {
	case q.Names != nil:
		st.add(`name = any ($1)`, bytesOf(q.Names))
	case q.Since != 0:
		st.add(`version > $1`, q.Since)
	default:
		addRange(st, q.Prefix, q.After)
	}
	st.add(` offset 0) as d where version > $1 and `, q.Since)
	addRange(st, q.Prefix, q.After)
	docs, err := selectAll(ctx, r, st, func(from row, d *store.Doc) error {
		var name []byte
		err := from.Scan(&name, &d.Value, &d.Version)
		d.Name = string(name)
		return err
	})
	slices.SortFunc(docs, func(a, b store.Doc) int { return strings.Compare(a.Name, b.Name) })
	return docs, err
}
