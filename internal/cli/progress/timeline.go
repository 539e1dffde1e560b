package progress

import "time"

const (
	mostRows = 8
	columns  = 1024 // several to each one on a screen, so that they divide evenly enough
)

// A mark is the worst way in which an attempt ended.
type mark uint8

const (
	fine mark = iota
	failedAttempt
	deadLetter
)

type cell struct {
	busy time.Duration
	mark mark
}

func (c *cell) add(other cell) { c.busy, c.mark = c.busy+other.busy, max(c.mark, other.mark) }

// A timeline is a fixed grid of slots by time. Slots share rows, and whenever the
// run outgrows the columns, they are merged in pairs.
type timeline struct {
	start   time.Time
	slots   int
	perRow  int
	step    time.Duration // of a column
	last    time.Duration // the latest end
	rows    [][columns]cell
	topSlot int // the highest that was used, or -1
}

func newTimeline(slots int, start time.Time) *timeline {
	slots = max(slots, 1)
	perRow := (slots + mostRows - 1) / mostRows
	return &timeline{
		start: start, slots: slots, perRow: perRow, step: time.Microsecond, topSlot: -1,
		rows: make([][columns]cell, (slots+perRow-1)/perRow),
	}
}

// add records an attempt.
func (t *timeline) add(slot int, started, ended time.Time, m mark) {
	from := max(started.Sub(t.start), 0)
	to := max(ended.Sub(t.start), from)
	for to/t.step >= columns {
		t.merge()
	}
	slot %= t.slots
	t.last, t.topSlot = max(t.last, to), max(t.topSlot, slot)
	row := &t.rows[slot/t.perRow]
	for at := from - from%t.step; at < to; at += t.step {
		row[at/t.step].busy += min(to, at+t.step) - max(from, at)
	}
	row[to/t.step].add(cell{busy: 1, mark: m}) // even an instant shows
}

func (t *timeline) merge() {
	for r := range t.rows {
		var merged [columns]cell
		for i, c := range &t.rows[r] {
			merged[i/2].add(c)
		}
		t.rows[r] = merged
	}
	t.step *= 2
}

// slotsOf gives the slots that share a row, counting from 1.
func (t *timeline) slotsOf(row int) (first, last int) {
	return row*t.perRow + 1, min((row+1)*t.perRow, t.slots)
}

// sample divides a row into width parts, and returns how full part x was, from 0 to 1.
func (t *timeline) sample(row, x, width int) (load float64, worst mark) {
	used := int(t.last/t.step) + 1
	from := x * used / width
	to := max((x+1)*used/width, from+1)
	var sum cell
	for _, c := range t.rows[row][from:to] {
		sum.add(c)
	}
	first, last := t.slotsOf(row)
	return min(float64(sum.busy)/float64(t.step)/float64((to-from)*(last-first+1)), 1), sum.mark
}
