package store

import (
	"time"

	"github.com/weirqueue/weir/internal/task"
)

// Detail is how much of a task to read.
type Detail uint8

// The levels of detail.
const (
	Brief Detail = iota // all but Payload and Result
	Full
)

// A Query selects tasks. Its zero fields select everything.
type Query struct {
	States      []task.State
	Lane        task.Lane // a pattern for [task.Lane.Matches]
	Worker      string    // with States = {Running}
	Cause       string    // with States = {DeadLettered}
	Blocker     int64     // with States = {Blocked}
	EndedBefore time.Time // with only finished States

	// Term selects, from the search index, the tasks that have it among their [task.Task.SearchTerms].
	// The conditions above must then be zero.
	Term task.SearchTerm

	Newest bool  // falling order of seq
	Cursor int64 // a Page's Next
	Limit  int   // required
	Detail Detail
}

// A Page is part of a scan. To bound the time of one call it may be short,
// even empty, before the end. A page in Full also ends where [Fit] says.
type Page struct {
	Tasks []*task.Task
	Next  int64 // the last seq looked at, or 0 at the end
}

// PageBytes bounds the memory for a page of tasks in Full.
const PageBytes = 4 << 20

// Fit returns how many of seqs make a page, which ends with the task that brings it to
// [PageBytes]. A task's size is that of its payload, result and history.
func Fit(seqs []int64, size func(seq int64) int64) int {
	var total int64
	for i, seq := range seqs {
		total += size(seq)
		if total >= PageBytes {
			return i + 1
		}
	}
	return len(seqs)
}

// A Key is a name that one task holds.
type Key struct {
	Name    string // valid UTF-8 without NUL, at most 1,500 bytes
	Seq     int64
	Nonce   int64
	Holder  string // the holder's task.Task.Name
	Digest  int64  // of what was enqueued under the key; for a unique key, the Mark of the [UserTx] that took it
	Expires time.Time
}

// A KeyQuery selects the keys in Names, in any order, or, if Names is nil, up to
// Limit keys that start with Prefix and sort after After, in byte order.
type KeyQuery struct {
	Names         []string
	Prefix, After string
	Ranges        []KeyRange // in place of Prefix and After: up to Limit keys of each, one range after another
	Limit         int
}

// A KeyRange is the keys that start with Prefix and sort after After.
type KeyRange struct{ Prefix, After string }

// AllRanges returns the ranges of a query that has no Names.
func (q KeyQuery) AllRanges() []KeyRange {
	if q.Ranges == nil {
		return []KeyRange{{q.Prefix, q.After}}
	}
	return q.Ranges
}

// An Edge says that Successor comes after Predecessor.
type Edge struct{ Successor, Predecessor int64 }

// An EdgeQuery selects, for each of From, up to Limit of its predecessors or its
// successors, in order of seq.
type EdgeQuery struct {
	From       []EdgeCursor
	Successors bool
	Limit      int
}

// An EdgeCursor selects the edges of task Seq whose other end is above After.
type EdgeCursor struct{ Seq, After int64 }

// QueueHeads is what a worker needs to plan its claims.
type QueueHeads struct {
	// Heads has the head of every track, unless Partial is set. Then it has only arrivals: for each task
	// queued since the cursor, a Head on its track at or before it. A track may then be listed more
	// than once, its tasks may have gone again, and Gap speaks only of the tasks that arrived.
	Heads       []Head
	Partial     bool
	Cursor      Cursor    // for the next call
	NextDue     time.Time // of any scheduled or retrying task; zero for none
	NextRecheck time.Time // zero for none
	DocVersion  int64     // the highest of any document
}

// A Head is the first task on a track: the highest priority, then the lowest seq.
type Head struct {
	task.Track
	Priority int32
	Seq      int64
	// Gap is how much lower the priority of the track's second task is, or [Alone]. It is 0 if that is not known.
	Gap int64
}

// Alone is the Gap of a track that has one task.
const Alone = 1 << 40

// A Cursor is a moment in a store's life, in a form that only the store reads. The empty one is none.
type Cursor string

// A Recheck asks for a task to be looked at again at a time.
type Recheck struct {
	At  time.Time
	Seq int64
}

// AtOnce is the time of a recheck that is due whatever the clock says.
var AtOnce = time.UnixMicro(1).UTC()

// A LaneQuery selects lanes.
type LaneQuery struct {
	Lane        task.Lane // a pattern for [task.Lane.Matches]
	OnlyRunning bool      // only lanes with running tasks, and only their Running count must be right
	OnlyBatches bool      // only lanes that belong to a batch; not with OnlyRunning or Summed
	DueBy       time.Time // if set, fill in LastDue
	Summed      bool      // the caller wants only their [Total], so one LaneCount may stand for many; not with DueBy
}

// A LaneCount is one lane's tasks by state.
type LaneCount struct {
	Lane    task.Lane
	Counts  task.Counts
	LastDue time.Time // the latest due time up to LaneQuery.DueBy, or zero
}

// Total adds up the lanes' counts.
func Total(lanes []LaneCount) (counts task.Counts) {
	for i := range lanes {
		counts.Add(lanes[i].Counts)
	}
	return counts
}

// A CauseCount is a group of dead letters.
type CauseCount struct {
	Cause  string
	Count  int64
	Newest int64 // the highest seq among them
}

// An ActivityBucket counts what happened in one queue in one period. Buckets with the same
// At and Queue add up. The zero At holds totals that are never swept.
type ActivityBucket struct {
	At    time.Time
	Queue string
	ActivityCounts
}

// A Doc is a small named JSON value that processes share: a dependency's
// state, a schedule, the paused queues.
type Doc struct {
	Name    string // as Key.Name
	Value   []byte
	Version int64 // given by the store: higher than any before it, deleted ones too
}

// A DocQuery selects the documents that meet all of its non-zero fields.
type DocQuery struct {
	Names  []string
	Prefix string
	After  string // by name
	Since  int64  // versions above this; costs no more than what it returns
}
