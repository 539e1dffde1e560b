package postgres

import (
	"context"
	"slices"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/store"
)

// link adds the edges, and keeps their predecessors from being deleted until the transaction ends.
// It fails if one has been deleted since the statement's snapshot.
func (wb *writeBuilder) link() {
	edges := wb.w.Edges
	if len(edges) == 0 {
		return
	}
	predecessors := lists.Map(edges, func(e store.Edge) int64 { return e.Predecessor })
	wb.add(new(statement).with("linked", `insert into weir.edge `).
		unnest("child, parent", rowsOf(edges, func(r *rowSet, e store.Edge) { r.ints(e.Successor, e.Predecessor) })).add(` on conflict do nothing`).
		then(`
			select weir.conflict() from unnest($1) as p (seq)
			where (select seq from weir.body where seq = p.seq for key share) is distinct from (select seq from weir.body where seq = p.seq)`,
			slices.Compact(slices.Sorted(slices.Values(predecessors)))))
}

// Edges returns the edges that q selects. The table calls a successor "child", and a predecessor "parent".
func (r *reader) Edges(ctx context.Context, q store.EdgeQuery) ([]store.Edge, error) {
	near, far := "child", "parent"
	if q.Successors {
		near, far = far, near
	}
	// Only the right one of the two indexes has this order.
	order := near + ", " + far
	st := query(`
		select e.* from unnest($1, $2) as c (seq, after), lateral (
			select child, parent from weir.edge where (`+order+`) > (c.seq, c.after) and `+near+` <= c.seq
			order by `+order+` limit $3) as e`,
		lists.Map(q.From, func(c store.EdgeCursor) int64 { return c.Seq }),
		lists.Map(q.From, func(c store.EdgeCursor) int64 { return c.After }), int64(q.Limit))
	return selectAll(ctx, r, st, func(from row, e *store.Edge) error { return from.Scan(&e.Successor, &e.Predecessor) })
}
