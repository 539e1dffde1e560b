package guard

import "github.com/weirqueue/weir/weirtype"

// Short names for the public types that this package works with.
//
//nolint:revive // package weirtype describes each
type (
	RefusedError      = weirtype.CallRefusedError
	Policy            = weirtype.Protection
	BudgetPolicy      = weirtype.BudgetPolicy
	OutagePolicy      = weirtype.OutagePolicy
	AdaptivePolicy    = weirtype.AdaptivePolicy
	RetryAfterPolicy  = weirtype.RetryAfterPolicy
	RatePolicy        = weirtype.RatePolicy
	ConcurrencyPolicy = weirtype.ConcurrencyPolicy
	BreakerPolicy     = weirtype.BreakerPolicy
	Mode              = weirtype.Mode
	OnOpen            = weirtype.OnOpen
	Level             = weirtype.Level
	Action            = weirtype.Action
	PressurePolicy    = weirtype.PressurePolicy
	LevelPolicy       = weirtype.LevelPolicy
	PressureStatus    = weirtype.PressureStatus
	State             = weirtype.DependencyState
	Status            = weirtype.DependencyStatus
	Control           = weirtype.Control
)

// Short names for their values.
const (
	Enforce            = weirtype.ModeOn
	Observe            = weirtype.ModeObserve
	Off                = weirtype.ModeOff
	Fail               = weirtype.OnOpenFail
	Healthy            = weirtype.LevelHealthy
	Pressed            = weirtype.LevelPressure
	Critical           = weirtype.LevelCritical
	ReduceConcurrency  = weirtype.ReduceConcurrency
	PauseEnqueue       = weirtype.PauseEnqueue
	ShedLowPriority    = weirtype.ShedLowPriority
	NewestFirst        = weirtype.NewestFirst
	StateHealthy       = weirtype.DependencyHealthy
	StateThrottled     = weirtype.DependencyThrottled
	StatePartlyHeld    = weirtype.DependencyPartlyHeld
	StatePaused        = weirtype.DependencyPaused
	StateDown          = weirtype.DependencyDown
	StateOpen          = weirtype.DependencyOpen
	StateHalfOpen      = weirtype.DependencyHalfOpen
	StateMarkedDown    = weirtype.DependencyMarkedDown
	ControlMarkedDown  = weirtype.ControlMarkedDown
	ControlRetryAfter  = weirtype.ControlRetryAfter
	ControlBreaker     = weirtype.ControlBreaker
	ControlOutage      = weirtype.ControlOutage
	ControlRate        = weirtype.ControlRate
	ControlQuota       = weirtype.ControlQuota
	ControlConcurrency = weirtype.ControlConcurrency
	ControlAdaptive    = weirtype.ControlAdaptive
	ControlBudget      = weirtype.ControlBudget
	ControlBulkhead    = weirtype.ControlBulkhead
)
