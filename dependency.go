package weir

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/explain"
	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/worker"
)

// Protection says how a dependency is protected. Its zero value is the default.
//
// It has a Mode for the whole, and a field for each control: Budget, Outage,
// Adaptive, RetryAfter and Bulkhead, which are on by default, and Rate,
// Concurrency and Breaker, which do nothing until they are given a limit.
type Protection = guard.Policy

// The settings of each control. Each has a Mode, and a zero field takes its default.
type (
	// A BudgetPolicy limits retries to a bucket of Size (100) tokens, which gains
	// Ratio (0.1) for each success and PerSecond (10) with time.
	BudgetPolicy = guard.BudgetPolicy
	// An OutagePolicy holds tasks once Failures (10) first attempts in a row have
	// failed, and probes with an untried task at least every ProbeInterval (1 s).
	OutagePolicy = guard.OutagePolicy
	// An AdaptivePolicy finds how many calls at once a dependency serves well,
	// starting at Initial (8) and never going below Min (1).
	AdaptivePolicy = guard.AdaptivePolicy
	// A RetryAfterPolicy pauses a dependency for as long as it asks, up to Max (1 h).
	RetryAfterPolicy = guard.RetryAfterPolicy
	// A RatePolicy starts at most Limit attempts in each Per (1 s) across all
	// workers, evenly but for a Burst after a lull.
	RatePolicy = guard.RatePolicy
	// A ConcurrencyPolicy runs at most Max attempts at once across all workers.
	ConcurrencyPolicy = guard.ConcurrencyPolicy
	// A BreakerPolicy is a classic circuit breaker. FailureThreshold failures within
	// FailureWindow (1 min) open it. After ResetTimeout (30 s) it admits HalfOpenRequests (1)
	// calls: that many successes close it, and a failure reopens it. OnOpen says what tasks do meanwhile.
	BreakerPolicy = guard.BreakerPolicy
)

// A Mode says what a control does about work that it would hold.
type Mode = guard.Mode

// The modes. As text they are "on", "observe" and "off".
const (
	ModeOn      = guard.Enforce // hold the work
	ModeObserve = guard.Observe // count and show what would have been held, and hold nothing
	ModeOff     = guard.Off
)

// OnOpen says what becomes of tasks while a breaker is open.
type OnOpen = guard.OnOpen

// The choices. As text they are "requeue" and "fail".
const (
	OnOpenRequeue = guard.Requeue // they wait, and spend no attempt
	OnOpenFail    = guard.Fail    // they are dead-lettered
)

// A DependencyState sums up a dependency in a word.
type DependencyState = guard.State

// The states of a dependency.
const (
	DependencyHealthy    = guard.StateHealthy
	DependencyThrottled  = guard.StateThrottled
	DependencyPaused     = guard.StatePaused
	DependencyDown       = guard.StateDown
	DependencyOpen       = guard.StateOpen
	DependencyHalfOpen   = guard.StateHalfOpen
	DependencyMarkedDown = guard.StateMarkedDown
)

// A Control names what held work back: "marked-down", "retry-after", "breaker",
// "outage", "rate", "concurrency", "adaptive", "budget" or "bulkhead".
type Control = guard.Control

// WithDependency sets how a dependency is protected, and defaults for its tasks
// as [WithType] does. The name "" stands for each one that has no settings of its own.
func WithDependency(name string, protection Protection, defaults ...TaskOption) Option {
	return func(c *config) {
		c.protection[name] = protection
		c.check("dependency "+name, protection.Validate())
		c.Dependencies[name] = c.defaults("dependency "+name, defaults)
	}
}

// Overloaded marks a handler's error as the dependency turning work away, as
// HTTP 429 does. The task is deferred at no cost, and the dependency is sent less.
func Overloaded(err error) error { return &task.Verdict{Ruling: task.Overloaded, Err: err} }

// RetryAfter is [Overloaded] when the dependency has said when to come back. All its tasks wait that long.
func RetryAfter(d time.Duration, err error) error {
	return &task.Verdict{Ruling: task.RetryAfter, Delay: d, Err: err}
}

// Unavailable marks a handler's error as the dependency being unable to answer,
// as HTTP 502 to 504 do. The attempt fails, and the dependency is sent less.
func Unavailable(err error) error { return &task.Verdict{Ruling: task.Unavailable, Err: err} }

