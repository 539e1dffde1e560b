package postgres

import (
	"context"
	"math"
	"slices"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/task"
)

// The status tables have one index each, which starts with the lane, as every
// further index would slow each task down. So a filtered scan merges ranges:
// the ranges of an index that are in order of seq.

// A seqRange is a lane's tasks in one state and, if that is queued, of one tier and rank.
type seqRange struct{ lane, state, tier, rank int64 }

// widestWindow bounds the seqs that a page looks at for tasks that ended early enough.
const widestWindow = 200_000

// merge is find for a query that names states or lanes.
func (s *scan) merge(ctx context.Context) (seqs []int64, next int64, err error) {
	ranges, complete, err := s.ranges(ctx)
	if err != nil {
		return nil, 0, err
	}
	if !complete { // each task may have a priority of its own
		seqs, err = s.walkAll(ctx)
		return seqs, 0, err
	}
	if seqs, next, err = s.mergeRanges(ctx, ranges); err != nil || !s.wants(task.Running) {
		return seqs, next, err
	}
	running, err := s.walk(ctx, s.running())
	seqs = slices.Sorted(slices.Values(append(seqs, running...)))
	if s.q.Newest {
		slices.Reverse(seqs)
	}
	return seqs, next, err
}

// ranges lists those that the counts say have tasks, unless they are too many.
func (s *scan) ranges(ctx context.Context) (ranges []seqRange, complete bool, err error) {
	var states, queued []int64
	for _, state := range task.States() {
		if s.wants(state) && state != task.Running {
			states = append(states, int64(state))
		}
	}
	// The array is in the order of the states' numbers. A lane whose active tasks are all running has no range in ready.
	const count = `(array[active, scheduled, blocked, 0, retrying, succeeded, dead_lettered, cancelled])[state + 1]`
	err = s.run(ctx, query(`
		select lane, state from unnest($1) as state, (select * from weir.count union all select * from weir.count_delta) as t
		where `+count+` <> 0 and lane_name like $2 group by lane, state having sum(`+count+`) > 0`, states, laneLike(s.q.Lane)).
		each(func(from row) error {
			var r seqRange
			err := from.Scan(&r.lane, &r.state)
			if r.state == int64(task.Queued) {
				queued = append(queued, r.lane)
			} else {
				ranges = append(ranges, r)
			}
			return err
		}))
	if err != nil || queued == nil {
		return ranges, true, err
	}
	levels, complete, err := s.queuedRanges(ctx, queued)
	return append(ranges, levels...), complete, err
}

// queuedRanges skips through the lanes' index entries from one range to the next.
func (s *scan) queuedRanges(ctx context.Context, lanes []int64) (ranges []seqRange, complete bool, err error) {
	most := int64(1000 + 20*len(lanes))
	keep := most
	if s.from == 0 { // the skipping finds each range's first seq, which is all that a first page needs
		keep = int64(s.q.Limit)
	}
	var found int64
	st := new(statement).with("level (lane, tier, rank, seq)", `
			select unnest($1), -1::int8, 0::int8, 0::int8
			union all
			select r.* from level l, lateral (
				select lane, tier, rank, seq from weir.ready where lane = l.lane and (tier, rank) > (l.tier, l.rank)
				order by tier, rank, seq limit 1) as r`, lanes).
		then(`select lane, tier, rank, count(*) over () from (select * from level where tier >= 0 limit $1) as l order by seq limit $2`, most, keep)
	ranges, err = selectAll(ctx, s.reader, st, func(from row, r *seqRange) error { return from.Scan(&r.lane, &r.tier, &r.rank, &found) })
	return ranges, found < most, err
}

// mergeRanges reads ever wider windows of seqs until one holds a page, so that
// it reads little more than that however the tasks are spread over the ranges.
func (s *scan) mergeRanges(ctx context.Context, ranges []seqRange) (seqs []int64, next int64, err error) {
	end, step := int64(math.MaxInt64), int64(1)
	if s.q.Newest {
		end, step = 0, -1
	}
	firsts, places, err := s.readRanges(ctx, ranges, end, 1, math.MaxInt64)
	byAge, limit := !s.q.EndedBefore.IsZero(), int64(s.q.Limit)
	if err != nil || len(firsts) == 0 || limit == 1 && !byAge {
		return firsts, 0, err
	}
	// Unless tasks are left out for their age, no range that starts after these can reach the page.
	if !byAge {
		ranges = lists.Map(places, func(i int64) seqRange { return ranges[i-1] })
	}
	for width := 4 * limit; ; width *= 8 {
		stop := max(firsts[0]+step*width, 0)
		if !byAge && (len(ranges) == 1 || width > 1<<24) {
			stop = end
		}
		seqs, _, err = s.readRanges(ctx, ranges, stop, limit, s.endedBefore())
		if err != nil || len(seqs) == s.q.Limit || stop == end {
			return seqs, 0, err
		}
		if byAge && 8*width > widestWindow {
			return seqs, stop - step, nil
		}
	}
}

// readRanges returns a page of the seqs short of stop, taking up to each from
// a range, and the place of each one's range, from 1.
func (s *scan) readRanges(ctx context.Context, ranges []seqRange, stop, each, endedBefore int64) (seqs, places []int64, err error) {
	if len(ranges) == 0 {
		return nil, nil, nil
	}
	_, order := s.beyond()
	window := ` and lane = s.lane and seq > $5 and seq < $6 order by seq` + order + ` limit $7)`
	err = s.run(ctx, query(`
		select r.seq, s.place from unnest($1, $2, $3, $4) with ordinality as s (lane, state, tier, rank, place), lateral (
			(select seq from weir.ready where s.state = {queued} and tier = s.tier and rank = s.rank`+window+` union all
			(select seq from weir.waiting where s.state in ({scheduled}, {blocked}, {retrying}) and state = s.state`+window+` union all
			(select seq from weir.finished where s.state >= {succeeded} and state = s.state and ended < $8`+window+`) as r
		order by r.seq`+order+` limit $9`,
		lists.Map(ranges, func(s seqRange) int64 { return s.lane }), lists.Map(ranges, func(s seqRange) int64 { return s.state }),
		lists.Map(ranges, func(s seqRange) int64 { return s.tier }), lists.Map(ranges, func(s seqRange) int64 { return s.rank }),
		min(s.from, stop), max(s.from, stop), each, endedBefore, int64(s.q.Limit)).
		each(func(from row) error {
			var seq, place int64
			err := from.Scan(&seq, &place)
			seqs, places = append(seqs, seq), append(places, place)
			return err
		}))
	return seqs, places, err
}
