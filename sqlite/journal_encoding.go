package sqlite

import (
	"encoding/binary"
	"errors"
	"iter"
)

// An encoder is a column of the journal: a list of entries, each a fixed sequence of varints and strings.
type encoder []byte

func (e *encoder) ints(numbers ...int64) {
	for _, n := range numbers {
		*e = binary.AppendVarint(*e, n)
	}
}

func (e *encoder) text(s string) {
	e.ints(int64(len(s)))
	*e = append(*e, s...)
}

// A decoder reads what an encoder wrote.
type decoder struct {
	x    *txn
	rest []byte
}

// entries yields a decoder for each entry in the result's first column. The caller must read the whole entry.
func (c call) entries() iter.Seq[*decoder] {
	return func(yield func(*decoder) bool) {
		d := decoder{x: c.x}
		for r := range c.rows {
			for d.rest = r.raw(0); len(d.rest) > 0; {
				if !yield(&d) {
					return
				}
			}
		}
	}
}

func (d *decoder) int() int64 {
	n, size := binary.Varint(d.rest)
	if size <= 0 {
		d.damaged()
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

// upTo reads a number from 0 to most.
func (d *decoder) upTo(most int) int {
	n := d.int()
	if n < 0 || n > int64(most) {
		d.damaged()
		return 0
	}
	return int(n)
}

func (d *decoder) text() string {
	size := d.upTo(len(d.rest))
	if size > len(d.rest) {
		d.damaged()
		return ""
	}
	s := string(d.rest[:size])
	d.rest = d.rest[size:]
	return s
}

func (d *decoder) damaged() {
	d.rest = nil
	d.x.fail(errors.New("the database is damaged: a row of weir_journal cannot be read"))
}
