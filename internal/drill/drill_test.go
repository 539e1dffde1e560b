package drill

import (
	"testing"
	"time"

	"github.com/weirqueue/weir"
)

// The rules' marks are held on a virtual clock in package guard. This shows
// that a rehearsal really calls its mock, and really runs with and without them.
func TestProtectionSparesTheMockAndTheTasks(t *testing.T) {
	t.Parallel()
	results, err := Rehearse(t.Context(), []string{"outage"}, Settings{MaxRetries: new(0), Slots: 8, Length: 4 * time.Second})
	if err != nil {
		t.Fatal(err)
	}
	with, without := results[0].Protected, results[0].Unprotected
	if dead := with.Counts[weir.DeadLettered]; dead*3 > without.Counts[weir.DeadLettered] {
		t.Errorf("dead letters: %d with protection, %d without", dead, without.Counts[weir.DeadLettered])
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
	results, err := Rehearse(t.Context(), Names(), Settings{Slots: 4, Length: 500 * time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range results {
		if r.Protected.Counts.Total() == 0 || r.Protected.Counts.Total() != r.Unprotected.Counts.Total() || r.Protected.Figure == "" {
			t.Errorf("%s: %+v", r.Scenario, r)
		}
	}
}
