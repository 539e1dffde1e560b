package guard

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weirqueue/weir/internal/ratelimit"
)

// run starts and ends a task of that cost as soon as it is admitted, and returns how often it was not.
func (s *scene) run(cost float64) (released int) {
	for ; ; released++ {
		s.reopen()
		if t, admitted := s.Admit(whole, 1, cost, false, *s.now); admitted {
			s.end(t, ok)
			return released
		}
	}
}

func TestNoWindowIsEverExceeded(t *testing.T) {
	s, dice := newScene(t, Policy{Rate: RatePolicy{PerSecond: 10, PerMinute: 200}}), rand.New(rand.NewPCG(1, 2))
	var starts tally
	for range 500 {
		cost := []float64{0.5, 1, 1, 7}[dice.IntN(4)]
		if released := s.run(cost); released > 1 {
			t.Fatalf("a task was claimed in vain %d times", released)
		}
		starts = append(starts, tallyEntry{*s.now, cost})
		if second, minute := starts.after(s.now.Add(-sec)).sum(), starts.after(s.now.Add(-time.Minute)).sum(); second > 10 || minute > 200 {
			t.Fatalf("%v started in a second, and %v in a minute", second, minute)
		}
	}
	if perMinute := starts.sum() / s.now.Sub(epoch).Minutes(); perMinute < 190 {
		t.Errorf("only %.0f started in each minute", perMinute)
	}
}

func TestATaskThatCostsMoreThanALimitRunsAlone(t *testing.T) {
	s := newScene(t, Policy{Rate: RatePolicy{PerHour: 10}})
	s.run(1)
	s.run(25)
	equal(t, "its wait", s.now.Sub(epoch), time.Hour)
	equal(t, "reason", s.status().Reason, "api is at its rate limit of 10 an hour; next call in 1h")
	s.wait(-24 * time.Hour)
	equal(t, "the wait after the clock was set back", s.reopen(), time.Hour)
}

func TestAnEvenPaceWaitsLongerAfterACostlyTask(t *testing.T) {
	s := newScene(t, Policy{Rate: RatePolicy{Limit: 10}})
	s.run(30)
	equal(t, "wait", s.reopen().Round(ms), 3*sec)
}

func TestAQuotaIsNotBelievedForLong(t *testing.T) {
	usedUp := func() *scene {
		s := newScene(t, Policy{})
		ticket := s.begin()
		s.Learn(ticket, []ratelimit.Reading{{Name: "core", Limit: 5000, Reset: 700 * time.Hour}}, true, *s.now)
		s.end(ticket, ok)
		equal(t, "reason", s.status().Reason, "api's quota is used up (core, limit 5000); next call in 1h")
		return s
	}
	equal(t, "an absurd wait", usedUp().reopen(), time.Hour)

	s := usedUp()
	s.wait(-time.Hour)
	equal(t, "the wait after the clock was set back", s.reopen(), 0)

	s = usedUp()
	s.Mark(dep, false, "", time.Time{}, *s.now)
	s.calls(2, ok)
	equal(t, "the wait after it was marked up", s.reopen(), 0)
}
