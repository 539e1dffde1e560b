package postgres

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// A large payload is read after the claim, so that no lock is held while it is sent. A payload
// is large if it is over both smallPayload and its share of claimBytes.
const (
	smallPayload = 8 << 10
	claimBytes   = 4 << 20
)

// A trackClaim is one track of a claim.
type trackClaim struct {
	*store.Claim
	claim     int // its index in the Write
	head      int // the track's index in the claim
	lane      int64
	rank, seq int64 // the track has nothing before this
	inWindow  bool  // see [isWindow]
}

func (t trackClaim) track() *task.Track { return &t.Heads[t.head].Track }
func (t trackClaim) limit() int64       { return int64(max(t.Limit, 0)) }
func (t trackClaim) merges() bool       { return len(t.Heads) > 1 && !t.inWindow }

// empties reports whether the track has one task, which this claim takes unless another has it.
func (t trackClaim) empties() bool {
	h := &t.Heads[t.head]
	return h.Gap == store.Alone && t.Limit > 0 && len(t.Heads) == 1 && t.Allows(h.Priority, h.Seq)
}

// isWindow reports whether a claim of several tracks allows only one priority, and no more seqs than its limit.
// It can then take all that it finds, and need not divide its limit among the tracks.
func isWindow(c *store.Claim) bool {
	return len(c.Heads) > 1 && c.MaxSeq != 0 && !slices.ContainsFunc(c.Heads, func(h store.Head) bool {
		return h.Priority != c.MinPriority || c.MaxSeq-h.Seq >= int64(c.Limit)
	})
}

// sampleSize is how many of the track's tasks to read at first. The track is read
// further only if all of those are among the claim's best.
func (t trackClaim) sampleSize() int64 {
	if n := 2*t.limit()/int64(len(t.Heads)) + 4; 2*n < t.limit() && t.merges() {
		return n
	}
	return t.limit()
}

// claim adds a statement for each pick that is used, however many claims use it.
func (wb *writeBuilder) claim() {
	w := wb.w
	if len(w.Claims) == 0 {
		return
	}
	wb.add(query(docVersionSQL+` where case when exists (select from weir.session where name = $1) then true else weir.evicted() end`,
		w.Owner.Worker).into(&wb.written.DocVersion))
	wb.written.Claimed, wb.written.Heads = make([][]*task.Task, len(w.Claims)), make([][]store.Head, len(w.Claims))
	var byPick [len(picks)][]trackClaim
	unknown := make([]trackClaim, 0, len(w.Claims)) // what will be left on them
	total := 1
	for i := range w.Claims {
		c := &w.Claims[i]
		wb.written.Heads[i], total = make([]store.Head, len(c.Heads)), total+max(c.Limit, 0)
		pick := c.Pick
		if w.Since != "" && pick == store.PickOldest && isWindow(c) {
			pick = pickWindow
		}
		for j := range c.Heads {
			h := &c.Heads[j]
			t := trackClaim{Claim: c, claim: i, head: j, lane: h.Lane.ID(), rank: math.MinInt32, inWindow: pick == pickWindow}
			// Claimed rows stay in the index until vacuum comes, which an old snapshot can put off for hours.
			if w.Since != "" {
				t.rank, t.seq = -int64(h.Priority), h.Seq
			}
			byPick[pick] = append(byPick[pick], t)
			if w.Since == "" || !t.empties() {
				unknown = append(unknown, t)
			}
		}
	}
	for pick, tracks := range byPick {
		if tracks != nil {
			wb.add(wb.claimFrom(store.Pick(pick), tracks, max(smallPayload, claimBytes/total)))
		}
	}
	if len(unknown) > 0 {
		wb.add(wb.headsOf(unknown))
	}
}

// withinBounds is applied to what a pick has read. Within the pick, it would not stop the scan of the index.
const withinBounds = `(r.rank, r.seq) <= (t.worst, t.last)`

