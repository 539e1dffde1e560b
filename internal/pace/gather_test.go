package pace

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestGatherEndsThoughTheClockStandsStill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		asked := 0
		if Gather(func() int { asked++; return min(asked, 3) }, 10); asked < 4 {
			t.Fatalf("it gave up after %d looks, while the count was rising", asked)
		}
	})
}

func TestAMusterWaitsForAllButNotForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for arrivals, want := range map[int]time.Duration{10: longest / 4, 9: longest} {
			m, began := NewMuster(), time.Now()
			m.Expect(10)
			for range arrivals {
				time.AfterFunc(longest/4, m.Arrive)
			}
			if m.Wait(); time.Since(began) != want {
				t.Errorf("with %d of 10 it waited %v, want %v", arrivals, time.Since(began), want)
			}
		}
	})
}
