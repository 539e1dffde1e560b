package storetest

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

var keyChecks = []check{
	{"KeysComeBackWhole", keysComeBackWhole},
	{"OnlyTheNamedHolderIsReplaced", onlyTheHolderIsReplaced},
	{"OnlyTheNamedHolderIsDropped", onlyTheHolderIsDropped},
	{"PrefixesArePagedInByteOrder", prefixesArePaged},
	{"SweepsAreBounded", sweepsAreBounded},
	{"OneRacerGetsAKey", oneRacerGetsAKey},
}

// keys returns the named keys in order of name.
func (f *fixture) keys(names ...string) []store.Key {
	f.Helper()
	keys := try(f.store.Keys(f.ctx, store.KeyQuery{Names: names})).or(f)
	slices.SortFunc(keys, func(a, b store.Key) int { return strings.Compare(a.Name, b.Name) })
	return keys
}

// keyed inserts a task under a key, in place of the holder with a nonce.
func keyed(name string, replaces int64) store.Write {
	t := queued(mail, 0)
	return store.Write{Insert: []*task.Task{t}, Keys: []store.KeyPut{{Name: name, Task: t, Replaces: replaces}}}
}

func keyOf(k store.KeyPut) store.Key {
	return store.Key{Name: k.Name, Seq: k.Task.Seq, Nonce: k.Task.Nonce, Holder: k.Task.Name, Digest: k.Digest, Expires: k.Expires}
}

// heldBy checks that the key of w is as w put it.
func (f *fixture) heldBy(w store.Write) {
	f.Helper()
	equal(f, "the key", f.keys(w.Keys[0].Name), []store.Key{keyOf(w.Keys[0])})
}

func keysComeBackWhole(f *fixture) {
	old, named := f.add(mail, task.Succeeded), queued(mail, 0)
	named.Name = "named"
	puts := []store.KeyPut{
		{Name: "a\x1f'\"", Task: named, Digest: math.MinInt64, Expires: at(-1_000_000_000)},
		{Name: strings.Repeat("é", 750), Task: old, Digest: 7},
	}
	f.write(store.Write{Insert: []*task.Task{named}, Keys: puts})
	equal(f, "keys", f.keys(puts[1].Name, "absent", puts[0].Name), []store.Key{keyOf(puts[0]), keyOf(puts[1])})
	equal(f, "no names", try(f.store.Keys(f.ctx, store.KeyQuery{Names: []string{}, Limit: 9})).or(f), nil)
}

func onlyTheHolderIsReplaced(f *fixture) {
	first := keyed("k", 0)
	first.Keys[0].Expires = at(1)
	f.write(first)
	nonce := first.Insert[0].Nonce
	f.conflicts(keyed("k", 0))
	f.conflicts(keyed("k", nonce+1))
	f.conflicts(keyed("free", nonce))
	f.heldBy(first)

	second := keyed("k", nonce)
	f.write(second)
	f.heldBy(second)
	equal(f, "tasks", task.Seqs(f.scan(store.Query{Limit: 9})), []int64{first.Insert[0].Seq, second.Insert[0].Seq})
}

func onlyTheHolderIsDropped(f *fixture) {
	w := keyed("k", 0)
	f.write(w)
	nonce := w.Insert[0].Nonce
	f.write(store.Write{DropKeys: []store.KeyDrop{{Name: "k", Nonce: nonce + 1}, {Name: "absent", Nonce: nonce}}})
	f.heldBy(w)
	f.write(store.Write{DropKeys: []store.KeyDrop{{Name: "k", Nonce: nonce}}})
	equal(f, "keys", f.keys("k"), nil)
}

// awkwardNames are in byte order. Those from the second to the last but one start with "a%".
var awkwardNames = []string{"a", "a%", "a%B", "a%_", "a%a", "a%é", "a%\U0010ffffz", "ab"}

func prefixesArePaged(f *fixture) {
	for _, name := range slices.Backward(awkwardNames) {
		f.write(keyed(name, 0))
	}
	names := func(q store.KeyQuery) (names []string) {
		for _, k := range try(f.store.Keys(f.ctx, q)).or(f) {
			names = append(names, k.Name)
		}
		return names
	}
	equal(f, "all", names(store.KeyQuery{Limit: 99}), awkwardNames)
	equal(f, "the first page", names(store.KeyQuery{Prefix: "a%", Limit: 2}), awkwardNames[1:3])
	equal(f, "the rest", names(store.KeyQuery{Prefix: "a%", After: "a%B", Limit: 99}), awkwardNames[3:7])
	ranges := []store.KeyRange{{Prefix: "ab"}, {Prefix: "none"}, {Prefix: "a%", After: "a%B"}}
	equal(f, "several ranges", names(store.KeyQuery{Ranges: ranges, Limit: 2}), []string{"ab", "a%_", "a%a"})
}

func sweepsAreBounded(f *fixture) {
	t := f.add(mail, task.Queued)
	puts := []store.KeyPut{{Name: "for ever", Task: t}, {Name: "just in time", Task: t, Expires: at(5)}}
	for i := range store.SweepLimit + 3 {
		puts = append(puts, store.KeyPut{Name: strconv.Itoa(i), Task: t, Expires: at(4)})
	}
	f.write(store.Write{Keys: puts})
	for _, want := range []int{store.SweepLimit, 3, 0} {
		equal(f, "swept", f.write(store.Write{Sweep: store.Sweep{KeysBefore: at(5)}}).Swept, want)
	}
	equal(f, "keys", try(f.store.Keys(f.ctx, store.KeyQuery{Limit: 9})).or(f), []store.Key{keyOf(puts[0]), keyOf(puts[1])})
}

func oneRacerGetsAKey(f *fixture) {
	stores := []store.Store{f.store, f.reopen().store}
	var winners atomic.Int64
	var racers errgroup.Group
	for i := range 12 {
		racers.Go(func() error {
			w := keyed("k", 0)
			w.WaitForKeys = true
			_, err := stores[i%2].Write(f.ctx, &w)
			if err == nil {
				winners.Add(1)
			} else if !errors.Is(err, store.ErrConflict) {
				return err
			}
			return nil
		})
	}
	f.ok(racers.Wait())
	equal(f, "winners", winners.Load(), 1)
	equal(f, "tasks", task.Seqs(f.scan(store.Query{Limit: 99})), []int64{f.keys("k")[0].Seq})
}
