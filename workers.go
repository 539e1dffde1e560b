package weir

import (
	"encoding/json"
	"reflect"
	"time"

	"github.com/weirqueue/weir/internal/explain"
	"github.com/weirqueue/weir/weirtype"
)

// A Worker is a process that works the store, as it last described itself.
type Worker struct {
	Name          string          `json:"name"`                   // its name in tasks' histories
	Alive         bool            `json:"alive"`                  // is false if its tasks are about to be recovered
	SilentMs      int64           `json:"silentMs,omitzero"`      // is set if it seems frozen: the time since its last sign of life
	Host          string          `json:"host"`                   // its machine's name
	PID           int             `json:"pid"`                    // its process id
	StartedAt     time.Time       `json:"startedAt"`              // when it joined the store
	Slots         int             `json:"slots"`                  // how many tasks it may run at once
	Busy          int             `json:"busy"`                   // how many slots are in use
	Types         []string        `json:"types"`                  // the task types that it handles
	Queues        []string        `json:"queues,omitzero"`        // is set if it works only these queues
	Batch         string          `json:"batch,omitzero"`         // is set if it works only this batch
	Remote        []string        `json:"remote,omitzero"`        // names the remote workers that it claims for
	RemoteWorkers []RemoteWorker  `json:"remoteWorkers,omitzero"` // says what each of those does
	Interests     json.RawMessage `json:"interests,omitzero"`     // what those ask for, for diagnosis only
	CrashPolicy   json.RawMessage `json:"crashPolicy,omitzero"`   // where its crash policy is from, for diagnosis only
	Fault         string          `json:"fault,omitzero"`         // the error of its machine that keeps it from starting tasks
	Isolating     bool            `json:"isolating,omitzero"`     // means that it starts nothing, so that one task can run alone

	Dependencies []weirtype.DependencyStatus `json:"dependencies,omitzero"` // what this worker alone has seen
}

func publicWorker(w explain.Worker) Worker {
	return Worker{
		Name: w.Name, Alive: w.Alive, SilentMs: w.SilentMs, Host: w.Host, PID: w.PID, StartedAt: w.StartedAt, Slots: w.Slots, Busy: w.Busy,
		Types: w.Types, Queues: w.Queues, Batch: w.Batch, Remote: w.Remote, RemoteWorkers: w.RemoteWorkers,
		Interests: forDiagnosis(w.Interests), CrashPolicy: forDiagnosis(w.CrashPolicy), Fault: w.Fault, Isolating: w.Isolating, Dependencies: w.Dependencies,
	}
}

// forDiagnosis returns a value whose type is not public as JSON, or nil if it is zero.
func forDiagnosis[T any](v T) json.RawMessage {
	if reflect.ValueOf(v).IsZero() {
		return nil
	}
	data, _ := json.Marshal(v) // it was read from JSON
	return data
}
