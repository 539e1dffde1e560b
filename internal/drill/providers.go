package drill

import (
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/weirqueue/weir/internal/duration"
)

// provider is the dependency of services that are parts of one.
const provider = "provider"

// refusedUntil answers with a status during the trouble. With 429 it says when that will end.
func refusedUntil(status int, from, to time.Duration) func(request) reply {
	return func(r request) reply {
		rep := answer(status, r.at >= from && r.at < to)
		if rep.status == http.StatusTooManyRequests {
			rep.header = retryAfter(to - r.at)
		}
		return rep
	}
}

func oneCustomer(status int) func(Settings) scenario {
	return func(s Settings) scenario {
		refused := service{dependency: provider, tenants: 1, tasks: 2000, behave: refusedUntil(status, 0, s.Length)}
		others := service{dependency: provider, tenants: 20, tasks: tasksIn(s.Length, 40), perSecond: 40, behave: healthyReply}
		sc := scenario{
			about: fmt.Sprintf("one tenant of 21 gets %d for %s", status, duration.Rough(s.Length)),
			limit: 2 * s.Length, services: []service{others, refused}, measure: fewCalls("calls for that tenant", 0, s.Length, 50),
		}
		if status == http.StatusTooManyRequests {
			sc.services, sc.measure = []service{refused, others}, promptStarts("p95 delay of the others", others)
		}
		return sc
	}
}

func allCustomers(s Settings) scenario {
	from, to := s.Length/5, s.Length*6/5
	return scenario{
		about: "all 200 tenants get 429 for " + duration.Rough(s.Length), limit: 2 * s.Length,
		services: []service{{tenants: 200, tasks: tasksIn(to+from, 100), perSecond: 100, behave: refusedUntil(http.StatusTooManyRequests, from, to)}},
		measure:  fewCalls("calls during the refusal", from, to, 50),
	}
}

func oneOperation(s Settings) scenario {
	tasks := tasksIn(s.Length, 50)
	return scenario{
		about: "one type of task gets 500 for " + duration.Rough(s.Length) + ", and another is well", limit: 2 * s.Length,
		services: []service{
			{dependency: provider, tasks: tasks, perSecond: 50, behave: healthyReply},
			{dependency: provider, taskType: otherType, tasks: tasks, perSecond: 50, behave: refusedUntil(http.StatusInternalServerError, 0, s.Length)},
		},
		measure: fewCalls("calls of that type", 0, s.Length, 50),
	}
}

func fewTasks(s Settings) scenario {
	return scenario{
		about: "three tasks meet 503s for " + duration.Rough(s.Length), limit: 2 * s.Length,
		services: []service{{tasks: 3, behave: refusedUntil(http.StatusServiceUnavailable, 0, s.Length)}},
		measure:  fewCalls("calls during the outage", 0, s.Length, 50),
	}
}

func slowOutage(s Settings) scenario {
	latency := s.Length / 8
	return scenario{
		about: "the service takes " + duration.Rough(latency) + " to answer 503, before four slots",
		slots: 4, timeout: s.Length, limit: s.Length,
		services: []service{{tasks: 500, behave: func(request) reply { return reply{latency: latency, status: http.StatusServiceUnavailable} }}},
		measure: measure{name: "called down after", target: "≤ " + duration.Rough(5*latency), of: func(l callLog) (string, bool) {
			if l.downAt == 0 {
				return "never", false
			}
			return duration.Rough(l.downAt), l.downAt <= 5*latency
		}},
	}
}

func deadHosts(s Settings) scenario {
	well := service{hosts: 5, tasks: tasksIn(s.Length, 40), perSecond: 40, behave: healthyReply}
	return scenario{
		about: "300 receivers hang, beside five that answer", timeout: 5 * time.Second, limit: s.Length * 4 / 3,
		services: []service{{hosts: 300, tasks: 900, delay: s.Length / 8, behave: hangs}, well},
		measure:  promptStarts("p95 delay of healthy tasks", well),
	}
}

