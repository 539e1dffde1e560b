package sqlite

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// claim chooses the tasks of all claims from weir_ready, and then takes them together.
func (x *txn) claim(claims []store.Claim, owner store.Owner) (claimed [][]*task.Task, heads [][]store.Head) {
	if len(claims) == 0 {
		return nil, nil
	}
	if !x.query(`SELECT 1 FROM weir_session WHERE name = ?`, owner.Worker).exists() {
		x.fail(store.ErrEvicted)
	}
	running := task.Status{State: task.Running, Worker: owner.Worker, Round: owner.Round, StartedAt: fromMicros(owner.At.UnixMicro())}
	merges := make([]merge, len(claims))
	claimed = make([][]*task.Task, len(claims))
	picks := make([]pick, 0, len(claims))
	tracks := 0
	for i := range claims {
		tracks += len(claims[i].Heads)
	}
	feeds, after := make([]feed, tracks), make([]store.Head, tracks)
	for i := range claims {
		merges[i].start(x, &claims[i], cut(&feeds, len(claims[i].Heads)))
		first := len(picks)
		picks = merges[i].appendPicks(picks)
		claimed[i] = make([]*task.Task, len(picks)-first)
		for j := range claimed[i] {
			p := &picks[first+j]
			// Each is allocated by itself, so that a slow task does not keep the others in memory.
			p.task = &task.Task{Seq: p.seq, Lane: p.track.Lane, Priority: int32(-p.rank), Status: running}
			claimed[i][j] = p.task
			x.count(p.lane, p.seq, task.Queued, task.Running)
		}
	}
	x.take(picks)
	heads = make([][]store.Head, len(claims))
	for i := range merges {
		heads[i] = cut(&after, len(claims[i].Heads))
		merges[i].readHeads(heads[i])
	}
	return claimed, heads
}

// cut takes n items from the front of rest.
func cut[T any](rest *[]T, n int) []T {
	front := (*rest)[:n:n]
	*rest = (*rest)[n:]
	return front
}

// take moves the picks to weir_running, and reads the rest of their tasks.
func (x *txn) take(picks []pick) {
	slices.SortFunc(picks, func(a, b pick) int { return cmp.Compare(a.seq, b.seq) })
	from, to := make([]keyedSet[run], 0, len(picks)), make([]keyedSet[stamp], 0, len(picks))
	for _, p := range picks {
		from = addMember(from, run{p.lane, p.track.Tier, p.rank}, p.seq)
		to = addMember(to, placement{p.task, &p.task.Status, p.lane}.stamp(), p.seq)
	}
	x.leaveReady(from)
	runningInserter.insert(x, to)
	for part := range lists.Stretches(picks, func(a, b pick) bool { return consecutive(a.task, b.task) }) {
		x.readClaimed(part)
	}
}

// readClaimed fills in tasks that have consecutive seqs.
func (x *txn) readClaimed(picks []pick) {
	first, last := picks[0].seq, picks[len(picks)-1].seq
	for r := range x.query(`SELECT nonce, name, max_retries, timeout_ns, enqueued, terms, payload, attempts, trail
		FROM weir_body LEFT JOIN weir_extra USING (seq) WHERE seq BETWEEN ? AND ? ORDER BY seq`, first, last).rows {
		t := picks[0].task
		x.decodeBody(t, r)
		t.Attempts = int(r.int(7))
		x.fail(store.Unpack(r.raw(8), &t.RunState))
		picks = picks[1:]
		if len(picks) == 0 {
			return // without a step to the next row, which may be on another page
		}
	}
	x.fail(fmt.Errorf("the database is damaged: one of the queued tasks %d to %d has no body", first, last))
}
