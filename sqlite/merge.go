package sqlite

import (
	"cmp"
	"container/heap"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// A position is where a task stands on its track.
type position struct{ rank, seq int64 }

// A pick is a task that a claim has chosen.
type pick struct {
	*feed
	position
	task *task.Task
}

// A feed reads ahead on one track. Each read takes twice as many tasks as the last.
type feed struct {
	track *task.Track
	lane  int64
	ahead []position
	room  [1 + headSize]position // for ahead, so that a claim of one task allocates nothing
	last  position               // the last one read
	ask   int                    // how many to read next
	ended bool                   // the track has no more
}

var trackStart = position{rank: math.MinInt64}

// headSize is how many tasks it takes to describe a head: its own, and the next for its gap.
const headSize = 2

// A merge finds a claim's best tasks. It is a heap of the feeds that have any left.
type merge struct {
	x     *txn
	claim *store.Claim
	all   []feed // in the claim's order
	feeds []*feed
}

// start takes a feed for each of the claim's heads.
func (m *merge) start(x *txn, c *store.Claim, feeds []feed) {
	*m = merge{x: x, claim: c, all: feeds}
	for i := range c.Heads {
		track, f := &c.Heads[i].Track, &m.all[i]
		*f = feed{track: track, lane: x.laneID(&track.Lane), last: trackStart, ask: max(1, c.Limit/len(c.Heads))}
		f.ahead = f.room[:0]
		if c.Limit > 0 && m.refill(f, c.Limit) {
			m.feeds = append(m.feeds, f)
		}
	}
	heap.Init(m)
}

// appendPicks appends the chosen tasks, the best first.
func (m *merge) appendPicks(picks []pick) []pick {
	wanted := m.claim.Limit
	if m.claim.Pick == store.PickRandom {
		wanted = 1
	}
	for len(m.feeds) > 0 && m.allows(m.feeds[0].ahead[0]) {
		f := m.feeds[0]
		picks, f.ahead = append(picks, pick{feed: f, position: f.ahead[0]}), f.ahead[1:]
		wanted--
		switch {
		case wanted == 0:
			return picks
		case len(f.ahead) > 0 || m.refill(f, wanted):
			heap.Fix(m, 0)
		default:
			heap.Pop(m)
		}
	}
	return picks
}

// allows reports whether p is within the claim's bounds.
func (m *merge) allows(p position) bool {
	return m.claim.Pick == store.PickRandom || m.claim.Allows(int32(-p.rank), p.seq)
}

// refill reads more of a track, for up to wanted picks, and reports whether there were any.
func (m *merge) refill(f *feed, wanted int) bool {
	n := min(f.ask, wanted)
	f.ask = 2 * n
	switch m.claim.Pick {
	case store.PickOldest:
		m.readOldest(f, n+headSize)
	case store.PickNewest:
		m.readNewest(f, n)
	case store.PickRandom:
		f.ahead = m.x.anywhere(f)
	}
	return len(f.ahead) > 0
}

// readHeads says where each track begins, once the picks have been taken.
func (m *merge) readHeads(heads []store.Head) {
	for i := range m.all {
		f := &m.all[i]
		if m.claim.Pick != store.PickOldest {
			f.ahead, f.last = nil, trackStart
		}
		m.readOldest(f, headSize)
		if len(f.ahead) > 0 {
			heads[i] = headAt(*f.track, f.ahead[0], false)
		}
		if len(f.ahead) > 1 {
			heads[i].Gap = f.ahead[1].rank - f.ahead[0].rank
		}
	}
}

func (m *merge) readOldest(f *feed, n int) {
	if !f.ended && len(f.ahead) < n {
		m.x.readAfter(f, f.last, n)
		f.ended = len(f.ahead) < n
	}
}

// readNewest goes backwards through the feed's run or, when that is spent, the next.
func (m *merge) readNewest(f *feed, n int) {
	m.x.readBefore(f, f.last, n)
	if len(f.ahead) > 0 {
		return
	}
	if next, ok := m.x.peek(f, (*txn).readAfter, position{f.last.rank + 1, 0}); ok {
		m.x.readBefore(f, position{next.rank, allSeqs.high}, n)
	}
}

// anywhere picks a task by seeking to a random rank, then to a random seq in that run.
func (x *txn) anywhere(f *feed) []position {
	between := func(low, high int64) int64 { return low + rand.Int64N(max(high-low, 0)+1) }
	first, ok := x.peek(f, (*txn).readAfter, trackStart)
	if !ok {
		return nil
	}
	worst := x.query(`SELECT rank FROM weir_ready WHERE lane = ? AND tier = ? ORDER BY rank DESC`, f.lane, f.track.Tier).first()
	first, _ = x.peek(f, (*txn).readAfter, position{rank: between(first.rank, worst)})
	last, _ := x.peek(f, (*txn).readBefore, position{first.rank, allSeqs.high})
	p, _ := x.peek(f, (*txn).readAfter, position{first.rank, between(first.seq, last.seq) - 1})
	return []position{p}
}

// peek returns the first task that read would find, and leaves f as it is.
func (x *txn) peek(f *feed, read func(*txn, *feed, position, int), from position) (position, bool) {
	scratch := feed{track: f.track, lane: f.lane}
	read(x, &scratch, from, 1)
	return scratch.last, len(scratch.ahead) > 0
}

// readAfter reads the rest of a track, until f is n tasks ahead.
func (x *txn) readAfter(f *feed, p position, n int) {
	rows := x.query(`SELECT rank, seq, members FROM weir_ready
		WHERE lane = ? AND tier = ? AND (rank, seq) >= (?, ?) ORDER BY rank, seq`, f.lane, f.track.Tier, p.rank, setOf(p.seq).base)
	f.read(rows, p.rank, span{p.seq + 1, allSeqs.high}, false, n)
}

// readBefore reads the start of a run backwards, until f is n tasks ahead.
func (x *txn) readBefore(f *feed, p position, n int) {
	rows := x.query(`SELECT rank, seq, members FROM weir_ready
		WHERE lane = ? AND tier = ? AND rank = ? AND seq < ? ORDER BY seq DESC`, f.lane, f.track.Tier, p.rank, p.seq)
	f.read(rows, p.rank, span{allSeqs.low, p.seq - 1}, true, n)
}

// read takes the members of the rows, and of one rank only those in a span.
func (f *feed) read(c call, rank int64, ofRank span, falling bool, n int) {
	f.ahead = slices.Grow(f.ahead, min(n-len(f.ahead), setSize))
	for r := range c.rows {
		at, tasks := r.int(0), r.set(1)
		for tasks.members != 0 {
			seq := tasks.pop(falling)
			if at == rank && !ofRank.has(seq) {
				continue
			}
			f.last = position{at, seq}
			f.ahead = append(f.ahead, f.last)
			if len(f.ahead) == n {
				return
			}
		}
	}
}

// compare puts the better position first.
func (m *merge) compare(a, b position) int {
	if m.claim.Pick == store.PickNewest {
		a.seq, b.seq = b.seq, a.seq
	}
	return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.seq, b.seq))
}

func (m *merge) Len() int           { return len(m.feeds) }
func (m *merge) Less(i, j int) bool { return m.compare(m.feeds[i].ahead[0], m.feeds[j].ahead[0]) < 0 }
func (m *merge) Swap(i, j int)      { m.feeds[i], m.feeds[j] = m.feeds[j], m.feeds[i] }
func (m *merge) Push(f any)         { m.feeds = append(m.feeds, f.(*feed)) }

func (m *merge) Pop() any {
	f := m.feeds[len(m.feeds)-1]
	m.feeds = m.feeds[:len(m.feeds)-1]
	return f
}
