package drill

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirqueue/weir"
)

// The rules' targets are held on a virtual clock in package guard. This shows
// that a rehearsal really calls its mock, and really runs with and without them.
// It runs alone, since the other test would starve it.
func TestProtectionSparesTheMockAndTheTasks(t *testing.T) {
	results, err := Rehearse(t.Context(), []string{"outage"}, Settings{MaxRetries: new(0), Slots: 8, Length: 4 * time.Second}, func(Result) {})
	if err != nil {
		t.Fatal(err)
	}
	with, without := results[0].Protected, results[0].Unprotected
	if dead := with.Counts[weir.DeadLettered]; dead*3 > without.Counts[weir.DeadLettered] {
		t.Errorf("dead letters: %d with protection, %d without", dead, without.Counts[weir.DeadLettered])
	}
	if without.Passed {
		t.Error("a run that dead-letters good tasks has passed")
	}
	failed := 0
	for _, slice := range without.Timeline {
		failed += slice.Failed
	}
	if failed == 0 || int64(failed) > without.Counts[weir.DeadLettered] {
		t.Errorf("the mock failed %d calls, for %d dead letters", failed, without.Counts[weir.DeadLettered])
	}
}

func TestEveryScenarioRuns(t *testing.T) {
	t.Parallel()
	var ended atomic.Int64
	results, err := Rehearse(t.Context(), Names(), Settings{Workers: 2, Slots: 4, Length: 500 * time.Millisecond}, func(Result) { ended.Add(1) })
	if err != nil || int(ended.Load()) != len(Names()) {
		t.Fatal(ended.Load(), err)
	}
	for _, r := range results {
		if r.Protected.Counts.Total() == 0 || r.Protected.Counts.Total() != r.Unprotected.Counts.Total() || r.Protected.Figure == "" {
			t.Errorf("%s: %+v", r.Scenario, r)
		}
	}
}
