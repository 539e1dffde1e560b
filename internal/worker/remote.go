package worker

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/pace"
	"github.com/weirqueue/weir/internal/planner"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

const (
	// sweepEvery is how late a lapsed lease is noticed.
	sweepEvery = 200 * time.Millisecond
	// absentAfter is how long a remote worker with no claim waiting and no lease still counts as there.
	absentAfter     = 5 * time.Second
	reportedRemotes = 100
)

// ErrStopped means that no more tasks are handed to remote workers.
var ErrStopped = errors.New("this server is stopping")

// A Remote is the [Runner] for workers in other processes. Their waiting claims
// are its capacity, and each job that it hands out is a lease that must be renewed.
//
// A lease outlives its server. The token names the running task in the store, so any server can
// renew or settle it, and tells the claiming server in a [leaseNote].
type Remote struct {
	worker *Worker
	// reportsGuards is false while another worker of this process reports on the guards that they share.
	reportsGuards func() bool
	gone          chan struct{} // closed when Run returns
	appends       pace.Committer[*logAppend]

	mu      sync.Mutex
	lines   []*claimLine // the longest without a task first
	byKey   map[string]*claimLine
	types   map[string]int // how many lines want each
	leases  map[string]*Lease
	visits  map[string]visit     // by token
	seen    map[string]time.Time // when each remote worker was last there
	stopped bool
	offers  []Offer
}

// NewRemote returns a runner for w.
func NewRemote(w *Worker, reportsGuards func() bool) *Remote {
	return &Remote{
		worker: w, reportsGuards: reportsGuards, gone: make(chan struct{}),
		byKey: map[string]*claimLine{}, types: map[string]int{}, leases: map[string]*Lease{}, visits: map[string]visit{}, seen: map[string]time.Time{},
	}
}

// Run runs the worker until ctx ends and the leases have been settled, or left to other servers.
// It calls ended before it sends away the claims that are still waiting.
func (r *Remote) Run(ctx context.Context, ended func(error)) {
	alive, stopSweeping := context.WithCancel(context.WithoutCancel(ctx))
	var sweeper sync.WaitGroup
	sweeper.Go(func() {
		for pace.Sleep(alive, sweepEvery) == nil {
			lost, lapsed := r.sweep(time.Now())
			r.endCallsEndedElsewhere(alive)
			r.endLost(alive, lost)
			r.endLapsed(alive, lapsed)
		}
	})
	_, err := r.worker.Run(ctx, r)
	stopSweeping()
	sweeper.Wait()
	ended(err)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stopped = true
	clear(r.leases)
	clear(r.visits)
	close(r.gone)
}

// Accepts implements [Runner].
func (r *Remote) Accepts(lane *task.Lane) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.types[lane.Type] > 0
}

// Offers implements [Runner]. The claims in one line make one offer, and so share a commit.
func (r *Remote) Offers(busy int, stopping bool) []Offer {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stopped, r.offers = stopping, r.offers[:0]
	now, slots := time.Now(), busy
	for _, line := range r.lines {
		if free := line.offer(now, stopping); free > 0 {
			r.offers, slots = append(r.offers, Offer{Offer: planner.Offer{Free: free, Accept: line.Covers}, Start: line.start}), slots+free
		}
	}
	for i := range r.offers {
		r.offers[i].Slots = slots
	}
	return r.offers
}

// Describe implements [Runner].
func (r *Remote) Describe(report *Report) {
	if !r.reportsGuards() {
		report.Dependencies = nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	report.Slots = report.Busy
	for _, key := range slices.Sorted(maps.Keys(r.byKey)) {
		line := r.byKey[key]
		report.Interests = append(report.Interests, line.Interest)
		for _, p := range line.waiting {
			report.Slots += p.Max
		}
	}
	report.Types = append([]string{}, slices.Sorted(maps.Keys(r.types))...)
	report.Remote = slices.Sorted(maps.Keys(r.seen))
	report.Remote = report.Remote[:min(len(report.Remote), reportedRemotes)]
	report.RemoteWorkers = r.describeWorkers(report.Remote)
	report.Leased = map[string]map[int64]int64{}
	for _, l := range r.leases {
		if report.Leased[l.Job.Runner] == nil {
			report.Leased[l.Job.Runner] = map[int64]int64{}
		}
		report.Leased[l.Job.Runner][l.Job.Task.Seq] = l.Job.Task.Round
	}
}

func (r *Remote) describeWorkers(names []string) []weirtype.RemoteWorker {
	const reportedTasks = 5
	held, types := map[string][]*task.Task{}, map[string][]string{}
	for _, l := range r.leases {
		name := l.Job.Runner
		held[name], types[name] = append(held[name], l.Job.Task), append(types[name], l.line.Types...)
	}
	for _, line := range r.lines {
		for _, p := range line.waiting {
			types[p.Worker] = append(types[p.Worker], line.Types...)
		}
	}
	var workers []weirtype.RemoteWorker
	for _, name := range names {
		tasks := held[name]
		slices.SortFunc(tasks, func(a, b *task.Task) int { return cmp.Compare(a.Seq, b.Seq) })
		workers = append(workers, weirtype.RemoteWorker{
			Name: name, Busy: len(tasks), Types: slices.Sorted(slices.Values(lists.Unique(types[name]))),
			Tasks: lists.Map(tasks[:min(len(tasks), reportedTasks)], (*task.Task).ID),
		})
	}
	return workers
}

// sweep forgets the workers that have left. It returns the leases whose attempts have ended elsewhere, and those that have expired.
func (r *Remote) sweep(now time.Time) (lost, lapsed []*Lease) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, l := range r.leases {
		l.line.used, r.seen[l.Job.Runner] = now, now
		if l.Job.lost.Load() {
			lost = append(lost, l)
		} else if now.After(l.expires) {
			lapsed = append(lapsed, l)
		}
	}
	r.lines = slices.DeleteFunc(r.lines, func(line *claimLine) bool {
		for _, p := range line.waiting {
			line.used, r.seen[p.Worker] = now, now
		}
		absent := now.Sub(line.used) > absentAfter
		if absent {
			r.closeLine(line)
		}
		return absent
	})
	maps.DeleteFunc(r.seen, func(_ string, at time.Time) bool { return now.Sub(at) > absentAfter })
	maps.DeleteFunc(r.visits, func(_ string, v visit) bool { return now.Sub(v.used) > absentAfter })
	return lost, lapsed
}
