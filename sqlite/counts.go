package sqlite

import (
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// A span is the seqs from low to high, both included.
type span struct{ low, high int64 }

var (
	allSeqs = span{1, math.MaxInt64}
	noSeqs  = span{math.MaxInt64, 0}
)

func (s span) has(seq int64) bool  { return s.low <= seq && seq <= s.high }
func (s span) join(t span) span    { return span{min(s.low, t.low), max(s.high, t.high)} }
func (s span) overlap(t span) span { return span{max(s.low, t.low), min(s.high, t.high)} }

// outside stands for the state of a task that is not in the lane.
const outside = task.State(len(task.Counts{}))

// A move is some tasks of one lane that go from one state to another.
type move struct {
	lane     int64
	from, to task.State
	tasks    int64
	seqs     span // stored only if they come from outside
}

// count notes a task's move for the journal.
func (x *txn) count(lane, seq int64, from, to task.State) {
	if from == to {
		return
	}
	if n := len(x.pending.moves); n > 0 {
		last := &x.pending.moves[n-1]
		if last.lane == lane && last.from == from && last.to == to {
			last.tasks++
			last.seqs = last.seqs.join(span{seq, seq})
			return
		}
	}
	x.pending.moves = append(x.pending.moves, move{lane, from, to, 1, span{seq, seq}})
}

func encodeMoves(moves []move) (e encoder) {
	for _, m := range moves {
		e.ints(m.lane, int64(m.from), int64(m.to), m.tasks)
		if m.from == outside {
			e.ints(m.seqs.low, m.seqs.high-m.seqs.low)
		}
	}
	return e
}

// A laneCount is a row of weir_count, or what is to be added to one.
type laneCount struct {
	lane   int64
	seqs   span
	counts task.Counts
}

// unfoldedCounts adds up, by lane, the moves that weir_count does not include.
func (x *txn) unfoldedCounts() map[int64]*laneCount {
	sums := map[int64]*laneCount{}
	for d := range x.query(`SELECT moves FROM weir_journal WHERE id > ?`, x.meta().folded).entries() {
		lane, from, to, tasks := d.int(), task.State(d.upTo(int(outside))), task.State(d.upTo(int(outside))), d.int()
		sum := sums[lane]
		if sum == nil {
			sum = &laneCount{lane: lane, seqs: noSeqs}
			sums[lane] = sum
		}
		if from == outside {
			low := d.int()
			sum.seqs = sum.seqs.join(span{low, low + d.int()})
		} else {
			sum.counts[from] -= tasks
		}
		if to != outside {
			sum.counts[to] += tasks
		}
	}
	return sums
}

var countInserter = newInserter(`INSERT OR FAIL INTO weir_count VALUES (?,?,?,?,?,?,?,?,?,?,?) ON CONFLICT DO UPDATE SET
	low_seq = min(low_seq, excluded.low_seq), high_seq = max(high_seq, excluded.high_seq),
	queued = queued + excluded.queued, scheduled = scheduled + excluded.scheduled, blocked = blocked + excluded.blocked,
	running = running + excluded.running, retrying = retrying + excluded.retrying, succeeded = succeeded + excluded.succeeded,
	dead_lettered = dead_lettered + excluded.dead_lettered, cancelled = cancelled + excluded.cancelled`,
	func(c call, l *laneCount) call {
		c = c.with(l.lane, l.seqs.low, l.seqs.high)
		for _, n := range l.counts {
			c = c.with(n)
		}
		return c
	}, nil)

func (x *txn) foldCounts() {
	sums := x.unfoldedCounts()
	countInserter.insert(x, lists.Map(slices.Sorted(maps.Keys(sums)), func(lane int64) *laneCount { return sums[lane] }))
}

// countLanes yields the counts of each lane that q selects, and the row with its names.
func (x *txn) countLanes(q store.LaneQuery) iter.Seq2[laneCount, row] {
	const seqsColumn, countsColumn = 6, 8
	return func(yield func(laneCount, row) bool) {
		l, lowestBatch, unfolded := &q.Lane, "", x.unfoldedCounts()
		if q.OnlyBatches {
			lowestBatch = "\x01"
		}
		for r := range x.query(`SELECT queue, type, dependency, tenant, batch, id, coalesce(low_seq, ?), high_seq,
			queued, scheduled, blocked, running, retrying, succeeded, dead_lettered, cancelled
			FROM weir_lane_name LEFT JOIN weir_count ON lane = id
			WHERE batch >= ? AND ? IN ('', queue) AND ? IN ('', type) AND ? IN ('', dependency) AND ? IN ('', tenant) AND ? IN ('', batch)`,
			noSeqs.low, lowestBatch, l.Queue, l.Type, l.Dependency, l.Tenant, l.Batch).rows {
			c := laneCount{lane: r.int(5), seqs: span{r.int(seqsColumn), r.int(seqsColumn + 1)}, counts: r.counts(countsColumn)}
			if more := unfolded[c.lane]; more != nil {
				c.seqs = c.seqs.join(more.seqs)
				c.counts.Add(more.counts)
			}
			if !yield(c, r) {
				return
			}
		}
	}
}

func (x *txn) laneCounts(q store.LaneQuery) []store.LaneCount {
	if q.OnlyRunning {
		return x.runningCounts(q.Lane)
	}
	if q.Summed {
		return []store.LaneCount{{Counts: x.totalCounts(q.Lane)}}
	}
	var counts []store.LaneCount
	cache := x.laneCache()
	for c, r := range x.countLanes(q) {
		lane, known := cache.names[c.lane]
		if !known {
			lane = r.lane()
		}
		count := store.LaneCount{Lane: lane, Counts: c.counts}
		if !q.DueBy.IsZero() && c.counts[task.Scheduled]+c.counts[task.Retrying] > 0 {
			count.LastDue = x.query(`SELECT due FROM weir_waiting INDEXED BY weir_waiting_lane
				WHERE state <> {blocked} AND lane = ? AND due <= ? ORDER BY due DESC`, c.lane, q.DueBy).firstTime()
		}
		counts = append(counts, count)
	}
	return counts
}

func (x *txn) totalCounts(pattern task.Lane) (total task.Counts) {
	if pattern != (task.Lane{}) {
		for c := range x.countLanes(store.LaneQuery{Lane: pattern}) {
			total.Add(c.counts)
		}
		return total
	}
	for r := range x.query(`SELECT sum(queued), sum(scheduled), sum(blocked), sum(running), sum(retrying),
		sum(succeeded), sum(dead_lettered), sum(cancelled) FROM weir_count`).rows {
		total = r.counts(0)
	}
	for _, c := range x.unfoldedCounts() {
		total.Add(c.counts)
	}
	return total
}

func (r row) counts(col int) (counts task.Counts) {
	for state := range counts {
		counts[state] = r.int(col + state)
	}
	return counts
}

// runningCounts reads only the running tasks, however many lanes there are.
func (x *txn) runningCounts(pattern task.Lane) []store.LaneCount {
	running := map[int64]int{}
	for r := range x.query(`SELECT lane, seq, members FROM weir_running`).rows {
		running[r.int(0)] += r.set(1).size()
	}
	var counts []store.LaneCount
	for id, n := range running {
		if lane := x.lane(id); lane.Matches(pattern) {
			counts = append(counts, store.LaneCount{Lane: lane, Counts: task.Counts{task.Running: int64(n)}})
		}
	}
	return counts
}
