package storetest

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

func onTrack(tasks []*task.Task, track task.Track) []*task.Task {
	return best(tasks, store.Claim{Heads: []store.Head{{Track: track}}, Limit: len(tasks), MinPriority: math.MinInt32})
}

// isHeadOf checks that h is the head of tasks, which are the best first.
func (f *fixture) isHeadOf(h store.Head, tasks []*task.Task) {
	f.Helper()
	if len(tasks) == 0 {
		equal(f, "the head of an empty track", h.Seq, 0)
		return
	}
	gap := int64(store.Alone)
	if len(tasks) > 1 {
		gap = int64(tasks[0].Priority - tasks[1].Priority)
	}
	if h.Priority != tasks[0].Priority || h.Seq != tasks[0].Seq || h.Gap != 0 && h.Gap != gap {
		f.Fatalf("the head is %+v, want priority %d, seq %d and gap %d", h, tasks[0].Priority, tasks[0].Seq, gap)
	}
}

func claimsTellTheNextHeads(f *fixture) {
	random := rand.New(rand.NewPCG(5, 6))
	left := f.insert(scattered(random, 120)...)
	for len(left) > 0 {
		queue := try(f.store.QueueHeads(f.ctx, "")).or(f)
		for _, h := range queue.Heads {
			f.isHeadOf(h, onTrack(left, h.Track))
		}
		random.Shuffle(len(queue.Heads), func(i, j int) { queue.Heads[i], queue.Heads[j] = queue.Heads[j], queue.Heads[i] })
		bound := left[random.IntN(len(left))]
		c := store.Claim{Heads: queue.Heads[:1+random.IntN(len(queue.Heads))], Limit: random.IntN(6), MinPriority: bound.Priority, MaxSeq: bound.Seq}
		want := best(left, c)
		written := f.write(store.Write{Claims: []store.Claim{c}, Owner: f.nextOwner(), Since: queue.Cursor})
		equal(f, "claimed", task.Seqs(written.Claimed[0]), task.Seqs(want))
		left = slices.DeleteFunc(left, func(t *task.Task) bool { return slices.Contains(want, t) })
		for i, h := range c.Heads {
			f.isHeadOf(written.Heads[0][i], onTrack(left, h.Track))
		}
	}
}

func headsOfShortAndLongTracks(f *fixture) {
	const tracks = 200
	random := rand.New(rand.NewPCG(7, 8))
	var tasks []*task.Task
	for i := range tracks {
		for range 1 + random.IntN([]int{1, 2, 3, 3, 40}[i%5]) {
			tasks = append(tasks, queued(task.Lane{Queue: "q", Type: strconv.Itoa(i)}, random.Int32N(3)))
		}
	}
	f.insert(tasks...)
	heads := try(f.store.QueueHeads(f.ctx, "")).or(f).Heads
	equal(f, "how many heads", len(heads), tracks)
	for _, h := range heads {
		f.isHeadOf(h, onTrack(tasks, h.Track))
	}
}

func claimsOfTheNextSeqs(f *fixture) {
	random := rand.New(rand.NewPCG(9, 10))
	left := make([]*task.Task, 150)
	for i := range left {
		left[i] = queued(allLanes[random.IntN(3)], -random.Int32N(8)/7)
	}
	for f.insert(left...); len(left) > 0; {
		queue := try(f.store.QueueHeads(f.ctx, "")).or(f)
		c := store.Claim{Heads: queue.Heads, Limit: 1, MinPriority: math.MinInt32}
		first := best(left, c)[0]
		c.Limit = 1 + random.IntN(12)
		c.MinPriority, c.MaxSeq = first.Priority, first.Seq+int64(c.Limit-random.IntN(2)) // as many seqs as the limit, or one more
		want := best(left, c)
		written := f.write(store.Write{Claims: []store.Claim{c}, Owner: f.nextOwner(), Since: queue.Cursor})
		equal(f, "claimed", task.Seqs(written.Claimed[0]), task.Seqs(want))
		left = slices.DeleteFunc(left, func(t *task.Task) bool { return slices.Contains(want, t) })
	}
}

func arrivalsCoverWhatWasQueued(f *fixture) {
	f.insert(queued(report, 0))
	running, retrying := f.add(mail, task.Running), f.add(hooks, task.Retrying)
	cursor := try(f.store.QueueHeads(f.ctx, "")).or(f).Cursor
	want := task.Seqs(f.insert(queued(mail, 1), queued(hooks, 7)))
	f.move(running, task.Status{Attempts: 1})
	written := f.write(store.Write{Promote: retrying.Due, Since: cursor})
	want = append(want, running.Seq, retrying.Seq)

	answers := []store.QueueHeads{try(f.store.QueueHeads(f.ctx, cursor)).or(f)}
	if written.Queue.Cursor != "" {
		answers = append(answers, written.Queue)
	}
	for _, got := range answers {
		equal(f, "partial", got.Partial, true)
		for _, t := range try(f.store.Tasks(f.ctx, want, store.Brief)).or(f) {
			covers := func(h store.Head) bool {
				return h.Track == trackOf(t) && cmp.Or(cmp.Compare(t.Priority, h.Priority), cmp.Compare(h.Seq, t.Seq)) <= 0
			}
			if !slices.ContainsFunc(got.Heads, covers) {
				f.Fatalf("the arrivals %v lack task %d", got.Heads, t.Seq)
			}
		}
		if slices.ContainsFunc(got.Heads, func(h store.Head) bool { return h.Lane == report }) {
			f.Fatalf("the arrivals %v have a track that gained nothing", got.Heads)
		}
		// An arrival that is told twice costs a worker a claim that finds nothing.
		equal(f, "arrivals since those", len(try(f.store.QueueHeads(f.ctx, got.Cursor)).or(f).Heads), 0)
	}
}
