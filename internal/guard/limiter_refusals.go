package guard

import "math"

// refusals tells signs of overload from the few errors that any service sends.
type refusals struct {
	Calls   int `json:"calls,omitzero"`
	Refused int `json:"refused,omitzero"`
	// Background is the share of calls that fail so with nothing else in flight. Load cannot be their cause.
	Background float64 `json:"background,omitzero"`
}

// alone records a call that had the dependency to itself. It reports whether that was one of several refusals.
func (r *refusals) alone(refused bool) bool {
	r.Background *= 15.0 / 16
	if refused {
		r.Background += 1.0 / 16
	}
	return refused && r.Background > 1.5/16
}

// add records a call, and reports whether too many of the last few were refused to be chance.
func (r *refusals) add(refused bool, span int) bool {
	const tolerated, mostBackground = 0.05, 0.5
	r.Calls++
	if refused {
		r.Refused++
	}
	n, p := float64(span), tolerated+min(r.Background*1.25, mostBackground)
	overloaded := float64(r.Refused) > n*p+3*math.Sqrt(n*p*(1-p))
	if overloaded || r.Calls >= span {
		if float64(r.Refused) < n*r.Background/4 {
			r.Background *= 0.9
		}
		r.Calls, r.Refused = 0, 0
	}
	return overloaded
}
