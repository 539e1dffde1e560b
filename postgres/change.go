package postgres

import (
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// afterCheck holds rows back until check has passed.
const afterCheck = ` where (select ok from checked)`

// check has st remove the tasks' statuses, and fail unless each is as it was read.
func (wb *writeBuilder) check(st *statement, tasks []*task.Task) {
	removed := remove(st, lists.Map(tasks, func(t *task.Task) placement { return wb.placement(t.Seq, t, &t.Lane, &t.Status) }))
	st.with("checked", `select case when `+removed+` = $1 then true else weir.conflict() end as ok`, int64(len(tasks)))
}

func (wb *writeBuilder) change() {
	changes := wb.w.Changes
	if len(changes) == 0 {
		return
	}
	var history rowSet
	var ended, succeeded []int64
	var adopted []*task.Change
	blocked, chained := false, false
	tasks, placements := make([]*task.Task, len(changes)), make([]placement, len(changes))
	for i := range changes {
		c := &changes[i]
		lane := &c.Task.Lane
		if c.Lane != nil {
			lane, adopted = c.Lane, append(adopted, c)
		}
		tasks[i], placements[i] = c.Task, wb.placement(c.Task.Seq, c.Body(), lane, &c.To)
		if c.Entry != nil {
			addHistoryRow(&history, c.Task.Seq, c.To.RunState.Entries, c.Entry)
		}
		if c.To.State.Finished() && c.To.State != c.Task.State {
			ended = append(ended, c.Task.Seq)
		}
		if c.To.State == task.Succeeded && c.Task.State == task.Running {
			succeeded, chained = append(succeeded, c.Task.Seq), chained || c.Task.IsChained()
		}
		blocked = blocked || c.Task.State == task.Blocked || c.To.State == task.Blocked
	}
	st := new(statement)
	wb.check(st, tasks)
	place(st, placements, "ref", afterCheck)
	insertHistory(st, &history, "ref", afterCheck)
	wb.adopt(st, adopted)
	wb.count(st)
	switch {
	case ended == nil:
		wb.add(st.then(`select ok from checked`))
	case chained: // a task in a chain is likely to have a successor
		wb.add(st.then(`select ok from checked`), wb.releaseBlocked(ended, succeeded))
	case blocked: // only a later statement sees who is blocked now
		wb.add(st.then(`select ok from checked`), wb.recheckBlocked(new(statement), ended))
	default:
		wb.add(wb.recheckBlocked(st, ended).add(afterCheck))
	}
	wb.edit()
}

// edit has statements of its own, because one statement cannot update a row twice, and adopt may have.
func (wb *writeBuilder) edit() {
	for i := range wb.w.Changes {
		if t := wb.w.Changes[i].Edited; t != nil {
			wb.add(query(`update weir.body set priority = $1, extras = $2, payload = coalesce($3, '')
				where ctid = (select ctid from weir.body where seq = $4)`, int64(t.Priority), store.Pack(&t.Extras), t.Payload, t.Seq))
		}
	}
}

func (wb *writeBuilder) adopt(st *statement, changes []*task.Change) {
	if changes == nil {
		return
	}
	st.with("adopted", `update weir.body t set lane = a.lane, lane_name = a.lane_name from (`).
		unnest("seq, lane, lane_name", rowsOf(changes, func(r *rowSet, c *task.Change) {
			r.ints(c.Task.Seq, wb.counts.ID(c.Lane)).bytes(packLane(*c.Lane))
		})).
		add(`) as a` + afterCheck + ` and t.ctid = (select ctid from weir.body where seq = a.seq)`)
}

func (wb *writeBuilder) delete() {
	if tasks := wb.w.Delete; len(tasks) > 0 {
		st := new(statement)
		wb.check(st, tasks)
		seqs := task.Seqs(tasks)
		// A task that is locked here is getting a successor or a signal from an open transaction.
		wb.add(st.with("bodies", `delete from weir.body where ctid = any (array(
				select (select ctid from weir.body where seq = u.seq for update skip locked) from unnest($1) as u (seq)))
				returning 1`, seqs).
			with("history", `delete from weir.history where seq = any ($1)`, seqs).
			with("logs", `insert into weir.log_orphan
				select l.seq from unnest($1) as t (seq), lateral (select seq from weir.log where seq = t.seq order by turn, number limit 1) as l
				on conflict do nothing`, seqs).
			with("edges", `delete from weir.edge where ctid = any (array(
				select e.ctid from unnest($1) as c (seq), lateral (
					select ctid from weir.edge where (child, parent) > (c.seq, 0) and child <= c.seq order by child, parent) as e))`, seqs).
			then(`select case when (select count(*) from bodies) = $1 then ok else weir.conflict() end from checked`, int64(len(seqs))))
		// Only a later statement sees a signal that was committed just before the lock was taken.
		wb.add(query(`delete from weir.value where ctid = any (array(
			select v.ctid from unnest($1) as t (seq), lateral (select ctid from weir.value where seq = t.seq offset 0) as v))`, seqs))
	}
	if drops := wb.w.DropKeys; len(drops) > 0 {
		wb.add(query(`delete from weir.key where ctid = any (array(
			select (select ctid from weir.key where name = d.name and nonce = d.nonce for update skip locked) from (`).
			unnest("name, nonce", rowsOf(drops, func(r *rowSet, k store.KeyDrop) { r.bytes([]byte(k.Name)).ints(k.Nonce) })).add(`) as d))`))
	}
}

func (wb *writeBuilder) promote() {
	if wb.w.Promote.IsZero() {
		return
	}
	st := new(statement).with("due", `
		delete from weir.waiting where ctid = any (array(
			select ctid from weir.waiting where state <> {blocked} and due <= $1 order by due, seq limit $2 for update skip locked))
		returning *`, micros(wb.w.Promote), int64(store.PromoteLimit))
	wb.add(queueDue(st).then(`select count(*) from due`).into(&wb.written.Promoted))
}

// queueDue has st queue the rows that it has taken out of waiting, which it calls due.
func queueDue(st *statement) *statement {
	return st.with("queued", `insert into weir.ready select lane, tier, rank, seq, attempts, trail from due`).
		with("track", `
			select *, (select lane_name from weir.body where seq = t.seq) from (
				select lane, tier, min(rank) as rank, min(seq) as seq, count(*) as n,
					count(*) filter (where state = {scheduled}) as scheduled, count(*) filter (where state = {blocked}) as blocked
				from due group by lane, tier) as t`).
		with("arrived", `insert into weir.arrival_log (tier, rank, seq, tasks, lane_name) select tier, rank, seq, n, lane_name from track`).
		with("counts", `insert into weir.count_delta select lane, n, -scheduled, -blocked, scheduled + blocked - n, 0, 0, 0, lane_name from track`)
}

func (wb *writeBuilder) sweep() {
	if wb.w.Sweep.Logs {
		wb.sweepLogs()
	}
	if before := wb.w.Sweep.KeysBefore; !before.IsZero() {
		wb.add(new(statement).with("swept", `
			delete from weir.key where ctid = any (array(
				select ctid from weir.key where expires <> 0 and expires < $1 order by expires limit $2 for update skip locked))
			returning 1`, micros(before), int64(store.SweepLimit)).
			then(`select count(*) from swept`).into(&wb.written.Swept))
	}
	if before := wb.w.Sweep.ActivityBefore; !before.IsZero() {
		wb.add(wb.store.lock(lockFold), new(statement).
			with("recent", `delete from weir.flow_delta where at <> 0 and at < $1`, micros(before)).
			then(`delete from weir.flow where at <> 0 and at < $1`, micros(before)))
	}
}
