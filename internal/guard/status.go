package guard

import (
	"time"

	"github.com/weirqueue/weir/internal/duration"
)

// A State sums up a dependency in a word.
type State string

// The states.
const (
	StateHealthy    State = "healthy"
	StateThrottled  State = "throttled"   // its adaptive limit was cut, or its retry budget is empty
	StatePaused     State = "paused"      // it sent Retry-After
	StateDown       State = "down"        // the outage hold is on
	StateOpen       State = "open"        // its breaker is open
	StateHalfOpen   State = "half-open"   // its breaker admits a few calls
	StateMarkedDown State = "marked-down" // by hand
)

// Status describes a dependency.
type Status struct {
	Dependency string    `json:"dependency"`
	State      State     `json:"state"`
	Since      time.Time `json:"since,omitzero"`
	Until      time.Time `json:"until,omitzero"`  // when the hold ends, or the next probe is due
	Reason     string    `json:"reason,omitzero"` // a sentence, unless it is healthy
	Held       bool      `json:"held"`            // tasks wait, apart from probes
	Budget     int       `json:"budget"`          // retries that may start now
	BudgetSize int       `json:"budgetSize"`      // zero if the budget is off

	// The rest is what one process has seen.
	Limit     int             `json:"limit,omitzero"` // the adaptive limit
	InFlight  int             `json:"inFlight"`
	Latency   duration.Value  `json:"latency,omitzero"` // the recent mean of calls that succeeded
	Calls     int64           `json:"calls"`
	Failures  int64           `json:"failures"`
	Rejected  map[Class]int64 `json:"rejected,omitzero"`  // how often each control kept work back
	WouldHold map[Class]int64 `json:"wouldHold,omitzero"` // calls that a control in observe mode would have held
}

// A Class names the control that held work back.
type Class string
