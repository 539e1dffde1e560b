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

// countsText names the states that have tasks.
func countsText(counts weir.Counts) term.Text {
	var parts []term.Text
	for _, s := range weir.States() {
		if counts[s] > 0 {
			parts = append(parts, stateStyles[s].On(term.Number(counts[s])+" "+term.Plain(s.String())))
		}
	}
	return term.Dotted(parts...)
}

func unsuccessful(c weir.Counts) int64 { return c[weir.DeadLettered] + c[weir.Cancelled] }

var goodSign, warningSign, failureSign = term.Green.On("✓"), term.Yellow.On("!"), term.Red.On("✗")

// statusSign is ✗ if any task has failed, ! if any is unfinished, and otherwise ✓.
func statusSign(unfinished, failed int64) term.Text {
	switch {
	case failed > 0:
		return failureSign
	case unfinished > 0:
		return warningSign
	}
	return goodSign
}

// textIf is text if ok, and otherwise empty.
func textIf(ok bool, text term.Text) term.Text {
	if ok {
		return text
	}
	return ""
}

// listIf is the values if ok, and otherwise empty.
func listIf[T any](ok bool, values ...T) []T {
	if ok {
		return values
	}
	return nil
}

// nonZero leaves a cell empty rather than write 0, so that a table can drop its column.
func nonZero[N ~int | ~int64](n N) term.Text { return textIf(n != 0, term.Number(n)) }

func rough(d time.Duration) term.Text { return term.Text(duration.Rough(d)) }

func millisText(ms int64) term.Text { return term.Text(duration.Format(duration.FromMillis(ms))) }

// timeText writes a local time, and how far it is from now.
func timeText(t, now time.Time) term.Text {
	if t.IsZero() {
		return ""
	}
	return term.Plain(t.Local().Format(time.DateTime+" MST")) + fromNow(t, now)
}

// fromNow is " (in 5m)" or " (5m ago)".
func fromNow(t, now time.Time) term.Text {
	if t.After(now) {
		return term.Dim.On(" (in " + rough(t.Sub(now)) + ")")
	}
	return term.Dim.On(" (" + rough(now.Sub(t)) + " ago)")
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

func printOmitted(p *term.Printer, n int64, which term.Text) {
	if n > 0 {
		p.Print(term.Dim.On("  and " + term.Number(n) + " more" + which))
	}
}

// printList prints lines under a heading, each after lead. Without lines it prints nothing.
func printList(p *term.Printer, title, lead term.Text, lines []term.Text) {
	if len(lines) > 0 {
		p.Heading(title)
	}
	for _, line := range lines {
		p.Hanging(lead, line)
	}
}
