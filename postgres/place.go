package postgres

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// A table is one of the four that hold statuses.
type table uint8

const (
	ready table = iota
	waiting
	running
	done
	tables
)

func tableOf(s task.State) table {
	switch {
	case s == task.Queued:
		return ready
	case s == task.Running:
		return running
	case s.Finished():
		return done
	}
	return waiting
}

func (t table) String() string { return [...]string{"ready", "waiting", "running", "finished"}[t] }

// A placement is a task's row in one of those tables.
type placement struct {
	ref    int64
	last   int64 // the last ref, if it stands for a range
	laneID int64
	lane   *task.Lane
	task   *task.Task
	*task.Status
}

func (wb *writeBuilder) placement(ref int64, t *task.Task, lane *task.Lane, s *task.Status) placement {
	return placement{ref: ref, laneID: wb.counts.ID(lane), lane: lane, task: t, Status: s}
}

func (p placement) order() int64 { return max(p.ref, -p.ref) }
func (p placement) tier() int64  { return int64(p.task.Tier(p.Status)) }
func (p placement) rank() int64  { return -int64(p.task.Priority) }

// nextTrail is nil unless the success of the task's blocker is enough to queue it.
func (p placement) nextTrail() []byte {
	if next, queued := p.task.AfterBlocker(p.Status); queued {
		return store.Pack(&next)
	}
	return nil
}

func byTable(placements []placement) (groups [tables][]placement) {
	for _, p := range placements {
		t := tableOf(p.State)
		if groups[t] == nil {
			groups[t] = make([]placement, 0, len(placements))
		}
		groups[t] = append(groups[t], p)
	}
	return groups
}

// place has st insert the rows. seq is SQL that turns ref into a seq, and where
// is a clause that holds the rows back until it has been checked.
func place(st *statement, placements []placement, seq, where string) {
	groups := byTable(placements)
	if g := groups[ready]; g != nil {
		placeReady(st, g, seq, where)
	}
	if g := groups[waiting]; g != nil {
		st.with("parked", `insert into weir.waiting select lane, state, `+seq+`, tier, rank, due, blocker, attempts, trail, next_trail from (`).
			unnest("ref, lane, state, tier, rank, due, blocker, attempts, trail, next_trail", rowsOf(g, func(r *rowSet, p placement) {
				r.ints(p.ref, p.laneID, int64(p.State), p.tier(), p.rank(), micros(p.Due), p.Blocker, int64(p.Attempts)).
					bytes(store.Pack(&p.RunState)).bytes(p.nextTrail())
			})).
			add(`) as r` + where)
	}
	if g := groups[running]; g != nil {
		st.with("flagged", `insert into weir.running select `+seq+`, lane, round, flags, started, attempts, worker, trail, result from (`).
			unnest("ref, lane, round, flags, started, attempts, worker, trail, result", rowsOf(g, func(r *rowSet, p placement) {
				r.ints(p.ref, p.laneID, p.Round, int64(p.Flags), micros(p.StartedAt), int64(p.Attempts)).
					text(p.Worker).bytes(store.Pack(&p.RunState)).bytes(p.Result)
			})).
			add(`) as r` + where)
	}
	if g := groups[done]; g != nil {
		st.with("finished", `insert into weir.finished
			select lane, state, `+seq+`, started, ended, attempts, worker, case when state = {dead-lettered} then cause end, trail, result from (`).
			unnest("ref, ended; lane, started, result; state, attempts, worker, cause, trail", rowsOf(g, func(r *rowSet, p placement) {
				r.ints(p.ref, micros(p.EndedAt), p.laneID, micros(p.StartedAt)).bytes(p.Result).
					ints(int64(p.State), int64(p.Attempts)).text(p.Worker).text(p.Cause).bytes(store.Pack(&p.RunState))
			})).
			add(`) as r` + where)
	}
}

