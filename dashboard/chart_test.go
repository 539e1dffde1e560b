package dashboard

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/private"
)

var noon = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

// hour has slots of a minute, and is half way through the last, which starts at noon.
var hour = window{Span: duration.Value(time.Hour), now: noon.Add(30 * time.Second)}

func endsWith(t *testing.T, s *series, want ...float64) {
	t.Helper()
	if diff := cmp.Diff(want, s.values[slots-len(want):], cmpopts.EquateNaNs()); diff != "" {
		t.Errorf("%s: %s", s.Name, diff)
	}
}

func TestRatesAndBacklogFollowFromWhatHappened(t *testing.T) {
	a := activityOf(hour, []private.Period{
		{At: noon.Add(-2 * time.Hour), Activity: weir.Activity{Arrived: 999}},
		{At: noon.Add(-2 * time.Minute), Activity: weir.Activity{Arrived: 300}},
		{At: noon.Add(-time.Minute), Activity: weir.Activity{Succeeded: 60, Failed: 30}},
		{At: noon.Add(-5 * time.Second), Activity: weir.Activity{Succeeded: 60, DeadLettered: 6, Cancelled: 4}},
		{At: noon, Activity: weir.Activity{Succeeded: 90}},
	})
	endsWith(t, a.throughput().Series[0], 0, 0, 2, 3)
	endsWith(t, a.failures().Series[0], 0, 0, 0.5, 0)
	endsWith(t, a.backlog(100).Series[0], 20, 320, 190, 100)
	if got := a.throughput().Series[1].Summary; got != "300" {
		t.Errorf("%s arrived, want 300", got)
	}
}

func TestSamplesHoldUntilTheNext(t *testing.T) {
	var d weir.Dependency
	d.Limit, d.LatencyMs = 4, 30
	charts := cardOf(hour, d, []weir.Sample{
		{At: noon.Add(-4 * time.Minute), Limit: 16, LatencyMs: 10},
		{At: noon.Add(-2 * time.Minute), Limit: 2, LatencyMs: 10, Held: true},
		{At: noon.Add(-90 * time.Second), Limit: 1, LatencyMs: 20},
	}).Charts
	endsWith(t, charts[0].Series[1], math.NaN(), 16, 16, 1, 1, 4)
	endsWith(t, charts[1].Series[0], math.NaN(), 10, 10, math.NaN(), 20, 30)
	if diff := cmp.Diff([]column{around(slots-3, slots-3)}, charts[0].Bands()); diff != "" {
		t.Errorf("the time held: %s", diff)
	}
	if path := charts[1].Line(charts[1].Series[0]); strings.Count(path, "M") != 2 || !strings.HasSuffix(path, "100.0,0.0 h0") {
		t.Errorf("want two strokes that end at the top right, got %s", path)
	}
}

func TestAxesHaveRoundSteps(t *testing.T) {
	for _, c := range []struct {
		highest float64
		whole   bool
		want    string
	}{
		{0, false, "0"}, {1, true, "0 1"}, {1, false, "0 0.5 1"}, {0.07, false, "0 0.02 0.04 0.06 0.08"},
		{1001, true, "0 500 1k 1.5k"}, {5e6, true, "0 2M 4M 6M"},
	} {
		drawn := chart{Series: []*series{{values: [slots]float64{c.highest}}}, format: short, whole: c.whole}
		var labels []string
		for _, level := range drawn.Levels() {
			labels = append(labels, level.Label)
		}
		if !slices.Equal(labels, strings.Fields(c.want)) {
			t.Errorf("up to %v the axis has %v, want %s", c.highest, labels, c.want)
		}
	}
}
