package sqlite

import (
	"slices"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

func (x *txn) claimAll(claims []store.Claim, owner store.Owner, tally *store.Tally) [][]*task.Task {
	if len(claims) == 0 {
		return nil
	}
	if _, joined := x.query(`SELECT 1 FROM weir_worker WHERE name = ?`, owner.Worker).first(); !joined {
		x.fail(store.ErrEvicted)
	}
	owner.At = fromMicros(owner.At.UnixMicro())
	claimed := make([][]*task.Task, len(claims))
	for i := range claims {
		claimed[i] = x.claim(&claims[i], owner, tally)
	}
	return claimed
}

// claim chooses from the narrow table, then takes what it chose a run at a time.
func (x *txn) claim(c *store.Claim, owner store.Owner, tally *store.Tally) []*task.Task {
	m := newMerge(x, c, tally)
	picks := m.pick()
	slab := make([]task.Task, len(picks))
	tasks := make([]*task.Task, len(picks))
	for _, part := range m.taken {
		for r := range x.query(`SELECT `+bodyColumns+`, payload, r.seq, attempts, trail
			FROM weir_ready r CROSS JOIN weir_task t ON t.seq = r.seq WHERE `+inRun).within(part.run, part.span).rows {
			seq := r.int(7)
			i, _ := slices.BinarySearchFunc(picks, position{part.rank, seq}, m.compare)
			t := &slab[i]
			x.decodeBody(t, r)
			t.Seq, t.Lane, t.Priority = seq, *part.names, int32(-part.rank)
			t.State, t.Attempts = task.Running, int(r.int(8))
			t.Worker, t.Round, t.StartedAt = owner.Worker, owner.Round, owner.At
			x.fail(store.Unpack(r.raw(9), &t.Trail))
			tasks[i] = t
		}
		x.query(`INSERT OR FAIL INTO weir_running SELECT seq, lane, ?, ?, 0, ?, attempts, trail, NULL FROM weir_ready r WHERE `+inRun,
			owner.Worker, owner.Round, owner.At).within(part.run, part.span).exec()
		n := int64(x.query(`DELETE FROM weir_ready AS r WHERE `+inRun).within(part.run, part.span).exec())
		counts := tally.Of(part.names)
		counts[task.Queued] -= n
		counts[task.Running] += n
	}
	return tasks
}
