package storetest

import (
	"bytes"
	"math"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

var valueChecks = []check{
	{"ComeBackAsWritten", valuesComeBack},
	{"OnlyTheOwnerReplaces", valuesAreFenced},
	{"ShareTheFateOfAUsersTransaction", valuesGoWithUserTxs},
	{"AreDroppedByKindAndDeletedWithTheirTask", valuesAreDeleted},
	{"DoNotOutliveTheirTask", valuesNeedTheirTask},
}

func valueOf(t *task.Task, kind store.ValueKind, name, data string) store.Value {
	return store.Value{ValueKey: store.ValueKey{Seq: t.Seq, Kind: kind, Name: name}, Data: []byte(data)}
}

func puts(owner *task.Task, values ...store.Value) (all []store.ValuePut) {
	for _, v := range values {
		all = append(all, store.ValuePut{Value: v, Owner: owner})
	}
	return all
}

func (f *fixture) values(q store.ValueQuery) []store.Value {
	f.Helper()
	return try(f.store.Values(f.ctx, q)).or(f)
}

func (f *fixture) allValues() []store.Value {
	f.Helper()
	return f.values(store.ValueQuery{Through: store.ValueKey{Seq: math.MaxInt64}, Limit: 99})
}

func valuesComeBack(f *fixture) {
	a, b := f.add(mail, task.Running), f.add(report, task.Queued)
	all := []store.Value{
		valueOf(a, store.ValueStep, "Z", "\x00\xff"), valueOf(a, store.ValueStep, "a", "2"), valueOf(a, store.ValueStep, "é…", "3"),
		valueOf(a, store.ValueSignal, "a", "4"), valueOf(b, store.ValueStep, "a", "5"),
	}
	all[1].Data = bytes.Repeat([]byte{1, 0}, 3000)
	f.write(store.Write{Values: append(puts(nil, all[3:]...), puts(a, all[:3]...)...)})
	equal(f, "all, in another process", f.reopen().allValues(), all)

	q := store.ValuesOf(a.Seq, store.ValueStep, store.ValueStep)
	equal(f, "one kind", f.values(q), all[:3])
	q.After, q.Limit, q.KeysOnly = all[0].ValueKey, 1, true
	equal(f, "a page of keys", f.values(q), []store.Value{{ValueKey: all[1].ValueKey}})
	missing := store.ValueKey{Seq: b.Seq, Kind: store.ValueSignal, Name: "a"}
	equal(f, "by key", f.values(store.ValueQuery{Keys: []store.ValueKey{missing, all[2].ValueKey}}), all[2:3])
}

func valuesAreFenced(f *fixture) {
	stale, other := f.add(mail, task.Running), f.add(report, task.Running)
	cursor := func(data string) store.Value { return valueOf(stale, store.ValueCursor, "c", data) }
	f.write(store.Write{Values: puts(stale, cursor("1"))})
	equal(f, "refused", f.write(store.Write{Values: puts(stale, cursor("2"), cursor("3"))}).NotOwned, nil)
	f.write(store.Write{Values: puts(nil, cursor("no owner"), cursor("no owner again"))})
	stranger := *stale
	stranger.Worker = "stranger"
	equal(f, "refused of another worker", f.write(store.Write{Values: puts(&stranger, cursor("stranger"))}).NotOwned, []int{0})
	f.move(stale, task.Status{})
	equal(f, "refused once it is queued", f.write(store.Write{Values: puts(stale, cursor("queued"))}).NotOwned, []int{0})
	equal(f, "values", f.allValues(), []store.Value{cursor("3")})

	beside := valueOf(other, store.ValueStep, "s", "1")
	mixed := append(puts(f.claim(upTo(1, mail))[0], cursor("4")), append(puts(stale, cursor("late")), puts(other, beside)...)...)
	equal(f, "refused in a later round", f.write(store.Write{Values: mixed}).NotOwned, []int{1})
	equal(f, "values in a later round", f.allValues(), []store.Value{cursor("4"), beside})
}

func valuesGoWithUserTxs(f *fixture) {
	signal := valueOf(f.add(mail, task.Running), store.ValueSignal, "paid", "1")
	w := store.Write{Values: puts(nil, signal)}
	tx := f.begin()
	try(tx.Write(f.ctx, &w)).or(f)
	equal(f, "within it", try(tx.Values(f.ctx, store.ValueQuery{Keys: []store.ValueKey{signal.ValueKey}})).or(f), []store.Value{signal})
	f.ok(tx.Rollback())
	equal(f, "after a rollback", f.allValues(), nil)
	tx = f.begin()
	try(tx.Write(f.ctx, &w)).or(f)
	f.ok(tx.Commit())
	equal(f, "after a commit", f.allValues(), []store.Value{signal})
}

func valuesAreDeleted(f *fixture) {
	tasks := f.insert(many(3, mail, statusIn(task.Succeeded))...)
	var all []store.Value
	for _, t := range tasks {
		all = append(all, valueOf(t, store.ValueStep, "a", "1"), valueOf(t, store.ValueStep, "b", "2"), valueOf(t, store.ValueSignal, "a", "3"))
	}
	f.write(store.Write{Values: puts(nil, all...)})
	f.write(store.Write{DropValues: []store.ValueDrop{store.ValueDrop(all[0].ValueKey)}})
	equal(f, "after a drop by name", f.allValues(), all[1:])
	f.write(store.Write{DropValues: []store.ValueDrop{{Seq: tasks[0].Seq, Kind: store.ValueStep}}})
	equal(f, "after a drop", f.allValues(), all[2:])
	f.write(store.Write{Delete: []*task.Task{tasks[0], tasks[2]}})
	equal(f, "after a delete", f.allValues(), all[3:6])
}

// valuesNeedTheirTask plays a signal that races the erasing of its task.
func valuesNeedTheirTask(f *fixture) {
	gone, held := f.add(mail, task.Cancelled), f.add(mail, task.Cancelled)
	f.write(store.Write{Delete: []*task.Task{gone}})
	f.write(store.Write{Values: puts(nil, valueOf(gone, store.ValueSignal, "a", "late"))})

	tx, erase := f.begin(), store.Write{Delete: []*task.Task{held}}
	try(tx.Write(f.ctx, &store.Write{Values: puts(nil, valueOf(held, store.ValueSignal, "a", "uncommitted"))})).or(f)
	if f.store.ManyWriters() {
		f.conflicts(erase)
	}
	f.ok(tx.Commit())
	f.write(erase)
	equal(f, "values", f.allValues(), nil)
}
