package term

import (
	"slices"
	"strings"
)

// A Table lines up rows in columns. It can be printed again with more rows,
// and then keeps its columns and leaves out its header.
type Table struct {
	Indent Text
	Header []Text // optional
	Right  []int  // the columns that are aligned to the right
	Whole  []int  // the columns that are never cut, such as ids
	Wraps  bool   // on a narrow terminal, the last column goes below its row

	rows   [][]Text
	notes  map[int][]Text // by row
	widths []int
}

// Row adds a row.
func (t *Table) Row(cells ...Text) { t.rows = append(t.rows, cells) }

// Note adds a sentence below the last row, unless it is empty.
func (t *Table) Note(text Text) {
	if text == "" {
		return
	}
	if t.notes == nil {
		t.notes = map[int][]Text{}
	}
	t.notes[len(t.rows)-1] = append(t.notes[len(t.rows)-1], text)
}

// Table prints the rows added since the last time. It leaves out columns that are
// empty in every row and, on a terminal, cuts the widest until the table fits.
func (p *Printer) Table(t *Table) {
	if len(t.rows) == 0 {
		return
	}
	first := t.widths == nil
	t.measure()
	widths := slices.Clone(t.widths)
	screen, last, below := p.Width(), len(widths)-1, false
	if p.Live() {
		below = t.Wraps && t.excess(widths, screen) > 0
		if below {
			widths[last] = 0
		}
		t.fit(widths, screen)
	}
	lines := make([]Text, 0, len(t.rows)+1)
	if first && t.Header != nil {
		lines = append(lines, Dim.On(t.line(t.Header, widths)))
	}
	for i, row := range t.rows {
		lines = append(lines, t.line(row, widths))
		if below && row[last] != "" {
			lines = append(lines, (t.Indent + Dim.On("  └ ") + row[last]).Cut(screen))
		}
		for _, note := range t.notes[i] {
			p.Print(lines...)
			lines = lines[:0]
			p.Hanging(t.Indent+Dim.On("  └ "), note)
		}
	}
	t.rows, t.notes = t.rows[:0], nil
	p.Print(lines...)
}

func (t *Table) measure() {
	for _, row := range t.rows {
		for i, cell := range row {
			if i == len(t.widths) {
				t.widths = append(t.widths, 0)
			}
			t.widths[i] = max(t.widths[i], cell.Width())
			if cell != "" && i < len(t.Header) {
				t.widths[i] = max(t.widths[i], t.Header[i].Width())
			}
		}
	}
}

const gutter Text = "  "

// excess is how many columns too wide the table is.
func (t *Table) excess(widths []int, screen int) int {
	total := t.Indent.Width() - len(gutter)
	for _, width := range widths {
		if width > 0 {
			total += width + len(gutter)
		}
	}
	return total - screen
}

func (t *Table) fit(widths []int, screen int) {
	const narrowest = 10
	for range t.excess(widths, screen) {
		widest := -1
		for i, width := range widths {
			if width > narrowest && !slices.Contains(t.Whole, i) && (widest < 0 || width > widths[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			return
		}
		widths[widest]--
	}
}

func (t *Table) line(row []Text, widths []int) Text {
	var b strings.Builder
	b.WriteString(string(t.Indent))
	for i, cell := range row[:min(len(row), len(widths))] {
		if widths[i] == 0 {
			continue
		}
		width := cell.Width()
		if width > widths[i] && !slices.Contains(t.Whole, i) {
			cell = cell.Cut(widths[i])
			width = cell.Width()
		}
		pad := Text(" ").Repeat(widths[i] - width)
		if slices.Contains(t.Right, i) {
			b.WriteString(string(pad + cell + gutter))
		} else {
			b.WriteString(string(cell + pad + gutter))
		}
	}
	return Text(strings.TrimRight(b.String(), " "))
}
