package task

import (
	"cmp"
	"time"
)

// Names with a meaning of their own.
const (
	TypeExec     = "exec"
	TypeHTTP     = "http"
	DefaultQueue = "default"
)

// FillDefaults fills in from defaults those zero fields of s that tasks can have in common.
func FillDefaults(s *Spec, defaults *Spec) {
	if defaults == nil {
		return
	}
	s.MaxRetries = cmp.Or(s.MaxRetries, defaults.MaxRetries)
	s.TimeoutMs = cmp.Or(s.TimeoutMs, defaults.TimeoutMs)
	s.Queue = cmp.Or(s.Queue, defaults.Queue)
	s.Priority = cmp.Or(s.Priority, defaults.Priority)
	s.Dependency = cmp.Or(s.Dependency, defaults.Dependency)
	s.Cost = cmp.Or(s.Cost, defaults.Cost)
	s.KeyWindow = cmp.Or(s.KeyWindow, defaults.KeyWindow)
	s.RetryOnlyIfNoEffect = s.RetryOnlyIfNoEffect || defaults.RetryOnlyIfNoEffect
	s.RejectDuplicates = s.RejectDuplicates || defaults.RejectDuplicates
}

var (
	plainDefaults = builtIn(10, time.Hour, 30*time.Second)
	execDefaults  = builtIn(3, 24*time.Hour, 30*time.Second)
	// Its long cap lets even a lone task outlast an outage of hours.
	httpDefaults = builtIn(25, 30*time.Second, 10*time.Minute)
)

func builtIn(maxRetries int, timeout, backoffCap time.Duration) *Spec {
	return &Spec{
		MaxRetries: &maxRetries, TimeoutMs: timeout.Milliseconds(), Queue: DefaultQueue, Priority: new(0),
		KeyWindow: 24 * time.Hour, Backoff: Backoff{Base: 500 * time.Millisecond, Cap: backoffCap},
	}
}

// Defaults are the last resort for tasks of a type. Callers must not change them.
func Defaults(taskType string) *Spec {
	switch taskType {
	case TypeExec:
		return execDefaults
	case TypeHTTP:
		return httpDefaults
	}
	return plainDefaults
}

// New builds the task for a valid spec that has all its defaults.
func New(s *Spec, nonce int64, now time.Time) Task {
	t := Task{
		Nonce: nonce, Name: s.ID, Priority: int32(*s.Priority), MaxRetries: *s.MaxRetries,
		Lane:    Lane{Queue: s.Queue, Type: s.Type, Dependency: s.Dependency, Tenant: s.Tenant},
		Timeout: time.Duration(s.TimeoutMs) * time.Millisecond, EnqueuedAt: now, Payload: s.Payload,
		Extras: Extras{
			RunAt: s.RunAt.UTC(), Deadline: s.Deadline.UTC(), IdempotencyKey: s.IdempotencyKey, UniqueKey: s.UniqueKey,
			OrderingKey: s.OrderingKey, Tags: s.Tags, Predecessors: len(s.After), RunAlways: s.RunAlways, AfterSignal: s.AfterSignal,
			RetryOnlyIfNoEffect: s.RetryOnlyIfNoEffect,
			Untrusted:           s.Untrusted, Producer: s.Producer, Trace: s.Trace, Backoff: s.Backoff, Cost: s.Cost,
		},
	}
	if s.DelayMs > 0 {
		t.Extras.RunAt, t.Extras.Delayed = now.Add(time.Duration(s.DelayMs)*time.Millisecond), true
	}
	if end := now.Add(s.DeadlineIn); s.DeadlineIn != 0 && (s.Deadline.IsZero() || end.Before(s.Deadline)) {
		t.Extras.Deadline = end
	}
	t.Status = Start(&t)
	return t
}
