package postgres

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// A plan turns a Write into as few statements as its order allows, and
// collects what they return.
type plan struct {
	store    *Store
	w        *store.Write
	guest    bool       // it takes no locks and leaves the settings alone
	direct   bool       // it goes to a backend that the store has to itself
	hasTasks bool       // the transaction holds LockTasks
	patient  bool       // the server is to wait for keys
	heads    *headsView // or nil

	unbundling unbundling

	statements []*statement
	tally      store.Tally
	counted    bool
	refs       map[*task.Task]int64

	base    int64 // the inserted tasks get the seqs after this
	large   []*task.Task
	written store.Written
}

func (p *plan) build() {
	w := p.w
	p.tally = w.Tally()
	if !p.guest && !p.hasTasks && (len(w.Changes)+len(w.Claims) > 0 || !w.Promote.IsZero()) {
		p.add(p.store.shareTasks())
		p.hasTasks = true
	}
	p.insert()
	p.link()
	p.unbundle()
	p.change()
	p.alarms()
	p.delete()
	p.promote()
	p.claim()
	p.docs()
	if !p.counted && len(p.tally.Lanes)+len(w.Flows) > 0 {
		p.add(p.count(new(statement)).then("select"))
	}
	p.sweep()
}

func (p *plan) add(statements ...*statement) { p.statements = append(p.statements, statements...) }

// count adds the Write's counts and flows to st, unless another statement has them.
func (p *plan) count(st *statement) *statement {
	if p.counted {
		return st
	}
	p.counted = true
	addTally(st, p.tally.Lanes)
	addFlows(st, p.w.Flows)
	return st
}

func (p *plan) effects() effects {
	e := effects{wake: p.w.Wakes() || p.written.Woke, deltas: len(p.tally.Lanes) + len(p.w.Claims)}
	if e.deltas == 0 {
		e.deltas = len(p.w.Flows)
	}
	return e
}

// finish hands over the results of statements that have all succeeded.
func (p *plan) finish(ctx context.Context, r *reader) (store.Written, error) {
	for i, t := range p.w.Insert {
		t.Seq = p.base + 1 + int64(i)
	}
	for i, claimed := range p.written.Claimed {
		sortClaimed(claimed, p.w.Claims[i].Pick)
		p.store.heads.passed(len(claimed))
	}
	return p.written, r.readPayloads(ctx, p.large)
}

// ref stands for t in a statement: its seq or, for a task that is being
// inserted, minus its place among those, from 1. refSQL turns it into a seq.
func (p *plan) ref(t *task.Task) int64 {
	if p.refs == nil {
		p.refs = make(map[*task.Task]int64, len(p.w.Insert))
		for i, inserted := range p.w.Insert {
			p.refs[inserted] = int64(-1 - i)
		}
	}
	if ref, ok := p.refs[t]; ok {
		return ref
	}
	return t.Seq
}

const (
	freshSQL = `(select base from fresh) - ref`
	refSQL   = `case when ref > 0 then ref else ` + freshSQL + ` end`
)

// insert adds one statement for the new tasks and all that may refer to them.
func (p *plan) insert() {
	w := p.w
	var alarms []store.AlarmPut
	for _, a := range w.Alarms {
		if p.ref(a.Task) < 0 {
			alarms = append(alarms, a)
		}
	}
	if len(w.Insert)+len(w.History)+len(w.Keys) == 0 {
		return
	}
	st := new(statement)
	if len(w.Insert) == 0 {
		st.with("fresh", `select 0::int8 as base`)
	} else {
		p.reserve(st)
		p.insertTasks(st)
	}
	p.insertHistory(st)
	p.putAlarms(st, alarms, refSQL)
	p.count(st)
	p.finishInsert(st)
}

