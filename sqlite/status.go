package sqlite

import (
	"fmt"
	"slices"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// A table holds the status of the tasks in certain states.
type table uint8

// The tables, in the order that a task of unknown state is looked for.
const (
	inRunning table = iota
	inSucceeded
	inReady
	inWaiting
	inFailed
	tableCount
)

var tableOf = [...]table{
	task.Queued: inReady, task.Running: inRunning, task.Succeeded: inSucceeded,
	task.Scheduled: inWaiting, task.Blocked: inWaiting, task.Retrying: inWaiting,
	task.DeadLettered: inFailed, task.Cancelled: inFailed,
}

func rankOf(t *task.Task) int64 { return -int64(t.Priority) }

// A placement is a task on its way into a lane and a status.
type placement struct {
	task   *task.Task
	status *task.Status
	lane   int64
}

func (p placement) table() table   { return tableOf[p.status.State] }
func (p placement) result() []byte { return p.status.Result }

// onlyInSet reports whether the task is queued or running and needs no row in weir_extra.
func (p placement) onlyInSet() bool {
	s := p.status
	return (s.State == task.Queued || s.State == task.Running) && s.Attempts == 0 && s.Result == nil && s.RunState.IsZero()
}

// rowInserters write the row that a task has to itself.
var rowInserters = [tableCount]*inserter[placement]{
	inReady:   extraInserter,
	inRunning: extraInserter,
	inWaiting: newInserter(`INSERT OR FAIL INTO weir_waiting VALUES (?,?,?,?,?,?,?,?,?)`, func(c call, p placement) call {
		t, s := p.task, p.status
		return c.with(s.State, t.Seq, p.lane, t.Tier(s), rankOf(t), s.Due, s.Blocker, s.Attempts, store.Pack(&s.RunState))
	}, nil),
	inSucceeded: newInserter(`INSERT OR FAIL INTO weir_succeeded VALUES (?,?,?,?,?,?,?,?)`, func(c call, p placement) call {
		s := p.status
		return c.with(p.task.Seq, p.lane, s.Worker, s.StartedAt, s.EndedAt, s.Attempts, store.Pack(&s.RunState), s.Result)
	}, placement.result),
	inFailed: newInserter(`INSERT OR FAIL INTO weir_failed VALUES (?,?,?,?,?,?,?)`, func(c call, p placement) call {
		s := p.status
		return c.with(s.State, p.task.Seq, p.lane, s.EndedAt, s.Cause, s.Attempts, store.Pack(&s.RunState))
	}, nil),
}

var extraInserter = newInserter(`INSERT OR FAIL INTO weir_extra VALUES (?,?,?,?)`, func(c call, p placement) call {
	s := p.status
	return c.with(p.task.Seq, s.Attempts, store.Pack(&s.RunState), s.Result)
}, placement.result)

// byTable keeps the order within each table.
func byTable(all []placement) (tables [tableCount][]placement) {
	for _, p := range all {
		tables[p.table()] = append(tables[p.table()], p)
	}
	return tables
}

// place writes the statuses of tasks that have none.
func (x *txn) place(all []placement) {
	tables := byTable(all)
	x.enterReady(setsOf(tables[inReady], placement.run))
	runningInserter.insert(x, setsOf(tables[inRunning], placement.stamp))
	for where, placements := range tables {
		rowInserters[where].insert(x, slices.DeleteFunc(placements, placement.onlyInSet))
	}
}

// displace deletes the statuses of tasks, which must be as they were read.
func (x *txn) displace(all []placement) {
	tables := byTable(all)
	queued, running := setsOf(tables[inReady], placement.run), setsOf(tables[inRunning], placement.stamp)
	x.leaveReady(queued)
	x.leaveRunning(running)
	dropExtras(x, queued)
	dropExtras(x, running)
	for _, where := range [...]table{inWaiting, inSucceeded, inFailed} {
		for alike := range lists.Stretches(tables[where], adjacent) {
			if x.deleteRows(alike[0], alike[len(alike)-1].task.Seq) != len(alike) {
				x.fail(store.ErrConflict)
			}
		}
	}
}

func dropExtras[K run | stamp](x *txn, sets []keyedSet[K]) {
	all := noSeqs
	for _, s := range sets {
		all = all.join(span{s.lowest(), s.highest()})
	}
	if len(sets) > 1 && !x.query(`SELECT 1 FROM weir_extra WHERE seq BETWEEN ? AND ?`, all.low, all.high).exists() {
		return // as is usual
	}
	for _, s := range sets {
		x.exec(`DELETE FROM weir_extra WHERE seq BETWEEN ? AND ? AND ? >> (seq % {set_size}) & 1`, s.lowest(), s.highest(), int64(s.members))
	}
}

// adjacent reports whether deleteRows can check b along with a.
func adjacent(a, b placement) bool {
	return consecutive(a.task, b.task) && a.status.State == b.status.State && a.lane == b.lane
}

// deleteRows deletes the rows from p up to seq last that are like p. A changed lane would make the counts wrong.
func (x *txn) deleteRows(p placement, last int64) int {
	sql := [...]string{
		inWaiting:   `DELETE FROM weir_waiting WHERE state = ? AND seq BETWEEN ? AND ? AND lane = ?`,
		inFailed:    `DELETE FROM weir_failed WHERE state = ? AND seq BETWEEN ? AND ? AND lane = ?`,
		inSucceeded: `DELETE FROM weir_succeeded WHERE seq BETWEEN ?2 AND ?3 AND lane = ?4`,
	}
	return x.exec(sql[p.table()], p.status.State, p.task.Seq, last, p.lane)
}

// findStatus selects the state, attempts and run state of t, then what else the table keeps.
func (x *txn) findStatus(t *task.Task, lane int64, where table, detail store.Detail) call {
	one := setOf(t.Seq)
	switch where {
	case inRunning:
		return x.query(`SELECT {running}, attempts, trail, worker, started, round, flags, CASE WHEN ?5 THEN result END
			FROM weir_running r LEFT JOIN weir_extra e ON e.seq = ?1 WHERE r.seq = ?2 AND members & ?3 AND lane = ?4`,
			t.Seq, one.base, int64(one.members), lane, int(detail))
	case inReady:
		return x.query(`SELECT {queued}, attempts, trail FROM weir_ready r LEFT JOIN weir_extra e ON e.seq = ?1
			WHERE r.seq = ?2 AND members & ?3 AND lane = ?4 AND rank = ?5 AND tier IN ({tiers})`,
			t.Seq, one.base, int64(one.members), lane, rankOf(t))
	case inWaiting:
		return x.query(`SELECT state, attempts, trail, due, blocker FROM weir_waiting
			WHERE state IN ({scheduled}, {blocked}, {retrying}) AND seq = ?`, t.Seq)
	case inFailed:
		return x.query(`SELECT state, attempts, trail, ended, cause FROM weir_failed WHERE state IN ({dead-lettered}, {cancelled}) AND seq = ?`, t.Seq)
	default:
		return x.query(`SELECT {succeeded}, attempts, trail, worker, started, ended, CASE WHEN ? THEN result END
			FROM weir_succeeded WHERE seq = ?`, int(detail), t.Seq)
	}
}

// readStatus fills in t.Status. It looks in the likely table first.
func (x *txn) readStatus(t *task.Task, lane int64, likely table, detail store.Detail) {
	for i := range tableCount {
		for r := range x.findStatus(t, lane, (likely+i)%tableCount, detail).rows {
			x.decodeStatus(t, r)
			return
		}
	}
	x.fail(fmt.Errorf("the database is damaged: task %s has no state", t.ID()))
}

func (x *txn) decodeStatus(t *task.Task, r row) {
	t.State, t.Attempts = task.State(r.int(0)), int(r.int(1))
	x.fail(store.Unpack(r.raw(2), &t.RunState))
	switch tableOf[t.State] {
	case inRunning:
		t.Worker, t.StartedAt, t.Round, t.Flags = r.text(3), r.time(4), r.int(5), task.Flags(r.int(6))
		t.Result = r.blob(7)
	case inWaiting:
		t.Due, t.Blocker = r.time(3), r.int(4)
	case inFailed:
		t.EndedAt, t.Cause = r.time(3), r.text(4)
	case inSucceeded:
		t.Worker, t.StartedAt, t.EndedAt, t.Result = r.text(3), r.time(4), r.time(5), r.blob(6)
	default:
	}
}
