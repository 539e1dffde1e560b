package weir

import "github.com/weirqueue/weir/weirtype"

// Tasks and their history. Package [weirtype] describes each field of these types.
//
//nolint:revive // each type is described beside it
type (
	Spec          = weirtype.Spec          // a task as it is enqueued
	Receipt       = weirtype.Receipt       // what became of an enqueued task
	Totals        = weirtype.Totals        // what became of a stream of them
	BackoffPolicy = weirtype.BackoffPolicy // how retries are spaced
	State         = weirtype.State         // where a task is in its life
	Entry         = weirtype.Entry         // one line of a task's history
	Event         = weirtype.Event         // something that this process did
	EventKind     = weirtype.EventKind     // what an event reports
	Counts        = weirtype.Counts        // a number of tasks for each state
	Activity      = weirtype.Activity      // what happened over some period
	Wait          = weirtype.Wait          // tasks that wait for the same reason
	Summary       = weirtype.Summary       // the result of a drain
	Imported      = weirtype.Imported      // the result of an import
	Upgrade       = weirtype.Upgrade       // how far the upgrade of a store has come
)

// Errors, to be found with [errors.As].
//
//nolint:revive // each type is described beside it
type (
	InvalidError     = weirtype.InvalidError     // a field is wrong
	DuplicateError   = weirtype.DuplicateError   // another task has the id or the key
	FullError        = weirtype.FullError        // the queue takes no more tasks for now
	ItemError        = weirtype.ItemError        // one task of a list was refused
	CallRefusedError = weirtype.CallRefusedError // a guarded call was not made
	StatusError      = weirtype.StatusError      // an HTTP response was not a success
)

// The protection of a dependency. See [WithDependency].
//
//nolint:revive // each type is described beside it
type (
	Protection        = weirtype.Protection        // all the controls
	BudgetPolicy      = weirtype.BudgetPolicy      // limits retries
	OutagePolicy      = weirtype.OutagePolicy      // holds tasks while it is down
	AdaptivePolicy    = weirtype.AdaptivePolicy    // finds a concurrency limit
	RetryAfterPolicy  = weirtype.RetryAfterPolicy  // pauses when it asks for that
	QuotaPolicy       = weirtype.QuotaPolicy       // keeps within the quotas that it states
	RatePolicy        = weirtype.RatePolicy        // a fixed rate limit
	ConcurrencyPolicy = weirtype.ConcurrencyPolicy // a fixed concurrency limit
	BreakerPolicy     = weirtype.BreakerPolicy     // a circuit breaker
	Mode              = weirtype.Mode              // on, off or observing
	OnOpen            = weirtype.OnOpen            // what tasks do while the breaker is open
	Control           = weirtype.Control           // names one of the controls
	DependencyState   = weirtype.DependencyState   // healthy, down and so on
	Hold              = weirtype.Hold              // a tenant or a type that is held by itself
	Quota             = weirtype.Quota             // what a dependency has said about one of its quotas
	AnswerClass       = weirtype.AnswerClass       // how a dependency answered a call
	LatencyHistogram  = weirtype.LatencyHistogram  // how long its calls took
	LatencyBucket     = weirtype.LatencyBucket     // one bar of that
)

// Backpressure. See [WithPressure].
//
//nolint:revive // each type is described beside it
type (
	PressurePolicy = weirtype.PressurePolicy // the levels of a queue
	LevelPolicy    = weirtype.LevelPolicy    // one level's thresholds and actions
	PressureStatus = weirtype.PressureStatus // the current level
	Level          = weirtype.Level          // healthy, pressure or critical
	Action         = weirtype.Action         // what a queue does at a level
)

// Parts of a [Schedule] and of its status.
//
//nolint:revive // each type is described beside it
type (
	CatchUp       = weirtype.CatchUp       // what becomes of missed ticks
	Overlap       = weirtype.Overlap       // what becomes of a tick during a run
	ScheduleEntry = weirtype.ScheduleEntry // one line of its history
)

// The results of [Queue.Check] and [Queue.Problems].
//
//nolint:revive // each type is described beside it
type (
	CheckReport = weirtype.CheckReport // the whole report
	CheckRow    = weirtype.CheckRow    // the tasks of one type and dependency
	Hazard      = weirtype.Hazard      // a problem that makes a check fail
	Problem     = weirtype.Problem     // something that is wrong
	ProblemKind = weirtype.ProblemKind // what a problem is about
	Severity    = weirtype.Severity    // how urgent it is
	Criticality = weirtype.Criticality // how much a dependency matters
)

// A RemoteWorker is a process that a server hands tasks to. Package [weirtype] describes its fields.
type RemoteWorker = weirtype.RemoteWorker

// The values of [State].
const (
	Queued       = weirtype.Queued
	Scheduled    = weirtype.Scheduled
	Blocked      = weirtype.Blocked
	Running      = weirtype.Running
	Retrying     = weirtype.Retrying
	Succeeded    = weirtype.Succeeded
	DeadLettered = weirtype.DeadLettered
	Cancelled    = weirtype.Cancelled
)

