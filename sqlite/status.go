package sqlite

import (
	"fmt"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// A home is the table that holds the status of tasks in certain states.
type home uint8

// The homes, in the order that a task of unknown state is looked for.
const (
	inRunning home = iota
	inSucceeded
	inReady
	inWaiting
	inFailed
	homeCount
)

var homeOf = [...]home{
	task.Queued: inReady, task.Running: inRunning, task.Succeeded: inSucceeded,
	task.Scheduled: inWaiting, task.Blocked: inWaiting, task.Retrying: inWaiting,
	task.DeadLettered: inFailed, task.Cancelled: inFailed,
}

// everyTier lets a queued task be found by its seq, at one probe a tier.
const everyTier = `tier IN (0, 1, 2, 3, 4, 5, 6, 7, 8)`

func rankOf(t *task.Task) int64 { return -int64(t.Priority) }

// A placement is a task on its way into a lane and a status.
type placement struct {
	task   *task.Task
	status *task.Status
	lane   int64
}

func (p placement) result() []byte { return p.status.Result }

var statusInserters = [homeCount]*inserter[placement]{
	inReady: newInserter(`INSERT OR FAIL INTO weir_ready VALUES (?,?,?,?,?,?)`, func(c call, p placement) call {
		t, s := p.task, p.status
		return c.with(p.lane, t.Tier(s), rankOf(t), t.Seq, s.Attempts, store.Pack(&s.Trail))
	}, nil),
	inWaiting: newInserter(`INSERT OR FAIL INTO weir_waiting VALUES (?,?,?,?,?,?,?,?,?)`, func(c call, p placement) call {
		t, s := p.task, p.status
		return c.with(s.State, t.Seq, p.lane, t.Tier(s), rankOf(t), s.Due, s.Blocker, s.Attempts, store.Pack(&s.Trail))
	}, nil),
	inRunning: newInserter(`INSERT OR FAIL INTO weir_running VALUES (?,?,?,?,?,?,?,?,?)`, func(c call, p placement) call {
		s := p.status
		return c.with(p.task.Seq, p.lane, s.Worker, s.Round, s.Flags, s.StartedAt, s.Attempts, store.Pack(&s.Trail), s.Result)
	}, placement.result),
	inSucceeded: newInserter(`INSERT OR FAIL INTO weir_succeeded VALUES (?,?,?,?,?,?,?,?)`, func(c call, p placement) call {
		s := p.status
		return c.with(p.task.Seq, p.lane, s.Worker, s.StartedAt, s.EndedAt, s.Attempts, store.Pack(&s.Trail), s.Result)
	}, placement.result),
	inFailed: newInserter(`INSERT OR FAIL INTO weir_failed VALUES (?,?,?,?,?,?,?)`, func(c call, p placement) call {
		s := p.status
		return c.with(s.State, p.task.Seq, p.lane, s.EndedAt, s.Cause, s.Attempts, store.Pack(&s.Trail))
	}, nil),
}

// place writes the status rows of tasks that have none.
func (x *txn) place(all []placement) {
	sameHome := func(a, b placement) bool { return homeOf[a.status.State] == homeOf[b.status.State] }
	for alike := range stretches(all, sameHome) {
		statusInserters[homeOf[alike[0].status.State]].insert(x, alike)
	}
}

// displace deletes the status rows of tasks, which must be as they were read.
func (x *txn) displace(tasks []*task.Task, tally *store.Tally) {
	for alike := range stretches(tasks, adjacent) {
		t, last := alike[0], alike[len(alike)-1]
		if x.deleteStatuses(t, last.Seq, tally.ID(&t.Lane)) != len(alike) {
			x.fail(store.ErrConflict)
		}
	}
}

// adjacent reports whether deleteStatuses can check b along with a.
func adjacent(a, b *task.Task) bool {
	return b.Seq == a.Seq+1 && a.State == b.State && a.Lane == b.Lane && a.Priority == b.Priority &&
		a.Worker == b.Worker && a.Round == b.Round && a.Flags == b.Flags
}

// deleteStatuses deletes those from t up to seq last that are like t. The lane
// is among the conditions because the counts would go wrong if it had changed.
func (x *txn) deleteStatuses(t *task.Task, last, lane int64) int {
	const span = ` WHERE seq BETWEEN ? AND ? AND lane = ?`
	switch homeOf[t.State] {
	case inRunning:
		return x.exec(`DELETE FROM weir_running`+span+` AND worker = ? AND round = ? AND flags = ?`,
			t.Seq, last, lane, t.Worker, t.Round, t.Flags)
	case inReady:
		return x.exec(`DELETE FROM weir_ready`+span+` AND rank = ? AND `+everyTier, t.Seq, last, lane, rankOf(t))
	case inWaiting:
		return x.exec(`DELETE FROM weir_waiting`+span+` AND state = ?`, t.Seq, last, lane, t.State)
	case inFailed:
		return x.exec(`DELETE FROM weir_failed`+span+` AND state = ?`, t.Seq, last, lane, t.State)
	default:
		return x.exec(`DELETE FROM weir_succeeded`+span, t.Seq, last, lane)
	}
}

// findStatus selects the state, attempts and trail of t, then what else the home keeps.
func (x *txn) findStatus(t *task.Task, lane int64, h home, detail store.Detail) call {
	switch h {
	case inRunning:
		return x.query(`SELECT 3, attempts, trail, worker, started, round, flags, CASE WHEN ? THEN result END
			FROM weir_running WHERE seq = ?`, int(detail), t.Seq)
	case inReady:
		return x.query(`SELECT 0, attempts, trail FROM weir_ready WHERE lane = ? AND rank = ? AND seq = ? AND `+everyTier,
			lane, rankOf(t), t.Seq)
	case inWaiting:
		return x.query(`SELECT state, attempts, trail, due, blocker FROM weir_waiting WHERE state IN (1, 2, 4) AND seq = ?`, t.Seq)
	case inFailed:
		return x.query(`SELECT state, attempts, trail, ended, cause FROM weir_failed WHERE state IN (6, 7) AND seq = ?`, t.Seq)
	default:
		return x.query(`SELECT 5, attempts, trail, worker, started, ended, CASE WHEN ? THEN result END
			FROM weir_succeeded WHERE seq = ?`, int(detail), t.Seq)
	}
}

// readStatus fills in t.Status. It looks in the likely home first.
func (x *txn) readStatus(t *task.Task, lane int64, likely home, detail store.Detail) {
	for i := range homeCount {
		for r := range x.findStatus(t, lane, (likely+i)%homeCount, detail).rows {
			x.decodeStatus(t, r)
			return
		}
	}
	x.fail(fmt.Errorf("the database is damaged: task %s has no state", t.ID()))
}

func (x *txn) decodeStatus(t *task.Task, r row) {
	t.State, t.Attempts = task.State(r.int(0)), int(r.int(1))
	x.fail(store.Unpack(r.raw(2), &t.Trail))
	switch homeOf[t.State] {
	case inRunning:
		t.Worker, t.StartedAt, t.Round, t.Flags = r.text(3), r.time(4), r.int(5), task.Flags(r.int(6))
		t.Result = x.keep(r.raw(7))
	case inWaiting:
		t.Due, t.Blocker = r.time(3), r.int(4)
	case inFailed:
		t.EndedAt, t.Cause = r.time(3), r.text(4)
	case inSucceeded:
		t.Worker, t.StartedAt, t.EndedAt, t.Result = r.text(3), r.time(4), r.time(5), x.keep(r.raw(6))
	default:
	}
}
