package postgres

import (
	"slices"
	"strings"
	"time"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// insert adds one statement for the new tasks and all that may refer to them.
func (wb *writeBuilder) insert() {
	w := wb.w
	if len(w.Insert)+len(w.History)+len(w.Keys) == 0 {
		return
	}
	st := new(statement).withOnePlan()
	seqs := `unnest(seqs)`
	if wb.addsOneFreshTask() {
		seqs = `seqs[1]`
		wb.insertOne(st)
	} else {
		wb.insertTasks(st)
	}
	wb.insertSearchTerms(st)
	wb.insertHistory(st)
	wb.putRechecks(st, true)
	wb.count(st)
	wb.finishInsert(st, seqs)
}

// addsOneFreshTask reports whether all that the Write counts is one new task, queued for its first attempt.
func (wb *writeBuilder) addsOneFreshTask() bool {
	w := wb.w
	if len(w.Insert) != 1 || len(w.Activity) != 1 || len(w.Changes)+len(w.Delete) > 0 {
		return false
	}
	t := w.Insert[0]
	return t.State == task.Queued && t.Attempts == 0 && t.RunState.IsZero() && w.Activity[0].ActivityCounts == store.ActivityCounts{Arrived: 1}
}

// insertOne does the work of insertTasks and count for what a lone enqueue writes. With a third
// of the parameters it costs far less, which matters most where no commit is shared: in users' transactions.
func (wb *writeBuilder) insertOne(st *statement) {
	t, activity := wb.w.Insert[0], wb.w.Activity[0]
	wb.counted = true
	st.with("added", `insert into weir.body values (nextval('weir.task_seq'), $1, $2, $3, $4, $5, $6, $7, `,
		t.Nonce, wb.counts.ID(&t.Lane), micros(t.EnqueuedAt), int64(t.Timeout), int64(t.MaxRetries), int64(t.Priority), packLane(t.Lane)).
		add(`nullif($1, ''), $2, coalesce($3, '')) returning seq, lane, -priority::int8 as rank, lane_name`,
			[]byte(t.Name), store.Pack(&t.Extras), t.Payload).
		with("queued", `insert into weir.ready select lane, 0, rank, seq, 0 from added`).
		with("arrived", `insert into weir.arrival_log (tier, rank, seq, tasks, lane_name) select 0, rank, seq, 1, lane_name from added`).
		with("counts", `insert into weir.count_delta select lane, 1, 0, 0, 0, 0, 0, 0, lane_name from added`).
		with("activity", `insert into weir.flow_delta values ($1, 1, 0, 0, 0, 0, 0, 0, $2)`, micros(activity.At), activity.Queue).
		with("fresh", `select array[seq] as seqs from added`)
}

// finishInsert ends st with the keys and a select of seqs, which is SQL. It adds st with a limit on how long it waits for the keys.
func (wb *writeBuilder) finishInsert(st *statement, seqs string) {
	held := wb.putKeys(st)
	if wb.userTx {
		st.then(`select ` + seqs + `, ` + userTxColumns + ` from fresh`)
		collect(st, &wb.seqs, func(from row, seq *int64) error { return from.Scan(seq, &wb.xid, new([]byte)) })
	} else {
		collect(st.then(`select `+seqs+` from fresh`), &wb.seqs, oneColumn)
	}
	if held != "" {
		st.add(` where case when `+held+` = $1 then true else weir.conflict() end`, int64(len(wb.w.Keys)))
	}
	if held == "" || wb.userTx {
		wb.add(st)
		return
	}
	var during, after time.Duration
	if !wb.waitForKeys {
		during = keyLockTimeout
	}
	if wb.hasTasks {
		after = taskLockTimeout
	}
	wb.add(setLocal("lock_timeout", during), st, setLocal("lock_timeout", after))
}

func (wb *writeBuilder) insertTasks(st *statement) {
	tasks := wb.w.Insert
	st.with("fresh", `select array(select nextval('weir.task_seq') from generate_series(1, $1)) as seqs`, int64(len(tasks)))
	if len(tasks) == 0 {
		return
	}
	placements := make([]placement, len(tasks))
	for i, t := range tasks {
		placements[i] = wb.placement(int64(-1-i), t, &t.Lane, &t.Status)
	}
	const names = "ref, nonce, enqueued, payload; lane, priority, lane_name; timeout, max_retries, name, extras"
	var lane task.Lane
	var laneName []byte
	st.with("added", `insert into weir.body
		select `+freshSQL+`, nonce, lane, enqueued, timeout, max_retries, priority, lane_name,
			nullif(name, ''), extras, coalesce(payload, '') from (`).
		unnest(names, rowsOf(placements, func(r *rowSet, p placement) {
			t := p.task
			if laneName == nil || t.Lane != lane {
				lane, laneName = t.Lane, packLane(t.Lane)
			}
			r.ints(p.ref, t.Nonce, micros(t.EnqueuedAt)).bytes(t.Payload).ints(p.laneID, int64(t.Priority)).bytes(laneName).
				ints(int64(t.Timeout), int64(t.MaxRetries)).bytes([]byte(t.Name)).bytes(store.Pack(&t.Extras))
		})).add(`) as t`)
	place(st, placements, freshSQL, "")
}

func (wb *writeBuilder) insertHistory(st *statement) {
	var rows rowSet
	for _, h := range wb.w.History {
		for i := range h.Entries {
			addHistoryRow(&rows, wb.ref(h.Task), i+1, &h.Entries[i])
		}
	}
	insertHistory(st, &rows, refSQL, "")
}

// putKeys returns SQL for how many of the keys were as expected, or "" if there are none.
func (wb *writeBuilder) putKeys(st *statement) string {
	if len(wb.w.Keys) == 0 {
		return ""
	}
	// In one order, so that two writers cannot deadlock.
	keys := slices.SortedFunc(slices.Values(wb.w.Keys), func(a, b store.KeyPut) int { return strings.Compare(a.Name, b.Name) })
	st.with("put", `select `+refSQL+` as seq, * from (`).
		unnest("ref, nonce, digest, expires, name, holder, replaces", rowsOf(keys, func(r *rowSet, k store.KeyPut) {
			r.ints(wb.ref(k.Task), k.Task.Nonce, k.Digest, micros(k.Expires)).bytes([]byte(k.Name)).text(k.Task.Name).ints(k.Replaces)
		})).add(`) as k`)
	st.with("taken", `
		insert into weir.key select seq, nonce, digest, expires, name, holder from put where replaces = 0
		on conflict do nothing returning 1`)
	if !slices.ContainsFunc(keys, func(k store.KeyPut) bool { return k.Replaces != 0 }) {
		return `(select count(*) from taken)`
	}
	st.onePlan = false
	st.with("replaced", `
		update weir.key k set seq = p.seq, nonce = p.nonce, digest = p.digest, expires = p.expires, holder = p.holder
		from put p where p.replaces <> 0 and k.nonce = p.replaces
			and k.ctid = (select ctid from weir.key where name = p.name)
		returning 1`)
	return `(select count(*) from taken) + (select count(*) from replaced)`
}
