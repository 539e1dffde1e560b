package sqlite

import (
	"cmp"
	"math"
	"strconv"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

func (x *txn) queueHeads(since store.Cursor) store.QueueHeads {
	q := x.arrivalsSince(since)
	if !q.Partial {
		q = x.withoutHeads()
		q.Heads = x.allHeads()
	}
	return q
}

func (x *txn) withoutHeads() store.QueueHeads {
	return store.QueueHeads{
		Cursor:      store.Cursor(strconv.FormatInt(x.meta().journalEnd, 10)),
		NextDue:     x.query(`SELECT due FROM weir_waiting INDEXED BY weir_waiting_due WHERE state <> {blocked} ORDER BY due`).firstTime(),
		NextRecheck: x.query(`SELECT at FROM weir_alarm ORDER BY at`).firstTime(),
		DocVersion:  x.docVersion(),
	}
}

// arrivalsSince returns the zero value if the journal does not reach back to the cursor.
func (x *txn) arrivalsSince(since store.Cursor) store.QueueHeads {
	after, err := strconv.ParseInt(string(since), 10, 64)
	end := x.meta().journalEnd
	if err != nil || after > end || after < end-keptBytes {
		return store.QueueHeads{}
	}
	q := x.withoutHeads()
	q.Partial = true
	for d := range x.query(`SELECT arrivals FROM weir_journal WHERE id > ?`, after).entries() {
		id, tier, rank, seq, several := d.int(), task.Tier(d.upTo(int(task.Suspect))), d.int(), d.int(), d.int() != 0
		if lane, found := x.findLane(id); found {
			q.Heads = append(q.Heads, headAt(task.Track{Lane: lane, Tier: tier}, position{rank, seq}, several))
		}
	}
	return q
}

// headAt makes the head for a task that has others of its priority behind it, or no others at all.
func headAt(track task.Track, p position, several bool) store.Head {
	head := store.Head{Track: track, Priority: int32(-p.rank), Seq: p.seq}
	if !several {
		head.Gap = store.Alone
	}
	return head
}

// encodeArrivals writes one entry for each run.
func encodeArrivals(sets []keyedSet[run]) (e encoder) {
	type arrival struct {
		lowest int64
		tasks  int
	}
	runs := map[run]arrival{}
	for _, s := range sets {
		a := runs[s.key]
		runs[s.key] = arrival{min(cmp.Or(a.lowest, math.MaxInt64), s.lowest()), a.tasks + s.size()}
	}
	for _, s := range sets {
		if a := runs[s.key]; a.lowest == s.lowest() {
			e.ints(s.key.lane, int64(s.key.tier), s.key.rank, a.lowest, int64(a.tasks-1))
		}
	}
	return e
}

// allHeads reads the first two rows of each track, and seeks past any others.
func (x *txn) allHeads() (heads []store.Head) {
	last := run{lane: math.MinInt64}
	for more := true; more; {
		more = false
		rowsOfTrack := 0
		for r := range x.query(`SELECT queue, type, dependency, tenant, batch, lane, tier, rank, seq, members
			FROM weir_ready CROSS JOIN weir_lane_name ON id = lane
			WHERE (lane, tier, rank) > (?, ?, ?) ORDER BY lane, tier, rank, seq`, last.lane, last.tier, int64(math.MaxInt64)).rows {
			at, tasks := run{r.int(5), task.Tier(r.int(6)), r.int(7)}, r.set(8)
			if at.lane != last.lane || at.tier != last.tier {
				track := task.Track{Lane: r.lane(), Tier: at.tier}
				heads = append(heads, headAt(track, position{at.rank, tasks.lowest()}, tasks.size() > 1))
				last, rowsOfTrack = at, 1
				continue
			}
			if head := &heads[len(heads)-1]; head.Gap == store.Alone {
				head.Gap = at.rank - last.rank
			}
			rowsOfTrack++
			more = rowsOfTrack > 2
			if more {
				break
			}
		}
	}
	return heads
}
