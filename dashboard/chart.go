package dashboard

import (
	"fmt"
	"iter"
	"math"
	"strings"
	"time"

	"github.com/weirqueue/weir/internal/duration"
)

// A chart is drawn in a square of 100 units that the page stretches, with its
// text placed by percentages so that it keeps its size.
type chart struct {
	Title, Unit string
	Series      []*series
	Held        [slots]bool // when a dependency was held
	Empty       string      // what to say if all is zero
	window      window
	format      func(float64) string
	whole       bool // its values are counts, so its axis has no fractions
}

// A series has a value for each slot of the window, or NaN.
type series struct {
	Name, Summary string
	Tone          tone
	Fill          bool
	values        [slots]float64
}

type tick struct {
	At    float64
	Label string
}

// A column is a stretch of the time axis.
type column struct {
	X, Width float64
	Text     string
}

const step = 100.0 / (slots - 1)

func (c *chart) highest() (highest float64) {
	for _, s := range c.Series {
		for _, value := range s.values {
			if value > highest {
				highest = value
			}
		}
	}
	return highest
}

// Blank reports whether there is nothing to draw.
func (c *chart) Blank() bool { return c.highest() == 0 && len(c.Bands()) == 0 }

// scale divides the axis into a few round steps.
func (c *chart) scale() (size float64, steps int) {
	const mostSteps = 4
	highest := c.highest()
	if highest == 0 {
		return 1, 1
	}
	rough := highest / mostSteps
	if c.whole {
		rough = max(rough, 1)
	}
	power := math.Pow(10, math.Floor(math.Log10(rough)))
	for _, factor := range []float64{1, 2, 5, 10} {
		size = factor * power
		if size >= rough {
			break
		}
	}
	return size, int(math.Ceil(highest / size))
}

// Levels are the ticks of the value axis.
func (c *chart) Levels() (ticks []tick) {
	size, steps := c.scale()
	ticks = []tick{{At: 100, Label: "0"}}
	for i := 1; i <= steps && c.highest() > 0; i++ {
		ticks = append(ticks, tick{At: 100 - 100*float64(i)/float64(steps), Label: c.format(float64(i) * size)})
	}
	return ticks
}

// Times are the ticks of the time axis.
func (c *chart) Times() (ticks []tick) {
	span := time.Duration(c.window.Span)
	every := span / 3
	if every%time.Minute != 0 {
		every = time.Minute
	}
	for ago := span; ago > 0; ago -= every {
		ticks = append(ticks, tick{At: 100 - 100*ago.Seconds()/span.Seconds(), Label: "−" + duration.Format(ago)})
	}
	return append(ticks, tick{At: 100, Label: "now"})
}

// Line is the path along a series, broken where it has no value.
func (c *chart) Line(s *series) string {
	return c.path(s, func(_, _ float64, points string) string { return "M" + points + "h0" }) // h0 shows a lone point
}

// Area is the outline of what lies under a series.
func (c *chart) Area(s *series) string {
	return c.path(s, func(from, to float64, points string) string {
		return fmt.Sprintf("M%.1f,100 %s%.1f,100z", from, points, to)
	})
}

func (c *chart) path(s *series, draw func(from, to float64, points string) string) string {
	size, steps := c.scale()
	var path strings.Builder
	for from, to := range runs(func(i int) bool { return !math.IsNaN(s.values[i]) }) {
		var points strings.Builder
		for i := from; i <= to; i++ {
			fmt.Fprintf(&points, "%.1f,%.1f ", float64(i)*step, 100-100*s.values[i]/size/float64(steps))
		}
		path.WriteString(draw(float64(from)*step, float64(to)*step, points.String()))
	}
	return path.String()
}

// runs yields the first and last slot of each run for which holds is true.
func runs(holds func(int) bool) iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		for from := 0; from < slots; from++ {
			to := from
			for to < slots && holds(to) {
				to++
			}
			if to > from && !yield(from, to-1) {
				return
			}
			from = to
		}
	}
}

func around(from, to int) column {
	left, right := max(0, (float64(from)-0.5)*step), min(100, (float64(to)+0.5)*step)
	return column{X: left, Width: right - left}
}

// Bands are the stretches in which a dependency was held.
func (c *chart) Bands() (bands []column) {
	for from, to := range runs(func(i int) bool { return c.Held[i] }) {
		bands = append(bands, around(from, to))
	}
	return bands
}

// Columns are the tooltips of the slots.
func (c *chart) Columns() []column {
	columns := make([]column, slots)
	for i := range columns {
		columns[i] = around(i, i)
		columns[i].Text = c.window.start(i).UTC().Format("15:04:05 UTC")
		for _, s := range c.Series {
			if !math.IsNaN(s.values[i]) {
				columns[i].Text += "\n" + s.Name + ": " + c.format(s.values[i])
			}
		}
	}
	return columns
}
