package weirtype

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Protection says how one dependency is protected. The zero value is the default
// protection, and each zero field takes its default. Its JSON form is stored.
type Protection struct {
	// Mode applies to every control. If a control's own mode is less strict, that one is used.
	Mode Mode `json:"mode,omitzero" toml:"mode"`

	// Budget limits retries. It is on by default.
	Budget BudgetPolicy `json:"budget,omitzero" toml:"budget"`
	// Outage holds tasks while the dependency is down. It is on by default.
	Outage OutagePolicy `json:"outage,omitzero" toml:"outage"`
	// Adaptive finds a concurrency limit. It is on by default.
	Adaptive AdaptivePolicy `json:"adaptive,omitzero" toml:"adaptive"`
	// RetryAfter pauses the dependency when it asks for that. It is on by default.
	RetryAfter RetryAfterPolicy `json:"retryAfter,omitzero" toml:"retryAfter"`
	// Quota keeps within the quotas that the dependency states in its answers. It is on by default.
	Quota QuotaPolicy `json:"quota,omitzero" toml:"quota"`
	// Bulkhead keeps the dependency to three quarters of a worker's slots while other work waits,
	// or while its calls may hang. It is on by default.
	Bulkhead Mode `json:"bulkhead,omitzero" toml:"bulkhead"`

	// Rate does nothing until it has a limit.
	Rate RatePolicy `json:"rate,omitzero" toml:"rate"`
	// TenantRate is a rate for each tenant by itself. Rate applies as well.
	TenantRate RatePolicy `json:"tenantRate,omitzero" toml:"tenantRate"`
	// Concurrency does nothing until it has a Max.
	Concurrency ConcurrencyPolicy `json:"concurrency,omitzero" toml:"concurrency"`
	// Breaker does nothing until it has a FailureThreshold.
	Breaker BreakerPolicy `json:"breaker,omitzero" toml:"breaker"`
}

// A BudgetPolicy limits retries, across all workers. A retry takes a token,
// which comes back if it succeeds. An empty budget delays retries; it drops
// nothing and never delays a first attempt.
type BudgetPolicy struct {
	// Mode turns this control on, off, or to observing only.
	Mode Mode `json:"mode,omitzero" toml:"mode"`
	// Size is the most tokens that the budget holds. The default is 100.
	Size int `json:"size,omitzero" toml:"size"`
	// Ratio is the tokens gained for each success. The default is 0.1.
	Ratio float64 `json:"ratio,omitzero" toml:"ratio"`
	// PerSecond is the tokens gained each second. The default is 10.
	PerSecond float64 `json:"perSecond,omitzero" toml:"perSecond"`
}

// An OutagePolicy holds a dependency's tasks once it looks down, and lets one
// through now and then as a probe. The first success ends the hold.
type OutagePolicy struct {
	// Mode turns this control on, off, or to observing only.
	Mode Mode `json:"mode,omitzero" toml:"mode"`
	// Failures is how many first attempts must fail in a row to start a hold. The default is 10.
	// If calls find the service down, 30% as many are enough, but at least 3.
	Failures int `json:"failures,omitzero" toml:"failures"`
	// ProbeInterval is the longest wait between probes with untried tasks. The default is 1 s.
	ProbeInterval time.Duration `json:"probeIntervalNs,omitzero" toml:"probeInterval"`
}

// An AdaptivePolicy finds how many calls at once a dependency serves well,
// from its latency and its signs of overload. While there are any, all processes share one limit.
type AdaptivePolicy struct {
	// Mode turns this control on, off, or to observing only.
	Mode Mode `json:"mode,omitzero" toml:"mode"`
	// Initial is the limit at the start and after a hold. The default is 8.
	Initial int `json:"initial,omitzero" toml:"initial"`
	// Min is the lowest that the limit can fall. The default is 1.
	Min int `json:"min,omitzero" toml:"min"`
}

// A RetryAfterPolicy pauses the whole dependency when it names a time to come back.
type RetryAfterPolicy struct {
	// Mode turns this control on, off, or to observing only.
	Mode Mode `json:"mode,omitzero" toml:"mode"`
	// Max is the longest pause that is honoured. The default is 1 h.
	Max time.Duration `json:"maxNs,omitzero" toml:"max"`
}

// A QuotaPolicy paces all workers by the quotas that a dependency states in the headers of its answers.
type QuotaPolicy struct {
	// Mode turns this control on, off, or to observing only.
	Mode Mode `json:"mode,omitzero" toml:"mode"`
}

