package storetest

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// Benchmark measures a store alone. An operation is one task with a 100-byte
// payload, except under Read, where it is one call.
func Benchmark(b *testing.B, h Harness) {
	run := func(name string, measure func(*testing.B, *fixture)) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			measure(b, newFixture(b, h))
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "tasks/s")
		})
	}
	for _, n := range []int{1, 64, 1000} {
		run(fmt.Sprint("Insert/", n), func(b *testing.B, f *fixture) { f.fill(b.N, n, []task.Lane{mail}, task.Status{}) })
		run(fmt.Sprint("Drain/", n), func(b *testing.B, f *fixture) { f.drain(b, []task.Lane{mail}, 1, n) })
	}
	run("Drain/64of10000Lanes", func(b *testing.B, f *fixture) { f.drain(b, numberedLanes(10_000), 64, 1) })
	b.Run("Read", func(b *testing.B) { benchmarkReads(b, newFixture(b, h)) })
}

func numberedLanes(n int) []task.Lane {
	lanes := make([]task.Lane, n)
	for i := range lanes {
		lanes[i] = numberedLane(i)
	}
	return lanes
}

// fill inserts n tasks, some at a time, into each of lanes in turn.
func (f *fixture) fill(n, atOnce int, lanes []task.Lane, status task.Status) {
	tasks, payload := many(atOnce, mail, status), bytes.Repeat([]byte("1"), 100)
	w := store.Write{Activity: []store.ActivityBucket{bucket(epoch, "default", 1)}}
	for done := 0; done < n; done += atOnce {
		w.Insert = tasks[:min(atOnce, n-done)]
		for i, t := range w.Insert {
			t.Lane, t.Payload = lanes[(done+i)%len(lanes)], payload
		}
		try(f.store.Write(f.ctx, &w)).or(f)
	}
}

// drain cycles as a worker does: each Write settles the last one's tasks and claims more.
func (f *fixture) drain(b *testing.B, lanes []task.Lane, claims, each int) {
	f.fill(b.N, 5000, lanes, task.Status{})
	all := make([]store.Claim, min(len(lanes), b.N))
	for i := range all {
		all[i] = upTo(each, lanes[i])
	}
	w := store.Write{Owner: f.nextOwner(), Activity: []store.ActivityBucket{bucket(epoch, "default", 1)}}
	b.ResetTimer()
	for settled := 0; settled < b.N; {
		for w.Claims = range slices.Chunk(all, claims) {
			w.Owner.Round++
			claimed := try(f.store.Write(f.ctx, &w)).or(f).Claimed
			settled += len(w.Changes)
			if settled == b.N {
				break
			}
			w.Changes = succeed(slices.Concat(claimed...)...)
		}
	}
}

// benchmarkReads has half a million successes, then 100,000 queued tasks in 10,000 lanes and as many in one.
func benchmarkReads(b *testing.B, f *fixture) {
	f.fill(500_000, 5000, []task.Lane{mail}, statusIn(task.Succeeded))
	f.fill(25_000, 5000, []task.Lane{mail}, statusIn(task.DeadLettered))
	f.fill(100_000, 5000, numberedLanes(10_000), task.Status{})
	f.fill(100_000, 5000, []task.Lane{report}, task.Status{})
	measure := func(name string, call func() error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := call(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	measure("QueueHeads", func() error { return try(f.store.QueueHeads(f.ctx, "")).err })
	measure("LaneCounts", func() error { return try(f.store.LaneCounts(f.ctx, store.LaneQuery{})).err })
	measure("Causes", func() error { return try(f.store.Causes(f.ctx, 10)).err })
	for name, q := range map[string]store.Query{
		"All":           {Limit: 100},
		"Dead":          {Limit: 100, States: []task.State{task.DeadLettered}, Cause: "no route"},
		"NoneOldEnough": {Limit: 100, States: []task.State{task.Succeeded}, EndedBefore: at(0)},
		"OneLane":       {Limit: 100, Lane: numberedLane(7)},
		"Queued":        {Limit: 100, States: onlyQueued},
		"QueuedNewest":  {Limit: 100, States: onlyQueued, Newest: true},
		"OldestOfQueue": {Limit: 1, States: onlyQueued, Lane: task.Lane{Queue: "slow"}},
	} {
		measure("Scan"+name, func() error { return try(f.store.Scan(f.ctx, q)).err })
	}
}
