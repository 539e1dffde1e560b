package weir

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/activity"
	"github.com/weirqueue/weir/internal/explain"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/pressure"
	"github.com/weirqueue/weir/internal/problem"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// A Status is the state of a store as a whole.
type Status struct {
	At            time.Time     `json:"at"`                     // when it was read
	Counts        Counts        `json:"counts"`                 // covers all tasks
	Problems      []Problem     `json:"problems"`               // says what is wrong, the worst first; it has up to 5 of each kind
	Queues        []QueueStatus `json:"queues"`                 // has each named queue
	Types         []TypeStatus  `json:"types"`                  // has each task type
	Waiting       []Wait        `json:"waiting"`                // has the 20 most common reasons why tasks wait
	DeadLetters   []DeadLetters `json:"deadLetters"`            // has the 20 largest groups
	Dependencies  []Dependency  `json:"dependencies"`           // has the 20 in the worst state
	Workers       []Worker      `json:"workers"`                // has each process that works the store
	Disagreements []string      `json:"disagreements,omitzero"` // has a sentence for each shared setting that sources declare differently
	Omitted       Omitted       `json:"omitted,omitzero"`       // counts what the short lists leave out
}

// Omitted counts what a [Status] has no room for.
type Omitted struct {
	Problems     int64 `json:"problems,omitzero"`     // lesser problems; [Queue.Problems] has all
	Waiting      int64 `json:"waiting,omitzero"`      // tasks that wait for other reasons
	DeadLetters  int64 `json:"deadLetters,omitzero"`  // dead letters in smaller groups
	Dependencies int64 `json:"dependencies,omitzero"` // dependencies that are less troubled; [Queue.Dependencies] has all
}

// A QueueStatus is the state of one named queue. Its rates are per second, over the last minute.
type QueueStatus struct {
	Name          string  `json:"name"`          // the queue's name
	Counts        Counts  `json:"counts"`        // covers its tasks
	SlotsWanted   int64   `json:"slotsWanted"`   // counts its tasks that are running or could start now
	Unhandled     int64   `json:"unhandled"`     // counts its queued tasks that no live worker takes, unless it is paused
	Paused        bool    `json:"paused"`        // is set by [Queue.Pause]
	OldestAgeMs   int64   `json:"oldestAgeMs"`   // the time since its oldest queued task was first due
	ArrivalRate   float64 `json:"arrivalRate"`   // the rate at which tasks are enqueued
	DrainRate     float64 `json:"drainRate"`     // the rate at which tasks finish
	ErrorRate     float64 `json:"errorRate"`     // the share of attempts that failed, from 0 to 1
	TimeToEmptyMs *int64  `json:"timeToEmptyMs"` // is nil if it is not shrinking, some of it is held, or no worker is alive
	Refused       int64   `json:"refused"`       // counts the tasks that it has ever refused for being full
	Shed          int64   `json:"shed"`          // counts those that it has ever refused for their low priority

	Pressure PressureStatus `json:"pressure"` // its level; see [WithPressure]
}

// A TypeStatus counts the tasks of one type.
type TypeStatus struct {
	Name   string `json:"name"`   // the type
	Counts Counts `json:"counts"` // covers its tasks
}

// Counts counts the tasks in each state. It is quick however many there are, because the store keeps the counts.
func (q *Queue) Counts(ctx context.Context) (Counts, error) {
	return lookup.Count(ctx, q.node.Store, task.Lane{})
}

// Status says what is in the store, what is wrong, and why tasks are waiting.
func (q *Queue) Status(ctx context.Context) (Status, error) {
	s, err := q.wholeStatus(ctx, new(problem.Facts))
	s.shorten()
	return s, err
}

// wholeStatus finds the problems in facts, which it fills in.
func (q *Queue) wholeStatus(ctx context.Context, facts *problem.Facts) (Status, error) {
	scene, err := explain.Load(ctx, q.node)
	if err != nil {
		return Status{}, err
	}
	lanes, err := q.node.Store.LaneCounts(ctx, store.LaneQuery{})
	if err != nil {
		return Status{}, err
	}
	s := Status{At: scene.Now, Counts: store.Total(lanes), Types: []TypeStatus{}, Disagreements: q.node.Shared().Disagreements()}
	byType := totalsBy(lanes, func(l *task.Lane) string { return l.Type })
	for _, name := range slices.Sorted(maps.Keys(byType)) {
		s.Types = append(s.Types, TypeStatus{Name: name, Counts: byType[name]})
	}
	s.Workers = lists.Map(scene.Workers, publicWorker)
	if s.Dependencies, err = q.dependencies(ctx, scene, lanes); err != nil {
		return s, err
	}
	if s.Waiting, err = scene.Waits(ctx, lanes); err != nil {
		return s, err
	}
	if s.Queues, err = q.queues(ctx, scene, lanes, heldQueues(lanes, s.Dependencies)); err != nil {
		return s, err
	}
	if s.DeadLetters, err = q.DeadLetters(ctx, mostInStatus); err != nil {
		return s, err
	}
	facts.Scene, facts.Lanes = scene, lanes
	s.Problems, err = q.problemsIn(ctx, &s, facts)
	return s, err
}

