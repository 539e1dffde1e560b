package storetest

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

var claimChecks = []check{
	{"ClaimedTasksAreWholeAndOwned", claimedTasksAreWhole},
	{"BestFirstOverAnyTracks", bestFirst},
	{"EachClaimHasItsOwnResult", eachClaimHasItsResult},
	{"RandomTakesOneFromAnywhere", randomTakesOne},
	{"StrangersAreEvicted", strangersAreEvicted},
	{"RivalsNeverShareATask", rivalsNeverShare},
	{"QueueHeadsHaveTheHeadOfEachTrack", headsOfEachTrack},
	{"ClaimsTellTheNextHeads", claimsTellTheNextHeads},
	{"HeadsOfShortAndLongTracks", headsOfShortAndLongTracks},
	{"AClaimOfTheNextSeqsTakesOnlyThose", claimsOfTheNextSeqs},
	{"ArrivalsCoverWhatWasQueued", arrivalsCoverWhatWasQueued},
}

func claimedTasksAreWhole(f *fixture) {
	t := newTask(report, statusIn(task.Queued))
	t.Name, t.Priority, t.Extras.OrderingKey = "named", 4, "line"
	f.insert(t)
	got := f.claim(store.Claim{Heads: []store.Head{{Track: task.Track{Lane: report, Tier: 2}}}, Limit: 5})
	t.State, t.Worker, t.Round, t.StartedAt = task.Running, f.owner.Worker, f.owner.Round, f.owner.At
	equal(f, "claimed", got, []*task.Task{t})
	f.holds(t)
	f.countsAgree()
}

var allLanes = []task.Lane{mail, hooks, report}

func trackOf(t *task.Task) task.Track { return task.Track{Lane: t.Lane, Tier: t.Tier(&t.Status)} }

// scattered makes queued tasks over three lanes, three tiers and five priorities.
func scattered(random *rand.Rand, n int) []*task.Task {
	tasks := make([]*task.Task, n)
	for i := range tasks {
		tasks[i] = queued(allLanes[random.IntN(3)], random.Int32N(5)-2)
		tasks[i].Attempts = random.IntN(3)
	}
	return tasks
}

// best is what c should take.
func best(tasks []*task.Task, c store.Claim) []*task.Task {
	tasks = slices.DeleteFunc(slices.Clone(tasks), func(t *task.Task) bool {
		return t.Priority < c.MinPriority || t.Priority == c.MinPriority && c.MaxSeq != 0 && t.Seq > c.MaxSeq ||
			!slices.ContainsFunc(c.Heads, func(named store.Head) bool { return named.Track == trackOf(t) })
	})
	slices.SortFunc(tasks, func(a, b *task.Task) int {
		age := cmp.Compare(a.Seq, b.Seq)
		if c.Pick == store.PickNewest {
			age = -age
		}
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), age)
	})
	return tasks[:min(len(tasks), c.Limit)]
}

func bestFirst(f *fixture) {
	random := rand.New(rand.NewPCG(1, 2))
	left := f.insert(scattered(random, 600)...)
	for range 80 {
		c := store.Claim{Limit: 1 + random.IntN(24), MinPriority: random.Int32N(5) - 3, Pick: store.Pick(random.IntN(2))}
		for _, n := range random.Perm(9)[:1+random.IntN(5)] {
			c.Heads = append(c.Heads, store.Head{Track: task.Track{Lane: allLanes[n/3], Tier: task.Tier(n % 3)}})
		}
		want := best(left, c)
		equal(f, "claimed", task.Seqs(f.claim(c)), task.Seqs(want))
		left = slices.DeleteFunc(left, func(t *task.Task) bool { return slices.Contains(want, t) })
	}
	f.holds(left...)
	f.countsAgree()
}

