package postgres

import (
	"context"
	"maps"
	"slices"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// An unbundling takes tasks out of their bundles: those that a Write deletes for
// good, and those whose lane it changes into rows of their own.
type unbundling struct {
	seqs, sizes []int64 // of the bundles that go
	pieces      []bundle
}

// readUnbundling works out the unbundling that w needs, which is usually none.
func (r *reader) readUnbundling(ctx context.Context, w *store.Write) (u unbundling, err error) {
	kept := map[int64]bool{}
	for _, t := range w.Delete {
		kept[t.Seq] = false
	}
	for i := range w.Changes {
		if c := &w.Changes[i]; c.Lane != nil {
			kept[c.Task.Seq] = true
		}
	}
	if len(kept) == 0 {
		return u, nil
	}
	var b bundle
	var lane []byte
	err = r.run(ctx, query(`
		select seq, size, priority, lane_name, details, case when size > 1 then payloads end from weir.task
		where seq = any (array(select `+bundleOf("u.seq", "seq")+` from unnest($1) as u (seq)))`, slices.Sorted(maps.Keys(kept))).
		each(func(from row) error {
			if err := from.Scan(&b.seq, &b.size, &b.priority, &lane, &b.details, &b.payloads); err != nil {
				return err
			}
			if b.size == 1 && !deleted(kept, b.seq) {
				return nil
			}
			tasks, err := b.unpack(unpackLane(lane), b.first(), b.seq)
			u.seqs, u.sizes = append(u.seqs, b.seq), append(u.sizes, b.size)
			u.split(tasks, kept)
			return err
		}))
	return u, err
}

func deleted(kept map[int64]bool, seq int64) bool {
	keep, leaves := kept[seq]
	return leaves && !keep
}

// split makes pieces of a bundle's tasks. kept has those that leave it, and whether they remain tasks.
func (u *unbundling) split(tasks []task.Task, kept map[int64]bool) {
	all := make([]*task.Task, len(tasks))
	for i := range tasks {
		all[i] = &tasks[i]
	}
	stays := func(t *task.Task) bool { _, leaves := kept[t.Seq]; return !leaves }
	for _, run := range runs(all, func(a, b *task.Task) bool { return stays(a) && stays(b) }) {
		if !deleted(kept, run[0].Seq) {
			u.pieces = appendBundles(u.pieces, run, run[0].Seq, 1)
		}
	}
}

// unbundle fails unless the bundles are as they were read, and no open transaction has given one a child.
func (p *plan) unbundle() {
	u := &p.unbundling
	if u.seqs == nil {
		return
	}
	st := new(statement).with("opened", `
		delete from weir.task where ctid = any (array(
			select (select ctid from weir.task where seq = u.seq and size = u.size for update skip locked)
			from unnest($1, $2) as u (seq, size)))
		returning 1`, u.seqs, u.sizes)
	expect(st, `(select count(*) from opened)`, len(u.seqs))
	p.insertBundles(st, u.pieces, "ref", afterCheck)
	p.add(st.then(`select ok from checked`))
}
