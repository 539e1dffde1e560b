// Package explain says, in a sentence, why a task is waiting. It needs nothing
// but the store, so any process gives the same answer.
package explain

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weirqueue/weir/internal/document"
	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/worker"
)

// A Worker is a process that works the store, as it last described itself.
type Worker = worker.Listed

// A Scene is everything that can hold a task back, at one moment.
type Scene struct {
	Now     time.Time
	Workers []Worker
	Pauses  node.Pauses

	node      *node.Node
	guards    *guard.Set
	known     map[string]bool // the dependencies that have been loaded
	all       bool
	described map[string]guard.Status // those that have holds, which are costly to describe for each lane

	chains      chainReader
	firstTiers  map[task.Lane]task.Tier // read when first needed
	diedUntried map[string]bool         // by dependency; read when first needed
}

// Load reads the shared settings, the workers and the pauses. Dependencies are read as they are needed.
func Load(ctx context.Context, nd *node.Node) (*Scene, error) {
	s := &Scene{Now: nd.Now(), node: nd, guards: guard.NewSet(nd.Protection, func(guard.Change) {}), known: map[string]bool{}, described: map[string]guard.Status{}}
	err := nd.LoadShared(ctx)
	if err != nil {
		return nil, err
	}
	if s.Workers, err = worker.List(ctx, nd); err != nil {
		return nil, err
	}
	s.Pauses, err = document.Read[node.Pauses](ctx, nd.Store, document.Pauses)
	return s, err
}

// recovery says when a dead worker's tasks will be recovered.
func (s *Scene) recovery(dead string) string {
	crash := worker.CrashOf(s.Workers, dead)
	return cmp.Or(s.node.Shared().CrashRule(&crash).Wait, "it has yet to be recovered")
}

// LoadDependencies reads every dependency that has shared state, and returns
// their names together with those that live workers report.
func (s *Scene) LoadDependencies(ctx context.Context) ([]string, error) {
	if err := s.load(ctx, store.DocQuery{Prefix: document.DependencyPrefix}); err != nil {
		return nil, err
	}
	s.all = true
	for _, w := range s.Workers {
		for _, d := range w.Dependencies {
			s.known[d.Dependency] = s.known[d.Dependency] || w.Alive
		}
	}
	maps.DeleteFunc(s.known, func(_ string, known bool) bool { return !known })
	return slices.Sorted(maps.Keys(s.known)), nil
}

func (s *Scene) load(ctx context.Context, q store.DocQuery) error {
	docs, err := s.node.Store.Docs(ctx, q)
	if err != nil {
		return err
	}
	for _, doc := range docs {
		name := strings.TrimPrefix(doc.Name, document.DependencyPrefix)
		if err := s.guards.Load(name, doc.Value, doc.Version); err != nil {
			return err
		}
		if _, tenant := guard.SplitName(name); tenant == "" {
			s.known[name] = true
		}
	}
	return nil
}

// Dependency is a dependency's shared state, with what the live workers see of it added up.
func (s *Scene) Dependency(ctx context.Context, name string) (guard.Status, error) {
	if status, ok := s.described[name]; ok {
		return status, nil
	}
	if !s.all && !s.known[name] {
		for _, q := range []store.DocQuery{document.Dependencies([]string{name}), {Prefix: document.DependencyPrefix + guard.TenantPrefix(name)}} {
			if err := s.load(ctx, q); err != nil {
				return guard.Status{}, err
			}
		}
		s.known[name] = true
	}
	status := s.guards.Status(name, s.Now)
	for _, w := range s.Workers {
		if i := slices.IndexFunc(w.Dependencies, func(d guard.Status) bool { return d.Dependency == name }); i >= 0 && w.Alive {
			addStatus(&status, &w.Dependencies[i])
		}
	}
	if status.Holds != nil || status.Quotas != nil {
		s.described[name] = status
	}
	return status, nil
}

// DiedUntried reports whether a dependency's dead letters never ran, as when they expired in the queue.
// It judges by one page of the newest dead letters.
func (s *Scene) DiedUntried(ctx context.Context, dependency string) (bool, error) {
	if s.diedUntried == nil {
		page, err := s.node.Store.Scan(ctx, store.Query{States: []task.State{task.DeadLettered}, Newest: true, Limit: lookup.PageSize})
		if err != nil {
			return false, err
		}
		s.diedUntried = map[string]bool{}
		for _, t := range page.Tasks {
			others, seen := s.diedUntried[t.Lane.Dependency]
			s.diedUntried[t.Lane.Dependency] = t.Tries() == 0 && (others || !seen)
		}
	}
	return s.diedUntried[dependency], nil
}

func addStatus(sum, one *guard.Status) {
	if sum.State == guard.StateHealthy && one.State == guard.StateThrottled {
		sum.State, sum.Since, sum.Reason = one.State, one.Since, one.Reason
	}
	if sum.SharedBy == 0 {
		sum.Limit += one.Limit / max(1, one.SharedBy)
	}
	sum.Quotas = guard.ScarcestQuotas(append(sum.Quotas, one.Quotas...))
	sum.InFlight += one.InFlight
	sum.LatencyMs = max(sum.LatencyMs, one.LatencyMs)
	sum.Calls += one.Calls
	sum.Failures += one.Failures
	sum.Answers, sum.Latencies = addCounts(sum.Answers, one.Answers), sum.Latencies.Plus(one.Latencies)
	sum.Rejected = addCounts(sum.Rejected, one.Rejected)
	sum.WouldHold = addCounts(sum.WouldHold, one.WouldHold)
}

func addCounts[K comparable](sum, more map[K]int64) map[K]int64 {
	for key, n := range more {
		if sum == nil {
			sum = map[K]int64{}
		}
		sum[key] += n
	}
	return sum
}
