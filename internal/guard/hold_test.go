package guard

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/weirqueue/weir/weirtype"
)

var http401 = Result{Signal: Failed, Error: "HTTP 401", Status: 401}

func tenant(name string) Scope { return Scope{Dependency: dep, Tenant: name, Type: "http"} }
func ofType(name string) Scope { return Scope{Dependency: dep, Type: name} }

// in makes n first attempts in a scope, and reports whether the last was excused.
func (s *scene) in(scope Scope, n int, r Result) (excused bool) {
	for range n {
		excused = s.one(scope, false, r)
	}
	return excused
}

func (s *scene) one(scope Scope, retry bool, r Result) (excused bool) {
	s.wait(ms)
	t := s.Begin(scope, retry, *s.now)
	s.wait(ms)
	return s.End(t, r, *s.now)
}

// wantHeld checks which tenants and types are held. The whole dependency is "*".
func (s *scene) wantHeld(want string) {
	s.t.Helper()
	var held []string
	if s.allow().Held {
		held = append(held, "*")
	}
	for _, h := range s.status().Holds {
		equal(s.t, "held", s.AllowScope(Scope{Dependency: dep, Tenant: h.Tenant, Type: h.Type}, *s.now).Held, true)
		held = append(held, h.Tenant+h.Type)
	}
	equal(s.t, "what is held", strings.Join(held, " "), want)
}

func TestOneTenantsFailuresHoldOnlyIt(t *testing.T) {
	for name, between := range map[string]int{"alone": 0, "beside successes": 1} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, Policy{})
			for range 10 {
				s.wantHeld("")
				s.in(tenant("other"), between, ok)
				equal(t, "excused", s.in(tenant("shop-17"), 1, http401), false)
			}
			s.wantHeld("shop-17")
			s.wantState(StatePartlyHeld)
			equal(t, "reason", s.status().Reason, "shop-17's calls to api have got 401 since "+epoch.Local().Format("15:04")+"; next probe in 50ms")
			_, refused := s.Try(tenant("shop-17"), false, *s.now)
			equal(t, "refusal", refused.Reason, s.status().Reason)

			s.in(tenant("other"), 5, ok)
			s.wait(sec)
			equal(t, "probe", s.AllowScope(tenant("shop-17"), *s.now).Probe, true)
			s.wantHeld("shop-17")
			s.in(tenant("shop-17"), 1, ok)
			s.wantHeld("")
			s.wantChanges(Opened, HalfOpened, Closed)
		})
	}
}

func TestTheOnlyTenantStartsSlowlyAfterAnOutage(t *testing.T) {
	s := newScene(t, Policy{})
	s.guard(dep).limiter.Limit = 64
	s.in(tenant("shop-17"), 3, http503)
	s.wantHeld("shop-17")
	s.wait(time.Minute)
	s.in(tenant("shop-17"), 1, ok)
	s.wantHeld("")
	s.wantSlots(8)
}

func TestOneTypesFailuresHoldOnlyIt(t *testing.T) {
	s := newScene(t, Policy{})
	for i := range 10 {
		shop := fmt.Sprint("shop", i)
		s.in(Scope{dep, shop, "charge"}, 1, ok)
		s.in(Scope{dep, shop, "refund"}, 1, http500)
	}
	s.wantHeld("refund")
	equal(t, "types to ask about", s.allow().HeldTypes, []string{"refund"})
	s.in(ofType("charge"), 10, http500)
	s.in(ofType("lookup"), 10, http500)
	equal(t, "whole dependency held", s.allow().Held, true)
}

func TestTheOnlyTypeIsTheWholeDependency(t *testing.T) {
	s := newScene(t, Policy{})
	s.in(ofType("http"), 5, ok)
	s.in(ofType("http"), 10, http500)
	s.wantHeld("*")
}

func TestFailuresOfSeveralTenantsWidenTheHold(t *testing.T) {
	s := newScene(t, Policy{})
	s.in(tenant("a"), 10, http500)
	s.in(tenant("b"), 10, http500)
	s.wantHeld("a b")
	s.in(tenant("c"), 10, http500)
	s.wantHeld("* a b")
	s.Mark(dep, false, "", time.Time{}, *s.now)
	s.wantHeld("")
}

func TestASecondTypesFailureWidensTheHoldThoughItsTenantIsHeld(t *testing.T) {
	for name, c := range map[string]struct {
		successes int
		want      string
	}{"with no success between": {0, "* a http"}, "after a success": {1, "a http"}} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, Policy{})
			s.in(ofType("order"), 1, ok)
			s.in(tenant("a"), 10, http500)
			s.in(tenant("b"), 10, http500)
			s.wantHeld("a http")
			s.in(ofType("order"), c.successes, ok)
			s.wait(sec)
			s.in(Scope{dep, "a", "order"}, 1, http500)
			s.wantHeld(c.want)
		})
	}
}

func TestAServiceWithOneTenantIsCalledDown(t *testing.T) {
	s := newScene(t, Policy{})
	s.in(tenant("a"), 3, http503)
	s.wantState(StateDown)
	s.in(tenant("b"), 1, ok)
	s.wantState(StatePartlyHeld)
}

