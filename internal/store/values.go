package store

import (
	"math"

	"github.com/weirqueue/weir/internal/task"
)

// A ValueKind says what a [Value] is. The numbers are stored.
type ValueKind uint8

// The kinds of value.
const (
	ValueStep ValueKind = 1 + iota
	ValueCursor
	ValueSignal
	ValueProgress
	ValueLease // of a remote attempt; it means nothing in another store
)

// A ValueKey names a value. Values sort by its fields, in order.
type ValueKey struct {
	Seq  int64
	Kind ValueKind
	Name string // not empty; valid UTF-8 without NUL, compared byte by byte
}

// A Value is a small piece of data that belongs to a task, outlasts its attempts, and is deleted with it.
type Value struct {
	ValueKey
	Data []byte // not empty
}

// A ValuePut stores a value. If a Write has several with one key, they take effect in order.
type ValuePut struct {
	Value
	// Owner, if set, is the task as it was claimed. Unless the task is still running under that Worker and Round,
	// the put does nothing and is listed in [Written.NotOwned]. Otherwise it replaces what is stored.
	// Without an Owner, a value that is already stored is kept, and nothing is stored if the task is gone.
	// Such a put keeps the task from being deleted until the transaction ends: the Delete is ErrConflict.
	Owner *task.Task
}

// A ValueDrop deletes a task's values of one kind.
type ValueDrop struct {
	Seq  int64
	Kind ValueKind
	Name string // if set, only the value with this name
}

// A ValueQuery selects the values in Keys, in any order. If Keys is nil, it selects in order up to Limit
// values whose keys are above After, and whose Seq and Kind are at most those of Through.
type ValueQuery struct {
	Keys           []ValueKey
	After, Through ValueKey
	Limit          int
	KeysOnly       bool // leave Data nil
}

// ValuesOf selects a task's values of the kinds from first through last.
func ValuesOf(seq int64, first, last ValueKind) ValueQuery {
	return ValueQuery{After: ValueKey{Seq: seq, Kind: first}, Through: ValueKey{Seq: seq, Kind: last}, Limit: math.MaxInt32}
}
