package store

import (
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/task"
)

// A Write is a set of changes. Its fields take effect in the order that they
// are declared, except that Claims need not see what the same Write queued.
type Write struct {
	// Locks are taken first, by a long transaction of [Store.Atomically] that needs
	// them only for its end. It must so far have held at most LockDepth, and only added tasks.
	Locks Lock

	// Insert adds tasks in any state but running, and sets their Seq, rising.
	// A store that retries a commit whose outcome is unknown must not add them twice.
	Insert []*task.Task
	// History is the past of inserted tasks, numbered from 1.
	History []TaskHistory
	Keys    []KeyPut
	// WaitForKeys makes Keys wait for a user's open transaction instead of failing with ErrBusy.
	WaitForKeys bool
	// Edges keep their predecessors from being deleted until the transaction ends: such a Delete is ErrConflict.
	Edges []Edge

	// Changes move tasks, each at most once. It is ErrConflict if a task's state has changed
	// since it was read or, for a running task, its Worker, Round or Flags. It is ErrConflict or
	// ErrBusy, at once, if a user's transaction holds the task. Changing a task that is not running
	// needs LockTasks. When a task ends, or goes from one finished state to another, each task
	// that it blocks gets a recheck AtOnce. If [task.Task.AfterBlocker] allows, a store may queue it instead.
	Changes []task.Change

	// Logs store what attempts wrote.
	Logs []LogWrite

	DropValues []ValueDrop
	Values     []ValuePut

	DropRechecks []Recheck
	Rechecks     []RecheckPut // one that is already set is ignored

	// Delete removes finished tasks with their history, their values and the edges to their predecessors.
	// Their logs, which can be huge, are left for [Sweep.Logs]. It needs LockTasks.
	Delete   []*task.Task
	DropKeys []KeyDrop

	// Promote queues up to PromoteLimit scheduled and retrying tasks that are
	// due by then, earliest first.
	Promote time.Time

	// Claims make queued tasks running, owned by Owner. No two share a track.
	// It is ErrEvicted if Owner.Worker has not joined.
	Claims []Claim
	Owner  Owner
	// Since says that, apart from arrivals since this cursor, no track in Claims has a task before its Head,
	// or any other task if the Head is Alone. So a claim may start there. It also asks for [Written.Queue].
	Since Cursor

	// Evict forgets workers. It needs LockTasks, unless a worker names itself.
	Evict []string
	// Docs replaces documents, or deletes those whose Value is nil. It needs LockDocs.
	Docs []Doc
	// QuietDocs says that Docs can give no worker anything to do, so none is woken for them.
	QuietDocs bool

	Activity []ActivityBucket
	Sweep    Sweep

	// Duplicates are the keys, by Name and Nonce, whose holders the caller is about to acknowledge.
	// A task can be visible before it is durable, so the commit waits until they are, even if
	// the Write is otherwise empty. It is ErrConflict if a failover has lost one meanwhile.
	Duplicates []Key
}

// How much one Write does of work that has no other bound.
const (
	PromoteLimit  = 5000
	SweepLimit    = 5000
	LogSweepLimit = 500
)

// TaskHistory is the history of an inserted task.
type TaskHistory struct {
	Task    *task.Task
	Entries []task.Entry
}

// A KeyPut gives a key to a task, which the same Write may insert. No two in a
// Write have the same Name. It is ErrConflict unless the key is held by the
// task whose nonce is Replaces or, if that is zero, by none.
type KeyPut struct {
	Name     string
	Task     *task.Task
	Digest   int64
	Expires  time.Time // zero for never
	Replaces int64
}

// A KeyDrop deletes a key if the task with this nonce holds it and no user's transaction is replacing it.
type KeyDrop struct {
	Name  string
	Nonce int64
}

// A RecheckPut sets a recheck for a task, which the same Write may insert.
type RecheckPut struct {
	At   time.Time
	Task *task.Task
}

// A Claim takes up to Limit tasks of at least MinPriority from its tracks,
// the best first. It passes over those that another claim is taking.
type Claim struct {
	Heads       []Head // name the tracks; see [Write.Since] for their positions
	Limit       int
	MinPriority int32
	MaxSeq      int64 // if set, with PickOldest, tasks of exactly MinPriority are taken only up to this seq
	Pick        Pick
}

// Allows reports whether a task is within the claim's bounds.
func (c *Claim) Allows(priority int32, seq int64) bool {
	return priority > c.MinPriority || priority == c.MinPriority && (c.MaxSeq == 0 || seq <= c.MaxSeq)
}

// Pick says which of the tasks with the highest priority a [Claim] takes first.
type Pick uint8

// The picks.
const (
	PickOldest Pick = iota
	PickNewest
	// PickRandom takes one task, from anywhere on the claim's one track and of any priority.
	PickRandom
)

// An Owner is what a claim writes into a task's Worker, Round and StartedAt.
// A worker uses each round once, so an ownership token never repeats.
type Owner struct {
	Worker string
	Round  int64
	At     time.Time
}

// A Sweep deletes what is no longer needed. Zero fields do nothing.
type Sweep struct {
	KeysBefore     time.Time // up to SweepLimit keys that expired before then
	ActivityBefore time.Time
	Logs           bool // up to LogSweepLimit chunks of deleted tasks
}

// Written is the result of a [Write].
type Written struct {
	Claimed    [][]*task.Task // in Full, for each claim, the best first
	DocVersion int64          // the highest of any document, if the Write had Claims or Docs
	Promoted   int            // tasks
	Swept      int            // keys
	SweptLogs  bool           // the Sweep found logs to delete, and there may be more
	Woke       bool           // a change set a recheck for a blocked task
	NotOwned   []int          // the indexes of the Values that were left out, rising

	// Heads has, for each of each claim's Heads, where the track begins afterwards: Seq is 0 if it is
	// empty, and Track need not be set. One may be too early. It is never too late, except that it
	// may pass over what another claim is taking, and over arrivals since Write.Since.
	Heads [][]Head
	// Queue is what QueueHeads(Write.Since) would say after the Write. Its Cursor is empty if the store did not find out.
	Queue QueueHeads
}

// Wakes reports whether a worker may have something new to do after w.
// A store also signals when [Written.Woke] is set.
func (w *Write) Wakes() bool {
	return len(w.Insert)+len(w.Rechecks) > 0 || len(w.Docs) > 0 && !w.QuietDocs || !w.Promote.IsZero() ||
		slices.ContainsFunc(w.Changes, func(c task.Change) bool { return !c.To.State.Finished() })
}