// A Dependency is the state of a service that tasks call, across all workers.
type Dependency struct {
	guard.Status
	Counts Counts `json:"counts"` // of its tasks
}

// Dependency returns the state of one dependency. One that is not known is healthy.
func (q *Queue) Dependency(ctx context.Context, name string) (Dependency, error) {
	if err := checkDependency(name); err != nil {
		return Dependency{}, err
	}
	scene, err := q.sceneWithCalls(ctx)
	if err != nil {
		return Dependency{}, err
	}
	lanes, err := q.ledger.Store.Census(ctx, store.CensusQuery{Lane: task.Lane{Dependency: name}})
	if err != nil {
		return Dependency{}, err
	}
	return q.dependency(ctx, scene, name, totalsBy(lanes, dependencyOf)[name])
}

// sceneWithCalls includes this queue's guarded calls, if no worker is reporting them.
func (q *Queue) sceneWithCalls(ctx context.Context) (*explain.Scene, error) {
	scene, err := explain.Load(ctx, q.ledger)
	q.mu.Lock()
	defer q.mu.Unlock()
	if err == nil && q.worker == nil {
		own := worker.Report{Dependencies: q.guards.Set.Local(scene.Now, math.MaxInt)}
		scene.Workers = append(scene.Workers, explain.Worker{Alive: true, Report: own})
	}
	return scene, err
}

func dependencyOf(l *task.Lane) string { return l.Dependency }

// Dependencies returns every dependency that has tasks or a state, the troubled ones first.
func (q *Queue) Dependencies(ctx context.Context) ([]Dependency, error) {
	scene, err := q.sceneWithCalls(ctx)
	if err != nil {
		return nil, err
	}
	lanes, err := q.ledger.Store.Census(ctx, store.CensusQuery{})
	if err != nil {
		return nil, err
	}
	return q.dependencies(ctx, scene, lanes)
}

func (q *Queue) dependencies(ctx context.Context, scene *explain.Scene, lanes []store.LaneCount) ([]Dependency, error) {
	names, err := scene.LoadDependencies(ctx)
	if err != nil {
		return nil, err
	}
	counts := totalsBy(lanes, dependencyOf)
	for _, name := range names {
		if _, hasTasks := counts[name]; !hasTasks {
			counts[name] = Counts{}
		}
	}
	delete(counts, "")
	all := make([]Dependency, 0, len(counts))
	for name := range counts {
		d, err := q.dependency(ctx, scene, name, counts[name])
		if err != nil {
			return nil, err
		}
		all = append(all, d)
	}
	trouble := func(d *Dependency) int {
		return slices.Index([]bool{d.Held, d.State != DependencyHealthy, true}, true)
	}
	slices.SortFunc(all, func(a, b Dependency) int {
		return cmp.Or(trouble(&a)-trouble(&b), cmp.Compare(b.Counts.Unfinished(), a.Counts.Unfinished()), cmp.Compare(a.Dependency, b.Dependency))
	})
	return all, nil
}

func (q *Queue) dependency(ctx context.Context, scene *explain.Scene, name string, counts Counts) (Dependency, error) {
	status, err := scene.Dependency(ctx, name)
	status.InFlight = max(status.InFlight, int(counts[Running]))
	return Dependency{Status: status, Counts: counts}, err
}

// MarkDown holds a dependency's tasks, in every worker, for planned maintenance:
// for d or, if that is zero, until [Queue.MarkUp].
func (q *Queue) MarkDown(ctx context.Context, dependency, reason string, d time.Duration) error {
	var until time.Time
	switch {
	case d < 0:
		return &InvalidError{Field: "duration", Problem: "must not be negative"}
	case d > 0:
		until = q.ledger.Now().Add(d)
	}
	return q.mark(ctx, dependency, true, reason, until)
}

// MarkUp ends whatever holds a dependency's tasks: a mark, an outage, an open breaker or a pause.
func (q *Queue) MarkUp(ctx context.Context, dependency string) error {
	return q.mark(ctx, dependency, false, "", time.Time{})
}

func (q *Queue) mark(ctx context.Context, dependency string, down bool, reason string, until time.Time) error {
	if err := checkDependency(dependency); err != nil {
		return err
	}
	return q.guards.Locked(ctx, func(store.Tx) error {
		q.guards.Set.Mark(dependency, down, reason, until, q.ledger.Now())
		return nil
	})
}
