package postgres

import (
	"context"
	"slices"

	"github.com/weirqueue/weir/internal/store"
)

func hasOwner(put store.ValuePut) bool { return put.Owner != nil }

func addValueKey(r *rowSet, key store.ValueKey) {
	r.ints(key.Seq, int64(key.Kind)).bytes([]byte(key.Name))
}

func (wb *writeBuilder) values() {
	if drops := wb.w.DropValues; len(drops) > 0 {
		wb.add(query(`delete from weir.value where ctid = any (array(select v.ctid from (`).
			unnest("seq, kind, name", rowsOf(drops, func(r *rowSet, d store.ValueDrop) { addValueKey(r, store.ValueKey(d)) })).
			add(`) as d, lateral (select ctid from weir.value where seq = d.seq and kind = d.kind and d.name in ('', name) offset 0) as v))`))
	}
	var added, owned rowSet
	for i, put := range wb.w.Values {
		if put.Owner == nil {
			addValueKey(&added, put.ValueKey)
			added.bytes(put.Data).end()
			continue
		}
		addValueKey(&owned, put.ValueKey)
		owned.bytes(put.Data).ints(int64(i), put.Owner.Round).text(put.Owner.Worker).end()
	}
	if added.count > 0 {
		wb.add(query(`insert into weir.value select * from (`).unnest("seq, kind, name, data", &added).
			add(`) as v where (select true from weir.body where seq = v.seq for key share) on conflict do nothing`))
	}
	if owned.count > 0 {
		wb.add(wb.replaceValues(&owned))
	}
}

// replaceValues stores the rows whose owners still run their tasks. One statement cannot write a row twice, so the last of a key wins.
func (wb *writeBuilder) replaceValues(rows *rowSet) *statement {
	st := new(statement).
		with("put", `select *, coalesce(`+ownedSQL+`, false) as owned from (`).
		unnest("seq, kind, name, data, place, round; worker", rows).add(`) as l`).
		with("stored", `insert into weir.value
			select distinct on (seq, kind, name) seq, kind, name, data from put where owned order by seq, kind, name, place desc
			on conflict (seq, kind, name) do update set data = excluded.data`).
		then(`select place from put where not owned order by place`)
	return collect(st, &wb.written.NotOwned, func(from row, place *int) error { return from.Scan(place) })
}

// Values returns the values that q selects.
func (r *reader) Values(ctx context.Context, q store.ValueQuery) ([]store.Value, error) {
	st := query(`select v.seq, v.kind, v.name, v.data from `)
	if q.KeysOnly {
		st = query(`select v.seq, v.kind, v.name, null::bytea from `)
	}
	switch {
	case q.Keys == nil:
		st.add(`weir.value v where (seq, kind, name) > ($1, $2, $3) and (seq, kind) <= ($4, $5) order by seq, kind, name limit $6`,
			q.After.Seq, int64(q.After.Kind), append([]byte{}, q.After.Name...), q.Through.Seq, int64(q.Through.Kind), int64(q.Limit))
	case len(q.Keys) == 0:
		return nil, nil
	default:
		st.add(`(`).unnest("seq, kind, name", rowsOf(q.Keys, addValueKey)).
			add(`) as k, lateral (select * from weir.value where (seq, kind, name) = (k.seq, k.kind, k.name) offset 0) as v`)
	}
	return selectAll(ctx, r, st, func(from row, v *store.Value) error {
		var kind int64
		var name []byte
		err := from.Scan(&v.Seq, &kind, &name, &v.Data)
		v.Kind, v.Name = store.ValueKind(kind), string(name)
		return err
	})
}

// checksOwners reports whether any part of w depends on who runs its task.
func checksOwners(w *store.Write) bool {
	return slices.ContainsFunc(w.Values, hasOwner) || slices.ContainsFunc(w.Logs, func(l store.LogWrite) bool { return l.Owner != nil })
}
