package worker

import (
	"slices"
	"sync"
	"sync/atomic"
)

// jobs are a worker's attempts, from their start until the dispatcher collects them.
type jobs struct {
	mu       sync.Mutex
	active   []*Job
	finished []*Job
	waiting  atomic.Int32 // len(finished), to be read without the lock
	stopped  error        // once set, jobs are aborted with it as they start
}

func (js *jobs) start(started []*Job) {
	js.mu.Lock()
	defer js.mu.Unlock()
	for _, j := range started {
		j.index, js.active = len(js.active), append(js.active, j)
		if js.stopped != nil {
			j.abort(js.stopped)
		}
	}
}

func (js *jobs) finish(j *Job) {
	js.mu.Lock()
	defer js.mu.Unlock()
	if !j.visiting { // which did not start in this worker
		last := len(js.active) - 1
		js.active[j.index], js.active[last].index = js.active[last], j.index
		js.active[last], js.active = nil, js.active[:last]
	}
	js.finished = append(js.finished, j)
	js.waiting.Add(1)
}

// collect moves the finished jobs to the end of into.
func (js *jobs) collect(into []*Job) []*Job {
	js.mu.Lock()
	defer js.mu.Unlock()
	into = append(into, js.finished...)
	clear(js.finished)
	js.finished = js.finished[:0]
	js.waiting.Store(0)
	return into
}

func (js *jobs) uncollected() int { return int(js.waiting.Load()) }

func (js *jobs) running() []*Job {
	js.mu.Lock()
	defer js.mu.Unlock()
	return slices.Clone(js.active)
}

// all returns the jobs that the dispatcher has yet to collect, finished or not.
func (js *jobs) all() []*Job {
	js.mu.Lock()
	defer js.mu.Unlock()
	return slices.Concat(js.active, js.finished)
}

func (js *jobs) count() int {
	js.mu.Lock()
	defer js.mu.Unlock()
	return len(js.active)
}

// abortAll aborts every job, now and to come.
func (js *jobs) abortAll(cause error) {
	js.mu.Lock()
	defer js.mu.Unlock()
	js.stopped = cause
	for _, j := range js.active {
		j.abort(cause)
	}
}
