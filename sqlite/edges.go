package sqlite

import "github.com/weirqueue/weir/internal/store"

var edgeInserter = newInserter(`INSERT OR IGNORE INTO weir_edge VALUES (?,?)`, func(c call, e store.Edge) call {
	return c.with(e.Child, e.Parent)
}, nil)

func (x *txn) edges(q store.EdgeQuery) []store.Edge {
	sql := `SELECT child, parent FROM weir_edge WHERE child = ? AND parent > ? ORDER BY parent`
	if q.Children {
		sql = `SELECT child, parent FROM weir_edge WHERE parent = ? AND child > ? ORDER BY child`
	}
	var edges []store.Edge
	for _, from := range q.From {
		edges = append(edges, collect(x.query(sql, from.Seq, from.After), q.Limit, func(r row) store.Edge {
			return store.Edge{Child: r.int(0), Parent: r.int(1)}
		})...)
	}
	return edges
}
