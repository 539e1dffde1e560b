package guard

import (
	"math"
	"time"
)

// latencyFloor is added to each latency, so that the scheduling noise in very
// quick calls does not look like congestion.
const latencyFloor = 20 * time.Millisecond

// slowdown is the rise in latency that counts as congestion.
var slowdown = math.Log(1.25)

// A sample sums the logarithms of latencies. Differences of its mean are
// ratios, and a heavy tail does not swamp it.
type sample struct {
	N       float64 `json:"n,omitzero"`
	Sum     float64 `json:"sum,omitzero"`
	Squares float64 `json:"squares,omitzero"`
}

func sampleOf(latency time.Duration) sample {
	x := math.Log((max(0, latency) + latencyFloor).Seconds())
	return sample{1, x, x * x}
}

func (s sample) plus(o sample) sample { return sample{s.N + o.N, s.Sum + o.Sum, s.Squares + o.Squares} }

func (s sample) mean() float64 { return s.Sum / s.N }

// minus returns how far the mean of s is above that of o, and the standard error of that.
func (s sample) minus(o sample) (rise, stderr float64) {
	return s.mean() - o.mean(), math.Sqrt(s.varianceOfMean() + o.varianceOfMean())
}

func (s sample) varianceOfMean() float64 {
	return max(0, s.Squares/s.N-s.mean()*s.mean()) / max(1, s.N-1)
}

// slowerThan reports whether s is slower than o by more than margin, beyond doubt.
func (s sample) slowerThan(o sample, margin float64) bool {
	rise, stderr := s.minus(o)
	return rise-2*stderr > margin
}

// fasterThan reports whether s is faster than o, beyond doubt.
func (s sample) fasterThan(o sample) bool {
	rise, stderr := s.minus(o)
	return rise+2*stderr < math.Log(0.95)
}

// A latencyNoise measures how far latency moves by itself. It learns from falls that
// no cut explains, and a rise of that size then says nothing about load.
type latencyNoise struct {
	Last sample  `json:"last,omitzero"`
	Load int     `json:"load,omitzero"`
	Size float64 `json:"size,omitzero"`
	// Skip is how many more windows teach nothing. After a hold, latency falls as the service finishes old calls.
	Skip int `json:"skip,omitzero"`
}

func (n *latencyNoise) add(got sample, load int) {
	const weight, fading = 0.4, 0.99 // one stall alone must not blind the limiter
	n.Size *= fading
	if n.Skip > 0 {
		n.Skip--
	} else if n.Last.N > 0 {
		fall, stderr := n.Last.minus(got)
		explained := 2 * max(0, math.Log(float64(n.Load)/float64(load)))
		n.Size += weight * max(0, fall-2*stderr-explained-n.Size)
	}
	n.Last, n.Load = got, load
}
