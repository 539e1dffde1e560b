// Package pressure measures how hard each queue is pressed, and shares its level with the other
// processes. The rules that turn readings into a level are in package guard.
package pressure

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"strings"
	"time"

	"github.com/weirqueue/weir/internal/activity"
	"github.com/weirqueue/weir/internal/document"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

const (
	// MeasureEvery is how often a process looks at the pressure while it enqueues or works.
	MeasureEvery = time.Second
	// An error rate means little until there have been this many attempts.
	fewestAttempts = 20
	mostReadings   = 100
)

// All returns the state of each queue that has one. It measures those
// that this process has a policy for, and changes nothing.
func (m *Monitor) All(ctx context.Context) (map[string]guard.Pressure, error) {
	return m.read(ctx, m.node.Store, false)
}

// read shares what it measures with other processes if save is set.
func (m *Monitor) read(ctx context.Context, from store.QueueReader, save bool) (map[string]guard.Pressure, error) {
	docs, err := from.Docs(ctx, store.DocQuery{Prefix: document.PressurePrefix})
	if err != nil {
		return nil, err
	}
	all := make(map[string]guard.Pressure, len(docs))
	for _, doc := range docs {
		if all[strings.TrimPrefix(doc.Name, document.PressurePrefix)], err = document.Decode[guard.Pressure](doc); err != nil {
			return nil, err
		}
	}
	stored := maps.Clone(all)
	for queue, p := range stored {
		all[queue] = p.Unmeasured(m.node.Now())
	}
	for queue, policy := range m.node.Settings.Pressure {
		if policy.Mode == guard.Off {
			delete(all, queue)
		} else if all[queue], err = m.step(ctx, from, queue, stored[queue], save); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (m *Monitor) step(ctx context.Context, from store.QueueReader, queue string, stored guard.Pressure, save bool) (guard.Pressure, error) {
	policy := m.node.Settings.Pressure[queue]
	measured, err := m.measure(ctx, from, queue, policy)
	if err != nil {
		return stored, err
	}
	next := stored.Step(policy, measured, m.node.Now())
	// A healthy queue costs no writes, and one under pressure about one a second however many processes there are.
	known := next.Level == guard.Healthy || next.MeasuredAt.Sub(stored.MeasuredAt).Abs() < MeasureEvery
	if !save || known && next.Level == stored.Level {
		return next, nil
	}
	err = document.Edit(ctx, m.node.Store, document.PressurePrefix+queue, func(p *guard.Pressure) error {
		*p = p.Step(policy, measured, m.node.Now())
		next = *p
		return nil
	})
	return next, err
}

// measure takes only the readings that the policy has a threshold for.
func (m *Monitor) measure(ctx context.Context, from store.QueueReader, queue string, policy *guard.PressurePolicy) (map[string]float64, error) {
	readings := map[string]float64{}
	if guard.HasThreshold(policy, guard.ReadingDepth) {
		counts, err := lookup.Count(ctx, from, task.Lane{Queue: queue})
		if err != nil {
			return nil, err
		}
		readings[guard.ReadingDepth] = float64(counts.Unfinished())
	}
	if guard.HasThreshold(policy, guard.ReadingErrorRate) {
		rates, err := activity.ReadRates(ctx, from, m.node.Now())
		if err != nil {
			return nil, err
		}
		if r := rates[queue]; r.Attempts >= fewestAttempts {
			readings[guard.ReadingErrorRate] = r.Errors
		}
	}
	if guard.HasThreshold(policy, guard.ReadingOldestAge) {
		age, err := OldestAge(ctx, from, queue, m.node.Now())
		if err != nil {
			return nil, err
		}
		readings[guard.ReadingOldestAge] = float64(age.Milliseconds())
	}
	return readings, nil
}

// Report stores a reading from the user's own monitoring, and acts on it.
func (m *Monitor) Report(ctx context.Context, queue, name string, value float64) error {
	if err := m.checkReading(queue, name, value); err != nil {
		return err
	}
	err := document.Edit(ctx, m.node.Store, document.PressurePrefix+queue, func(p *guard.Pressure) error {
		*p = p.Report(name, value, m.node.Now())
		if len(p.Reported) > mostReadings {
			return &task.InvalidError{Field: "name", Problem: fmt.Sprintf("is one too many: a queue holds %d readings", mostReadings)}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return m.Refresh(ctx)
}

func (m *Monitor) checkReading(queue, name string, value float64) error {
	if err := cmp.Or(task.RequireName("queue", queue, task.MaxNameLength), task.RequireName("name", name, task.MaxNameLength)); err != nil {
		return err
	}
	if policy := m.node.Settings.Pressure[queue]; policy != nil && !guard.HasThreshold(policy, name) {
		return &task.InvalidError{Field: "name", Problem: fmt.Sprintf("is %q, for which queue %q has no threshold", name, queue)}
	}
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return &task.InvalidError{Field: "value", Problem: fmt.Sprintf("must be a finite number, not %v", value)}
	}
	return nil
}

// OldestAge is the longest time for which one of the queue's queued tasks has been due, or zero.
//
// A task that was enqueued early may have come due only now, as after a sleep. So it reads on to the
// first task that was enqueued after the oldest due time so far, but no further than mostAgesRead.
func OldestAge(ctx context.Context, from store.QueueReader, queue string, now time.Time) (time.Duration, error) {
	const mostAgesRead, pageSize = 1024, 64
	oldest, read := now, 0
	for page, err := range lookup.Pages(ctx, from, store.Query{States: []task.State{task.Queued}, Lane: task.Lane{Queue: queue}, Limit: pageSize}) {
		if err != nil {
			return 0, err
		}
		for _, t := range page {
			oldest = duration.Earlier(oldest, t.DueSince())
		}
		if read += len(page); read >= mostAgesRead || !page[len(page)-1].EnqueuedAt.Before(oldest) {
			break
		}
	}
	return now.Sub(oldest), nil
}
