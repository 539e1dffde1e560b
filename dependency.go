package weir

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/audit"
	"github.com/weirqueue/weir/internal/explain"
	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/worker"
	"github.com/weirqueue/weir/weirtype"
)

// A Dependency is the state of a service that tasks call, across all live workers.
// LatencyMs is the highest of the workers' means, and their other numbers are added up.
type Dependency struct {
	weirtype.DependencyStatus        // its state, with the workers' numbers combined
	Counts                    Counts `json:"counts"` // covers its tasks
}

// Dependency returns the state of one dependency. One that has never been called is unknown.
func (q *Queue) Dependency(ctx context.Context, name string) (Dependency, error) {
	if err := checkDependency(name); err != nil {
		return Dependency{}, err
	}
	scene, err := q.sceneWithCalls(ctx)
	if err != nil {
		return Dependency{}, err
	}
	lanes, err := q.node.Store.LaneCounts(ctx, store.LaneQuery{Lane: task.Lane{Dependency: name}})
	if err != nil {
		return Dependency{}, err
	}
	return q.dependency(ctx, scene, name, totalsBy(lanes, dependencyOf)[name])
}

// sceneWithCalls includes this queue's guarded calls, if no worker is reporting them.
func (q *Queue) sceneWithCalls(ctx context.Context) (*explain.Scene, error) {
	scene, err := explain.Load(ctx, q.node)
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
	lanes, err := q.node.Store.LaneCounts(ctx, store.LaneQuery{})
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
	slices.SortFunc(all, func(a, b Dependency) int {
		return cmp.Or(a.rank()-b.rank(), cmp.Compare(b.Counts.Unfinished(), a.Counts.Unfinished()), cmp.Compare(a.Dependency, b.Dependency))
	})
	return all, nil
}

// rank orders dependencies: the held ones, then the other troubled ones, then the rest.
func (d *Dependency) rank() int {
	switch {
	case d.Held:
		return 0
	case d.State != DependencyHealthy && d.State != DependencyUnknown:
		return 1
	}
	return 2
}

func (q *Queue) dependency(ctx context.Context, scene *explain.Scene, name string, counts Counts) (Dependency, error) {
	status, err := scene.Dependency(ctx, name)
	status.InFlight = max(status.InFlight, int(counts[Running]))
	evidence := counts
	if err == nil && len(status.Answers) == 0 && counts[DeadLettered] > 0 && counts[Succeeded]+counts[Retrying] == 0 {
		var untried bool
		if untried, err = scene.DiedUntried(ctx, name); untried {
			evidence[DeadLettered] = 0
		}
	}
	return Dependency{DependencyStatus: guard.Unproven(status, evidence), Counts: counts}, err
}

// MarkDown holds a dependency's tasks, in every worker, for planned maintenance:
// for d or, if that is zero, until [Queue.MarkUp].
func (q *Queue) MarkDown(ctx context.Context, dependency, reason string, d time.Duration) error {
	var until time.Time
	switch {
	case d < 0:
		return &InvalidError{Field: "duration", Problem: "must not be negative"}
	case d > 0:
		until = q.node.Now().Add(d)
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
	entry := audit.New(ctx, q.node.Now(), weirtype.AuditMarkUp, dependency)
	if down {
		entry.Action, entry.Reason = weirtype.AuditMarkDown, reason
	}
	if !until.IsZero() {
		entry.Detail = "until " + until.Format(time.RFC3339)
	}
	return q.guards.Locked(ctx, func(tx store.Tx) error {
		if err := entry.Record(ctx, tx); err != nil {
			return err
		}
		q.guards.Set.Mark(dependency, down, reason, until, q.node.Now())
		return nil
	})
}
