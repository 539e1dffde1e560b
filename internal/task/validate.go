package task

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
)

// An InvalidError says which field of a task cannot be accepted, and why.
type InvalidError struct {
	Field   string // its name in JSON
	Problem string
}

func (e *InvalidError) Error() string { return fmt.Sprintf("field %q %s", e.Field, e.Problem) }

func invalid(field, format string, args ...any) error {
	return &InvalidError{Field: field, Problem: fmt.Sprintf(format, args...)}
}

// longestSpan bounds delays and timeouts, far below where a duration overflows.
const longestSpan = 100 * 365 * 24 * time.Hour

// Normalize checks s and puts it in the form in which it is stored and compared.
func (s *Spec) Normalize(maxPayload int) error {
	if s.Type == "" {
		return invalid("type", "is required")
	}
	if err := cmp.Or(s.CheckDefaults(), s.checkTimes(), s.checkNames()); err != nil {
		return err
	}
	payload, err := CompactJSON(s.Payload, maxPayload)
	if err != nil {
		return invalid("payload", "%v", err)
	}
	s.Payload = payload
	if len(s.After) > 1 {
		s.After = slices.Compact(slices.Sorted(slices.Values(s.After)))
	}
	return nil
}

// CheckDefaults checks the fields that [Spec.Or] takes from defaults, and the backoff.
func (s *Spec) CheckDefaults() error {
	switch {
	case s.MaxRetries != nil && (*s.MaxRetries < 0 || *s.MaxRetries > MaxRetriesLimit):
		return invalid("maxRetries", "must be from 0 to %d, not %d", MaxRetriesLimit, *s.MaxRetries)
	case s.Priority != nil && (*s.Priority < -math.MaxInt32 || *s.Priority > math.MaxInt32):
		return invalid("priority", "must be from %d to %d, not %d", -math.MaxInt32, math.MaxInt32, *s.Priority)
	case s.KeyWindow < 0 || s.KeyWindow > longestSpan:
		return invalid("idempotencyKey", "must have a window from 0 to 100 years, not %v", s.KeyWindow)
	}
	if err := s.Backoff.Validate(); err != nil {
		return invalid("backoff", "is wrong: %v", err)
	}
	return cmp.Or(checkSpan("timeoutMs", s.TimeoutMs),
		CheckName("queue", s.Queue, MaxNameLength), CheckName("dependency", s.Dependency, MaxNameLength))
}

func (s *Spec) checkTimes() error {
	switch {
	case s.DelayMs != 0 && !s.RunAt.IsZero():
		return invalid("runAt", `cannot be given together with "delayMs"`)
	case !s.Deadline.IsZero() && s.RunAt.After(s.Deadline):
		return invalid("deadline", `is before "runAt", so the task could never run`)
	}
	return cmp.Or(checkSpan("delayMs", s.DelayMs), checkYear("runAt", s.RunAt), checkYear("deadline", s.Deadline))
}

func checkSpan(field string, ms int64) error {
	if ms < 0 || ms > longestSpan.Milliseconds() {
		return invalid(field, "must be from 0 to %d (100 years), not %d", longestSpan.Milliseconds(), ms)
	}
	return nil
}

func checkYear(field string, t time.Time) error {
	if !t.IsZero() && (t.UTC().Year() < 1971 || t.UTC().Year() > 9999) {
		return invalid(field, "must be in the years 1971 to 9999, not %d", t.Year())
	}
	return nil
}

func (s *Spec) checkNames() error {
	if len(s.After) > MaxParents {
		return invalid("after", "has %d ids, over the limit of %d", len(s.After), MaxParents)
	}
	for _, id := range s.After {
		if id == "" {
			return invalid("after", "has an empty id")
		}
		if err := CheckName("after", id, MaxIDLength); err != nil {
			return err
		}
	}
	return cmp.Or(
		CheckName("id", s.ID, MaxIDLength),
		CheckName("type", s.Type, MaxNameLength),
		CheckName("tenant", s.Tenant, MaxNameLength),
		CheckName("idempotencyKey", s.IdempotencyKey, MaxKeyLength),
		CheckName("uniqueKey", s.UniqueKey, MaxKeyLength),
		CheckName("orderingKey", s.OrderingKey, MaxKeyLength),
		CheckName("trace", s.Trace, MaxKeyLength),
	)
}

// CheckName refuses text that could not be stored, or printed, as it is.
func CheckName(field, name string, limit int) error {
	switch {
	case name == "":
		return nil
	case len(name) > limit:
		return invalid(field, "is %d bytes long, over the limit of %d", len(name), limit)
	case !utf8.ValidString(name):
		return invalid(field, "is not valid UTF-8: %q", name)
	case strings.ContainsFunc(name, isControl):
		return invalid(field, "has a control character: %q", name)
	}
	return nil
}

// OriginOf is the dependency of an http task that names none.
func OriginOf(payload []byte) (string, error) {
	var call struct {
		URL string `json:"url"`
	}
	if err := json.Unmarshal(payload, &call, AnyPayload); err != nil || call.URL == "" {
		return "", invalid("payload", `of an http task must be an object with a "url"`)
	}
	origin, err := Origin(call.URL)
	if err != nil {
		return "", invalid("payload.url", "%v", err)
	}
	return origin, CheckName("payload.url", origin, MaxNameLength)
}
