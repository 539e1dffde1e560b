// Package store is the contract between Weir and a database.
//
// A store holds no policy: it records what Go code has decided. Every change is part
// of a [Write], which is all or nothing, and is on disk before it is acknowledged.
// Times are kept to the microsecond and come back in UTC.
package store

import (
	"context"
	"time"

	"github.com/weirqueue/weir/internal/task"
)

// A Store is a database of tasks. It is safe for concurrent use. Outside
// Atomically, each call is a transaction of its own.
type Store interface {
	Tx

	// Now is the database's clock. It does no I/O.
	Now() time.Time

	// Location says where the store is, without credentials. Handles that were opened in the same way agree on it.
	Location() string

	// ManyWriters reports whether writes run side by side, so that a large one is done sooner as two.
	ManyWriters() bool

	// Atomically runs fn once, in one transaction that holds lock, and commits
	// if fn returns nil. fn reads its own writes, and must use only the Tx that
	// it is given. It must return an error if a Write does. Under LockTasks, all
	// that fn has read is durable when Atomically returns nil.
	Atomically(ctx context.Context, lock Lock, fn func(Tx) error) error

	// Join registers a worker under a name that no other has ever had.
	Join(ctx context.Context, name string, report []byte) (Session, error)

	// Workers lists those that have joined and have neither left nor been evicted.
	Workers(ctx context.Context) ([]Worker, error)

	// Watch signals on wake, without blocking, after a commit for which
	// [Write.Wakes] holds: always for this Store's own, and as a hint for others'.
	Watch(wake chan<- struct{}) (stop func())

	// Hazards lists the problems of the database that hurt the queue, or might.
	Hazards(ctx context.Context) (Hazards, error)

	// Scrub removes what the database still holds of deleted tasks, documents and empty lanes.
	// It may take long and hold up writers. What it cannot remove, it describes in a sentence.
	Scrub(ctx context.Context) (left string, err error)

	Close() error
}

// Hazards are what a store finds wrong with its database, a sentence each.
type Hazards struct {
	Blocking string // the one of Certain that keeps every commit from being acknowledged, if any
	Certain  []string
	Possible []string // whether these matter depends on what the store cannot see
}

// A BaseTx is what every transaction can do, including one that belongs to the user.
//
// A user's transaction writes only Insert, Keys, Edges, Rechecks, Activity, Logs, Values without an
// owner and changes that leave a task running. It takes no [Lock], and delays only those who want the same key
// or task. It waits for a key rather than return ErrBusy, and stays usable after ErrConflict.
type BaseTx interface {
	// Tasks returns those of seqs that exist, in the order given.
	Tasks(ctx context.Context, seqs []int64, detail Detail) ([]*task.Task, error)

	// Scan returns the tasks that q selects in order of seq.
	Scan(ctx context.Context, q Query) (Page, error)

	// Keys returns the keys that q selects, expired or not.
	Keys(ctx context.Context, q KeyQuery) ([]Key, error)

	// Values returns the values that q selects.
	Values(ctx context.Context, q ValueQuery) ([]Value, error)

	// Write applies all of w or none of it. It keeps no reference to w.
	Write(ctx context.Context, w *Write) (Written, error)
}

// A QueueReader has the reads that show how full a queue is, and what its limits are.
type QueueReader interface {
	// Scan is that of a [BaseTx].
	Scan(ctx context.Context, q Query) (Page, error)

	// LaneCounts counts the tasks of each lane that has any, from kept counts.
	LaneCounts(ctx context.Context, q LaneQuery) ([]LaneCount, error)

	// Activity returns the sums for each period from since on, oldest first,
	// preceded by those of the zero period.
	Activity(ctx context.Context, since time.Time) ([]ActivityBucket, error)

	// Docs returns the documents that q selects, in order of name.
	Docs(ctx context.Context, q DocQuery) ([]Doc, error)
}

// A Tx reads and writes a store.
type Tx interface {
	BaseTx
	QueueReader

	// Fit returns how many of seqs, from the first, make a page of tasks in Full. See [Fit].
	Fit(ctx context.Context, seqs []int64) (int, error)

	// History returns each task's stored entries, oldest first.
	History(ctx context.Context, seqs []int64) (map[int64][]task.Entry, error)

	// Logs returns the chunks of output that q selects.
	Logs(ctx context.Context, q LogQuery) ([]LogChunk, error)

	// Edges returns the edges that q selects.
	Edges(ctx context.Context, q EdgeQuery) ([]Edge, error)

	// QueueHeads says what there is to do. With a cursor that the store can still serve, the answer is
	// Partial, and its cost grows with what has been queued since. Otherwise its cost grows with the
	// number of tracks that have queued tasks, never with the number of tasks.
	QueueHeads(ctx context.Context, since Cursor) (QueueHeads, error)

	// Rechecks returns up to limit rechecks set for by or earlier, in order of time, then seq.
	Rechecks(ctx context.Context, by time.Time, limit int) ([]Recheck, error)

	// Causes groups the dead letters by cause and returns the limit largest groups.
	Causes(ctx context.Context, limit int) ([]CauseCount, error)
}

// A Lock is what a transaction has to itself; locks combine with |. A store
// with one writer at a time can ignore it. No lock delays a Write that only adds
// tasks. A frozen process loses its locks within seconds.
type Lock uint8

// The locks.
const (
	// LockNothing is for long transactions that only add tasks.
	LockNothing Lock = 0
	// LockTasks keeps every other transaction from changing, promoting or claiming a task.
	LockTasks Lock = 1 << iota
	// LockDocs is held by whoever writes documents, so that versions rise in commit order.
	LockDocs
	// LockDepth is held by producers while they count a nearly full queue.
	LockDepth
	// LockSnapshot is for long transactions that only read. They see one moment and hold up no one.
	LockSnapshot
)

// A Session is a worker's proof of life. Its methods are not called concurrently.
type Session interface {
	// Beat renews the proof, replaces the worker's report unless that is nil, and
	// names the workers that are certainly dead. It is called twice a second.
	Beat(ctx context.Context, report []byte) (dead []string, err error)

	// Lease is how long after the start of its last successful Beat the worker
	// can be sure that no one takes it for dead. Zero means while its process lives.
	Lease() time.Duration

	// Close gives up the proof. The worker then counts as dead until it is
	// evicted, which a worker that has settled everything does itself first.
	Close() error
}

// A Worker is a process that has joined.
type Worker struct {
	Name   string
	Report []byte
	Alive  bool // a quick estimate; only Beat decides
	// Silent is how long ago it last beat. Only a store where a frozen worker stays alive sets it.
	Silent time.Duration
}

// A Skipper is a Store for tests whose clock jumps ahead instead of being waited for.
type Skipper interface {
	SkipTo(t time.Time)
}

// A Shrinker is a [Store] that keeps the space of deleted tasks until it is asked to give it back.
type Shrinker interface {
	// Shrink gives the space back, if there is enough to be worth the work.
	Shrink(ctx context.Context) error
}
