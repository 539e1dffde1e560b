package sqlite

import (
	"github.com/weirqueue/weir/internal/store"
)

func newValueInserter(onConflict string) *inserter[*store.Value] {
	return newInserter(`INSERT OR FAIL INTO weir_value VALUES (?,?,?,?) ON CONFLICT DO `+onConflict, func(c call, v *store.Value) call {
		return c.with(v.Seq, int(v.Kind), v.Name, v.Data)
	}, func(v *store.Value) []byte { return v.Data })
}

var valueAdder, valueReplacer = newValueInserter(`NOTHING`), newValueInserter(`UPDATE SET data = excluded.data`)

// putValues returns the indexes of the puts whose owners no longer run their tasks.
func (x *txn) putValues(puts []store.ValuePut) (notOwned []int) {
	var added, replaced []*store.Value
	for i := range puts {
		switch put := &puts[i]; {
		case put.Owner == nil:
			if x.query(`SELECT 1 FROM weir_body WHERE seq = ?`, put.Seq).exists() {
				added = append(added, &put.Value)
			}
		case x.stillRuns(put.Owner):
			replaced = append(replaced, &put.Value)
		default:
			notOwned = append(notOwned, i)
		}
	}
	valueAdder.insert(x, added)
	valueReplacer.insert(x, replaced)
	return notOwned
}

func (x *txn) dropValues(drops []store.ValueDrop) {
	for _, d := range drops {
		x.exec(`DELETE FROM weir_value WHERE seq = ? AND kind = ? AND ? IN ('', name)`, d.Seq, int(d.Kind), d.Name)
	}
}

func (x *txn) values(q store.ValueQuery) (values []store.Value) {
	const selected = `SELECT seq, kind, name, CASE WHEN ? THEN data END FROM weir_value WHERE `
	withData := 1
	if q.KeysOnly {
		withData = 0
	}
	read := func(r row) store.Value {
		return store.Value{ValueKey: store.ValueKey{Seq: r.int(0), Kind: store.ValueKind(r.int(1)), Name: r.text(2)}, Data: r.blob(3)}
	}
	if q.Keys == nil {
		return collect(x.query(selected+`(seq, kind, name) > (?, ?, ?) AND (seq, kind) <= (?, ?) ORDER BY seq, kind, name LIMIT ?`,
			withData, q.After.Seq, int(q.After.Kind), q.After.Name, q.Through.Seq, int(q.Through.Kind), q.Limit), read)
	}
	for _, key := range q.Keys {
		values = append(values, collect(x.query(selected+`seq = ? AND kind = ? AND name = ?`, withData, key.Seq, int(key.Kind), key.Name), read)...)
	}
	return values
}
