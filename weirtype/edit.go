package weirtype

import (
	"encoding/json"
	"time"
)

// An Edit says what to change in a task. A zero field changes nothing.
type Edit struct {
	Now      bool            `json:"now,omitzero"`      // ends its delay or backoff, and replays it if it is dead-lettered or cancelled
	RunAt    time.Time       `json:"runAt,omitzero"`    // does the same as Now, but for this time
	Priority *int            `json:"priority,omitzero"` // its new priority
	Queue    string          `json:"queue,omitzero"`    // its new queue
	Payload  json.RawMessage `json:"payload,omitzero"`  // its new payload, which gives it a new effect key

	// Signals are sent to the task, by name. Each replaces an earlier payload, and counts even if its wait has timed out.
	Signals map[string]json.RawMessage `json:"signals,omitzero"`

	// A task with stored steps or a cursor takes a new payload only with one of these two.
	KeepSteps bool `json:"keepSteps,omitzero"` // it goes on with the results that the old payload gave
	StartOver bool `json:"startOver,omitzero"` // it forgets them, and does the work again

	Untrusted bool `json:"-"` // keeps an http task with the new Payload from reaching private addresses
}
