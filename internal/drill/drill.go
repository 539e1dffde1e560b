// Package drill rehearses failures of a dependency against a mock on loopback,
// on a scratch store, with protection and without.
package drill

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weirqueue/weir"
)

// Settings are the user's settings that a drill uses.
type Settings struct {
	Protection weir.Protection
	MaxRetries *int          // if nil, the scenario's own
	Timeout    time.Duration // 1 s if zero
	Backoff    weir.BackoffPolicy
	Workers    int           // the size of the fleet; if zero, the scenario's own
	Slots      int           // of each worker; if zero, the scenario's own
	Length     time.Duration // of the trouble
}

// A Result is one scenario, run twice.
type Result struct {
	Scenario    string `json:"scenario"`
	About       string `json:"about"`
	Measure     string `json:"measure"` // what each run's Figure is
	Target      string `json:"target"`  // the figure that passes
	Protected   Run    `json:"protected"`
	Unprotected Run    `json:"unprotected"`
}

// A Run is what the mock and the store saw.
type Run struct {
	Figure   string      `json:"figure"`
	Passed   bool        `json:"passed"` // the figure meets the target, and no good task was dead-lettered
	Counts   weir.Counts `json:"counts"`
	Calls    int         `json:"calls"`
	Timeline []Slice     `json:"timeline"` // the whole time allowed, in equal slices
	SliceMs  int64       `json:"sliceMs"`
}

// A Slice counts the calls that began in part of a run.
type Slice struct {
	Calls  int `json:"calls"`
	Failed int `json:"failed"`
}

// atOnce is how many scenarios run together. More would slow each other, and spoil the figures.
const atOnce = 7

// Longest is the most time that so many scenarios take.
func Longest(scenarios int, s Settings) time.Duration {
	return time.Duration((scenarios+atOnce-1)/atOnce) * (headStart + 2*s.Length)
}

// Rehearse runs the named scenarios. As each ends, it calls done, from any goroutine.
func Rehearse(ctx context.Context, names []string, s Settings, done func(Result)) ([]Result, error) {
	s.Timeout = cmp.Or(s.Timeout, time.Second)
	results := make([]Result, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, name := range names {
		group.Go(func() (err error) {
			if results[i], err = rehearse(ctx, name, s); err == nil {
				done(results[i])
			}
			return err
		})
	}
	return results, group.Wait()
}

func rehearse(ctx context.Context, name string, s Settings) (Result, error) {
	build, unprotected := scenarios[slices.Index(Names(), name)].build, s
	unprotected.Protection = weir.Protection{Mode: weir.ModeOff}
	sc := build(s)
	r := Result{Scenario: name, About: sc.about, Measure: sc.measure.name, Target: sc.measure.target}
	var runs errgroup.Group
	runs.Go(func() (err error) { r.Protected, err = sc.run(ctx, s); return err })
	runs.Go(func() (err error) { r.Unprotected, err = build(s).run(ctx, unprotected); return err }) // a mock's behaviour has state
	err := runs.Wait()
	return r, err
}
