package postgres

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// Scan returns the tasks that q selects in order of seq.
func (s *Store) Scan(ctx context.Context, q store.Query) (page store.Page, err error) {
	// In one snapshot, a task that moves between tables meanwhile is not missed.
	err = s.transact(ctx, store.LockSnapshot, func(t *tx) error {
		page, err = t.Scan(ctx, q)
		return err
	})
	return page, err
}

// Scan finds the seqs of a page, and then reads their tasks.
func (r *reader) Scan(ctx context.Context, q store.Query) (store.Page, error) {
	s := scan{reader: r, q: q, from: q.Cursor}
	if q.Newest && q.Cursor == 0 {
		s.from = math.MaxInt64
	}
	seqs, next, err := s.find(ctx)
	if err != nil {
		return store.Page{}, err
	}
	if len(seqs) >= q.Limit && len(seqs) > 0 {
		seqs = seqs[:q.Limit]
		next = seqs[len(seqs)-1]
	}
	if q.Detail == store.Full {
		n, err := r.Fit(ctx, seqs)
		if err != nil {
			return store.Page{}, err
		}
		if n < len(seqs) {
			seqs, next = seqs[:n], seqs[n-1]
		}
	}
	tasks, err := r.Tasks(ctx, seqs, q.Detail)
	return store.Page{Tasks: slices.DeleteFunc(tasks, func(t *task.Task) bool { return !s.selects(t) }), Next: next}, err
}

// A scan is the search for one page.
type scan struct {
	*reader
	q    store.Query
	from int64 // the page starts beyond this seq
}

func (s *scan) wants(state task.State) bool {
	return len(s.q.States) == 0 || slices.Contains(s.q.States, state)
}

func (s *scan) selects(t *task.Task) bool {
	q := &s.q
	return s.wants(t.State) && t.Lane.Matches(q.Lane) && (q.Worker == "" || t.Worker == q.Worker) &&
		(q.Blocker == 0 || t.Blocker == q.Blocker) &&
		(q.Cause == "" || t.Cause == q.Cause) && (q.EndedBefore.IsZero() || t.EndedAt.Before(q.EndedBefore))
}

// beyond is SQL's comparison, and order its direction, for the way that the scan goes.
func (s *scan) beyond() (beyond, order string) {
	if s.q.Newest {
		return " < ", " desc"
	}
	return " > ", ""
}

// find returns the page's seqs in order, perhaps with some that q does not
// select. If they are fewer than the limit, next is the page's.
func (s *scan) find(ctx context.Context) (seqs []int64, next int64, err error) {
	q := &s.q
	switch {
	case q.Term != "":
		seqs, err = s.walk(ctx, query(`select seq from weir.search where term = $1`, []byte(q.Term)))
	case q.Cause != "":
		seqs, err = s.walk(ctx, query(`select seq from weir.finished where cause = $1`, q.Cause))
	case q.Blocker != 0:
		seqs, err = s.walk(ctx, query(`select seq from weir.waiting where blocker <> 0 and blocker = $1`, q.Blocker))
	case slices.Equal(q.States, []task.State{task.Running}):
		seqs, err = s.walk(ctx, s.running())
	case len(q.States) == 0 && q.Lane == task.Lane{}:
		seqs, err = s.walkAll(ctx)
	default:
		if seqs, err = s.scanAhead(ctx); err == nil && len(seqs) < q.Limit {
			return s.merge(ctx)
		}
	}
	return seqs, 0, err
}

// scanAhead looks only at the next few tasks. Where most are wanted that fills the
// page, at a cost that does not grow with the number of lanes.
func (s *scan) scanAhead(ctx context.Context) (seqs []int64, err error) {
	_, order := s.beyond()
	states := slices.DeleteFunc(task.States(), func(state task.State) bool { return !s.wants(state) })
	return selectAll(ctx, s.reader, s.next(2*s.q.Limit).add(`, `+statusSQL+`
		where t.lane_name like $1 and s.state = any ($2) and s.ended < $3 order by t.seq`+order+` limit $4`,
		laneLike(s.q.Lane), lists.Map(states, func(state task.State) int64 { return int64(state) }),
		s.endedBefore(), int64(s.q.Limit)), oneColumn[int64])
}

// next starts a query for the seqs of the next n tasks, which it calls t.
func (s *scan) next(n int) *statement {
	beyond, order := s.beyond()
	return query(`
		select t.seq from (
			select seq, lane, priority, lane_name from weir.body where seq`+beyond+`$1 order by seq`+order+` limit $2) as t`, s.from, int64(n))
}

func (s *scan) endedBefore() int64 { return cmp.Or(micros(s.q.EndedBefore), math.MaxInt64) }

func (s *scan) running() *statement {
	return query(`select seq from weir.running where $1 in ('', worker)`, s.q.Worker)
}

func (s *scan) walkAll(ctx context.Context) (seqs []int64, err error) {
	return selectAll(ctx, s.reader, s.next(s.q.Limit), oneColumn[int64])
}

// walk finishes and runs a query for the seqs of a table that has them in order.
func (s *scan) walk(ctx context.Context, st *statement) (seqs []int64, err error) {
	if s.q.Lane != (task.Lane{}) {
		// "is true" makes it a lookup in a hash table, where a join might read all of an index.
		st.add(` and lane in (
			select lane from (select * from weir.count union all select * from weir.count_delta) as t
			where lane_name like $1) is true`, laneLike(s.q.Lane))
	}
	beyond, order := s.beyond()
	return selectAll(ctx, s.reader, st.add(` and seq`+beyond+`$1 order by seq`+order+` limit $2`, s.from, int64(s.q.Limit)), oneColumn[int64])
}
