package progress

import (
	"context"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/pace"
)

// PlainEvery is the least time between lines of progress that do not go to a terminal.
const PlainEvery = 5 * time.Second

// A Position is how many tasks are Done, of the Total that a run has to do.
type Position struct{ Done, Total int64 }

// A Locator says how far a run has come, given what this process has done.
type Locator func(context.Context, Totals) (Position, error)

// Show keeps the user informed until stop is called: with a live bar on a
// terminal, and elsewhere with a line every few seconds. While nothing happens,
// it neither prints nor calls locate.
func (t *Tracker) Show(ctx context.Context, p *term.Printer, locate Locator) (stop func()) {
	// A graceful stop is progress too, so the end of ctx does not end the display.
	return pace.Background(context.WithoutCancel(ctx), func(ctx context.Context) { t.show(ctx, p, locate) })
}

func (t *Tracker) show(ctx context.Context, p *term.Printer, locate Locator) {
	defer p.SetFooter("")
	origin, _ := locate(ctx, Totals{}) // what earlier runs did is no part of the rate
	every := PlainEvery
	if p.Live() {
		every = 125 * time.Millisecond
	}
	m := rateMeter{samples: []sample{{time.Now(), origin.Done}}}
	last := Totals{Running: -1}
	for pause := every; pace.Sleep(ctx, pause) == nil; {
		began, totals := time.Now(), t.Totals()
		changed := totals != last
		if changed {
			position, err := locate(ctx, totals)
			if err != nil {
				continue // the worker reports a store that fails
			}
			m.position, last = position, totals
		}
		pause = max(every, 20*time.Since(began)) // a costly count must not slow the work
		if !changed && totals.Running == 0 {
			pause = max(pause, time.Second/2)
		}
		m.addSample(began)
		if p.Live() {
			p.SetFooter(m.bar(totals, p.Width()-1))
		} else if changed && m.position.Total > 0 {
			p.Print(m.summary(totals))
		}
	}
}

// A rateMeter works out the rate over the last seconds.
type rateMeter struct {
	position Position
	samples  []sample
}

type sample struct {
	at   time.Time
	done int64
}

func (m *rateMeter) addSample(now time.Time) {
	const window, fewest = 10 * time.Second, 8
	if m.position.Done >= m.position.Total { // time with nothing to do is no part of the rate
		m.samples = m.samples[:0]
	}
	// A sample is kept only when the count moves, so that slow tasks widen the window.
	if n := len(m.samples); n > 1 && m.samples[n-2].done == m.position.Done {
		m.samples = m.samples[:n-1]
	}
	m.samples = append(m.samples, sample{now, m.position.Done})
	for len(m.samples) > fewest && now.Sub(m.samples[1].at) > window {
		m.samples = m.samples[1:]
	}
}

func (m *rateMeter) rate() float64 {
	first, last := m.samples[0], m.samples[len(m.samples)-1]
	return float64(max(last.done-first.done, 0)) / max(last.at.Sub(first.at).Seconds(), 1e-3)
}

// moving reports whether the count has just risen. Under a rate limit, no task runs for most of the time.
func (m *rateMeter) moving() bool {
	last := m.samples[len(m.samples)-1]
	for i, s := range slices.Backward(m.samples) {
		if s.done != last.done {
			return last.at.Sub(m.samples[i+1].at) < 2*time.Second
		}
	}
	return false
}

func (m *rateMeter) summary(t Totals) term.Text {
	parts := []term.Text{term.Bold.On(term.Number(m.position.Done)) + "/" + term.Number(m.position.Total)}
	left, rate := m.position.Total-m.position.Done, m.rate()
	switch {
	case t.Running == 0 && (left <= 0 || !m.moving()):
		parts = append(parts, term.Dim.On("waiting"))
	case rate > 0:
		const year = 365 * 24 * 3600
		wait := time.Duration(min(float64(left)/rate, year)+1) * time.Second
		parts = append(parts, term.Rate(rate), term.Sprintf("%s left", duration.Rough(wait)))
	default:
		parts = append(parts, term.Number(t.Running)+" running")
	}
	if t.Failed > 0 {
		parts = append(parts, term.Yellow.On(term.Count(t.Failed, "failure")))
	}
	if t.DeadLettered > 0 {
		parts = append(parts, term.Red.On(term.Number(t.DeadLettered)+" dead"))
	}
	return term.Dotted(parts...)
}

func (m *rateMeter) bar(t Totals, width int) term.Text {
	if m.position.Total <= 0 {
		return term.Dim.On("Waiting for tasks.")
	}
	return drawBar(m.position, width) + " " + m.summary(t)
}

// drawBar leaves room for some words in a line of this width.
func drawBar(at Position, width int) term.Text {
	const wordsWidth, shortest, longest = 58, 8, 40
	length := min(max(width-wordsWidth, shortest), longest)
	full := int(int64(length) * min(at.Done, at.Total) / at.Total)
	return term.Green.On(term.Text("━").Repeat(full)) + term.Dim.On(term.Text("─").Repeat(length-full))
}