// reserve has st take consecutive seqs for the new tasks. Only a session of the store's own, which
// is tidied after an error, can do without the subtransaction that weir.reserve costs.
func (p *plan) reserve(st *statement) {
	n := int64(len(p.w.Insert))
	if !p.direct {
		st.with("fresh", `select weir.reserve('weir.task_seq', $1, $2::int4, $3::int4) as base`, n, p.store.space, int64(lockSeqs))
		return
	}
	last := `nextval('weir.task_seq')`
	if n > 1 {
		last = `setval('weir.task_seq', nextval('weir.task_seq') + $1 - 1)`
	}
	st.with("fresh", `
		select base from (
			select case when pg_advisory_lock($2::int4, $3::int4) is not null then `+last+` - $1 end as base offset 0) as r
		where pg_advisory_unlock($2::int4, $3::int4)`, n, p.store.space, int64(lockSeqs))
}

func (p *plan) finishInsert(st *statement) {
	held := p.putKeys(st)
	st.then(`select base from fresh`).into(&p.base)
	if held != "" {
		st.add(` where case when `+held+` = $1 then true else weir.conflict() end`, int64(len(p.w.Keys)))
	}
	if held == "" || p.guest {
		p.add(st)
		return
	}
	var during, after time.Duration
	if !p.patient {
		during = keyPatience
	}
	if p.hasTasks {
		after = taskPatience
	}
	p.add(setLocal("lock_timeout", during), st, setLocal("lock_timeout", after))
}

func (p *plan) insertTasks(st *statement) {
	tasks := p.w.Insert
	placements := make([]placement, len(tasks))
	for i, t := range tasks {
		placements[i] = placement{ref: int64(-1 - i), lane: p.tally.ID(&t.Lane), task: t, Status: &t.Status}
	}
	p.insertBundles(st, appendBundles(nil, tasks, -1, -1), freshSQL, "")
	place(st, placements, freshSQL, "")
}

func (p *plan) insertHistory(st *statement) {
	var lines historyLines
	for _, h := range p.w.History {
		for i := range h.Entries {
			lines.add(p.ref(h.Task), i+1, &h.Entries[i])
		}
	}
	lines.insert(st, refSQL, "")
}

// putKeys returns SQL for how many of the keys were as expected, or "" if there are none.
func (p *plan) putKeys(st *statement) string {
	if len(p.w.Keys) == 0 {
		return ""
	}
	// In one order, so that two writers cannot deadlock.
	keys := slices.SortedFunc(slices.Values(p.w.Keys), func(a, b store.KeyPut) int { return strings.Compare(a.Name, b.Name) })
	st.with("put", `select `+refSQL+` as seq, * from (`).unnest("ref, nonce, digest, expires, name, holder, replaces",
		column(keys, func(k store.KeyPut) int64 { return p.ref(k.Task) }),
		column(keys, func(k store.KeyPut) int64 { return k.Task.Nonce }),
		column(keys, func(k store.KeyPut) int64 { return k.Digest }),
		column(keys, func(k store.KeyPut) int64 { return micros(k.Expires) }),
		column(keys, func(k store.KeyPut) []byte { return []byte(k.Name) }),
		column(keys, func(k store.KeyPut) string { return k.Task.Name }),
		column(keys, func(k store.KeyPut) int64 { return k.Replaces })).add(`) as k`)
	st.with("taken", `
		insert into weir.key select seq, nonce, digest, expires, name, holder from put where replaces = 0
		on conflict do nothing returning 1`)
	if !slices.ContainsFunc(keys, func(k store.KeyPut) bool { return k.Replaces != 0 }) {
		return `(select count(*) from taken)`
	}
	st.with("replaced", `
		update weir.key k set seq = p.seq, nonce = p.nonce, digest = p.digest, expires = p.expires, holder = p.holder
		from put p where p.replaces <> 0 and k.nonce = p.replaces
			and k.ctid = (select ctid from weir.key where name = p.name)
		returning 1`)
	return `(select count(*) from taken) + (select count(*) from replaced)`
}