// placeReady is place for the ready table. Tasks that were added together go as a range of refs.
func placeReady(st *statement, g []placement, seq, where string) {
	firsts := rangesOf(g, func(a, b placement) bool {
		return a.laneID == b.laneID && a.rank() == b.rank() && a.tier() == b.tier() && a.Attempts == b.Attempts && a.RunState == b.RunState
	})
	refs := "first"
	if len(firsts) < len(g) {
		refs = "generate_series(first, last, sign(first)::int8)"
	}
	st.with("queued", `insert into weir.ready select lane, tier, rank, `+seq+`, attempts, trail from (select `+refs+` as ref, * from (`).
		unnest("first, last, lane; tier, rank, attempts, trail", rowsOf(firsts, func(r *rowSet, p placement) {
			r.ints(p.ref, p.last, p.laneID, p.tier(), p.rank(), int64(p.Attempts)).bytes(store.Pack(&p.RunState))
		})).
		add(`) as r) as r` + where)
	logArrivals(st, firsts, seq)
}

// remove has st delete the rows that are still as given and that no user's
// transaction holds. It returns SQL for how many those were.
//
// Each row is found by a subquery, which the planner cannot turn into a join
// that reads the whole table.
func remove(st *statement, placements []placement) string {
	var counts []string
	for t, g := range byTable(placements) {
		if g == nil {
			continue
		}
		name := table(t).String()
		st.with("left_"+name, `delete from weir.`+name+` where ctid = any (array(select r.ctid from (`)
		switch table(t) {
		case ready:
			st.unnest("seq, lane, tier, rank", rowsOf(g, func(r *rowSet, p placement) { r.ints(p.ref, p.laneID, p.tier(), p.rank()) })).
				add(`) as c, lateral (select ctid from weir.ready where (lane, tier, rank, seq) = (c.lane, c.tier, c.rank, c.seq)`)
		case running:
			// A range costs one descent of the index.
			firsts := rangesOf(g, func(a, b placement) bool { return a.Round == b.Round && a.Flags == b.Flags && a.Worker == b.Worker })
			// Locking a row costs as much as deleting it, and one with no xmax has no holder.
			st.unnest("first, last, round; worker, flags", rowsOf(firsts, func(r *rowSet, p placement) {
				r.ints(p.ref, p.last, p.Round).text(p.Worker).ints(int64(p.Flags))
			})).
				add(`) as c, lateral (select ctid from weir.running r
					where seq between c.first and c.last and (worker, round, flags) = (c.worker, c.round, c.flags)
						and (xmax = 0 or exists (select from weir.running where seq = r.seq for update skip locked))`)
		default:
			st.unnest("seq, lane, state", rowsOf(g, func(r *rowSet, p placement) { r.ints(p.ref, p.laneID, int64(p.State)) })).
				add(`) as c, lateral (select ctid from weir.` + name + ` where (lane, state, seq) = (c.lane, c.state, c.seq)`)
		}
		st.add(` offset 0) as r)) returning 1`)
		counts = append(counts, `(select count(*) from left_`+name+`)`)
	}
	return strings.Join(counts, " + ")
}

// rangesOf sorts g by seq. For each range of tasks that are alike and have consecutive refs, it returns the first, with last set.
func rangesOf(g []placement, alike func(a, b placement) bool) (firsts []placement) {
	slices.SortFunc(g, func(a, b placement) int { return cmp.Compare(a.order(), b.order()) })
	for run := range lists.Stretches(g, func(a, b placement) bool { return a.order()+1 == b.order() && alike(a, b) }) {
		run[0].last = run[len(run)-1].ref
		firsts = append(firsts, run[0])
	}
	return firsts
}

func addHistoryRow(rows *rowSet, ref int64, number int, e *task.Entry) {
	rows.ints(ref, int64(number)).bytes(store.PackEntry(e)).end()
}

// insertHistory has st insert rows that [addHistoryRow] made. See [place] for seq and where.
func insertHistory(st *statement, rows *rowSet, seq, where string) {
	if rows.count > 0 {
		st.with("history", `insert into weir.history select `+seq+`, number, entry from (`).
			unnest("ref, number, entry", rows).add(`) as h` + where)
	}
}
