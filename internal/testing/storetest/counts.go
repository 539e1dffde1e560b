package storetest

import (
	"time"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

var countChecks = []check{
	{"LaneCountsSelectLanes", countsSelectLanes},
	{"LaneCountsFindTheLastDue", countsFindLastDue},
	{"CausesAreLargestFirst", causesAreLargestFirst},
	{"BucketsAddUpAndAreSwept", bucketsAddUp},
	{"HazardsCanBeListed", func(f *fixture) { try(f.store.Hazards(f.ctx)).or(f) }},
}

func countsSelectLanes(f *fixture) {
	f.add(mail, task.Queued)
	f.add(hooks, task.Running)
	gone := f.add(report, task.Succeeded)
	equal(f, "a queue", f.laneCounts(store.LaneQuery{Lane: task.Lane{Queue: "default"}}),
		map[task.Lane]task.Counts{mail: {task.Queued: 1}, hooks: {task.Running: 1}})
	equal(f, "a batch", f.laneCounts(store.LaneQuery{Lane: task.Lane{Tenant: "acme", Batch: "nightly"}}),
		map[task.Lane]task.Counts{report: {task.Succeeded: 1}})
	equal(f, "all batches", f.laneCounts(store.LaneQuery{OnlyBatches: true}), map[task.Lane]task.Counts{report: {task.Succeeded: 1}})

	running := f.laneCounts(store.LaneQuery{OnlyRunning: true})
	equal(f, "lanes with running tasks, and their tasks", []int64{int64(len(running)), running[hooks][task.Running]}, []int64{1, 1})
	equal(f, "running in another queue", f.laneCounts(store.LaneQuery{Lane: report, OnlyRunning: true}), nil)

	f.write(store.Write{Delete: []*task.Task{gone}})
	equal(f, "an emptied lane", f.laneCounts(store.LaneQuery{Lane: report}), nil)
	f.add(report, task.Blocked)
	f.countsAgree()
}

func due(lane task.Lane, state task.State, seconds int) *task.Task {
	return newTask(lane, task.Status{State: state, Due: at(seconds)})
}

func countsFindLastDue(f *fixture) {
	f.insert(due(mail, task.Scheduled, 1), due(mail, task.Retrying, 5), due(mail, task.Scheduled, 6),
		due(hooks, task.Scheduled, 9), newTask(report, statusIn(task.Blocked)))
	got := map[task.Lane]time.Time{}
	for _, l := range try(f.store.LaneCounts(f.ctx, store.LaneQuery{DueBy: at(5)})).or(f) {
		got[l.Lane] = l.LastDue
	}
	equal(f, "last due", got, map[task.Lane]time.Time{mail: at(5), hooks: {}, report: {}})
}

func causesAreLargestFirst(f *fixture) {
	dead := func(n int, cause string) []*task.Task {
		return f.insert(many(n, mail, task.Status{State: task.DeadLettered, EndedAt: at(1), Cause: cause})...)
	}
	some, _, most := dead(2, "some"), dead(1, "rare"), dead(4, "most")
	f.insert(many(9, mail, statusIn(task.Cancelled))...)
	f.move(most[3], task.Status{})
	equal(f, "causes", try(f.store.Causes(f.ctx, 2)).or(f), []store.CauseCount{
		{Cause: "most", Count: 3, Newest: most[2].Seq}, {Cause: "some", Count: 2, Newest: some[1].Seq},
	})
}

func bucket(period time.Time, queue string, n int64) store.ActivityBucket {
	return store.ActivityBucket{At: period, Queue: queue, ActivityCounts: store.ActivityCounts{
		Arrived: n, Succeeded: 2 * n, Failed: 3 * n, DeadLettered: 4 * n, Cancelled: 5 * n, Refused: 6 * n, Shed: 7 * n,
	}}
}

func (f *fixture) activity(since time.Time) []store.ActivityBucket {
	f.Helper()
	return try(f.store.Activity(f.ctx, since)).or(f)
}

func bucketsAddUp(f *fixture) {
	var always time.Time
	f.write(store.Write{Activity: []store.ActivityBucket{bucket(at(20), "a", 1), bucket(at(10), "b", 1), bucket(at(20), "a", 2), bucket(always, "a", 5)}})
	f.reopen().write(store.Write{Activity: []store.ActivityBucket{bucket(at(20), "a", 4), bucket(at(0), "a", 1), bucket(always, "a", 5)}})
	recent := []store.ActivityBucket{bucket(always, "a", 10), bucket(at(10), "b", 1), bucket(at(20), "a", 7)}
	equal(f, "recent buckets", f.activity(at(10)), recent)
	equal(f, "the number of all buckets", len(f.activity(always)), 4)

	f.write(store.Write{Sweep: store.Sweep{ActivityBefore: at(10)}})
	equal(f, "buckets after a sweep", f.activity(always), recent)
}
