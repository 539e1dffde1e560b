package sqlite

import (
	"slices"
	"strings"
)

// rowsAtOnce are the sizes of multi-row statement that are prepared.
var rowsAtOnce = [...]int{64, 16, 4, 1}

// An inserter adds rows to a table, many to a statement, which saves opening
// the table and seeking its end for each.
type inserter[T any] struct {
	sql  [len(rowsAtOnce)]string
	bind func(call, T) call
	blob func(T) []byte // the part of a row that may be large, if there is one
}

// newInserter takes a statement for one row. It should say OR FAIL or the like:
// under plain INSERT, SQLite journals each page that a multi-row statement touches.
func newInserter[T any](sql string, bind func(call, T) call, blob func(T) []byte) *inserter[T] {
	in := &inserter[T]{bind: bind, blob: blob}
	values := sql[strings.Index(sql, "(?") : strings.Index(sql, "?)")+2]
	for i, n := range rowsAtOnce {
		in.sql[i] = strings.Replace(sql, values, values+strings.Repeat(","+values, n-1), 1)
	}
	return in
}

// insert returns how many rows it added.
func (in *inserter[T]) insert(x *txn, items []T) (added int) {
	for len(items) > 0 && x.err == nil {
		size := in.size(items)
		c := x.query(in.sql[size])
		for _, item := range items[:rowsAtOnce[size]] {
			c = in.bind(c, item)
		}
		added += c.exec()
		items = items[rowsAtOnce[size]:]
	}
	return added
}

// size picks the next statement. Large rows go alone, since SQLite holds a copy of all that is bound.
func (in *inserter[T]) size(items []T) int {
	const large = 16 << 10
	size := slices.IndexFunc(rowsAtOnce[:], func(n int) bool { return n <= len(items) })
	if in.blob != nil && slices.ContainsFunc(items[:rowsAtOnce[size]], func(item T) bool { return len(in.blob(item)) > large }) {
		return len(rowsAtOnce) - 1
	}
	return size
}
