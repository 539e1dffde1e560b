package sqlite

import (
	"time"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

func (x *txn) promote(by time.Time) (n int) {
	if by.IsZero() {
		return 0
	}
	var lastDue, lastSeq int64
	var sets []keyedSet[run]
	for r := range x.query(`SELECT due, seq, state, lane, tier, rank FROM weir_waiting INDEXED BY weir_waiting_due
		WHERE state <> {blocked} AND due <= ? ORDER BY due, seq LIMIT ?`, by, store.PromoteLimit).rows {
		lastDue, lastSeq = r.int(0), r.int(1)
		x.count(r.int(3), lastSeq, task.State(r.int(2)), task.Queued)
		sets = addMember(sets, run{r.int(3), task.Tier(r.int(4)), r.int(5)}, lastSeq)
		n++
	}
	if n > 0 {
		x.enterReady(sets)
		x.exec(`INSERT OR FAIL INTO weir_extra SELECT seq, attempts, trail, NULL FROM weir_waiting INDEXED BY weir_waiting_due
			WHERE state <> {blocked} AND (due, seq) <= (?, ?) AND (attempts <> 0 OR trail IS NOT NULL)`, lastDue, lastSeq)
		x.exec(`DELETE FROM weir_waiting INDEXED BY weir_waiting_due WHERE state <> {blocked} AND (due, seq) <= (?, ?)`, lastDue, lastSeq)
	}
	return n
}

// wakeBlocked sets a recheck for each task whose blocker the changes end, and reports whether there was one.
func (x *txn) wakeBlocked(changes []task.Change) (woke bool) {
	if len(changes) == 0 || !x.query(`SELECT 1 FROM weir_waiting WHERE state = {blocked}`).exists() {
		return false
	}
	var ended []int64
	for i := range changes {
		if c := &changes[i]; c.To.State.Finished() && c.To.State != c.Task.State {
			ended = append(ended, c.Task.Seq)
		}
	}
	for seqs := range lists.Stretches(ended, func(a, b int64) bool { return b == a+1 }) {
		set := x.exec(`INSERT OR REPLACE INTO weir_alarm SELECT ?, seq FROM weir_waiting INDEXED BY weir_waiting_blocker
			WHERE state = {blocked} AND blocker BETWEEN ? AND ?`, store.AtOnce, seqs[0], seqs[len(seqs)-1])
		woke = woke || set > 0
	}
	return woke
}

var recheckInserter = newInserter(`INSERT OR IGNORE INTO weir_alarm VALUES (?,?)`, func(c call, r store.RecheckPut) call {
	return c.with(r.At, r.Task.Seq)
}, nil)

func (x *txn) dropRechecks(rechecks []store.Recheck) {
	for _, r := range rechecks {
		x.exec(`DELETE FROM weir_alarm WHERE at = ? AND seq = ?`, r.At, r.Seq)
	}
}

func (x *txn) rechecks(by time.Time, limit int) []store.Recheck {
	return collect(x.query(`SELECT at, seq FROM weir_alarm WHERE at <= ? ORDER BY at, seq LIMIT ?`, by, limit), func(r row) store.Recheck {
		return store.Recheck{At: r.time(0), Seq: r.int(1)}
	})
}

// The table calls a successor "child", and a predecessor "parent".
var edgeInserter = newInserter(`INSERT OR IGNORE INTO weir_edge VALUES (?,?)`, func(c call, e store.Edge) call {
	return c.with(e.Successor, e.Predecessor)
}, nil)

func (x *txn) edges(q store.EdgeQuery) []store.Edge {
	sql := `SELECT child, parent FROM weir_edge WHERE child = ? AND parent > ? ORDER BY parent LIMIT ?`
	if q.Successors {
		sql = `SELECT child, parent FROM weir_edge WHERE parent = ? AND child > ? ORDER BY child LIMIT ?`
	}
	var edges []store.Edge
	for _, from := range q.From {
		edges = append(edges, collect(x.query(sql, from.Seq, from.After, q.Limit), func(r row) store.Edge {
			return store.Edge{Successor: r.int(0), Predecessor: r.int(1)}
		})...)
	}
	return edges
}
