package sqlite

import (
	"cmp"
	"container/heap"
	"math"
	"math/rand/v2"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// A position is where a task stands on its track.
type position struct{ rank, seq int64 }

// A portion is what a claim takes from one run: every task in the span.
type portion struct {
	run
	span
	names *task.Lane
}

// A feed reads one track ahead of a merge, twice as far each time.
type feed struct {
	names   *task.Lane
	lane    int64
	tier    task.Tier
	ahead   []position
	last    position // the last one read
	batch   int
	portion int // its latest in merge.taken, or -1
}

// A merge finds a claim's best tasks. It is a heap of the feeds that have any left.
type merge struct {
	x     *txn
	claim *store.Claim
	feeds []*feed
	taken []portion
}

func newMerge(x *txn, c *store.Claim, tally *store.Tally) *merge {
	m := &merge{x: x, claim: c, feeds: make([]*feed, 0, len(c.Tracks))}
	slab := make([]feed, len(c.Tracks))
	for i := range c.Tracks {
		track, f := &c.Tracks[i], &slab[i]
		*f = feed{
			names: &track.Lane, lane: tally.ID(&track.Lane), tier: track.Tier,
			last: position{rank: math.MinInt64}, batch: max(1, c.Limit/len(c.Tracks)), portion: -1,
		}
		if c.Limit > 0 && m.refill(f, c.Limit) {
			m.feeds = append(m.feeds, f)
		}
	}
	heap.Init(m)
	return m
}

// pick returns the chosen positions, the best first, and leaves them by run in m.taken.
func (m *merge) pick() []position {
	limit := m.claim.Limit
	if m.claim.Pick == store.PickRandom {
		limit = 1
	}
	var picks []position
	for len(m.feeds) > 0 {
		f := m.feeds[0]
		picks = append(picks, m.take(f))
		switch {
		case len(picks) == limit:
			return picks
		case len(f.ahead) > 0 || m.refill(f, limit-len(picks)):
			heap.Fix(m, 0)
		default:
			heap.Pop(m)
		}
	}
	return picks
}

func (m *merge) take(f *feed) position {
	p := f.ahead[0]
	f.ahead = f.ahead[1:]
	if f.portion < 0 || m.taken[f.portion].rank != p.rank {
		f.portion = len(m.taken)
		m.taken = append(m.taken, portion{run{f.lane, f.tier, p.rank}, noSeqs, f.names})
	}
	part := &m.taken[f.portion]
	part.span = part.join(span{p.seq, p.seq})
	return p
}

// refill reads up to wanted more of a track, and reports whether there were any.
func (m *merge) refill(f *feed, wanted int) bool {
	n := min(f.batch, wanted)
	f.batch = 2 * n
	switch m.claim.Pick {
	case store.PickOldest:
		m.read(f, m.x.after(f, f.last), n)
	case store.PickNewest:
		m.readNewest(f, n)
	case store.PickRandom:
		f.ahead = m.x.anywhere(f)
	}
	return len(f.ahead) > 0
}

func (m *merge) read(f *feed, c call, n int) {
	for r := range c.rows {
		p := r.position()
		if -p.rank < int64(m.claim.MinPriority) {
			break
		}
		if f.ahead, f.last = append(f.ahead, p), p; len(f.ahead) == n {
			break
		}
	}
}

// readNewest goes backwards through the feed's run or, when that is spent, the next.
func (m *merge) readNewest(f *feed, n int) {
	if m.read(f, m.x.before(f, f.last), n); len(f.ahead) > 0 {
		return
	}
	if next, ok := m.x.after(f, position{f.last.rank, allSeqs.high}).first(); ok {
		m.read(f, m.x.before(f, position{next, allSeqs.high}), n)
	}
}

// anywhere picks a task by seeking to a random rank, then to a random seq in that run.
func (x *txn) anywhere(f *feed) []position {
	seek := func(c call) (p position, ok bool) {
		for r := range c.rows {
			return r.position(), true
		}
		return p, false
	}
	between := func(low, high int64) int64 { return low + rand.Int64N(max(high-low, 0)+1) }
	first, ok := seek(x.after(f, f.last))
	if !ok {
		return nil
	}
	last, _ := seek(x.query(onTrack+` ORDER BY rank DESC, seq DESC`, f.lane, f.tier))
	first, _ = seek(x.after(f, position{rank: between(first.rank, last.rank)}))
	last, _ = seek(x.before(f, position{first.rank, allSeqs.high}))
	p, _ := seek(x.after(f, position{first.rank, between(first.seq, last.seq) - 1}))
	return []position{p}
}

const onTrack = `SELECT rank, seq FROM weir_ready WHERE lane = ? AND tier = ?`

func (r row) position() position { return position{r.int(0), r.int(1)} }

// after selects the rest of a track.
func (x *txn) after(f *feed, p position) call {
	return x.query(onTrack+` AND (rank, seq) > (?, ?) ORDER BY rank, seq`, f.lane, f.tier, p.rank, p.seq)
}

// before selects the start of a run, backwards.
func (x *txn) before(f *feed, p position) call {
	return x.query(onTrack+` AND rank = ? AND seq < ? ORDER BY seq DESC`, f.lane, f.tier, p.rank, p.seq)
}

// compare puts the better position first.
func (m *merge) compare(a, b position) int {
	if a.rank != b.rank {
		return cmp.Compare(a.rank, b.rank)
	}
	if m.claim.Pick == store.PickNewest {
		return cmp.Compare(b.seq, a.seq)
	}
	return cmp.Compare(a.seq, b.seq)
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
