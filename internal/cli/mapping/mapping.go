// Package mapping turns the input of weir map into commands: it reads lines or
// CSV rows, and fills in the placeholders of a command with each.
package mapping

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weirqueue/weir/internal/taskfile"
)

const byteOrderMark = "\ufeff"

// A Mapper says how to make a command of each line.
type Mapper struct {
	Argv        []string // the command, with its placeholders
	Placeholder string   // if set, it stands for the line, and braces are plain text
	Null        bool     // lines end with NUL
	CSV         bool     // the input is CSV with a header row
	MaxLine     int      // in bytes

	// Skip, if not nil, is called with each value and each filled-in argument. True leaves out the line.
	Skip func(text string) bool
}

// A Command is the command for one line or row.
type Command struct {
	Line int // where it starts in the input
	Argv []string
}

// Check refuses the placeholders that are wrong whatever the input is.
func (m *Mapper) Check() error {
	if m.CSV {
		return nil
	}
	_, err := parseTemplate(m.Argv, m.Placeholder, nil)
	return err
}

// Commands reads the input that is called name. It ends at the first error, which is a [*taskfile.Error].
func (m *Mapper) Commands(name string, r io.Reader) iter.Seq2[Command, error] {
	return func(yield func(Command, error) bool) {
		if line, err := m.read(r, yield); err != nil {
			yield(Command{}, &taskfile.Error{File: name, Line: line, Err: err})
		}
	}
}

// A row is the values of a line or of a CSV record.
type row struct {
	line   int
	number int // for {#}
	values []string
}

// A rowReader returns [io.EOF] after the last row. With another error, it returns the line.
type rowReader interface{ next() (row, error) }

func (m *Mapper) read(r io.Reader, yield func(Command, error) bool) (line int, err error) {
	rows, header, err := m.open(r)
	var t template
	if err == nil {
		t, err = parseTemplate(m.Argv, m.Placeholder, header.values)
	}
	line, skipped := header.line, 0
	for err == nil {
		var next row
		next, err = rows.next()
		line = next.line
		if err != nil {
			break
		}
		if slices.ContainsFunc(next.values, func(value string) bool { return strings.Contains(value, "\x00") }) {
			return line, errors.New("an argument cannot hold a NUL byte: if NULs end the lines, use -0")
		}
		// A skipped line has no number, so that the others keep theirs whether or not it is there.
		argv := t.expand(next.values, next.number-skipped)
		if m.skips(next.values, argv) {
			skipped++
		} else if !yield(Command{Line: line, Argv: argv}, nil) {
			break
		}
	}
	if errors.Is(err, io.EOF) {
		return 0, nil
	}
	if errors.Is(err, bufio.ErrTooLong) {
		err = fmt.Errorf("the line is longer than the %d bytes that a task can hold", m.MaxLine)
	}
	return line, err
}

func (m *Mapper) skips(values, argv []string) bool {
	return m.Skip != nil && (slices.ContainsFunc(values, m.Skip) ||
		slices.ContainsFunc(argv, func(arg string) bool { return !slices.Contains(m.Argv, arg) && m.Skip(arg) }))
}

func (m *Mapper) open(r io.Reader) (rows rowReader, header row, err error) {
	if m.CSV {
		return openCSV(withoutBOM(r), m.MaxLine)
	}
	lines := &lineReader{null: m.Null}
	if m.Null {
		lines.scanner = bufio.NewScanner(r)
		lines.scanner.Split(scanToNUL)
	} else {
		lines.scanner = bufio.NewScanner(withoutBOM(r))
		lines.scanner.Split(lines.scanLine)
	}
	lines.scanner.Buffer(nil, m.MaxLine)
	return lines, row{}, nil
}

// withoutBOM drops a byte-order mark, and decodes UTF-16 if the mark says so.
func withoutBOM(r io.Reader) io.Reader {
	buffered := bufio.NewReader(r)
	// The decoder waits for three bytes, which would hold back a short first line of a stream.
	if first, err := buffered.Peek(1); err == nil && first[0] < byteOrderMark[0] {
		return buffered
	}
	return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
}

type lineReader struct {
	scanner *bufio.Scanner
	null    bool
	line    int
}

func (r *lineReader) next() (row, error) {
	for r.line++; r.scanner.Scan(); r.line++ {
		text := r.scanner.Text()
		if !r.null {
			text = strings.TrimPrefix(text, byteOrderMark) // of a later file, as in: cat a.txt b.txt
		}
		if hasText(text) || r.null && text != "" {
			return row{line: r.line, number: r.line, values: []string{text}}, nil
		}
	}
	return row{line: r.line}, cmp.Or(r.scanner.Err(), io.EOF)
}

// scanLine refuses an input whose lines all end with CR alone. Elsewhere a CR may be part of a file's name.
func (r *lineReader) scanLine(data []byte, atEOF bool) (advance int, token []byte, err error) {
	advance, token, err = bufio.ScanLines(data, atEOF)
	if r.line == 1 && bytes.ContainsRune(token, '\r') && !bytes.ContainsRune(data, '\n') {
		return 0, nil, errors.New(`the lines end with CR alone: convert them with tr '\r' '\n'`)
	}
	return advance, token, err
}

func scanToNUL(data []byte, atEOF bool) (advance int, token []byte, err error) {
	if i := bytes.IndexByte(data, 0); i >= 0 {
		return i + 1, data[:i], nil
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}
