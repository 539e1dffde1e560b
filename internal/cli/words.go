package cli

import (
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/duration"
)

var stateStyles = map[weir.State]term.Style{
	weir.Running: term.Cyan, weir.Retrying: term.Yellow, weir.Blocked: term.Magenta,
	weir.Succeeded: term.Green, weir.DeadLettered: term.Red, weir.Cancelled: term.Dim,
}

func stateText(s weir.State) term.Text { return stateStyles[s].Of(s.String()) }

// dotted sets the parts of a line apart, leaving out empty ones.
func dotted(parts ...term.Text) term.Text { return term.Join(term.Dim.On(" · "), parts...) }

// countsText names the states that have tasks.
func countsText(counts weir.Counts) term.Text {
	var parts []term.Text
	for _, s := range weir.States() {
		if counts[s] > 0 {
			parts = append(parts, stateStyles[s].On(term.Number(counts[s])+" "+term.Plain(s.String())))
		}
	}
	return dotted(parts...)
}

func unsuccessful(c weir.Counts) int64 { return c[weir.DeadLettered] + c[weir.Cancelled] }

// verdict sums up in one sign how some tasks went.
func verdict(unfinished, failed int64) term.Text {
	switch {
	case failed > 0:
		return term.Red.On("✗")
	case unfinished > 0:
		return term.Yellow.On("!")
	}
	return term.Green.On("✓")
}

// textIf is text if ok, and otherwise empty.
func textIf(ok bool, text term.Text) term.Text {
	if ok {
		return text
	}
	return ""
}

// nonZero leaves a cell empty rather than write 0, so that a table can drop its column.
func nonZero[N ~int | ~int64](n N) term.Text { return textIf(n != 0, term.Number(n)) }

func span(d time.Duration) term.Text { return term.Text(duration.Rough(d)) }

// moment writes a local time, and how far it is from now.
func moment(t, now time.Time) term.Text {
	if t.IsZero() {
		return ""
	}
	return term.Plain(t.Local().Format(time.DateTime+" MST")) + distance(t, now)
}

// distance follows a time with how far it is from now.
func distance(t, now time.Time) term.Text {
	if t.After(now) {
		return term.Dim.On(" (in " + span(t.Sub(now)) + ")")
	}
	return term.Dim.On(" (" + span(now.Sub(t)) + " ago)")
}

// printCounted prints sentences under a heading, each after its count.
func printCounted[T any](p *term.Printer, title term.Text, items []T, line func(T) (int64, term.Text)) {
	if len(items) > 0 {
		p.Heading(title)
	}
	width := 0
	for _, item := range items {
		n, _ := line(item)
		width = max(width, term.Number(n).Width())
	}
	for _, item := range items {
		n, text := line(item)
		p.Hanging(term.Sprintf("  %*s  ", width, term.Number(n)), text)
	}
}

func printWaits(p *term.Printer, title term.Text, waits []weir.Wait) {
	printCounted(p, title, waits, func(w weir.Wait) (int64, term.Text) { return w.Tasks, term.Plain(w.Reason) })
}
