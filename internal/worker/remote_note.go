package worker

import (
	"context"
	"encoding/json"
	"time"

	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/ratelimit"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// A leaseNote is what one server tells the others of a remote attempt. Each is a value of the task.
// An attempt with the default lease that stays with the server that claimed it needs none.
type leaseNote struct {
	Server string              `json:"server"` // with Round, the attempt
	Round  int64               `json:"round"`
	At     time.Time           `json:"at"`
	Term   time.Duration       `json:"term,omitzero"`
	Result guard.Result        `json:"result,omitzero"`
	Quotas []ratelimit.Reading `json:"quotas,omitempty"`
	// Unsure is of a step; see [Steps.NoteUnsure].
	Unsure bool `json:"unsure,omitzero"`
	// Unnamed is of a parent; see [NoteRound].
	Unnamed bool `json:"unnamed,omitzero"`
}

// The names of the notes.
const (
	noteRenewed  = "renewed"  // a heartbeat that the claiming server did not get, or cannot answer for
	noteOrphaned = "orphaned" // the claiming server was found dead
	noteEnded    = "ended"    // what the outcome says of the dependency, for the guards of the claiming server
	noteRound    = "round"    // what a parent did first, after it had waited for its children many times
)

func (n leaseNote) encode(t *task.Task) []byte {
	n.Server, n.Round = t.Worker, t.Round
	data, _ := json.Marshal(n) // it holds nothing that JSON cannot
	return data
}

// saveNote stores a note in a shared commit. It returns [ErrNotOwner] if the attempt has ended.
func saveNote(ctx context.Context, node *node.Node, t *task.Task, name string, note leaseNote) error {
	return node.SaveValue(ctx, t, store.ValueLease, name, note.encode(t))
}

// saveNotes gives the same note to those of the attempts that have not ended.
func saveNotes(ctx context.Context, node *node.Node, tasks []*task.Task, name string, note leaseNote) error {
	if len(tasks) == 0 {
		return nil
	}
	_, err := node.Store.Write(ctx, &store.Write{Values: lists.Map(tasks, func(t *task.Task) store.ValuePut {
		return store.ValuePut{Value: store.Value{ValueKey: noteKey(t, name), Data: note.encode(t)}, Owner: t}
	})})
	return err
}

func noteKey(t *task.Task, name string) store.ValueKey {
	return store.ValueKey{Seq: t.Seq, Kind: store.ValueLease, Name: name}
}

// readNotes returns each attempt's note with the name, or the zero note.
func readNotes(ctx context.Context, node *node.Node, tasks []*task.Task, name string) ([]leaseNote, error) {
	if len(tasks) == 0 {
		return nil, nil
	}
	values, err := node.Store.Values(ctx, store.ValueQuery{Keys: lists.Map(tasks, func(t *task.Task) store.ValueKey { return noteKey(t, name) })})
	if err != nil {
		return nil, err
	}
	bySeq := make(map[int64]*store.Value, len(values))
	for i := range values {
		bySeq[values[i].Seq] = &values[i]
	}
	return lists.Map(tasks, func(t *task.Task) leaseNote { return noteFor(t, bySeq[t.Seq]) }), nil
}

// noteFor returns the note in v, which may be nil, or the zero note if that is not of t's attempt.
func noteFor(t *task.Task, v *store.Value) (note leaseNote) {
	if v == nil || json.Unmarshal(v.Data, &note) != nil || note.Server != t.Worker || note.Round != t.Round {
		return leaseNote{}
	}
	return note
}
