package dashboard

import (
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/private"
)

type overview struct {
	Window window
	Charts []*chart
}

func (d *dashboard) overview(v *view) (overview, error) {
	w := windowOf(v, 6*time.Hour)
	periods, err := private.Of(d.q).Timeline(v.ctx, time.Duration(w.Span))
	if err != nil {
		return overview{}, err
	}
	a := activityOf(w, periods)
	return overview{w, []*chart{a.throughput(), a.backlog(v.Status.Counts.Unfinished()), a.failures()}}, nil
}

// activity is what happened in each slot of a window.
type activity struct {
	window window
	slots  [slots]weir.Activity
	total  weir.Activity
}

func activityOf(w window, periods []private.Period) *activity {
	a := &activity{window: w}
	for _, p := range periods {
		if i, ok := w.slot(p.At); ok {
			a.slots[i].Add(p.Activity)
			a.total.Add(p.Activity)
		}
	}
	return a
}

func (a *activity) rate(name string, t tone, of func(weir.Activity) int64) *series {
	s := &series{Name: name, Tone: t, Summary: humanize.Comma(of(a.total))}
	for i, slot := range a.slots {
		s.values[i] = float64(of(slot)) / a.window.seconds(i)
	}
	return s
}

func (a *activity) throughput() *chart {
	succeeded := a.rate("Succeeded", good, func(a weir.Activity) int64 { return a.Succeeded })
	succeeded.Fill = true
	return &chart{
		Title: "Throughput", Unit: "tasks a second", Empty: "No tasks in this time", window: a.window, format: short,
		Series: []*series{succeeded, a.rate("Arrived", busy, func(a weir.Activity) int64 { return a.Arrived })},
	}
}

func (a *activity) failures() *chart {
	c := &chart{Title: "Failures", Unit: "a second", Empty: "No failures in this time", window: a.window, format: short}
	c.Series = []*series{
		a.rate("Failed attempts", warn, func(a weir.Activity) int64 { return a.Failed }),
		a.rate("Dead-lettered", bad, func(a weir.Activity) int64 { return a.DeadLettered }),
	}
	c.Series[0].Fill = true
	if a.total.Refused > 0 {
		c.Series = append(c.Series, a.rate("Refused", later, func(a weir.Activity) int64 { return a.Refused }))
	}
	if a.total.Shed > 0 {
		c.Series = append(c.Series, a.rate("Shed", quiet, func(a weir.Activity) int64 { return a.Shed }))
	}
	return c
}

// backlog works back from the present through what arrived and ended. That needs
// no samples, so it is right also for a time when no worker ran.
func (a *activity) backlog(unfinished int64) *chart {
	s := &series{Name: "Unfinished", Tone: later, Fill: true, Summary: humanize.Comma(unfinished)}
	for i := slots - 1; i >= 0; i-- {
		s.values[i] = float64(max(unfinished, 0)) // the count and the periods are read a moment apart
		slot := &a.slots[i]
		unfinished += slot.Finished() - slot.Arrived
	}
	return &chart{Title: "Backlog", Unit: "tasks", Empty: "No backlog in this time", window: a.window, format: short, whole: true, Series: []*series{s}}
}
