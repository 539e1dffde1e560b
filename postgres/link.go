package postgres

import (
	"slices"

	"github.com/weirqueue/weir/internal/store"
)

// link adds the edges, and keeps their parents' bundles from being deleted until the transaction ends.
func (p *plan) link() {
	edges := p.w.Edges
	if len(edges) == 0 {
		return
	}
	parents := column(edges, func(e store.Edge) int64 { return e.Parent })
	st := new(statement).with("linked", `insert into weir.edge`).
		unnest("child, parent", column(edges, func(e store.Edge) int64 { return e.Child }), parents).add(` on conflict do nothing`)
	parents = slices.Compact(slices.Sorted(slices.Values(parents)))
	// The first try waits for whoever is taking a neighbour out of a bundle. Only a later statement sees the pieces.
	p.add(holdBundles(st, parents, "null"), holdBundles(new(statement), parents, "weir.conflict()"))
}

// holdBundles ends st by locking the tasks' bundles. It evaluates ifGone, which is
// SQL, for each that has been deleted since the statement's snapshot.
func holdBundles(st *statement, seqs []int64, ifGone string) *statement {
	return st.with("seen", `select distinct `+bundleOf("u.seq", "seq")+` as seq from unnest($1) as u (seq)`, seqs).
		then(`select ` + ifGone + ` from seen s
			where seq is not null and (select seq from weir.task where seq = s.seq for key share) is null`)
}
