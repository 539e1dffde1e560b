package postgres

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/testing/pgtest"
)

func TestSilentWorkerIsFoundDeadAfterItsLease(t *testing.T) {
	t.Parallel()
	s := connect(t, pgtest.URL(t), deadAfter(3*time.Second))
	lastSign := time.Now()
	silent, watcher := must(s.Join(t.Context(), "silent", nil))(t), must(s.Join(t.Context(), "watcher", nil))(t)
	eventually(t, "the silent worker is found dead", func() bool {
		dead, _ := watcher.Beat(t.Context(), nil) // a loaded machine may miss a beat
		return slices.Equal(dead, []string{"silent"})
	})
	if waited := time.Since(lastSign); waited < silent.Lease() {
		t.Fatalf("it was found dead after %v, within its lease of %v", waited, silent.Lease())
	}
	if _, err := silent.Beat(t.Context(), nil); !errors.Is(err, store.ErrEvicted) {
		t.Fatalf("a worker that was found dead renewed its lease: %v", err)
	}
}

func TestJumpOfTheDatabaseClockKillsNoOne(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	s := connect(t, url)
	must(s.Join(t.Context(), "healthy", nil))(t)
	watcher := must(s.Join(t.Context(), "watcher", nil))(t)
	pgtest.Exec(t, url, "update "+s.quoted+".session set seen = seen - interval '1 hour'")
	for range 3 {
		if dead := must(watcher.Beat(t.Context(), nil))(t); dead != nil {
			t.Fatalf("%v was taken for dead", dead)
		}
	}
}

func TestVigilCountsOnlyUnbrokenWatch(t *testing.T) {
	t.Parallel()
	var v livenessTracker
	watch := func(from, to int) (firstOverdue int) {
		for second := from; second <= to; second++ {
			now := time.Unix(int64(second), 0)
			v.observe([]heartbeat{{"still", 1}, {"beating", int64(second)}}, now, now, 10*time.Second)
			if v.overdue != nil {
				if !slices.Equal(v.overdue, []heartbeat{{"still", 1}}) {
					t.Fatalf("%v are overdue", v.overdue)
				}
				return second
			}
		}
		return 0
	}
	if got := watch(1, 9); got != 0 {
		t.Fatalf("overdue at %d s, before the outage", got)
	}
	if got := watch(60, 100); got != 70 {
		t.Fatalf("overdue at %d s, want 10 s after the outage", got)
	}
}

func TestClockFollowsTheDatabase(t *testing.T) {
	t.Parallel()
	var c clock
	at := func(seconds int64) time.Time { return time.Unix(seconds, 0) }
	for _, step := range []struct {
		what                           string
		sent, database, received, want int64
	}{
		{"five minutes ahead", 0, 300, 0, 300},
		{"a slow reply", 10, 311, 19, 319},
		{"a jump ahead", 20, 3920, 20, 3920},
		{"a jump back", 30, 330, 31, 331},
	} {
		c.observe(at(step.sent), at(step.database), at(step.received))
		if got := c.last.Load().at(at(step.received + 1)); !got.Equal(at(step.want + 1)) {
			t.Errorf("%s: the clock shows %d, want %d", step.what, got.Unix(), step.want+1)
		}
	}
}
