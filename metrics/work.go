package metrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/weirqueue/weir"
)

// secondBuckets cover a millisecond to 12 hours.
var secondBuckets = []float64{.001, .005, .025, .1, .25, .5, 1, 2.5, 10, 30, 60, 300, 1800, 7200, 43200}

var outcomes = []weir.EventKind{
	weir.EventSucceeded, weir.EventHandled, weir.EventFailed, weir.EventTimedOut, weir.EventPanicked, weir.EventCrashed, weir.EventDeferred,
	weir.EventWaiting, weir.EventInterrupted, weir.EventCancelled, weir.EventExpired, weir.EventRejected, weir.EventReplayed, weir.EventEdited,
}

// work counts what this process does to tasks.
type work struct {
	enqueued, outcomes, retries, dead *prometheus.CounterVec
	wait, run                         *prometheus.HistogramVec

	mu     sync.RWMutex
	series map[pair]*series
}

type pair struct{ queue, taskType string }

// series holds one pair's metrics, so that an event costs one look-up.
type series struct {
	enqueued, retries, dead prometheus.Counter
	outcomes                map[weir.EventKind]prometheus.Counter
	wait, run               prometheus.Observer
}

func newWork(registry prometheus.Registerer) *work {
	counter := func(name, help string, more ...string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, append([]string{"queue", "type"}, more...))
	}
	histogram := func(name, help string) *prometheus.HistogramVec {
		return promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: secondBuckets}, []string{"queue", "type"})
	}
	return &work{
		enqueued: counter("weir_enqueued_total", "Tasks that this process enqueued."),
		outcomes: counter("weir_outcomes_total", "Lines that this process added to tasks' histories.", "outcome"),
		retries:  counter("weir_retries_total", "Attempts after the first that this process started."),
		dead:     counter("weir_dead_lettered_total", "Tasks that this process dead-lettered."),
		wait:     histogram("weir_wait_seconds", "Time from when a task was first due until a first attempt started."),
		run:      histogram("weir_run_seconds", "Time that an attempt took."),
		series:   map[pair]*series{},
	}
}

func (w *work) count(e weir.Event) {
	if e.TaskID == "" || e.State == nil {
		return // refusals and dependencies are read from the store
	}
	s := w.of(pair{e.Queue, e.Type})
	switch outcome, ended := s.outcomes[e.Kind]; {
	case e.Kind == weir.EventEnqueued:
		s.enqueued.Inc()
	case e.Resumed: // neither a retry nor a first start
	case e.Kind == weir.EventStarted && e.Attempt > 1:
		s.retries.Inc()
	case e.Kind == weir.EventStarted:
		s.wait.Observe(max(0, e.StartedAt.Sub(e.DueAt).Seconds()))
	case ended:
		outcome.Inc()
		if *e.State == weir.DeadLettered {
			s.dead.Inc()
		}
		// A crashed attempt ends when it is noticed, which says nothing of the handler.
		if !e.StartedAt.IsZero() && e.Kind != weir.EventCrashed {
			s.run.Observe(max(0, e.At.Sub(e.StartedAt).Seconds()))
		}
	}
}

func (w *work) of(p pair) *series {
	w.mu.RLock()
	s := w.series[w.label(p)]
	w.mu.RUnlock()
	if s != nil {
		return s
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	p = w.label(p)
	if w.series[p] == nil {
		w.series[p] = w.newSeries(p)
	}
	return w.series[p]
}

func (w *work) label(p pair) pair {
	if len(w.series) >= maxLabels && w.series[p] == nil {
		return pair{Other, Other}
	}
	return p
}

// newSeries starts every counter at zero, so that increase() sees the first failure.
func (w *work) newSeries(p pair) *series {
	s := &series{
		enqueued: w.enqueued.WithLabelValues(p.queue, p.taskType),
		retries:  w.retries.WithLabelValues(p.queue, p.taskType),
		dead:     w.dead.WithLabelValues(p.queue, p.taskType),
		wait:     w.wait.WithLabelValues(p.queue, p.taskType),
		run:      w.run.WithLabelValues(p.queue, p.taskType),
		outcomes: map[weir.EventKind]prometheus.Counter{},
	}
	for _, kind := range outcomes {
		s.outcomes[kind] = w.outcomes.WithLabelValues(p.queue, p.taskType, string(kind))
	}
	return s
}
