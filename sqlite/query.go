package sqlite

import (
	"time"

	"github.com/weirqueue/weir/internal/task"
)

// Arguments that are stored as NULL when they are zero.
type (
	optionalText string
	optionalTime time.Time
)

// A call is a statement whose parameters are being bound.
type call struct {
	x     *txn
	stmt  statement
	bound int
}

// query binds args to a statement, which must not be in use.
func (x *txn) query(sql string, args ...any) call {
	c := call{x: x}
	if x.err == nil {
		c.stmt, x.err = x.db.prepare(sql)
	}
	return c.with(args...)
}

// with binds the next parameters. Nothing here lets args escape to the heap.
func (c call) with(args ...any) call {
	for _, arg := range args {
		if c.x.err != nil {
			break
		}
		c.bound++
		c.x.err = bind(c.stmt, c.bound, arg)
	}
	return c
}

func bind(stmt statement, param int, arg any) error {
	switch v := arg.(type) {
	case int64:
		return stmt.BindInt64(param, v)
	case int:
		return stmt.BindInt64(param, int64(v))
	case task.State:
		return stmt.BindInt64(param, int64(v))
	case task.Tier:
		return stmt.BindInt64(param, int64(v))
	case task.Flags:
		return stmt.BindInt64(param, int64(v))
	case time.Time:
		return stmt.BindInt64(param, v.UnixMicro())
	case string:
		return stmt.BindText(param, v)
	case []byte:
		return stmt.BindBlob(param, v)
	case optionalText:
		if v != "" {
			return stmt.BindText(param, string(v))
		}
	case optionalTime:
		if at := time.Time(v); !at.IsZero() {
			return stmt.BindInt64(param, at.UnixMicro())
		}
	default:
		panic("sqlite: an argument of a type that cannot be bound")
	}
	return stmt.BindBlob(param, nil)
}

// exec runs a statement and returns how many rows it changed.
func (x *txn) exec(sql string, args ...any) int { return x.query(sql, args...).exec() }

func (c call) exec() int {
	if c.x.err != nil {
		return 0
	}
	c.x.fail(c.stmt.Exec())
	c.x.fail(c.stmt.ClearBindings()) // or a cached statement would keep its payloads
	return int(c.x.db.Changes())
}

// rows iterates over the result. SQLite finds rows as they are asked for, so
// leaving the loop does the work of a LIMIT.
func (c call) rows(yield func(row) bool) {
	if c.x.err != nil {
		return
	}
	for c.x.err == nil && c.stmt.Step() {
		if !yield(row{c.stmt}) {
			break
		}
	}
	c.x.fail(c.stmt.Err())
	c.x.fail(c.stmt.Reset())
}

// first returns the integer at the start of the result, or zero if it has no row.
func (c call) first() int64 {
	for r := range c.rows {
		return r.int(0)
	}
	return 0
}

// exists is for a query that selects 1.
func (c call) exists() bool { return c.first() == 1 }

func (c call) firstTime() time.Time {
	for r := range c.rows {
		return r.time(0)
	}
	return time.Time{}
}

// collect reads all rows of a result.
func collect[T any](c call, read func(row) T) []T {
	var items []T
	for r := range c.rows {
		items = append(items, read(r))
	}
	return items
}

// A row is the current row of a result. NULL reads as zero or empty.
type row struct{ stmt statement }

func (r row) int(col int) int64 { return r.stmt.ColumnInt64(col) }

func (r row) time(col int) time.Time { return fromMicros(r.int(col)) }

func (r row) text(col int) string { return string(r.raw(col)) }

func (r row) blob(col int) []byte { return append([]byte(nil), r.raw(col)...) }

// raw is valid only until the next row.
func (r row) raw(col int) []byte { return r.stmt.ColumnRawBlob(col) }

func fromMicros(n int64) time.Time { return time.UnixMicro(n).UTC() }
