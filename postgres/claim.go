package postgres

import (
	"cmp"
	"context"
	"slices"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// Each pick is a query for the best t.n rows of a track t, which has none
// before (t.rank, t.seq). It is cut in two where a locking clause may go.
var picks = [...][2]string{
	store.PickOldest: {`
		select ctid, * from weir.ready
		where lane = t.lane and tier = t.tier and (rank, seq) >= (t.rank, t.seq) and rank <= t.worst
		order by rank, seq limit t.n`, ``},
	store.PickNewest: {`
		with recursive level (rank, seq) as (
			(select rank, seq from weir.ready
				where lane = t.lane and tier = t.tier and (rank, seq) >= (t.rank, t.seq) order by rank, seq limit 1)
			union all
			select r.* from level l, lateral (select rank, seq from weir.ready
				where lane = t.lane and tier = t.tier and rank > l.rank order by rank, seq limit 1) as r
			where l.rank < t.worst)
		select r.* from level l, lateral (
			select ctid, * from weir.ready where lane = t.lane and tier = t.tier and rank = l.rank and seq >= l.seq
			order by seq desc`, `) as r where l.rank <= t.worst limit t.n`},
	// A random priority, then a random seq of that priority; failing that, the head.
	store.PickRandom: {`
		with recursive level as (
			select min(rank) + floor(random() * (max(rank) - min(rank) + 1))::int8 as rank from weir.ready
			where lane = t.lane and tier = t.tier and rank >= t.rank),
		pivot as (
			select a.rank, a.seq + floor(random() * (z.seq - a.seq + 1))::int8 as seq from level l,
				lateral (select rank, seq from weir.ready where lane = t.lane and tier = t.tier and rank >= l.rank
					order by rank, seq limit 1) as a,
				lateral (select seq from weir.ready where lane = t.lane and tier = t.tier and rank = a.rank
					order by seq desc limit 1) as z)
		select r.* from (select * from pivot union all select t.rank, t.seq) as s, lateral (
			select ctid, * from weir.ready where lane = t.lane and tier = t.tier and (rank, seq) >= (s.rank, s.seq)
			order by rank, seq limit 1`, `) as r limit 1`},
}

// largePayload is the size above which a payload is read after the claim, so
// that no lock is held while it is sent.
const largePayload = 8 << 10

// A want is one track of a claim.
type want struct {
	claim int
	track *task.Track
	id    trackID
	from  position
}

// claim adds a statement for each pick that is used, however many claims use it.
func (p *plan) claim() {
	w := p.w
	if len(w.Claims) == 0 {
		return
	}
	p.add(query(docVersionSQL+` where case when exists (select from weir.worker where name = $1) then true else weir.evicted() end`,
		w.Owner.Worker).into(&p.written.DocVersion))
	p.written.Claimed = make([][]*task.Task, len(w.Claims))
	var wants [len(picks)][]want
	for i, c := range w.Claims {
		for j := range c.Tracks {
			track := &c.Tracks[j]
			id := trackID{p.tally.ID(&track.Lane), int64(track.Tier)}
			wants[c.Pick] = append(wants[c.Pick], want{i, track, id, p.heads.start(id)})
		}
	}
	for pick := range wants {
		if wants[pick] != nil {
			p.add(p.claimAll(store.Pick(pick), wants[pick]))
		}
	}
}

func (p *plan) claimAll(pick store.Pick, wants []want) *statement {
	st, owner := new(statement), p.w.Owner
	tracks := p.listTracks(st, wants)
	if slices.ContainsFunc(wants, p.sharesClaim) {
		tracks = shareOut(st, pick, tracks)
	}
	st.with("picked", `select t.i, t.lane_name, r.* from `+tracks+` t, lateral (`+picks[pick][0]+` for update skip locked`+picks[pick][1]+`) as r`).
		with("gone", `delete from weir.ready where ctid = any (array(select ctid from picked))`).
		with("started", `insert into weir.running select seq, lane, $1, 0, $2, attempts, $3, trail from picked`,
			owner.Round, micros(owner.At), owner.Worker).
		with("moved", `insert into weir.tally_delta select lane, -count(*), 0, 0, count(*), 0, 0, 0, 0, lane_name from picked group by lane, lane_name`)
	p.count(st).then(`
		select p.i, p.seq, p.attempts, p.trail, b.* from picked p, lateral (
			select nonce, priority, max_retries, timeout_ns, enqueued, name, terms,
				case when length(payload) <= $1 then payload end, coalesce(length(payload), 0)
			from weir.task where seq = p.seq limit 1) as b`, int64(largePayload))
	return st.each(p.claimScanner(wants))
}

func (p *plan) sharesClaim(w want) bool { return len(p.w.Claims[w.claim].Tracks) > 1 }

// listTracks returns the name of a list of the tracks, each with its claim's
// limits and the position to start from.
func (p *plan) listTracks(st *statement, wants []want) string {
	claims := p.w.Claims
	places := make([]int64, len(wants))
	for i := range places {
		places[i] = int64(i)
	}
	lanes := column(wants, func(w want) int64 { return w.id.lane })
	st.with("wanted", "").unnest("i, claim, lane, tier, rank, seq, n, worst, lane_name", places,
		column(wants, func(w want) int64 { return int64(w.claim) }), lanes,
		column(wants, func(w want) int64 { return w.id.tier }),
		column(wants, func(w want) int64 { return w.from.rank }),
		column(wants, func(w want) int64 { return w.from.seq }),
		column(wants, func(w want) int64 { return int64(max(claims[w.claim].Limit, 0)) }),
		column(wants, func(w want) int64 { return -int64(claims[w.claim].MinPriority) }),
		column(wants, func(w want) []byte { return packLane(w.track.Lane) }))
	if p.heads == nil {
		return "wanted"
	}
	st.with("news", `select lane, tier, min(rank) as rank, min(seq) as seq from (`+arrivalsSQL+`) as a
			where lane = any ($2) group by lane, tier`, p.heads.snapshot, lanes).
		with("track", `
			select i, claim, w.lane, w.tier, least(w.rank, a.rank) as rank, least(w.seq, a.seq) as seq, n, worst, lane_name
			from wanted w left join news a on (a.lane, a.tier) = (w.lane, w.tier)`)
	return "track"
}

// shareOut divides each claim's limit among its tracks by a look without
// locks, so that no more rows are locked than are taken.
func shareOut(st *statement, pick store.Pick, tracks string) string {
	order := "r.rank, r.seq"
	if pick == store.PickNewest {
		order += " desc"
	}
	st.with("best", `
			select t.*, row_number() over (partition by t.claim order by `+order+`) as place
			from `+tracks+` t, lateral (`+picks[pick][0]+picks[pick][1]+`) as r`).
		with("share", `
			select i, lane, tier, rank, seq, worst, lane_name, count(*) as n from best where place <= n
			group by i, lane, tier, rank, seq, worst, lane_name`)
	return "share"
}

func (p *plan) claimScanner(wants []want) func(row) error {
	var i, size int64
	var r record
	dest := []any{
		&i, &r.seq, &r.attempts, &r.trail, &r.nonce, &r.priority, &r.maxRetries, &r.timeout, &r.enqueued,
		&r.name, &r.terms, &r.payload, &size,
	}
	owner := p.w.Owner
	r.state, r.worker, r.round, r.started = int64(task.Running), owner.Worker, owner.Round, micros(owner.At)
	return func(from row) error {
		if err := from.Scan(dest...); err != nil {
			return err
		}
		t, err := r.task(wants[i].track.Lane)
		claimed := &p.written.Claimed[wants[i].claim]
		*claimed = append(*claimed, t)
		if size > largePayload {
			p.large = append(p.large, t)
		}
		return err
	}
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

// readPayloads fills in the tasks' payloads, a few to each deadline.
func (r *reader) readPayloads(ctx context.Context, tasks []*task.Task) error {
	for tasks := range slices.Chunk(tasks, 64) {
		seqs := column(tasks, func(t *task.Task) int64 { return t.Seq })
		next := 0
		err := r.run(ctx, query(`select (select payload from weir.task where seq = u.seq) from unnest($1) as u (seq)`, seqs).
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
