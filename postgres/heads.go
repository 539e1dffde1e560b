package postgres

import (
	"context"
	"strconv"
	"strings"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// A transaction that queues tasks adds a row for each of their tracks to the arrival table.
// A cursor is a server and a snapshot of it. What has been queued since is in that table
// under a transaction that the snapshot did not see, in whatever order they committed.
// A snapshot does not list the transaction that took it, so the cursor names that too.

// trimAfter is the least time for which an arrival is kept.
const trimAfter = "10 s"

// logArrivals has st note where it queues ranges of tasks, which are in order of seq. See [place] for seq.
func logArrivals(st *statement, ranges []placement, seq string) {
	type trackID struct{ lane, tier int64 }
	type arrival struct {
		head  placement
		tasks int64
	}
	var arrivals []*arrival
	byTrack := make(map[trackID]*arrival, len(ranges))
	for _, p := range ranges {
		id := trackID{p.laneID, p.tier()}
		a := byTrack[id]
		if a == nil {
			a = &arrival{head: p}
			byTrack[id], arrivals = a, append(arrivals, a)
		} else if p.rank() < a.head.rank() {
			a.head = p
		}
		a.tasks += max(p.last, -p.last) - p.order() + 1
	}
	st.with("arrived", `insert into weir.arrival_log (tier, rank, seq, tasks, lane_name) select tier, rank, `+seq+`, tasks, lane_name from (`).
		unnest("ref, tier, rank, tasks, lane_name", rowsOf(arrivals, func(r *rowSet, a *arrival) {
			r.ints(a.head.ref, a.head.tier(), a.head.rank(), a.tasks).bytes(packLane(*a.head.lane))
		})).add(`) as a`)
}

// A queueRead collects a [store.QueueHeads] from two statements: summary, and then arrivals or allHeads.
// The summary's snapshot is then no newer than the heads, so an arrival may be read twice but is never missed.
type queueRead struct {
	store.QueueHeads
	server       int64 // see primarySQL
	snapshot     string
	xid          string // of the reading transaction, or "0" if it has not written
	due, recheck int64
}

func (q *queueRead) summary() *statement {
	return query(`
		select `+primarySQL+`, pg_current_snapshot()::text, coalesce(pg_current_xact_id_if_assigned(), '0')::text,
			coalesce((select due from weir.waiting where state <> {blocked} order by due, seq limit 1), 0),
			coalesce((select at from weir.alarm order by at, seq limit 1), 0), (`+docVersionSQL+`)`).
		into(&q.server, &q.snapshot, &q.xid, &q.due, &q.recheck, &q.DocVersion)
}

// arrivals sets Partial, unless some arrivals since the cursor are gone, or it is from another server.
func (q *queueRead) arrivals(since store.Cursor) *statement {
	server, snapshot, reader := "", "1:1:", "0"
	if parts := strings.Fields(string(since)); len(parts) == 3 {
		server, snapshot, reader = parts[0], parts[1], parts[2]
	}
	return query(`
		with since as materialized (
			select seen from weir.meta, cast($2 as pg_snapshot) as seen
			where format = $3 and (`+primarySQL+`)::text = $1
				and trimmed <= pg_snapshot_xmin(seen) and pg_snapshot_xmax(seen) <= pg_snapshot_xmax(pg_current_snapshot()))
		select null::bytea, 0, 0, 0, true from since
		union all
		select lane_name, tier, rank, seq, tasks = 1 from weir.arrival_log
		where xid >= (select pg_snapshot_xmax(seen) from since) and xid <> $4::xid8 and tasks > 0
		union all
		select lane_name, tier, rank, seq, tasks = 1 from weir.arrival_log
		where xid = any (array(select pg_snapshot_xip(seen) from since)) and tasks > 0`,
		server, snapshot, format, reader).
		each(func(from row) error {
			var name []byte
			var tier, rank, seq int64
			var alone bool
			err := from.Scan(&name, &tier, &rank, &seq, &alone)
			switch {
			case name == nil:
				q.Partial = true
			case alone:
				q.addHead(name, tier, rank, seq, store.Alone)
			default:
				q.addHead(name, tier, rank, seq, 0)
			}
			return err
		})
}

// allHeads skips through the index of ready. Each step reads a few rows, and the next starts after the last of their
// tracks. So short tracks share a descent of the index, and a long track costs only one. A step's last row
// serves only to give the gap of a head before it. The lanes' names are read in order of seq, as they are stored.
func (q *queueRead) allHeads() *statement {
	const rowsInStep = 24
	var name []byte
	var tier, rank, seq, gap int64
	dest := []any{&name, &tier, &rank, &seq, &gap}
	return new(statement).
		with("step", `
			select '{-1}'::int8[] as lanes, '{0}'::int8[] as tiers, '{}'::int8[] as ranks, '{}'::int8[] as seqs, 1 as n
			union all
			select r.* from step s, lateral (
				select array_agg(lane), array_agg(tier), array_agg(rank), array_agg(seq), least(count(*), $1 - 1)::int4 from (
					select lane, tier, rank, seq from weir.ready where (lane, tier) > (s.lanes[s.n], s.tiers[s.n])
					order by lane, tier, rank, seq limit $1) as r
				having count(*) > 0) as r`, int64(rowsInStep)).
		then(`
			select (select lane_name from weir.body where seq = h.seq), * from (
				select tiers[i], ranks[i], seqs[i] as seq,
					case when (lanes[i + 1], tiers[i + 1]) = (lanes[i], tiers[i]) then ranks[i + 1] - ranks[i] else $1 end
				from (select *, generate_series(1, n) as i from step where seqs <> '{}') as s
				where i = 1 or (lanes[i], tiers[i]) <> (lanes[i - 1], tiers[i - 1]) order by seq) as h`, int64(store.Alone)).
		each(func(from row) error {
			err := from.Scan(dest...)
			q.addHead(name, tier, rank, seq, gap)
			return err
		})
}

func (q *queueRead) addHead(laneName []byte, tier, rank, seq, gap int64) {
	track := task.Track{Lane: unpackLane(laneName), Tier: task.Tier(tier)}
	q.Heads = append(q.Heads, store.Head{Track: track, Priority: int32(-rank), Seq: seq, Gap: gap})
}

func (q *queueRead) result() store.QueueHeads {
	q.NextDue, q.NextRecheck = fromMicros(q.due), fromMicros(q.recheck)
	// A standby's snapshot does not list the transactions in progress, so their arrivals would be passed over for good.
	if q.server != 0 {
		q.Cursor = store.Cursor(strconv.FormatInt(q.server, 10) + " " + q.snapshot + " " + q.xid)
	}
	return q.QueueHeads
}

// QueueHeads says what there is to do.
func (r *reader) QueueHeads(ctx context.Context, since store.Cursor) (store.QueueHeads, error) {
	var q queueRead
	var err error
	if since != "" && !r.inTx {
		err = r.run(ctx, q.summary(), q.arrivals(since))
	}
	if err == nil && !q.Partial {
		err = r.run(ctx, q.summary(), q.allHeads())
	}
	if err != nil {
		return store.QueueHeads{}, err
	}
	if r.inTx { // what a transaction has claimed may yet come back
		q.server = 0
	}
	return q.result(), nil
}

// readQueue fills in Written.Queue.
func (wb *writeBuilder) readQueue() {
	if wb.w.Since != "" && wb.alone {
		wb.add(wb.queue.summary(), wb.queue.arrivals(wb.w.Since))
	}
}

// trimArrivals deletes those that every snapshot since the last trim has seen.
// Any from the future came with a dump of another server.
func trimArrivals() *statement {
	return new(statement).with("trim", `
		update weir.meta set trimmed = least(trim_next, pg_snapshot_xmin(pg_current_snapshot())),
			trim_next = pg_snapshot_xmin(pg_current_snapshot()), trimmed_at = now()
		where trimmed_at not between now() - $1::interval and now() + $1::interval
		returning trimmed`, trimAfter).
		with("from_other_server", `delete from weir.arrival_log where xid >= (select pg_snapshot_xmax(pg_current_snapshot()) from trim)`).
		then(`delete from weir.arrival_log where xid < (select trimmed from trim)`)
}