func (wb *writeBuilder) claimFrom(pick store.Pick, tracks []trackClaim, largestPayload int) *statement {
	st := new(statement).with("track", "").
		unnest("i, lane, rank, seq, n; tier, worst, last, claim, heads, total", rowsOf(tracks, func(r *rowSet, t trackClaim) {
			r.ints(int64(r.count), t.lane, t.rank, t.seq, t.sampleSize()).
				ints(int64(t.track().Tier), -int64(t.MinPriority), cmp.Or(t.MaxSeq, math.MaxInt64))
			if t.merges() {
				r.ints(int64(t.claim), int64(len(t.Heads)), t.limit())
			} else {
				r.ints(0, 1, 0)
			}
		}))
	shares := "track"
	if slices.ContainsFunc(tracks, trackClaim.merges) {
		divideLimit(st, pick, "share", `(select * from track where heads > 1)`)
		shares = `(select *, false as cut from track where heads = 1 union all select * from share)`
	}
	if slices.ContainsFunc(tracks, func(t trackClaim) bool { return t.sampleSize() < t.limit() }) {
		// If a sample was cut short among the best, the limit is divided again.
		divideLimit(st, pick, "exact", `(
			select i, lane, rank, seq, case when cut then total else n end as n, tier, worst, last, claim, heads, total
			from share where exists (select from share where cut))`)
		shares = `(
			select *, false as cut from track where heads = 1
			union all select * from share where not exists (select from share where cut)
			union all select * from exact)`
	}
	owner, picked := wb.w.Owner, `select t.i, r.* from `+shares+` t, lateral (`+picks[pick][0]+` for update skip locked`+picks[pick][1]+`) as r`
	if pick == store.PickOldest {
		picked += ` where ` + withinBounds
	}
	return st.with("picked", picked).
		with("gone", `delete from weir.ready where ctid = any (array(select ctid from picked))`).
		with("started", `insert into weir.running select seq, lane, $1, 0, $2, attempts, $3, trail from picked`,
			owner.Round, micros(owner.At), owner.Worker).
		then(`
			select `+bodyColumns+`, case when octet_length(t.payload) <= $1 then t.payload end, p.i, p.attempts, p.trail
			from picked p, lateral (select * from weir.body where seq = p.seq offset 0) as t`, int64(largestPayload)).
		each(wb.claimScanner(tracks))
}

// divideLimit divides each claim's total among its tracks by reading without locks, so that only the
// rows that are taken get locked. It defines name as the tracks that have any of the best tasks, with
// how many as their n. A track is cut if all that was read of it is among the best, and it may have more.
func divideLimit(st *statement, pick store.Pick, name, tracks string) {
	order := "r.rank, r.seq"
	if pick == store.PickNewest {
		order += " desc"
	}
	st.with(name, `
		select i, lane, rank, seq, count(*) as n, tier, worst, last, claim, heads, total, count(*) = n and n < total as cut from (
			select t.*, row_number() over (partition by t.claim order by `+order+` rows unbounded preceding) as place
			from `+tracks+` t, lateral (`+picks[pick][0]+picks[pick][1]+`) as r where `+withinBounds+`) as best
		where place <= total group by i, lane, rank, seq, n, tier, worst, last, claim, heads, total`)
}

func (wb *writeBuilder) claimScanner(tracks []trackClaim) func(row) error {
	var i int64
	var body bodyRow
	owner := wb.w.Owner
	status := statusRow{state: int64(task.Running), worker: owner.Worker, round: owner.Round, started: micros(owner.At)}
	dest := append(body.dest(), &i, &status.attempts, &status.runState)
	return func(from row) error {
		if err := from.Scan(dest...); err != nil {
			return err
		}
		t, err := body.task(tracks[i].track().Lane, &status)
		claimed := &wb.written.Claimed[tracks[i].claim]
		*claimed = append(*claimed, t)
		if body.payload == nil {
			wb.large = append(wb.large, t)
		}
		return err
	}
}

// headsOf reads the first two tasks that are left on each track. It sees those
// that another claim has locked, which are queued again if that one fails.
func (wb *writeBuilder) headsOf(tracks []trackClaim) *statement {
	var i, rank, seq int64
	dest := []any{&i, &rank, &seq}
	return query(`select t.i, r.* from (`).
		unnest("i, lane, rank, seq; tier", rowsOf(tracks, func(r *rowSet, t trackClaim) {
			r.ints(int64(r.count), t.lane, t.rank, t.seq, int64(t.track().Tier))
		})).
		add(`) as t, lateral (
			select rank, seq from weir.ready
			where lane = t.lane and tier = t.tier and (rank, seq) >= (t.rank, t.seq) order by rank, seq limit 2) as r`).
		each(func(from row) error {
			if err := from.Scan(dest...); err != nil {
				return err
			}
			if h := &wb.written.Heads[tracks[i].claim][tracks[i].head]; h.Seq == 0 {
				h.Priority, h.Seq, h.Gap = int32(-rank), seq, store.Alone
			} else {
				h.Gap = int64(h.Priority) + rank
			}
			return nil
		})
}

func sortClaimed(tasks []*task.Task, pick store.Pick) {
	slices.SortFunc(tasks, func(a, b *task.Task) int {
		bySeq := cmp.Compare(a.Seq, b.Seq)
		if pick == store.PickNewest {
			bySeq = -bySeq
		}
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), bySeq)
	})
}

// readPayloads fills in the payloads of tasks that were too large to come with their claim, 64 in each round trip.
func (r *reader) readPayloads(ctx context.Context, tasks []*task.Task) error {
	for tasks := range slices.Chunk(tasks, 64) {
		seqs := task.Seqs(tasks)
		next := 0
		err := r.run(ctx, query(`select (select payload from weir.body where seq = u.seq) from unnest($1) as u (seq)`, seqs).
			each(func(from row) error {
				next++
				return from.Scan(&tasks[next-1].Payload)
			}))
		if err != nil {
			return err
		}
	}
	return nil
}
