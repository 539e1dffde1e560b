package weir_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/weirtest"
)

func TestAReplayedParentGoesAheadOfItsChildrenInLine(t *testing.T) {
	for name, c := range map[string]struct{ tasks, replays, want string }{
		"a child at the head":   {"parent child<parent other", "parent", "parent child other late"},
		"a child further back":  {"parent first child<parent other", "parent", "first parent child other late"},
		"a grandchild":          {"parent -middle<parent child<middle", "parent", "parent middle child late"},
		"two replayed together": {"a b<a other child<b", "a b", "other a b child late"},
		"no child in line":      {"parent other", "parent", "other parent late"},
		"children out of order": {"parent a<parent b<parent", "a, parent", "parent b a late"},
		"a cancelled link":      {"parent -middle<parent child<middle", "parent, middle", "parent middle child late"},
	} {
		t.Run(name, func(t *testing.T) {
			onEach(t, func(t *testing.T, q *weirtest.Queue) {
				ran := record(q, nil)
				for word := range strings.FieldsSeq(c.tasks) { // id<parent, with a minus if it has no key
					word, keyless := strings.CutPrefix(word, "-")
					id, parent, _ := strings.Cut(word, "<")
					add(t, q, id, weir.After(strings.Fields(parent)...), weir.OrderingKey(map[bool]string{false: "k"}[keyless]))
				}
				_, err := q.CancelAll(t.Context(), weir.Filter{IDs: strings.Fields(strings.ReplaceAll(c.replays, ",", ""))})
				check(t, err)
				for ids := range strings.SplitSeq(c.replays, ",") {
					_, err = q.ReplayAll(t.Context(), weir.Filter{IDs: strings.Fields(ids), States: []weir.State{weir.Cancelled}})
					check(t, err)
				}
				add(t, q, "late", weir.OrderingKey("k"))
				q.DrainAll()
				equal(t, "ran", ran.read(), strings.Fields(c.want))
			})
		})
	}
}

func TestADeadlockAcrossTwoKeysSaysHowToGoOn(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		ran := record(q, nil)
		add(t, q, "parent", weir.OrderingKey("a"))
		add(t, q, "child", weir.OrderingKey("b"), weir.After("parent"))
		add(t, q, "next", weir.OrderingKey("b"))
		add(t, q, "last", weir.OrderingKey("a"), weir.After("next"))
		check(t, q.Cancel(t.Context(), "parent"))
		check(t, q.Replay(t.Context(), "parent"))
		mentions(t, q.Task("parent").Waiting, "holds its ordering key", "cancel and replay")
		_, stuck, _ := strings.Cut(q.Task("parent").Waiting, `; "`)
		stuck, _, _ = strings.Cut(stuck, `"`)
		check(t, q.Cancel(t.Context(), stuck))
		check(t, q.Replay(t.Context(), stuck))
		q.DrainAll()
		equal(t, "tasks that ran", len(ran.read()), 4)
	})
}

func TestNoOrderOfCancelsAndReplaysStopsALine(t *testing.T) {
	t.Parallel()
	const rounds, size = 30, 7
	q := weirtest.New(t)
	ran := record(q, nil)
	for round := range rounds {
		random := rand.New(rand.NewPCG(uint64(round), 1))
		ids, key := make([]string, size), strconv.Itoa(round)
		for i := range ids {
			ids[i] = fmt.Sprintf("%s-%d", key, i)
			parents := slices.DeleteFunc(slices.Clone(ids[:i]), func(string) bool { return random.IntN(3) > 0 })
			add(t, q, ids[i], weir.After(parents...), weir.OrderingKey([]string{key, key, ""}[random.IntN(3)]))
		}
		replay := func(ids ...string) {
			_, err := q.ReplayAll(t.Context(), weir.Filter{IDs: ids, States: []weir.State{weir.Cancelled}})
			check(t, err)
		}
		for range 4 * size {
			if id := ids[random.IntN(size)]; q.Task(id).State == weir.Cancelled {
				replay(id, ids[random.IntN(size)])
			} else {
				check(t, q.Cancel(t.Context(), id))
			}
		}
		for _, i := range random.Perm(size) {
			replay(ids[i])
		}
		q.DrainAll()
		for _, id := range ids {
			if got := q.Task(id); got.State != weir.Succeeded {
				t.Errorf("%s is %s: %s", id, got.State, got.Waiting)
			}
		}
	}
	equal(t, "tasks that ran", len(ran.read()), rounds*size)
}
