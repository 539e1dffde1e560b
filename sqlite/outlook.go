package sqlite

import (
	"iter"
	"math"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// A run is the queued tasks of one track and rank. They lie together in weir_ready, in order of seq.
type run struct {
	lane int64
	tier task.Tier
	rank int64
}

// inRun selects part of a run, for the arguments that within binds.
const inRun = `r.lane = ? AND r.tier = ? AND r.rank = ? AND r.seq BETWEEN ? AND ?`

func (c call) within(r run, s span) call { return c.with(r.lane, r.tier, r.rank, s.low, s.high) }

// runs yields each run of the lanes from first to last with its lowest seq,
// without reading the rest of it. With headsOnly, it yields only each track's first run.
func (x *txn) runs(first, last int64, headsOnly bool) iter.Seq2[run, int64] {
	return func(yield func(run, int64) bool) {
		past := run{lane: first, rank: math.MinInt64}
		for more := true; more; {
			more = false
			for r := range x.query(`SELECT lane, tier, rank, seq FROM weir_ready
				WHERE (lane, tier, rank, seq) > (?, ?, ?, ?) ORDER BY lane, tier, rank, seq`,
				past.lane, past.tier, past.rank, allSeqs.high).rows {
				at := run{r.int(0), task.Tier(r.int(1)), r.int(2)}
				group := at
				if headsOnly {
					group.rank = math.MaxInt64
				}
				if more = group == past; more {
					break // and seek past the rest
				}
				if at.lane > last || !yield(at, r.int(3)) {
					return
				}
				past = group
			}
		}
	}
}

func (x *txn) outlook() store.Outlook {
	o := store.Outlook{
		NextDue:    x.query(`SELECT due FROM ` + timed + ` ORDER BY due`).firstTime(),
		NextAlarm:  x.query(`SELECT at FROM weir_alarm ORDER BY at`).firstTime(),
		DocVersion: x.docVersion(),
	}
	for r, seq := range x.runs(0, math.MaxInt64, true) {
		o.Heads = append(o.Heads, store.Head{Track: task.Track{Lane: x.lane(r.lane), Tier: r.tier}, Priority: int32(-r.rank), Seq: seq})
	}
	return o
}
