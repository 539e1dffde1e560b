package guard

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestAHealthyDependencyNeedsNoSharing(t *testing.T) {
	s := newScene(t, Policy{})
	for range 2000 {
		s.calls(20, ok)
		s.calls(1, http503)
		s.repeat(1, true, ok)
		if a := s.allow(); s.Dirty() || a.Shared || a.SharedRetries {
			t.Fatalf("dirty is %v, and the allowance %+v", s.Dirty(), a)
		}
	}
}

func TestProcessesShareOneOutageAndOneProbe(t *testing.T) {
	var d disk
	a := newScene(t, Policy{})
	b := a.peer()
	a.calls(6, http500)
	b.calls(3, http500)
	d.save(a.Set, *a.now)
	d.save(b.Set, *a.now)
	b.calls(1, http500)
	d.save(b.Set, *a.now)
	d.load(a.Set)
	a.reopen()
	a.begin()
	d.save(a.Set, *a.now)

	restarted := a.peer()
	d.load(restarted.Set)
	equal(t, "wait after a probe whose process died", restarted.reopen(), sec)
	restarted.calls(1, ok)
	d.save(restarted.Set, *a.now)
	d.load(b.Set)
	b.wantState(StateHealthy)
	a.wantChanges(HalfOpened)
	b.wantChanges(Opened)
	restarted.wantChanges(Closed)
}

func TestAProcessThatMakesNoCallsDescribesAndKeepsWhatItLoads(t *testing.T) {
	for _, mode := range []Mode{Enforce, Observe} {
		var d disk
		p := classic
		p.Mode, p.Budget.Size = mode, 7
		worker := newScene(t, p)
		worker.repeat(3, true, http500)
		d.save(worker.Set, *worker.now)

		cli := newScene(t, p)
		cli.now = worker.now
		cli.Mark(dep, true, "", worker.now.Add(ms), *worker.now)
		d.save(cli.Set, *worker.now)
		cli.wait(ms)
		got, want := cli.status(), worker.status()
		equal(t, "reason", got.Reason, want.Reason)
		equal(t, "held", got.Held, mode == Enforce)
		equal(t, "budget", [2]int{got.Budget, got.BudgetSize}, [2]int{4, 7})
	}
}

func TestABreakerThatWasRemovedHoldsNothingAndCloses(t *testing.T) {
	var d disk
	old := newScene(t, classic)
	old.calls(3, http500)
	d.save(old.Set, *old.now)
	s := old.peer()
	d.load(s.Set)
	s.wantSlots(8)
	s.wait(5 * sec)
	s.calls(1, ok)
	s.wantState(StateHealthy)
}

// However commits fail, and whenever a process reads its own, each start is counted once.
func TestEveryStepIsCountedOnce(t *testing.T) {
	const burst = 1000
	rapid.Check(t, func(rt *rapid.T) {
		var d disk
		p := Policy{Rate: RatePolicy{Limit: 1, Per: time.Hour, Burst: burst}, Adaptive: AdaptivePolicy{Mode: Off}}
		sets, started := []*Set{setOf(p), setOf(p), setOf(p)}, 0
		pick := func() *Set { return rapid.SampledFrom(sets).Draw(rt, "process") }
		start := func() {
			pick().Begin(whole, false, epoch)
			started++
		}
		for range rapid.IntRange(1, 30).Draw(rt, "rounds") {
			start()
			s := pick()
			d.load(s)
			if !s.Dirty() {
				continue
			}
			save := s.Unsaved(epoch)
			start()
			if !rapid.Bool().Draw(rt, "committed") {
				continue
			}
			d.write(save)
			version := d.version
			if rapid.Bool().Draw(rt, "another saves first") {
				d.save(pick(), epoch)
			}
			d.load(pick())
			if rapid.Bool().Draw(rt, "acknowledged") {
				s.Saved(save, version)
			}
		}
		for _, s := range sets {
			d.save(s, epoch)
		}
		for _, s := range sets {
			d.load(s)
			if s.Allow(dep, epoch).Slots != burst-started || s.Dirty() {
				rt.Fatalf("%d slots left after %d starts; dirty is %v", s.Allow(dep, epoch).Slots, started, s.Dirty())
			}
		}
	})
}

func TestTheJournalIsBoundedWhileTheStoreIsAway(t *testing.T) {
	s := newScene(t, Policy{Rate: RatePolicy{Limit: 1000}})
	s.calls(3*longestJournal, ok)
	if n := len(s.guards[dep].updates); n > longestJournal {
		t.Errorf("the journal has %d steps", n)
	}
}

func TestADamagedDocumentIsReported(t *testing.T) {
	err := setOf(Policy{}).Load(dep, []byte("{"), 1)
	equal(t, "error", err.Error(), `the stored state of dependency "api": unexpected end of JSON input`)
}

func TestOnlyIdleHealthyDependenciesAreForgotten(t *testing.T) {
	s := newScene(t, Policy{})
	s.End(s.Begin(Scope{Dependency: "idle"}, false, epoch), ok, epoch)
	s.Begin(Scope{Dependency: "busy"}, false, epoch)
	s.calls(10, http500)
	new(disk).save(s.Set, *s.now)
	s.wait(time.Hour)
	s.Forget(*s.now)
	local := s.Local(*s.now, 10)
	equal(t, "dependencies", len(local), 2)
	equal(t, "order", [2]string{local[0].Dependency, local[1].Dependency}, [2]string{dep, "busy"})
}

func BenchmarkHealthyCall(b *testing.B) {
	s := setOf(Policy{})
	for b.Loop() {
		s.Allow(dep, epoch)
		s.End(s.Begin(whole, false, epoch), ok, epoch)
	}
}