func eachClaimHasItsResult(f *fixture) {
	s := task.Seqs(f.insert(queued(mail, 0), queued(hooks, 0), queued(mail, 0), queued(hooks, 0)))
	var got [][]int64
	for _, tasks := range f.write(store.Write{Claims: []store.Claim{upTo(1, hooks), upTo(5, report), upTo(5, mail)}, Owner: f.nextOwner()}).Claimed {
		got = append(got, task.Seqs(tasks))
	}
	equal(f, "claimed", got, [][]int64{{s[1]}, {}, {s[0], s[2]}})
}

func randomTakesOne(f *fixture) {
	c := upTo(1, mail)
	c.Pick = store.PickRandom
	equal(f, "from an empty track", f.claim(c), nil)

	for i := range 20 {
		f.insert(queued(mail, int32(i%2)), queued(hooks, 0))
	}
	seqs, priorities := map[int64]bool{}, map[int32]bool{}
	for range 60 {
		got := f.claim(c)
		if len(got) != 1 || got[0].Lane != mail {
			f.Fatalf("claimed %v, want one task of the track", task.Seqs(got))
		}
		seqs[got[0].Seq], priorities[got[0].Priority] = true, true
		f.move(got[0], task.Status{})
	}
	if len(seqs) < 6 || len(priorities) != 2 {
		f.Fatalf("60 picks among 20 tasks found only %v, with priorities %v", seqs, priorities)
	}
	for range 20 {
		equal(f, "tasks claimed while any is left", len(f.claim(c)), 1)
	}
	f.countsAgree()
}

func strangersAreEvicted(f *fixture) {
	running, waiting := f.add(hooks, task.Running), f.insert(queued(mail, 0))[0]
	f.write(store.Write{Evict: []string{f.owner.Worker}})
	for _, owner := range []store.Owner{f.nextOwner(), {Worker: "stranger", Round: 1, At: at(0)}} {
		w := store.Write{Changes: succeed(running), Claims: []store.Claim{upTo(1, mail)}, Owner: owner}
		f.fails(try(f.store.Write(f.ctx, &w)).err, store.ErrEvicted)
	}
	f.holds(running, waiting)
}

func rivalsNeverShare(f *fixture) {
	tasks := f.insert(many(400, mail, task.Status{})...)
	claimed := make([][]int64, 3)
	var rivals errgroup.Group
	for i := range claimed {
		rival := f.reopen()
		w := store.Write{Claims: []store.Claim{upTo(7, mail)}, Owner: rival.nextOwner()}
		rivals.Go(func() error {
			for {
				done, err := rival.store.Write(f.ctx, &w)
				if err != nil || len(done.Claimed[0]) == 0 {
					return err
				}
				claimed[i] = append(claimed[i], task.Seqs(done.Claimed[0])...)
				w.Changes = succeed(done.Claimed[0]...)
				w.Owner.Round++
			}
		})
	}
	f.ok(rivals.Wait())
	equal(f, "claimed", slices.Sorted(slices.Values(slices.Concat(claimed...))), task.Seqs(tasks))
	equal(f, "counts", f.laneCounts(store.LaneQuery{}), map[task.Lane]task.Counts{mail: {task.Succeeded: 400}})
}

func headsOfEachTrack(f *fixture) {
	equal(f, "the heads of an empty store", f.heads(), store.QueueHeads{})
	tasks := f.insert(append(scattered(rand.New(rand.NewPCG(3, 4)), 40), newTask(mail, task.Status{Attempts: 30}))...)
	f.add(task.Lane{Queue: "idle", Type: "idle"}, task.Running)
	var want []store.Head
	for _, t := range tasks {
		if best(tasks, store.Claim{Heads: []store.Head{{Track: trackOf(t)}}, Limit: 1, MinPriority: -9})[0] == t {
			want = append(want, store.Head{Track: trackOf(t), Priority: t.Priority, Seq: t.Seq})
		}
	}
	got := f.heads().Heads
	slices.SortFunc(got, func(a, b store.Head) int { return cmp.Compare(a.Seq, b.Seq) })
	equal(f, "heads", got, want)
}