// mostInStatus is the length of each of a status's short lists.
const mostInStatus = 20

// shorten cuts the lists that can be long, and counts what they leave out.
func (s *Status) shorten() {
	s.Problems, s.Omitted.Problems = problem.Shorten(s.Problems)
	if len(s.Dependencies) > mostInStatus {
		s.Omitted.Dependencies = int64(len(s.Dependencies) - mostInStatus)
		s.Dependencies = s.Dependencies[:mostInStatus]
	}
	if len(s.Waiting) > mostInStatus {
		for _, wait := range s.Waiting[mostInStatus:] {
			s.Omitted.Waiting += wait.Tasks
		}
		s.Waiting = s.Waiting[:mostInStatus]
	}
	if len(s.DeadLetters) == mostInStatus {
		left := s.Counts[DeadLettered]
		for _, group := range s.DeadLetters {
			left -= group.Count
		}
		s.Omitted.DeadLetters = max(left, 0) // the two were read at different moments
	}
}

func totalsBy(lanes []store.LaneCount, key func(*task.Lane) string) map[string]Counts {
	totals := map[string]Counts{}
	for i := range lanes {
		name := key(&lanes[i].Lane)
		counts := totals[name]
		counts.Add(lanes[i].Counts)
		totals[name] = counts
	}
	return totals
}

// heldQueues are those with tasks that a dependency holds. Their rates say nothing of when that will end.
func heldQueues(lanes []store.LaneCount, dependencies []Dependency) map[string]bool {
	holding, queues := explain.Holding{}, map[string]bool{}
	for i := range dependencies {
		holding.Add(&dependencies[i].DependencyStatus)
	}
	for i := range lanes {
		if l := &lanes[i]; l.Counts.Unfinished() > 0 && holding.Holds(&l.Lane) {
			queues[l.Lane.Queue] = true
		}
	}
	return queues
}

func (q *Queue) queues(ctx context.Context, scene *explain.Scene, lanes []store.LaneCount, held map[string]bool) ([]QueueStatus, error) {
	rates, err := activity.ReadRates(ctx, q.node.Store, q.node.Now())
	if err != nil {
		return nil, err
	}
	pressures, err := q.pressure.All(ctx)
	if err != nil {
		return nil, err
	}
	demands, err := scene.Demands(ctx, lanes)
	if err != nil {
		return nil, err
	}
	byQueue := totalsBy(lanes, func(l *task.Lane) string { return l.Queue })
	names := slices.Concat(slices.Collect(maps.Keys(byQueue)), slices.Collect(maps.Keys(scene.Pauses)), slices.Collect(maps.Keys(rates)))
	for name, p := range pressures {
		if p.Level != LevelHealthy {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	queues, worked := []QueueStatus{}, slices.ContainsFunc(scene.Workers, func(w explain.Worker) bool { return w.Alive })
	for _, name := range slices.Compact(names) {
		r := rates[name]
		s := QueueStatus{
			Name: name, Counts: byQueue[name], ArrivalRate: r.Arrival, DrainRate: r.Drain, ErrorRate: r.Errors,
			SlotsWanted: demands[name].SlotsWanted, Unhandled: demands[name].Unhandled,
			Refused: r.Refused, Shed: r.Shed, Pressure: pressures[name].PressureStatus,
		}
		_, s.Paused = scene.Pauses[name]
		moving := s.Counts[Queued]+s.Counts[Running]+s.Counts[Retrying] > 0 // the others may wait for days
		if left, ok := r.TimeToEmpty(s.Counts.Unfinished()); ok && (left == 0 || worked && moving && !s.Paused && !held[name]) {
			s.TimeToEmptyMs = new(left.Milliseconds())
		}
		if s.Counts[Queued] > 0 {
			age, err := pressure.OldestAge(ctx, q.node.Store, name, q.node.Now())
			if err != nil {
				return nil, err
			}
			s.OldestAgeMs = age.Milliseconds()
		}
		queues = append(queues, s)
	}
	return queues, nil
}
