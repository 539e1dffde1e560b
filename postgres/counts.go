package postgres

import (
	"context"
	"strings"
	"time"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// The counters of the count and flow tables, in their order there. A task that is queued
// or running counts as active, so a claim changes no count. The running table tells the two apart.
const (
	tallyColumns = "active, scheduled, blocked, retrying, succeeded, dead_lettered, cancelled"
	flowColumns  = "arrived, succeeded, failed, dead_lettered, cancelled, refused, shed"
)

// forColumns repeats sql for each of columns, which takes the place of its #.
func forColumns(columns, sql string) string {
	return strings.Join(lists.Map(strings.Split(columns, ", "), func(name string) string {
		return strings.ReplaceAll(sql, "#", name)
	}), ", ")
}

var (
	tallySums = forColumns(tallyColumns, "sum(#)::int8")
	flowSums  = forColumns(flowColumns, "sum(#)::int8")
)

func addCountDelta(st *statement, lanes []*store.LaneDelta) {
	rows := rowSet{expect: len(lanes)}
	for _, l := range lanes {
		c := l.Counts
		c[task.Queued], c[task.Running] = c[task.Queued]+c[task.Running], 0
		if c != (task.Counts{}) {
			rows.ints(l.ID, c[task.Queued], c[task.Succeeded]).bytes(packLane(l.Lane)).
				ints(c[task.Scheduled], c[task.Blocked], c[task.Retrying], c[task.DeadLettered], c[task.Cancelled]).end()
		}
	}
	if rows.count > 0 {
		st.with("counts", `insert into weir.count_delta select lane, `+tallyColumns+`, lane_name from (`).
			unnest("lane, active, succeeded, lane_name; scheduled, blocked, retrying, dead_lettered, cancelled", &rows).add(`) as c`)
	}
}

func addActivity(st *statement, buckets []store.ActivityBucket) {
	if len(buckets) == 0 {
		return
	}
	st.with("activity", `insert into weir.flow_delta `).unnest("at, "+flowColumns+", queue", rowsOf(buckets, func(r *rowSet, b store.ActivityBucket) {
		r.ints(micros(b.At), b.Arrived, b.Succeeded, b.Failed, b.DeadLettered, b.Cancelled, b.Refused, b.Shed).text(b.Queue)
	}))
}

// On average, as many deltas build up between folds as there are lanes, within these bounds. That
// at most doubles what a read of the counts costs, and a busy lane's row is updated less often.
const (
	fewestToFold = 2000
	mostToFold   = 50_000
)

// fold adds the deltas to their sums. If it fails, the next one does its work.
func (s *Store) fold(ctx context.Context) time.Duration {
	start := time.Now()
	deltas, _ := s.foldDeltas(ctx)
	// Deltas that vacuum cannot remove slow it down, and it must not take over the server.
	// The time that live ones take earns no rest, or it would fall behind.
	const perDelta = 10 * time.Microsecond
	return min(10*(time.Since(start)-time.Duration(deltas)*perDelta), time.Minute)
}

func (s *Store) foldDeltas(ctx context.Context) (deltas int64, err error) {
	var lanes int64
	var emptied []int64
	err = s.readOn(ctx, forUpkeep, s.lock(lockFold),
		new(statement).with("delta", `delete from weir.count_delta returning *`).
			with("summed", `
				insert into weir.count as t select lane, `+tallySums+`, lane_name from delta group by lane, lane_name
				on conflict (lane) do update set `+forColumns(tallyColumns, "# = t.# + excluded.#")+`
				returning lane, `+isEmptySQL+` as empty`).
			then(`select (select count(*) from delta), array(select lane from summed where empty)`).into(&deltas, &emptied),
		query(`select pg_relation_size('weir.count') / 300`).into(&lanes), // roughly, as its pages are kept half empty
		new(statement).with("delta", `delete from weir.flow_delta returning *`).then(`
			insert into weir.flow as t select at, `+flowSums+`, queue from delta group by at, queue
			on conflict (at, queue) do update set `+forColumns(flowColumns, "# = t.# + excluded.#")),
		trimArrivals())
	s.lanes.Store(lanes)
	if err == nil && len(emptied) > 0 {
		err = s.readOn(ctx, forUpkeep, s.lock(lockFold), query(`delete from weir.count where lane = any ($1) and `+isEmptySQL, emptied))
	}
	return deltas, err
}

// Scrub deletes the rows that still name lanes without tasks.
func (s *Store) Scrub(ctx context.Context) (left string, err error) {
	if _, err := s.foldDeltas(ctx); err != nil {
		return "", err
	}
	err = s.readOn(ctx, forUpkeep, s.lock(lockFold), query(`delete from weir.count where `+isEmptySQL), query(`
		delete from weir.arrival_log where lane_name in (
			select lane_name from weir.arrival_log except select lane_name from weir.count except select lane_name from weir.count_delta)`))
	return "PostgreSQL keeps the bytes of deleted rows in its files until VACUUM FULL, and in its WAL and backups until those expire.", err
}

const isEmptySQL = `0 = all (array[` + tallyColumns + `])`

// LaneCounts counts the tasks of each lane that has any.
func (r *reader) LaneCounts(ctx context.Context, q store.LaneQuery) ([]store.LaneCount, error) {
	st := new(statement).with("counts", `
		select lane, -n as queued, 0 as scheduled, 0 as blocked, n as running, 0 as retrying,
			0 as succeeded, 0 as dead_lettered, 0 as cancelled, (select lane_name from weir.body where seq = r.seq)
		from (select lane, min(seq) as seq, count(*) as n from weir.running group by lane) as r`)
	if !q.OnlyRunning {
		st.add(`
			union all select lane, active, scheduled, blocked, 0, retrying, succeeded, dead_lettered, cancelled, lane_name
			from (select * from weir.count union all select * from weir.count_delta) as t`)
	}
	selected, groups := `lane_name`, ` group by lane, lane_name`
	if q.Summed {
		selected, groups = `null::bytea`, ` having count(*) > 0`
	}
	const states = "queued, scheduled, blocked, running, retrying, succeeded, dead_lettered, cancelled"
	st.then(`select ` + selected + `, ` + forColumns(states, "sum(#)::int8"))
	if q.DueBy.IsZero() {
		st.add(`, 0 from counts`)
	} else {
		st.add(`, coalesce(case when sum(scheduled + retrying) > 0 then (
			select due from weir.waiting where lane = c.lane and blocker = 0 and due <> 0 and due <= $1 order by due desc limit 1) end, 0)
			from counts c`, micros(q.DueBy))
	}
	if pattern := laneLike(q.Lane); q.OnlyBatches && q.Lane.Batch == "" {
		st.add(` where lane_name like $1`, append(pattern, '_'))
	} else if q.Lane != (task.Lane{}) {
		st.add(` where lane_name like $1`, pattern)
	}
	var lanes []store.LaneCount
	var name []byte
	var counts task.Counts
	var due int64
	dest := []any{&name}
	for state := range counts {
		dest = append(dest, &counts[state])
	}
	dest = append(dest, &due)
	err := r.run(ctx, st.add(groups).each(func(from row) error {
		err := from.Scan(dest...)
		if counts != (task.Counts{}) {
			lanes = append(lanes, store.LaneCount{Lane: unpackLane(name), Counts: counts, LastDue: fromMicros(due)})
		}
		return err
	}))
	return lanes, err
}

// Activity returns the sums for each period from since on, oldest first, preceded
// by those of the zero period.
func (r *reader) Activity(ctx context.Context, since time.Time) ([]store.ActivityBucket, error) {
	st := query(`
		select at, queue, `+flowSums+` from (
			select * from weir.flow where at = 0
			union all select * from weir.flow where at >= $1
			union all select * from weir.flow_delta where at = 0 or at >= $1) as f
		group by at, queue order by at, queue`, max(micros(since), 1))
	return selectAll(ctx, r, st, func(from row, b *store.ActivityBucket) error {
		var at int64
		err := from.Scan(&at, &b.Queue, &b.Arrived, &b.Succeeded, &b.Failed, &b.DeadLettered, &b.Cancelled, &b.Refused, &b.Shed)
		b.At = fromMicros(at)
		return err
	})
}
