package task

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/weirqueue/weir/internal/duration"
)

// Backoff spaces a task's retries: min(Base x 2^(n-1), Cap) before retry n,
// plus up to 10%. A zero field takes its default.
type Backoff struct {
	Base       time.Duration // 500 ms
	Cap        time.Duration // 30 s; 10 min for http tasks
	FullJitter bool          // wait anywhere from nothing to that long instead
}

// storedBackoff is a Backoff in JSON, which has no form for durations.
type storedBackoff struct {
	Base       duration.Value `json:"base,omitzero"`
	Cap        duration.Value `json:"cap,omitzero"`
	FullJitter bool           `json:"fullJitter,omitzero"`
}

// MarshalJSON writes the durations as text.
func (b Backoff) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedBackoff{duration.Value(b.Base), duration.Value(b.Cap), b.FullJitter})
}

// UnmarshalJSON reads what MarshalJSON writes.
func (b *Backoff) UnmarshalJSON(data []byte) error {
	var s storedBackoff
	err := json.Unmarshal(data, &s)
	*b = Backoff{time.Duration(s.Base), time.Duration(s.Cap), s.FullJitter}
	return err
}

// longestWait keeps due times far from overflow.
const longestWait = 365 * 24 * time.Hour

// Or fills b's zero fields from fallback.
func (b Backoff) Or(fallback Backoff) Backoff {
	if b.Base == 0 {
		b.Base = fallback.Base
	}
	if b.Cap == 0 && fallback.Cap != 0 {
		b.Cap = max(fallback.Cap, b.Base)
	}
	b.FullJitter = b.FullJitter || fallback.FullJitter
	return b
}

// Validate refuses settings that make no sense.
func (b Backoff) Validate() error {
	switch {
	case b.Base < 0 || b.Cap < 0:
		return fmt.Errorf("backoff base %v and cap %v must not be negative", b.Base, b.Cap)
	case max(b.Base, b.Cap) > longestWait:
		return fmt.Errorf("backoff base %v and cap %v must be at most 365d", b.Base, b.Cap)
	case b.Cap > 0 && b.Cap < b.Base:
		return fmt.Errorf("backoff cap %v is below its base %v", b.Cap, b.Base)
	}
	return nil
}

// Delay is the wait before retry n, counted from 1. The seed picks the jitter,
// which keeps [Apply] pure.
func (b Backoff) Delay(n int, seed int64) time.Duration {
	wait := min(math.Ldexp(float64(b.Base), min(n, 128)-1), float64(b.Cap))
	jitter := wait * rand.New(rand.NewPCG(uint64(seed), uint64(n))).Float64()
	if b.FullJitter {
		return time.Duration(jitter)
	}
	return time.Duration(wait + jitter/10)
}
