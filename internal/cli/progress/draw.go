package progress

import (
	"math"

	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/duration"
)

// A glyph is one column of the picture.
type glyph struct {
	style term.Style
	shape term.Text
}

var (
	idle = glyph{term.Dim, "·"}
	// The tallest is short of a whole block, which keeps the rows apart.
	heights = [...]term.Text{"▁", "▂", "▃", "▄", "▅", "▆"}
	marks   = [...]glyph{failedAttempt: {term.Yellow, "x"}, deadLetter: {term.Red, "X"}}
)

func (g glyph) text() term.Text { return g.style.On(g.shape) }

// Timeline draws the slots over time, in at most ten lines of width columns. It
// is empty if no attempt was made.
func (t *Tracker) Timeline(width int) []term.Text {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.timeline.draw(width)
}

func (t *timeline) draw(width int) []term.Text {
	const widest, narrowest = 110, 20
	if t.topSlot < 0 {
		return nil
	}
	rows := t.topSlot/t.perRow + 1
	margin := t.label(rows-1).Width() + 4
	width = max(min(width, widest)-margin-1, narrowest)
	var lines []term.Text
	for row := range rows {
		label := "  " + t.label(row)
		lines = append(lines, term.Dim.On(label)+term.Text(" ").Repeat(margin-label.Width())+t.drawRow(row, width))
	}
	indent := term.Text(" ").Repeat(margin)
	return append(lines, indent+term.Dim.On(t.axis(width)), indent+t.legend().Cut(width))
}

func (t *timeline) label(row int) term.Text {
	first, last := t.slotsOf(row)
	if first == last {
		return term.Sprintf("worker %d", first)
	}
	return term.Sprintf("workers %d-%d", first, last)
}

func (t *timeline) drawRow(row, width int) (line term.Text) {
	var run glyph // neighbours in one style share its escape codes
	for x := range width {
		g := glyphFor(t.sample(row, x, width))
		if g.style != run.style {
			line, run = line+run.text(), glyph{style: g.style}
		}
		run.shape += g.shape
	}
	return line + run.text()
}

func glyphFor(load float64, m mark) glyph {
	switch {
	case m != fine:
		return marks[m]
	case load == 0:
		return idle
	}
	return glyph{term.Green, heights[int(math.Ceil(load*float64(len(heights))))-1]}
}

func (t *timeline) axis(width int) term.Text {
	middle, end := term.Plain(duration.Rough(t.last/2)), term.Plain(duration.Rough(t.last))
	left := "0 " + term.Text("─").Repeat((width-middle.Width())/2-3) + " " + middle + " "
	return left + term.Text("─").Repeat(width-left.Width()-end.Width()-1) + " " + end
}

func (t *timeline) legend() term.Text {
	var seen [len(marks)]bool
	for r := range t.rows {
		for _, c := range &t.rows[r] {
			seen[c.mark] = true
		}
	}
	entry := func(g glyph, meaning term.Text) term.Text { return g.text() + " " + term.Dim.On(meaning) }
	entries := []term.Text{entry(glyphFor(1, fine), "busy"), entry(idle, "idle")}
	if seen[failedAttempt] {
		entries = append(entries, entry(marks[failedAttempt], "failed attempt"))
	}
	if seen[deadLetter] {
		entries = append(entries, entry(marks[deadLetter], "dead letter"))
	}
	return term.Join("  ", entries...)
}
