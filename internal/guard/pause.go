package guard

import (
	"cmp"
	"time"

	"github.com/weirqueue/weir/internal/duration"
)

// lonePause is how long one answer alone can pause a dependency. It may concern
// only the resource that its own task asked for.
const lonePause = time.Minute

// A pause is the wait that a dependency asked for with Retry-After.
type pause struct {
	Since     time.Time `json:"since"`
	Until     time.Time `json:"until"`
	Asked     time.Time `json:"asked,omitzero"`     // the later time that one answer named, until another call confirms or refutes it
	NextProbe time.Time `json:"nextProbe,omitzero"` // set if it was widened from a few tenants or types
	Cause     string    `json:"cause,omitzero"`
	Observed  bool      `json:"observed,omitzero"`
}

func (p *pause) holds(now time.Time) bool { return now.Before(p.Until) }

func (p *pause) ask(policy RetryAfterPolicy, wait time.Duration, cause string, now time.Time) (kind ChangeKind) {
	if !p.holds(now) {
		p.Since, kind = now, Throttled
	}
	wait = min(wait, policy.Max)
	if wait > lonePause && !now.Before(p.Asked) {
		p.Asked, wait = now.Add(wait), lonePause
	}
	p.Until, p.Cause, p.Observed = duration.Later(p.Until, now.Add(wait)), cause, policy.Mode == Observe
	return kind
}

// refutedBy reports whether the success of a call shows that the long wait was not meant for all.
func (p *pause) refutedBy(began time.Time) bool {
	return began.Before(p.Asked) && began.After(p.Since)
}

// LongestWait is the most of a Retry-After that is honoured.
func LongestWait(p Policy) time.Duration { return cmp.Or(p.RetryAfter.Max, time.Hour) }
