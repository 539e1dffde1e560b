package weir

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/explain"
	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// Protection says how a dependency is protected. Its zero value is the default.
type Protection = guard.Policy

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

// Dependencies returns every dependency that has tasks or a state, the troubled ones first.
func (q *Queue) Dependencies(ctx context.Context) ([]Dependency, error) {
	scene, err := explain.Load(ctx, q.ledger)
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
	counts := totalsBy(lanes, func(l *task.Lane) string { return l.Dependency })
	for _, name := range names {
		counts[name] = counts[name]
	}
	delete(counts, "")
	all := make([]Dependency, 0, len(counts))
	for name := range counts {
		status, err := scene.Dependency(ctx, name)
		if err != nil {
			return nil, err
		}
		status.InFlight = max(status.InFlight, int(counts[name][Running]))
		all = append(all, Dependency{Status: status, Counts: counts[name]})
	}
	trouble := func(d *Dependency) int {
		return slices.Index([]bool{d.Held, d.State != guard.StateHealthy, true}, true)
	}
	slices.SortFunc(all, func(a, b Dependency) int {
		return cmp.Or(trouble(&a)-trouble(&b), cmp.Compare(b.Counts.Unfinished(), a.Counts.Unfinished()), cmp.Compare(a.Dependency, b.Dependency))
	})
	return all, nil
}

// MarkDown holds a dependency's tasks, in every worker, for planned maintenance:
// for d or, if that is zero, until [Queue.MarkUp].
func (q *Queue) MarkDown(ctx context.Context, dependency, reason string, d time.Duration) error {
	var until time.Time
	if d > 0 {
		until = q.ledger.Now().Add(d)
	}
	return q.mark(ctx, dependency, true, task.Clean(reason, task.MaxNameLength), until)
}

// MarkUp ends whatever holds a dependency's tasks: a mark, an outage, an open breaker or a pause.
func (q *Queue) MarkUp(ctx context.Context, dependency string) error {
	return q.mark(ctx, dependency, false, "", time.Time{})
}

func (q *Queue) mark(ctx context.Context, dependency string, down bool, reason string, until time.Time) error {
	if dependency == "" {
		return &InvalidError{Field: "dependency", Problem: "is required"}
	}
	if err := task.CheckName("dependency", dependency, task.MaxNameLength); err != nil {
		return err
	}
	return q.guards.Locked(ctx, func(store.Tx) error {
		q.guards.Set.Mark(dependency, down, reason, until, q.ledger.Now())
		return nil
	})
}