func fleet(refuses bool) func(Settings) scenario {
	const capacity, latency = 12, 100 * time.Millisecond
	return func(s Settings) scenario {
		from, to := s.Length*2/3, s.Length*5/3
		sc := scenario{workers: 16, slots: 8, limit: to, about: "many small workers call a service that slows past 12 calls at once"}
		behave := func(r request) reply { return slowsPast(capacity, r) }
		sc.measure = atLeast("goodput, of capacity", 70, func(l callLog) (int, int) {
			return len(l.between(from, to).good().calls), int(capacity * s.Length / latency)
		})
		if refuses {
			var busyUntil [capacity]time.Duration
			behave = func(r request) reply {
				for i := range busyUntil {
					if busyUntil[i] <= r.at {
						busyUntil[i] = r.at + latency
						return reply{latency: latency, status: http.StatusOK}
					}
				}
				return reply{latency: latency / 20, status: http.StatusServiceUnavailable}
			}
			sc.about, sc.measure = "many small workers call a service that refuses past 12 calls at once", fewRefusals(from, 10)
		}
		sc.services = []service{{tasks: int(2 * capacity * to / latency), behave: behave}}
		return sc
	}
}

// window states a quota in every answer, as GitHub does or as the IETF's draft says. It sends no Retry-After.
func window(ietf bool) func(Settings) scenario {
	const allowed, length = 120, 3 * time.Second
	return func(s Settings) scenario {
		used, how := map[int64]int{}, "X-RateLimit"
		if ietf {
			how = "RateLimit"
		}
		return scenario{
			about: "the service allows 120 calls in 3s, and says so in " + how + " headers", limit: s.Length * 4 / 3, measure: fewRefusals(0, 1),
			services: []service{{tasks: allowed * int(1+2*s.Length/length), behave: func(request) reply {
				reset := time.Now().Truncate(length).Add(length)
				used[reset.Unix()]++
				left, spent := strconv.Itoa(max(0, allowed-used[reset.Unix()])), used[reset.Unix()] > allowed
				rep := answer(http.StatusForbidden, spent)
				rep.header = http.Header{"X-Ratelimit-Limit": {strconv.Itoa(allowed)}, "X-Ratelimit-Remaining": {left}, "X-Ratelimit-Reset": {fmt.Sprint(reset.Unix())}}
				if ietf {
					rep = answer(http.StatusTooManyRequests, spent)
					rep.header = http.Header{"Ratelimit": {fmt.Sprintf(`"default";r=%s;t=%.0f`, left, math.Ceil(time.Until(reset).Seconds()))}}
				}
				return rep
			}}},
		}
	}
}

func tokens(s Settings) scenario {
	const perSecond, size = 20_000.0, 60_000.0
	rng, left, filledAt := newRand(), size, time.Duration(0)
	return scenario{
		about: "a language model refills 20,000 tokens a second, and calls cost 200 to 4,000", timeout: 30 * time.Second,
		limit: 2 * s.Length, measure: fewRefusals(0, 1),
		services: []service{{tasks: tasksIn(2*s.Length, 40), behave: func(r request) reply {
			left, filledAt = min(size, left+(r.at-filledAt).Seconds()*perSecond), r.at
			cost := min(4000, 200+600*rng.ExpFloat64())
			rep := answer(http.StatusTooManyRequests, cost > left)
			rep.header = http.Header{"X-Ratelimit-Limit-Tokens": {fmt.Sprint(size)}}
			if cost > left {
				rep.header.Set("Retry-After-Ms", fmt.Sprint(math.Ceil(1000*(cost-left)/perSecond)))
			} else {
				left, rep.latency = left-cost, time.Duration(100+cost/1.5)*time.Millisecond
			}
			rep.header.Set("X-Ratelimit-Remaining-Tokens", fmt.Sprint(int(left)))
			rep.header.Set("X-Ratelimit-Reset-Tokens", fmt.Sprintf("%.3fs", (size-left)/perSecond))
			return rep
		}}},
	}
}
