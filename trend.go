package weir

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/activity"
	"github.com/weirqueue/weir/internal/document"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/explain"
	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/worker"
)

// Samples are kept in a ring of documents, one for each minute, so there is nothing to sweep.
const (
	trendMinutes      = 60
	trendDependencies = 20
)

// A Sample is a dependency at one moment, across all workers. It holds until the next.
type Sample struct {
	At        time.Time `json:"at"`                 // when it was taken
	Held      bool      `json:"held,omitzero"`      // its tasks were waiting, apart from probes
	Limit     int       `json:"limit,omitzero"`     // the adaptive limit
	InFlight  int       `json:"inFlight,omitzero"`  // the calls under way
	LatencyMs float64   `json:"latencyMs,omitzero"` // the recent mean of the calls that succeeded
}

// Sample is how the dependency stands, dated at.
func (d *Dependency) Sample(at time.Time) Sample {
	return Sample{At: at, Held: d.Held, Limit: d.Limit, InFlight: d.InFlight, LatencyMs: d.LatencyMs}
}

type trendMinute struct {
	Start   time.Time           `json:"start"`
	Samples map[string][]Sample `json:"samples"`
}

func trendDoc(at time.Time) string {
	return fmt.Sprintf("%s%02d", document.TrendPrefix, at.Unix()/60%trendMinutes)
}

// Trends returns the dependencies' samples of the last span, oldest first. While
// anything changes, workers sample the 20 most troubled or busiest every five
// seconds. An hour is kept.
func (q *Queue) Trends(ctx context.Context, span time.Duration) (map[string][]Sample, error) {
	now := q.node.Now()
	since := now.Add(-min(max(span, 0), trendMinutes*time.Minute))
	var names []string
	for at := since.Truncate(time.Minute); !at.After(now); at = at.Add(time.Minute) {
		names = append(names, trendDoc(at))
	}
	docs, err := q.node.Store.Docs(ctx, store.DocQuery{Names: lists.Unique(names)})
	if err != nil {
		return nil, err
	}
	minutes := make([]trendMinute, len(docs))
	for i, doc := range docs {
		if minutes[i], err = document.Decode[trendMinute](doc); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(minutes, func(a, b trendMinute) int { return a.Start.Compare(b.Start) })
	trends := map[string][]Sample{}
	for _, minute := range minutes {
		for name, samples := range minute.Samples {
			samples = slices.DeleteFunc(samples, func(s Sample) bool { return s.At.Before(since) || duration.Ahead(s.At, now) > 0 })
			if len(samples) > 0 {
				trends[name] = append(trends[name], samples...)
			}
		}
	}
	return trends, nil
}

// trendChore touches the store only when this process has seen a dependency change.
func (q *Queue) trendChore() worker.Chore {
	type reading struct {
		state    guard.State
		calls    int64
		inFlight int
	}
	var sampled map[string]reading
	return worker.Chore{Name: "trend", Do: func(ctx context.Context) (time.Duration, error) {
		seen := map[string]reading{}
		for _, s := range q.guards.Set.Local(q.node.Now(), trendDependencies) {
			seen[s.Dependency] = reading{s.State, s.Calls, s.InFlight}
		}
		if maps.Equal(seen, sampled) {
			return activity.Period, nil
		}
		return worker.Periodically(ctx, q.node, "trend", activity.Period, func(ctx context.Context) error {
			n, err := q.sampleDependencies(ctx)
			if n >= len(seen) { // or the worker has yet to report what it has seen
				sampled = seen
			}
			return err
		})
	}}
}

// sampleDependencies returns how many it sampled.
func (q *Queue) sampleDependencies(ctx context.Context) (int, error) {
	scene, err := explain.Load(ctx, q.node)
	if err != nil {
		return 0, err
	}
	samples := map[string]Sample{}
	for _, name := range topDependencies(scene.Workers) {
		status, err := scene.Dependency(ctx, name)
		if err != nil {
			return 0, err
		}
		samples[name] = (&Dependency{DependencyStatus: status}).Sample(scene.Now.Truncate(time.Second))
	}
	return len(samples), document.Edit(ctx, q.node.Store, trendDoc(scene.Now), func(m *trendMinute) error {
		if start := scene.Now.Truncate(time.Minute); !m.Start.Equal(start) {
			*m = trendMinute{Start: start, Samples: map[string][]Sample{}}
		}
		for name, sample := range samples {
			m.Samples[name] = append(m.Samples[name], sample)
		}
		return nil
	})
}

// topDependencies takes from each worker in turn, as each lists its most troubled and busiest first.
func topDependencies(workers []explain.Worker) (names []string) {
	for rank := range trendDependencies {
		for i := range workers {
			if w := &workers[i]; w.Alive && rank < len(w.Dependencies) && !slices.Contains(names, w.Dependencies[rank].Dependency) {
				names = append(names, w.Dependencies[rank].Dependency)
			}
		}
	}
	return names[:min(len(names), trendDependencies)]
}
