package check

import (
	"cmp"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/task"
)

// A Group is the tasks of one type and dependency.
type Group struct {
	Type, Dependency string
	Counts           task.Counts

	// Samples, the newest first.
	Succeeded, Others []*task.Task
	// Template is what the settings make of a task that sets nothing.
	Template task.Task
}

func (g *Group) sampled() []*task.Task { return slices.Concat(g.Succeeded, g.Others) }

func (g *Group) newest() *task.Task {
	if tasks := g.sampled(); len(tasks) > 0 {
		return slices.MaxFunc(tasks, func(a, b *task.Task) int { return cmp.Compare(a.Seq, b.Seq) })
	}
	return &g.Template
}

func (g *Group) idempotency() string {
	tasks := g.sampled()
	keyed := func(t *task.Task) bool { return t.Extras.IdempotencyKey != "" || t.Named() }
	switch {
	case !slices.ContainsFunc(tasks, keyed):
		return "none"
	case len(slices.DeleteFunc(tasks, keyed)) > 0:
		return "some"
	}
	return "all"
}

// latencies are those of the attempts that succeeded, sorted. A parent is left out, since it ends with its last child.
func (g *Group) latencies() (sorted []time.Duration, mean time.Duration) {
	for _, t := range g.Succeeded {
		if !t.HasChildren() {
			sorted = append(sorted, max(0, t.EndedAt.Sub(t.StartedAt)))
		}
	}
	for _, took := range sorted {
		mean += took / time.Duration(len(sorted))
	}
	slices.Sort(sorted)
	return sorted, mean
}

// arrivalRate counts the tasks that are still waiting too, since what was
// finished shows only how many slots there were. A burst counts as a minute's arrivals.
func (g *Group) arrivalRate(now time.Time) float64 {
	first := slices.MinFunc(g.Succeeded, func(a, b *task.Task) int { return a.Since().Compare(b.Since()) }).Since()
	arrived := int64(len(g.Succeeded)) + g.Counts.Unfinished() - g.Counts[task.Scheduled]
	return float64(arrived) / max(now.Sub(first), time.Minute).Seconds()
}
