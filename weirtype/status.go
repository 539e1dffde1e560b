package weirtype

// Activity counts what happened over some period.
type Activity struct {
	Arrived      int64 `json:"arrived"`      // counts tasks that were enqueued
	Succeeded    int64 `json:"succeeded"`    // counts tasks that succeeded
	Failed       int64 `json:"failed"`       // counts attempts that failed
	DeadLettered int64 `json:"deadLettered"` // counts tasks that were dead-lettered
	Cancelled    int64 `json:"cancelled"`    // counts tasks that were cancelled
	Refused      int64 `json:"refused"`      // counts tasks that a full queue refused
	Shed         int64 `json:"shed"`         // counts tasks that were refused for their low priority
}

// Finished is how many tasks ended, in any way.
func (a Activity) Finished() int64 { return a.Succeeded + a.DeadLettered + a.Cancelled }

// Add adds other to a.
func (a *Activity) Add(other Activity) {
	a.Arrived += other.Arrived
	a.Succeeded += other.Succeeded
	a.Failed += other.Failed
	a.DeadLettered += other.DeadLettered
	a.Cancelled += other.Cancelled
	a.Refused += other.Refused
	a.Shed += other.Shed
}

// A Wait is a group of unfinished tasks that wait for the same reason.
type Wait struct {
	Tasks  int64  `json:"tasks"`  // how many there are
	Reason string `json:"reason"` // says why they wait
}

// A Summary says what a drain did, and why it left what it left.
type Summary struct {
	Worked  Activity `json:"worked"`  // what this drain did
	Counts  Counts   `json:"counts"`  // covers all the tasks that it was asked to work, at its end
	Waiting []Wait   `json:"waiting"` // says why some of those are unfinished
	// LeftAlone are the unfinished tasks that only their own batch may run, as those of weir map. Counts leaves them out.
	LeftAlone []Wait `json:"leftAlone,omitzero"`
}

// A RemoteWorker is a process that gets its tasks from a server, over HTTP.
type RemoteWorker struct {
	Name  string   `json:"name"`           // the name that it gives in its claims
	Busy  int      `json:"busy"`           // how many tasks it holds
	Types []string `json:"types,omitzero"` // the types that it asks for
	Tasks []string `json:"tasks,omitzero"` // the ids of up to 5 of the tasks that it holds, the oldest first
}
