package metrics

import (
	"cmp"
	"maps"
	"math"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/weirtype"
)

var (
	dependencyCount    = stored.gauge("weir_dependencies", "Dependencies in each state.", "state")
	dependencyState    = stored.gauge("weir_dependency_state", "1 for the state that the dependency is in, else 0.", "dependency", "state")
	dependencyHeld     = stored.maxGauge("weir_dependency_held", "Whether the dependency's tasks are held.", "dependency")
	dependencyDepth    = stored.gauge("weir_dependency_depth", "Unfinished tasks that call the dependency.", "dependency")
	dependencyLimit    = stored.gauge("weir_dependency_limit", "Calls that the adaptive limit allows at once, in all workers.", "dependency")
	dependencyInFlight = stored.gauge("weir_dependency_in_flight", "Calls that are under way.", "dependency")
	dependencyLatency  = stored.maxGauge("weir_dependency_latency_seconds", "The recent mean of calls that succeeded, in the slowest worker.", "dependency")
	dependencyBudget   = stored.gauge("weir_dependency_retry_budget", "Retries that may start now.", "dependency")
	dependencyQuota    = stored.maxGauge("weir_dependency_quota_used_ratio", "How much of its scarcest quota was used, as the dependency last stated.", "dependency")

	dependencyCalls     = stored.counter("weir_dependency_calls_total", "Calls that workers made.", "dependency")
	dependencyFailures  = stored.counter("weir_dependency_failures_total", "Calls that failed.", "dependency")
	dependencyAnswers   = stored.counter("weir_dependency_answers_total", "Calls, by how they were answered.", "dependency", "class")
	dependencyCallTime  = stored.histogram("weir_dependency_call_seconds", "Time that a call took.", "dependency", lists.Map(guard.LatencyBoundsMs[:], seconds))
	dependencyRejected  = stored.counter("weir_dependency_rejections_total", "Times that a control kept work back.", "dependency", "control")
	dependencyWouldHold = stored.counter("weir_dependency_would_hold_total", "Calls that a control in observe mode would have held.", "dependency", "control")
)

var dependencyStates = []weir.DependencyState{
	weir.DependencyHealthy, weirtype.DependencyUnknown, weirtype.DependencyFailing, weir.DependencyPartlyHeld,
	weir.DependencyThrottled, weir.DependencyPaused, weir.DependencyDown, weir.DependencyOpen, weir.DependencyHalfOpen, weir.DependencyMarkedDown,
}

// dependencies keeps what the dependencies' metrics need between scrapes.
type dependencies struct {
	labels labels
	// The sum of the workers' counts falls when one leaves, which Prometheus would
	// take for a reset. So totals only grows, by each count's increase.
	totals scrape
	last   map[string]scrape // by worker, under the dependencies' own names
}

// add expects the troubled dependencies first.
func (d *dependencies) add(r scrape, all []weir.Dependency, workers []weir.Worker) {
	const mostHeld = 20
	for _, state := range dependencyStates {
		r.add(dependencyCount, 0, string(state))
	}
	for i := range all {
		one := &all[i]
		label := d.labels.of(one.Dependency)
		r.add(dependencyCount, 1, string(one.State))
		addDependency(r, label, one)
		if label == Other && one.Held && i < mostHeld {
			label = one.Dependency // an alert should say which
		}
		r.add(dependencyHeld, oneIf(one.Held), label)
	}
	d.addIncreases(workers)
	maps.Copy(r, d.totals)
}

func addDependency(r scrape, label string, d *weir.Dependency) {
	for _, state := range dependencyStates {
		r.add(dependencyState, oneIf(d.State == state), label, string(state))
	}
	r.add(dependencyDepth, float64(d.Counts.Unfinished()), label)
	r.add(dependencyLimit, float64(d.Limit), label)
	r.add(dependencyInFlight, float64(d.InFlight), label)
	r.add(dependencyLatency, d.LatencyMs/1000, label)
	if d.BudgetSize > 0 {
		r.add(dependencyBudget, float64(d.Budget), label)
	}
	for _, q := range d.Quotas {
		if q.Limit > 0 {
			r.add(dependencyQuota, 1-q.Remaining/q.Limit, label)
		}
	}
}

func (d *dependencies) addIncreases(workers []weir.Worker) {
	last := make(map[string]scrape, len(workers))
	for i := range workers {
		w := &workers[i]
		// A report leaves out quiet dependencies, so their counts are remembered.
		last[w.Name] = d.last[w.Name]
		if last[w.Name] == nil {
			last[w.Name] = scrape{}
		}
		for key, count := range countsOf(w) {
			gain := count - last[w.Name][key]
			if gain < 0 { // the worker forgot an idle dependency, and began again
				gain = count
			}
			last[w.Name][key] = count
			d.totals.add(key.family, gain, d.labels.of(key.labels[0]), key.labels[1])
		}
	}
	d.last = last
}

func seconds(ms int64) float64 { return float64(ms) / 1000 }

func countsOf(w *weir.Worker) scrape {
	r := scrape{}
	for i := range w.Dependencies {
		d := &w.Dependencies[i]
		r.add(dependencyCalls, float64(d.Calls), d.Dependency)
		r.add(dependencyFailures, float64(d.Failures), d.Dependency)
		for class, n := range d.Answers {
			r.add(dependencyAnswers, float64(n), d.Dependency, string(class))
		}
		r.add(dependencyCallTime, d.Latencies.SumMs/1000, d.Dependency, sumLabel)
		for _, b := range d.Latencies.Buckets {
			r.add(dependencyCallTime, float64(b.Calls), d.Dependency, boundLabel(cmp.Or(seconds(b.UpToMs), math.Inf(1))))
		}
		for control, n := range d.Rejected {
			r.add(dependencyRejected, float64(n), d.Dependency, string(control))
		}
		for control, n := range d.WouldHold {
			r.add(dependencyWouldHold, float64(n), d.Dependency, string(control))
		}
	}
	return r
}