func TestRetriesShowThatAServiceIsDown(t *testing.T) {
	refused := Result{Signal: Failed, Class: weirtype.AnswerConnection}
	for _, c := range []struct {
		name   string
		result Result
		tasks  int
		down   bool
	}{
		{"503", http503, 1, true}, {"refused", refused, 1, true}, {"plain error", http500, 2, false},
		{"one slow task", timedOut, 1, false}, {"two time out", timedOut, 2, true}, {"no first attempt", http503, 0, false},
	} {
		s := newScene(t, Policy{})
		s.in(whole, c.tasks, c.result)
		s.one(whole, true, c.result)
		s.one(whole, true, c.result)
		equal(t, c.name+": excused", s.one(whole, true, c.result), c.down)
		equal(t, c.name+": held", s.allow().Held, c.down)
	}
}

func TestRetriesAloneBringBackAHoldThatEndedTooSoon(t *testing.T) {
	for _, scope := range []Scope{whole, tenant("a")} {
		for _, byHand := range []bool{true, false} {
			s := newScene(t, Policy{})
			s.in(scope, 3, http503)
			s.wait(sec)
			if byHand {
				s.Mark(dep, false, "", time.Time{}, *s.now)
			} else {
				s.one(scope, true, ok)
			}
			s.wait(sec)
			equal(t, "excused after the hold", s.one(scope, true, http503), false)
			s.one(scope, true, http503)
			equal(t, "excused by the third", s.one(scope, true, http503), true)
		}
	}
}

func TestAFewRefusalsAmidSuccessesAreNoOutage(t *testing.T) {
	s := newScene(t, Policy{})
	s.calls(1, ok)
	s.calls(5, http503)
	s.wantHeld("")
}

func TestObservedHoldsExcuseAndHoldNothing(t *testing.T) {
	s := newScene(t, Policy{Mode: Observe})
	equal(t, "excused", s.in(tenant("a"), 12, http503), false)
	equal(t, "slots", s.AllowScope(tenant("a"), *s.now).Slots, Unlimited)
	equal(t, "held", s.status().Held || s.status().Holds[0].Held, false)
}

func TestRetryAfterPausesItsTenantUntilSeveralAgree(t *testing.T) {
	s := newScene(t, Policy{})
	s.in(tenant("a"), 1, retryAfter(40*sec))
	s.in(tenant("b"), 1, retryAfter(40*sec))
	s.wantHeld("a b")
	equal(t, "reason", s.status().Holds[1].Reason, "b's calls to api were asked to pause (HTTP 429); they resume in 40s")
	s.in(tenant("c"), 1, retryAfter(40*sec))
	s.wantHeld("* a b c")

	equal(t, "wait for a probe", s.reopen(), shortestPauseProbeGap)
	s.in(tenant("d"), 1, retryAfter(40*sec))
	s.wantSlots(0)
	s.reopen()
	s.in(tenant("e"), 1, ok)
	s.wantHeld("a b c d")
	s.wait(40 * sec)
	s.wantHeld("")
}

func TestHoldsAreSharedAndFollowTheClock(t *testing.T) {
	s, d := newScene(t, Policy{}), new(disk)
	s.in(tenant("a"), 1, retryAfter(5*sec))
	d.save(s.Set, *s.now)
	other := s.peer()
	d.load(other.Set)
	other.wantHeld("a")
	s.wait(-24 * time.Hour)
	other.wantHeld("a")
	s.wait(5 * sec)
	other.wantHeld("")
}

func TestStateForManyTenantsIsBounded(t *testing.T) {
	s, d := newScene(t, Policy{}), new(disk)
	for i := range 3 * mostStreaks {
		s.in(tenant("well"), 1, ok)
		s.in(tenant(fmt.Sprint(i)), 1, http401)
		equal(t, "a stray failure is saved", d.save(s.Set, *s.now) && i < 100, false)
	}
	for i := range 2 * mostHolds {
		s.in(tenant("well"), 1, ok)
		s.in(tenant(fmt.Sprint(i)), 1, retryAfter(time.Minute))
	}
	equal(t, "holds", len(s.status().Holds), mostHolds)
	equal(t, "streaks are bounded", len(s.guards[dep].streaks) <= mostStreaks, true)
}

func TestABrownoutHoldsFewTenants(t *testing.T) {
	s, dice := newScene(t, Policy{}), rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		result := ok
		if dice.IntN(100) < 40 {
			result = http503
		}
		s.in(tenant(fmt.Sprint(dice.IntN(500))), 1, result)
	}
	if held := len(s.status().Holds); held > 5 {
		t.Errorf("%d of 500 tenants are held", held)
	}
}

func TestStandingSaysWhetherCallsMayHang(t *testing.T) {
	s := newScene(t, Policy{})
	want := func(standing Standing) { t.Helper(); equal(t, "standing", s.allow().Standing, standing) }
	want(Untried)
	first := s.begin()
	want(Silent)
	s.end(first, http500)
	s.wait(time.Minute)
	second := s.begin()
	want(Answering)
	s.wait(2 * sec)
	want(Silent)
	s.end(second, timedOut)
	want(Silent)
	s.calls(1, ok)
	want(Answering)
}
