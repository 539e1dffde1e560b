package drill

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/weirqueue/weir/internal/duration"
)

var scenarios = []struct {
	name  string
	build func(Settings) scenario
}{
	{"outage", outage("answers 503", http.StatusServiceUnavailable)},
	{"reset", outage("drops every connection", reset)},
	{"hang", outage("never answers", hang)},
	{"brownout", brownout},
	{"collapse", collapse},
	{"quota", quota},
	{"neighbour", neighbour},
	{"bad-tasks", badTasks},
	{"healthy", healthy("is healthy, with noisy latency", 0)},
	{"flaky", healthy("is healthy, but for a random 2% of 503s", 0.02)},
	{"one-customer", oneCustomer(http.StatusUnauthorized)},
	{"one-customer-quota", oneCustomer(http.StatusTooManyRequests)},
	{"all-customers", allCustomers},
	{"one-operation", oneOperation},
	{"few-tasks", fewTasks},
	{"slow-outage", slowOutage},
	{"dead-hosts", deadHosts},
	{"fleet", fleet(false)},
	{"fleet-refused", fleet(true)},
	{"window", window(false)},
	{"window-ietf", window(true)},
	{"tokens", tokens},
}

// Names lists the scenarios.
func Names() (names []string) {
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	return names
}

const usualLatency = 20 * time.Millisecond

func answer(status int, fails bool) reply {
	if !fails {
		status = http.StatusOK
	}
	return reply{latency: usualLatency, status: status}
}

func tasksIn(d time.Duration, perSecond int) int { return int(d.Seconds() * float64(perSecond)) }

func healthyReply(request) reply { return answer(0, false) }

func hangs(request) reply { return reply{status: hang} }

// slowsPast answers in 100 ms up to a capacity. Past it, latency grows with the square of the load.
func slowsPast(capacity int, r request) reply {
	load := max(1, float64(r.inFlight)/float64(capacity))
	return reply{latency: min(5*time.Second, time.Duration(load*load*float64(100*time.Millisecond))), status: http.StatusOK}
}

func retryAfter(wait time.Duration) http.Header {
	return http.Header{"Retry-After": {fmt.Sprint(math.Ceil(wait.Seconds()))}}
}

// allSlots is those of all workers, in a scenario with no numbers of its own.
func (s Settings) allSlots() int { return max(1, s.Workers) * cmp.Or(s.Slots, usualSlots) }

func newRand() *rand.Rand { return rand.New(rand.NewPCG(1, 1)) }

func outage(how string, status int) func(Settings) scenario {
	return func(s Settings) scenario {
		from, to, most := s.Length/5, s.Length*6/5, 50
		if status == hang {
			most += s.allSlots() // they fill before the first call times out
		}
		return scenario{
			about:   fmt.Sprintf("the service %s for %s, at 100 tasks a second", how, duration.Rough(s.Length)),
			measure: fewCalls("calls during the outage", from, to, most), limit: to + from + s.Length/2,
			services: []service{{tasks: tasksIn(to+from, 100), perSecond: 100, behave: refusedUntil(status, from, to)}},
		}
	}
}

func brownout(s Settings) scenario {
	const target = 1.5
	rng, tasks := newRand(), tasksIn(s.Length, 100)
	return scenario{
		about: "half of all calls fail for " + duration.Rough(s.Length), maxRetries: 10, limit: 2 * s.Length,
		services: []service{{tasks: tasks, perSecond: 100, behave: func(r request) reply {
			return answer(http.StatusInternalServerError, r.at < s.Length && rng.IntN(2) == 0)
		}}},
		measure: measure{"load on the service", fmt.Sprintf("≤ %.1fx", target), func(l callLog) (string, bool) {
			load := float64(len(l.between(0, s.Length).calls)) / float64(tasks)
			return fmt.Sprintf("%.2fx", load), load <= target
		}},
	}
}

func collapse(s Settings) scenario {
	const before, after, callsASlot = 16, 8, 10
	return scenario{
		about: "latency soars past 16 calls at once, and then past 8", limit: 2 * s.Length,
		services: []service{{tasks: tasksIn(2*s.Length, before*callsASlot), behave: func(r request) reply {
			if r.at > s.Length {
				return slowsPast(after, r)
			}
			return slowsPast(before, r)
		}}},
		measure: atLeast("goodput, of capacity", 70, func(l callLog) (int, int) {
			settled := s.Length / 3 // after each change of capacity
			good := len(l.between(settled, s.Length).good().calls) + len(l.between(s.Length+settled, 2*s.Length).good().calls)
			return good, tasksIn(s.Length-settled, (before+after)*callsASlot)
		}),
	}
}

func quota(s Settings) scenario {
	const allowed, window = 100, 2 * time.Second
	used := map[time.Duration]int{}
	return scenario{
		about:   "the service allows 100 calls in 2s, then answers 429 with Retry-After",
		measure: fewRefusals(0, 20), limit: 2 * s.Length,
		services: []service{{tasks: 2 * allowed * int(max(1, s.Length*2/window/3)), behave: func(r request) reply {
			used[r.at/window]++
			rep := answer(http.StatusTooManyRequests, used[r.at/window] > allowed)
			if rep.status != http.StatusOK {
				rep.header = retryAfter(window - r.at%window)
			}
			return rep
		}}},
	}
}

func neighbour(s Settings) scenario {
	well := service{tasks: tasksIn(s.Length, 50), perSecond: 50, behave: healthyReply}
	return scenario{
		about:   "5,000 tasks for a service that hangs are ahead of a healthy one's",
		measure: promptStarts("p95 delay of healthy tasks", well), timeout: 5 * time.Second, limit: s.Length * 4 / 3,
		services: []service{{tasks: 5000, behave: hangs}, well},
	}
}

func badTasks(s Settings) scenario {
	const tasks, bad, target = 1000, 100, 5 * time.Second
	return scenario{
		about: "the first 100 of 1,000 tasks always fail", limit: 2 * s.Length, badTasks: bad,
		services: []service{{tasks: tasks, behave: func(r request) reply { return answer(http.StatusInternalServerError, r.task < bad) }}},
		measure: measure{"good tasks done in", "≤ " + duration.Rough(target), func(l callLog) (string, bool) {
			good := l.good().calls
			if len(good) < tasks-bad {
				return percent(len(good), tasks-bad) + " ran", false
			}
			took := good[len(good)-1].at + usualLatency
			return duration.Rough(took), took <= target
		}},
	}
}

func healthy(how string, failing float64) func(Settings) scenario {
	const meanLatency = 205 * time.Millisecond
	return func(s Settings) scenario {
		rng, warm, limit := newRand(), s.Length/4, s.Length*5/4
		possible := func(d time.Duration) int { return int(time.Duration(s.allSlots()) * d / meanLatency) }
		return scenario{
			about: "the service " + how, timeout: 5 * time.Second, limit: limit,
			services: []service{{tasks: possible(limit) * 11 / 10, behave: func(request) reply {
				rep := answer(http.StatusServiceUnavailable, rng.Float64() < failing)
				rep.latency = 10*time.Millisecond + time.Duration(rng.Int64N(int64(390*time.Millisecond)))
				return rep
			}}},
			measure: atLeast("use of the slots", 85, func(l callLog) (int, int) { return len(l.between(warm, limit).calls), possible(s.Length) }),
		}
	}
}
