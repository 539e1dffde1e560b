package sqlite

import (
	"time"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

var bodyInserter = newInserter(`INSERT OR FAIL INTO weir_body VALUES (?,?,?,?,?,?,?,?,?,?)`, func(c call, p placement) call {
	t := p.task
	return c.with(t.Seq, p.lane, int64(t.Priority), t.Nonce, optionalText(t.Name),
		t.MaxRetries, int64(t.Timeout), t.EnqueuedAt, store.Pack(&t.Extras), t.Payload)
}, func(p placement) []byte { return p.task.Payload })

func (x *txn) insertTasks(tasks []*task.Task) {
	if len(tasks) == 0 {
		return
	}
	seq := x.query(`SELECT max(deleted_seq, coalesce((SELECT max(seq) FROM weir_body), 0)) FROM weir_meta`).first()
	placed := make([]placement, len(tasks))
	for i, t := range tasks {
		t.Seq = seq + 1 + int64(i)
		placed[i] = placement{t, &t.Status, x.openLane(&t.Lane)}
		x.count(placed[i].lane, t.Seq, outside, t.State)
	}
	bodyInserter.insert(x, placed)
	searchInserter.insert(x, searchEntries(tasks))
	x.place(placed)
}

func (x *txn) deleteTasks(tasks []*task.Task) {
	was := make([]placement, len(tasks))
	for i, t := range tasks {
		was[i] = placement{t, &t.Status, x.laneID(&t.Lane)}
		x.count(was[i].lane, t.Seq, t.State, outside)
	}
	x.displace(was)
	x.deleteSearchEntries(tasks)
	for part := range lists.Stretches(tasks, consecutive) {
		first, last := part[0].Seq, part[len(part)-1].Seq
		x.exec(`DELETE FROM weir_body WHERE seq BETWEEN ? AND ?`, first, last)
		x.exec(`DELETE FROM weir_history WHERE seq BETWEEN ? AND ?`, first, last)
		x.exec(`DELETE FROM weir_value WHERE seq BETWEEN ? AND ?`, first, last)
		x.orphanLogs(first, last)
		x.exec(`DELETE FROM weir_edge WHERE child BETWEEN ? AND ?`, first, last)
		x.exec(`UPDATE weir_meta SET deleted_seq = ?1 WHERE deleted_seq < ?1`, last)
	}
}

func consecutive(a, b *task.Task) bool { return b.Seq == a.Seq+1 }

func (x *txn) decodeBody(t *task.Task, r row) {
	t.Nonce, t.Name, t.MaxRetries = r.int(0), r.text(1), int(r.int(2))
	t.Timeout, t.EnqueuedAt = time.Duration(r.int(3)), r.time(4)
	x.fail(store.Unpack(r.raw(5), &t.Extras))
	t.Payload = r.blob(6)
}

func (x *txn) tasks(seqs []int64, detail store.Detail) []*task.Task {
	slab := make([]task.Task, len(seqs))
	tasks := make([]*task.Task, 0, len(seqs))
	var likely table // neighbours tend to be in the same state
	for i, seq := range seqs {
		t := &slab[i]
		for r := range x.query(`SELECT nonce, name, max_retries, timeout_ns, enqueued, terms, CASE WHEN ? THEN payload END, lane, priority
			FROM weir_body WHERE seq = ?`, int(detail), seq).rows {
			x.decodeBody(t, r)
			lane := r.int(7)
			t.Seq, t.Lane, t.Priority = seq, x.lane(lane), int32(r.int(8))
			x.readStatus(t, lane, likely, detail)
			tasks, likely = append(tasks, t), tableOf[t.State]
		}
	}
	return tasks
}

func (x *txn) causes(limit int) []store.CauseCount {
	return collect(x.query(`SELECT cause, count(*), max(seq) FROM weir_failed INDEXED BY weir_failed_cause
		WHERE state = {dead-lettered} GROUP BY cause ORDER BY 2 DESC, cause LIMIT ?`, limit), func(r row) store.CauseCount {
		return store.CauseCount{Cause: r.text(0), Count: r.int(1), Newest: r.int(2)}
	})
}

// size is the bytes of a task's payload, result and history. SQLite finds a blob's length without reading it.
func (x *txn) size(seq int64) int64 {
	return x.query(`SELECT coalesce(length(payload), 0)
		+ coalesce((SELECT length(result) FROM weir_succeeded WHERE seq = ?1), (SELECT length(result) FROM weir_extra WHERE seq = ?1), 0)
		+ (SELECT coalesce(sum(length(entry)), 0) FROM weir_history WHERE seq = ?1)
		FROM weir_body WHERE seq = ?1`, seq).first()
}

func (x *txn) addHistory(w *store.Write) {
	add := func(t *task.Task, line int, e *task.Entry) {
		x.exec(`INSERT OR REPLACE INTO weir_history VALUES (?, ?, ?)`, t.Seq, line, store.PackEntry(e))
	}
	for _, h := range w.History {
		for i := range h.Entries {
			add(h.Task, i+1, &h.Entries[i])
		}
	}
	for i := range w.Changes {
		if c := &w.Changes[i]; c.Entry != nil {
			add(c.Task, c.To.RunState.Entries, c.Entry)
		}
	}
}

func (x *txn) history(seqs []int64) map[int64][]task.Entry {
	history := map[int64][]task.Entry{}
	for _, seq := range seqs {
		var entries []task.Entry
		for r := range x.query(`SELECT entry FROM weir_history WHERE seq = ? ORDER BY line`, seq).rows {
			e, err := store.UnpackEntry(r.raw(0))
			x.fail(err)
			entries = append(entries, e)
		}
		if entries != nil {
			history[seq] = entries
		}
	}
	return history
}
