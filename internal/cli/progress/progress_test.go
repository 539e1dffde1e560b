package progress

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/cli/term"
)

var start = time.Unix(1e9, 0)

func begin(t *Tracker, id string) {
	t.Observe(weir.Event{Kind: weir.EventStarted, TaskID: id, State: new(weir.Running)})
}

func end(t *Tracker, id string, from, to time.Duration, state weir.State, reason string) {
	kind := weir.EventFailed
	if state == weir.Succeeded {
		kind = weir.EventSucceeded
	}
	t.Observe(weir.Event{Kind: kind, TaskID: id, State: &state, StartedAt: start.Add(from), At: start.Add(to), Reason: reason})
}

func TestTheTimelineShowsWhoWasBusyAndWhatFailed(t *testing.T) {
	tracker := NewTracker(4, start)
	begin(tracker, "long")
	begin(tracker, "bad")
	end(tracker, "bad", 0, 2*time.Second, weir.Retrying, "no file /a")
	begin(tracker, "bad")
	end(tracker, "bad", 5*time.Second, 7*time.Second, weir.DeadLettered, "no file /b")
	end(tracker, "long", 0, 8*time.Second, weir.Succeeded, "")

	var got strings.Builder
	term.New(&got).Print(tracker.Timeline(63)...)
	want := `  worker 1  ▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆▆
  worker 2  ▆▆▆▆▆▆▆▆▆▆▆▆x··················▅▆▆▆▆▆▆▆▆▆▆▆X······
            0 ───────────────────── 4s ──────────────────── 8s
            ▆ busy  · idle  x failed attempt  X dead letter
`
	if got.String() != want {
		t.Errorf("got:\n%swant:\n%s", &got, want)
	}
	if f := tracker.Failures(5); len(f) != 1 || f[0] != (Failure{"no file …", 2, "bad", "no file /b", true, true}) {
		t.Errorf("the failures are %+v", f)
	}
}

func TestALargeRunFitsOneScreenAndBoundedMemory(t *testing.T) {
	const slots, rounds = 1000, 50
	tracker := NewTracker(slots, start)
	for round := range rounds {
		began := time.Duration(round) * time.Hour
		for i := range slots {
			begin(tracker, fmt.Sprint(round, i))
		}
		for i := range slots {
			state, reason := weir.Succeeded, ""
			if i%25 == 0 { // each with a cause of its own
				state, reason = weir.Retrying, strings.Repeat("a", round)+strings.Repeat("b", i/25)
			}
			end(tracker, fmt.Sprint(round, i), began, began+time.Hour, state, reason)
		}
	}
	lines := tracker.Timeline(80)
	for _, line := range lines {
		if line.Width() >= 80 {
			t.Errorf("%q is too wide", line)
		}
	}
	if len(lines) != 10 || len(tracker.failures) != mostCauses || tracker.timeline.topSlot != slots-1 {
		t.Errorf("%d lines, %d causes and %d slots", len(lines), len(tracker.failures), tracker.timeline.topSlot+1)
	}
	if totals := tracker.Totals(); totals.Succeeded != 48_000 || totals.Failed != 2000 || totals.Running != 0 {
		t.Errorf("the totals is %+v", totals)
	}
}

func TestPlainProgressGivesRateAndTimeLeftAndIsQuietWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		tracker := NewTracker(2, start)
		stop := tracker.Show(t.Context(), term.New(&out), func(_ context.Context, own Totals) (Position, error) {
			return Position{Done: 500 + own.Finished(), Total: 1000}, nil
		})
		begin(tracker, "lasting")
		for i := range 100 {
			begin(tracker, strconv.Itoa(i))
			end(tracker, strconv.Itoa(i), 0, 0, weir.Succeeded, "")
		}
		time.Sleep(time.Hour)
		stop()
		if want := "600/1,000 · 20/s · 21s left\n"; out.String() != want {
			t.Errorf("it printed %q, want %q", &out, want)
		}
	})
}

func TestARunThatIsPacedShowsItsRateBetweenTasks(t *testing.T) {
	m := rateMeter{position: Position{Total: 100}}
	after := func(seconds int, done int64) string {
		m.position.Done = done
		m.addSample(start.Add(time.Duration(seconds) * time.Second))
		return string(m.summary(Totals{}))
	}
	after(0, 0)
	if paced, stalled := after(1, 10), after(5, 10); !strings.Contains(paced, "10/s") || !strings.Contains(stalled, "waiting") {
		t.Errorf("it showed %q, and then %q", paced, stalled)
	}
}

func BenchmarkObserve(b *testing.B) {
	tracker := NewTracker(64, start)
	for at := time.Duration(0); b.Loop(); at += 10 * time.Microsecond {
		begin(tracker, "task")
		end(tracker, "task", at, at+time.Millisecond, weir.Succeeded, "")
	}
}
