package guard

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

var fleets = []struct{ workers, slots, capacity int }{
	{16, 8, 12}, {12, 8, 8}, {24, 1, 6}, {8, 16, 20}, {4, 8, 12},
}

func slowsPast(capacity int) func(int, time.Duration, int) reply {
	return func(_ int, _ time.Duration, n int) reply {
		return reply{time.Duration(math.Pow(max(1, float64(n)/float64(capacity)), 2) * float64(100*ms)), ok}
	}
}

func TestAFleetKeepsASlowingServiceNearItsCapacity(t *testing.T) {
	for _, c := range fleets {
		drill(t, fmt.Sprint(c), func(t *testing.T, seed uint64, _ *rand.Rand) {
			s := &sim{seed: seed, tasks: 400 * c.capacity, procs: c.workers, slots: c.workers * c.slots, serve: slowsPast(c.capacity)}
			s.run(23 * sec)
			atLeast(t, s, "goodput", s.perSecond(8*sec, 23*sec, Succeeded)/float64(10*c.capacity), 0.75)
			atMost(t, s, "dead", s.dead, 0)
			atMost(t, s, "documents written a second", int(s.disk.version)/23, 120)
		})
	}
}

func TestAFleetWakesItsMembersOnlyWhenTheirRoomChanges(t *testing.T) {
	drill(t, "slow commits", func(t *testing.T, seed uint64, dice *rand.Rand) {
		s := &sim{seed: seed, tasks: 4800, procs: 16, slots: 128, serve: slowsPast(12),
			lag: func() time.Duration { return time.Duration(dice.ExpFloat64() * float64(20*ms)) }}
		s.run(23 * sec)
		atLeast(t, s, "goodput", s.perSecond(8*sec, 23*sec, Succeeded)/120, 0.7)
		atMost(t, s, "writes that wake the others", s.disk.wakes, int(s.disk.version)/2)
	})
}

func TestAFleetIsSeldomRefused(t *testing.T) {
	for _, c := range fleets {
		drill(t, fmt.Sprint(c), func(t *testing.T, seed uint64, _ *rand.Rand) {
			s := &sim{seed: seed, tasks: 400 * c.capacity, procs: c.workers, slots: c.workers * c.slots}
			serving := 0
			s.serve = func(int, time.Duration, int) reply {
				if serving == c.capacity {
					return reply{5 * ms, http503}
				}
				serving++
				s.after(100*ms, func() { serving-- })
				return reply{100 * ms, ok}
			}
			s.run(23 * sec)
			atLeast(t, s, "goodput", s.perSecond(8*sec, 23*sec, Succeeded)/float64(10*c.capacity), 0.75)
			atMost(t, s, "share refused", s.perSecond(8*sec, 23*sec, Unavailable)/s.perSecond(8*sec, 23*sec), 0.1)
			atMost(t, s, "dead", s.dead, 0)
		})
	}
}

func TestAHealthyFleetIsNotSlowed(t *testing.T) {
	for name, latency := range map[string]func(*rand.Rand, time.Duration) time.Duration{
		"steady": func(*rand.Rand, time.Duration) time.Duration { return 200 * ms },
		"noisy":  func(d *rand.Rand, _ time.Duration) time.Duration { return time.Duration(d.Int64N(int64(400 * ms))) },
		"step": func(_ *rand.Rand, now time.Duration) time.Duration {
			if now < 3*sec {
				return 50 * ms
			}
			return 200 * ms
		},
	} {
		drill(t, name, func(t *testing.T, seed uint64, dice *rand.Rand) {
			s := &sim{seed: seed, tasks: 30_000, procs: 8, slots: 128, timeout: 5 * sec,
				serve: func(_ int, now time.Duration, _ int) reply { return reply{latency(dice, now), ok} }}
			s.run(25 * sec)
			atLeast(t, s, "throughput", s.perSecond(4*sec, 25*sec)/5/128, 0.88)
			if name == "steady" {
				atMost(t, s, "documents written", int(s.disk.version), 0)
			}
			atMost(t, s, "processes that still share a limit", s.workers[0].set.Status(dep, epoch.Add(s.now)).SharedBy, 0)
		})
	}
}

func TestMembersTakeTurnsAndTheDeadLoseTheirSlots(t *testing.T) {
	f, now := fleet{}, epoch
	for _, id := range []string{"a", "b", "c"} {
		f.join(member{ID: id, Wants: true, Seen: now}, limiter{Limit: 1})
	}
	checkIn := func(id string, slots int) { f.checkIn(member{ID: id, Slots: slots, Wants: true, Seen: now}) }
	rooms := func() [3]int { return [3]int{f.room("a"), f.room("b"), f.room("c")} }
	checkIn("a", 1)
	equal(t, "at first", rooms(), [3]int{1, 0, 0})
	now = now.Add(turnLength)
	checkIn("a", 1)
	equal(t, "while a's last call runs", rooms(), [3]int{0, 0, 0})
	checkIn("a", 0)
	equal(t, "after a's turn", rooms(), [3]int{0, 1, 0})
	checkIn("b", 1)
	checkIn("c", 0)
	for range 2 {
		now = now.Add(memberLease / 2)
		checkIn("a", 0)
		checkIn("c", 0)
	}
	equal(t, "after b has died", rooms(), [3]int{0, 0, 1})
}
