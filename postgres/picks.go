package postgres

import "github.com/weirqueue/weir/internal/store"

// pickWindow is PickOldest for a claim that [isWindow].
const pickWindow = store.PickRandom + 1

// Each pick is a query for the best t.n rows of a track t, which has none
// before (t.rank, t.seq). It is cut in two where a locking clause may go.
var picks = [...][2]string{
	store.PickOldest: {`
		select ctid, * from weir.ready
		where lane = t.lane and tier = t.tier and (rank, seq) >= (t.rank, t.seq) and rank <= t.worst
		order by rank, seq limit t.n`, ``},
	pickWindow: {`
		select ctid, * from weir.ready where lane = t.lane and tier = t.tier and rank = t.rank and seq between t.seq and t.last`, ``},
	store.PickNewest: {`
		with recursive level (rank, seq) as (
			(select rank, seq from weir.ready
				where lane = t.lane and tier = t.tier and (rank, seq) >= (t.rank, t.seq) order by rank, seq limit 1)
			union all
			select r.* from level l, lateral (select rank, seq from weir.ready
				where lane = t.lane and tier = t.tier and rank > l.rank order by rank, seq limit 1) as r
			where l.rank < t.worst)
		select r.* from level l, lateral (
			select ctid, * from weir.ready where lane = t.lane and tier = t.tier and rank = l.rank and seq >= l.seq
			order by seq desc`, `) as r where l.rank <= t.worst limit t.n`},
	// A random priority, then a random seq of that priority; failing that, the head.
	store.PickRandom: {`
		with recursive level as (
			select a.rank + floor(random() * (z.rank - a.rank + 1))::int8 as rank from
				(select rank from weir.ready where lane = t.lane and tier = t.tier and (rank, seq) >= (t.rank, t.seq)
					order by rank, seq limit 1) as a,
				(select rank from weir.ready where lane = t.lane and tier = t.tier order by rank desc, seq desc limit 1) as z),
		pivot as (
			select a.rank, a.seq + floor(random() * (z.seq - a.seq + 1))::int8 as seq from level l,
				lateral (select rank, seq from weir.ready where lane = t.lane and tier = t.tier and rank >= l.rank
					order by rank, seq limit 1) as a,
				lateral (select seq from weir.ready where lane = t.lane and tier = t.tier and rank = a.rank
					order by seq desc limit 1) as z)
		select r.* from (select * from pivot union all select t.rank, t.seq) as s, lateral (
			select ctid, * from weir.ready where lane = t.lane and tier = t.tier and (rank, seq) >= (s.rank, s.seq)
			order by rank, seq limit 1`, `) as r limit 1`},
}