// A RatePolicy limits how often attempts start, across all workers. An
// attempt counts as its task's cost. All the limits that are set apply at once.
type RatePolicy struct {
	// Mode turns this control on, off, or to observing only.
	Mode Mode `json:"mode,omitzero" toml:"mode"`
	// Limit is how many attempts may start in each period, at an even pace. Zero means no limit.
	Limit int `json:"limit,omitzero" toml:"limit"`
	// Per is the period. The default is 1 s.
	Per time.Duration `json:"perNs,omitzero" toml:"per"`
	// Burst is how many may start together after an idle time. The default is 50 ms worth, and at least 1.
	Burst int `json:"burst,omitzero" toml:"burst"`

	// PerSecond is how many may start within any one second. They may all start together. Zero means no limit.
	PerSecond int `json:"perSecond,omitzero" toml:"perSecond"`
	// PerMinute is the same for any 60 seconds.
	PerMinute int `json:"perMinute,omitzero" toml:"perMinute"`
	// PerHour is the same for any 60 minutes.
	PerHour int `json:"perHour,omitzero" toml:"perHour"`
	// PerDay is the same for any 24 hours.
	PerDay int `json:"perDay,omitzero" toml:"perDay"`
}

// A ConcurrencyPolicy limits how many attempts run at once, across all workers.
type ConcurrencyPolicy struct {
	// Mode turns this control on, off, or to observing only.
	Mode Mode `json:"mode,omitzero" toml:"mode"`
	// Max is the limit. Zero means no limit.
	Max int `json:"max,omitzero" toml:"max"`
}

// A BreakerPolicy is a classic circuit breaker. While it is enforced, it takes
// the place of the outage hold.
type BreakerPolicy struct {
	// Mode turns this control on, off, or to observing only.
	Mode Mode `json:"mode,omitzero" toml:"mode"`
	// FailureThreshold is how many failures within FailureWindow open the breaker. Zero means no breaker.
	FailureThreshold int `json:"failureThreshold,omitzero" toml:"failureThreshold"`
	// FailureWindow is how long a failure counts. The default is 1 min.
	FailureWindow time.Duration `json:"failureWindowNs,omitzero" toml:"failureWindow"`
	// ResetTimeout is how long it stays open before it is half-open. The default is 30 s.
	ResetTimeout time.Duration `json:"resetTimeoutNs,omitzero" toml:"resetTimeout"`
	// HalfOpenRequests is how many trial calls must succeed to close it. One failure reopens it. The default is 1.
	HalfOpenRequests int `json:"halfOpenRequests,omitzero" toml:"halfOpenRequests"`
	// OnOpen says what happens to tasks while it is open. By default they wait.
	OnOpen OnOpen `json:"onOpen,omitzero" toml:"onOpen"`
}

// A Mode says what a control does about work that it would hold. The zero value
// is not set: a dependency then has the mode for all dependencies, or else [ModeOn].
type Mode uint8

// The modes, from the strictest.
const (
	ModeOn      Mode = iota + 1 // hold the work
	ModeObserve                 // count and show what would have been held, and hold nothing
	ModeOff                     // do nothing
)

var modeNames = []string{0: "on", ModeOn: "on", ModeObserve: "observe", ModeOff: "off"}

// String returns "on", "observe" or "off".
func (m Mode) String() string { return nameOf(m, modeNames) }

// MarshalText implements [encoding.TextMarshaler].
func (m Mode) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (m *Mode) UnmarshalText(text []byte) error {
	var index Mode
	if err := parseName(&index, "mode", text, modeNames[ModeOn:]); err != nil {
		return err
	}
	*m = ModeOn + index
	return nil
}

// OnOpen says what becomes of tasks while a breaker is open.
type OnOpen uint8

// The choices.
const (
	OnOpenRequeue OnOpen = iota // they wait, and spend no attempt
	OnOpenFail                  // they are dead-lettered
)

var onOpenNames = []string{OnOpenRequeue: "requeue", OnOpenFail: "fail"}

// String returns "requeue" or "fail".
func (o OnOpen) String() string { return nameOf(o, onOpenNames) }

// MarshalText implements [encoding.TextMarshaler].
func (o OnOpen) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (o *OnOpen) UnmarshalText(text []byte) error { return parseName(o, "onOpen", text, onOpenNames) }

func nameOf[T ~uint8](v T, names []string) string {
	if int(v) >= len(names) {
		return fmt.Sprint(uint8(v))
	}
	return names[v]
}

func parseName[T ~uint8](v *T, what string, text []byte, names []string) error {
	i := slices.Index(names, string(text))
	if i < 0 {
		return fmt.Errorf("%s %q is not one of %s", what, text, strings.Join(names, ", "))
	}
	*v = T(i)
	return nil
}