// States lists every state, unfinished ones first.
func States() []State { return weirtype.States() }

// Events about tasks. From EventSucceeded on, they are the outcomes in a task's history.
const (
	EventEnqueued    = weirtype.EventEnqueued
	EventRefused     = weirtype.EventRefused
	EventShed        = weirtype.EventShed
	EventStarted     = weirtype.EventStarted
	EventSucceeded   = weirtype.EventSucceeded
	EventHandled     = weirtype.EventHandled
	EventFailed      = weirtype.EventFailed
	EventTimedOut    = weirtype.EventTimedOut
	EventPanicked    = weirtype.EventPanicked
	EventCrashed     = weirtype.EventCrashed
	EventDeferred    = weirtype.EventDeferred
	EventWaiting     = weirtype.EventWaiting
	EventInterrupted = weirtype.EventInterrupted
	EventCancelled   = weirtype.EventCancelled
	EventExpired     = weirtype.EventExpired
	EventRejected    = weirtype.EventRejected
	EventReplayed    = weirtype.EventReplayed
	EventEdited      = weirtype.EventEdited
)

// The values of [Mode] and [OnOpen].
const (
	ModeOn        = weirtype.ModeOn
	ModeObserve   = weirtype.ModeObserve
	ModeOff       = weirtype.ModeOff
	OnOpenRequeue = weirtype.OnOpenRequeue
	OnOpenFail    = weirtype.OnOpenFail
)

// The values of [DependencyState].
const (
	DependencyHealthy    = weirtype.DependencyHealthy
	DependencyUnknown    = weirtype.DependencyUnknown
	DependencyFailing    = weirtype.DependencyFailing
	DependencyThrottled  = weirtype.DependencyThrottled
	DependencyPaused     = weirtype.DependencyPaused
	DependencyPartlyHeld = weirtype.DependencyPartlyHeld
	DependencyDown       = weirtype.DependencyDown
	DependencyOpen       = weirtype.DependencyOpen
	DependencyHalfOpen   = weirtype.DependencyHalfOpen
	DependencyMarkedDown = weirtype.DependencyMarkedDown
)

// The values of [AnswerClass].
const (
	AnswerSuccess    = weirtype.AnswerSuccess
	AnswerAuth       = weirtype.AnswerAuth
	AnswerQuota      = weirtype.AnswerQuota
	AnswerOverload   = weirtype.AnswerOverload
	AnswerTimeout    = weirtype.AnswerTimeout
	AnswerConnection = weirtype.AnswerConnection
	AnswerOther      = weirtype.AnswerOther
)

// The values of [Level] and [Action].
const (
	LevelHealthy      = weirtype.LevelHealthy
	LevelPressure     = weirtype.LevelPressure
	LevelCritical     = weirtype.LevelCritical
	ReduceConcurrency = weirtype.ReduceConcurrency
	PauseEnqueue      = weirtype.PauseEnqueue
	ShedLowPriority   = weirtype.ShedLowPriority
	NewestFirst       = weirtype.NewestFirst
)

// The values of [CatchUp] and [Overlap].
const (
	CatchUpOnce  = weirtype.CatchUpOnce
	CatchUpSkip  = weirtype.CatchUpSkip
	CatchUpAll   = weirtype.CatchUpAll
	OverlapSkip  = weirtype.OverlapSkip
	OverlapAllow = weirtype.OverlapAllow
)

// The values of [Criticality].
const (
	CriticalityCritical = weirtype.CriticalityCritical
	CriticalityNormal   = weirtype.CriticalityNormal
	CriticalityOptional = weirtype.CriticalityOptional
)

// The values of [Severity] and [ProblemKind].
const (
	SeverityError      = weirtype.SeverityError
	SeverityWarning    = weirtype.SeverityWarning
	SeverityInfo       = weirtype.SeverityInfo
	ProblemWorker      = weirtype.ProblemWorker
	ProblemDependency  = weirtype.ProblemDependency
	ProblemUnhandled   = weirtype.ProblemUnhandled
	ProblemStuck       = weirtype.ProblemStuck
	ProblemStranded    = weirtype.ProblemStranded
	ProblemSchedule    = weirtype.ProblemSchedule
	ProblemBacklog     = weirtype.ProblemBacklog
	ProblemPressure    = weirtype.ProblemPressure
	ProblemStore       = weirtype.ProblemStore
	ProblemFailing     = weirtype.ProblemFailing
	ProblemRefused     = weirtype.ProblemRefused
	ProblemDeadLetters = weirtype.ProblemDeadLetters
	ProblemSettings    = weirtype.ProblemSettings
	ProblemTimeout     = weirtype.ProblemTimeout
	ProblemPaused      = weirtype.ProblemPaused
)
