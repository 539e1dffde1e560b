package postgres

import (
	"context"
	"slices"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// statusSQL finds the status s of a task t, by trying each state or tier that
// it could have. With "in", the planner might read all of the lane instead.
const statusSQL = `
	lateral (
		select {running}::int8 as state, attempts, trail, 0::int8 as due, 0::int8 as blocker, worker, started,
			round, flags, 0::int8 as ended, '' as cause, result
		from weir.running where seq = t.seq
		union all
		select r.* from (values ({succeeded}), ({dead-lettered}), ({cancelled})) as g (state), lateral (
			select state, attempts, trail, 0, 0, worker, started, 0, 0, ended, coalesce(cause, ''), result
			from weir.finished where (lane, state, seq) = (t.lane, g.state, t.seq) limit 1) as r
		union all
		select r.* from (values ({scheduled}), ({blocked}), ({retrying})) as g (state), lateral (
			select state, attempts, trail, due, blocker, '', 0, 0, 0, 0, '', null::bytea
			from weir.waiting where (lane, state, seq) = (t.lane, g.state, t.seq) limit 1) as r
		union all
		select r.* from generate_series(0, 8) as g (tier), lateral (
			select {queued}, attempts, trail, 0, 0, '', 0, 0, 0, 0, '', null::bytea
			from weir.ready where (lane, tier, rank, seq) = (t.lane, g.tier, -t.priority::int8, t.seq) limit 1) as r
		limit 1) as s`

// Tasks returns those of seqs that exist, in the order given.
func (r *reader) Tasks(ctx context.Context, seqs []int64, detail store.Detail) ([]*task.Task, error) {
	if len(seqs) == 0 {
		return nil, nil
	}
	payload, result := `null::bytea`, `null::bytea`
	if detail == store.Full {
		payload, result = `t.payload`, `s.result`
	}
	var body bodyRow
	var lane []byte
	var s statusRow
	dest := append(body.dest(), &lane,
		&s.state, &s.attempts, &s.runState, &s.due, &s.blocker, &s.worker, &s.started, &s.round, &s.flags, &s.ended, &s.cause, &s.result)
	found := make(map[int64]*task.Task, len(seqs))
	err := r.run(ctx, query(`
		select `+bodyColumns+`, `+payload+`, t.lane_name,
			s.state, s.attempts, s.trail, s.due, s.blocker, s.worker, s.started, s.round, s.flags, s.ended, s.cause, `+result+`
		from `+bodiesSQL+`, `+statusSQL, seqs).
		each(func(from row) error {
			err := from.Scan(dest...)
			if err == nil {
				found[body.seq], err = body.task(unpackLane(lane), &s)
			}
			return err
		}))
	if err != nil {
		return nil, err
	}
	return inOrder(seqs, found), nil
}

// bodiesSQL finds the row t of each of the seqs $1. A plain join might read the whole table.
const bodiesSQL = `unnest($1) as u (seq), lateral (select * from weir.body where seq = u.seq offset 0) as t`

// inOrder returns the tasks that were found, in the order of seqs.
func inOrder(seqs []int64, found map[int64]*task.Task) []*task.Task {
	tasks := lists.Map(seqs, func(seq int64) *task.Task { return found[seq] })
	return slices.DeleteFunc(tasks, func(t *task.Task) bool { return t == nil })
}

// Fit returns how many of seqs, from the first, make a page. PostgreSQL finds a value's length without reading it.
func (r *reader) Fit(ctx context.Context, seqs []int64) (int, error) {
	if len(seqs) <= 1 {
		return len(seqs), nil
	}
	sizes := make(map[int64]int64, len(seqs))
	err := r.run(ctx, query(`
		select t.seq, octet_length(t.payload) + coalesce(octet_length(s.result), 0) +
			(select coalesce(sum(octet_length(entry)), 0) from weir.history where seq = t.seq)
		from `+bodiesSQL+`, `+statusSQL, seqs).
		each(func(from row) error {
			var seq, size int64
			err := from.Scan(&seq, &size)
			sizes[seq] = size
			return err
		}))
	return store.Fit(seqs, func(seq int64) int64 { return sizes[seq] }), err
}
