package sqlite

import (
	"strconv"
	"strings"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// A database runs statements: one of the store's connections, or a user's transaction.
type database interface {
	prepare(sql string) (statement, error)
	Changes() int64
}

// expand puts numbers in place of the names in braces. They cannot be parameters, or SQLite would not use partial indexes.
func expand(sql string) string { return store.ExpandStates(constants.Replace(sql)) }

var constants = strings.NewReplacer("{set_size}", strconv.Itoa(setSize), "{tiers}", tierNumbers())

// tierNumbers lists every tier, so that a queued task can be found by its seq with one seek for each.
func tierNumbers() string {
	var numbers []string
	for tier := range int(task.Suspect) + 1 {
		numbers = append(numbers, strconv.Itoa(tier))
	}
	return strings.Join(numbers, ",")
}

// A statement is the part of *sqlite3.Stmt that the store uses.
type statement interface {
	BindInt64(param int, value int64) error
	BindText(param int, value string) error
	BindBlob(param int, value []byte) error // nil is NULL
	ClearBindings() error
	Exec() error
	Step() bool
	Err() error
	Reset() error
	ColumnInt64(col int) int64
	ColumnRawBlob(col int) []byte
}

// A txn is a transaction under way. Its first error sticks: statements after it
// do nothing and find nothing, and the transaction cannot commit.
type txn struct {
	db  database
	err error

	lanes        *laneCache // use it through [txn.laneCache]
	changedLanes bool       // so the cache is wrong unless the transaction commits
	knownMeta    meta       // use it through [txn.meta]
	hasMeta      bool
	keyBuffer    *keyBuffer // only within [Store.Atomically]
	pending      journalRow // of the write under way

	wake    bool     // whether to signal watchers after the commit
	evicted []string // workers whose lock files go after the commit
}

func (x *txn) fail(err error) {
	if x.err == nil {
		x.err = err
	}
}
