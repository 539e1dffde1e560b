package guard

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/weirqueue/weir/internal/ratelimit"
)

// A provider answers a call that has reached it, with headers as a real one writes them.
type provider func(now time.Time, dice *rand.Rand) response

type response struct {
	header  http.Header
	latency time.Duration
	used    float64 // zero if the call is refused
}

func headerOf(pairs ...any) http.Header {
	h := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		h.Set(pairs[i].(string), fmt.Sprint(pairs[i+1]))
	}
	return h
}

// A windowStyle writes the headers for a fixed window that ends then.
type windowStyle func(limit, left int, now, end time.Time) http.Header

func github(limit, left int, _, end time.Time) http.Header {
	return headerOf("X-RateLimit-Limit", limit, "X-RateLimit-Remaining", left, "X-RateLimit-Reset", end.Round(sec).Unix())
}

func ietf(_, left int, now, end time.Time) http.Header {
	return headerOf("RateLimit", fmt.Sprintf(`"default";r=%d;t=%.0f`, left, math.Ceil(end.Sub(now).Seconds())))
}

func fixedWindow(limit int, length, latency time.Duration, style windowStyle) provider {
	var end time.Time
	var left int
	return func(now time.Time, _ *rand.Rand) response {
		if !now.Before(end) {
			end, left = now.Truncate(length).Add(length), limit
		}
		used := min(left, 1)
		left -= used
		return response{style(limit, left, now, end), latency, float64(used)}
	}
}

// slidingWindow states as its reset the time at which its oldest call stops counting.
func slidingWindow(limit int, length time.Duration) provider {
	var calls []time.Time
	return func(now time.Time, _ *rand.Rand) (r response) {
		for len(calls) > 0 && now.Sub(calls[0]) >= length {
			calls = calls[1:]
		}
		if len(calls) < limit {
			calls, r.used = append(calls, now), 1
		}
		r.header, r.latency = ietf(limit, limit-len(calls), now, calls[0].Add(length)), 50*ms
		return r
	}
}

// A bucketStyle writes the headers for a bucket that is full then.
type bucketStyle func(limit, left int, now, full time.Time) http.Header

func openAI(limit, left int, now, full time.Time) http.Header {
	return headerOf("x-ratelimit-limit-requests", 100000, "x-ratelimit-remaining-requests", 99999, "x-ratelimit-reset-requests", "1ms",
		"x-ratelimit-limit-tokens", limit, "x-ratelimit-remaining-tokens", left, "x-ratelimit-reset-tokens", full.Sub(now).Round(ms))
}

func anthropic(limit, left int, _, full time.Time) http.Header {
	return headerOf("anthropic-ratelimit-tokens-limit", limit, "anthropic-ratelimit-tokens-remaining", (left+500)/1000*1000,
		"anthropic-ratelimit-tokens-reset", full.Format(time.RFC3339))
}

func shopify(limit, left int, _, _ time.Time) http.Header {
	return headerOf("X-Shopify-Shop-Api-Call-Limit", fmt.Sprintf("%d/%d", limit-left, limit))
}

func silent(int, int, time.Time, time.Time) http.Header { return http.Header{} }

// tokenBucket charges each call what cost says, and takes as long.
func tokenBucket(size, perSecond float64, cost func(*rand.Rand) (float64, time.Duration), style bucketStyle) provider {
	left, at := size, epoch
	return func(now time.Time, dice *rand.Rand) response {
		left, at = min(size, left+now.Sub(at).Seconds()*perSecond), now
		used, latency := cost(dice)
		short := used - left
		if short > 0 {
			used, latency = 0, 20*ms
		}
		left -= used
		h := style(int(size), int(left), now, now.Add(timeToGain(size-left, perSecond)))
		if short > 0 {
			h.Set("Retry-After-Ms", strconv.Itoa(int(1+1000*short/perSecond)))
		}
		return response{h, latency, used}
	}
}

func prompt(tokensPerSecond float64) func(*rand.Rand) (float64, time.Duration) {
	return func(dice *rand.Rand) (float64, time.Duration) {
		tokens := min(4000, 200+600*dice.ExpFloat64())
		return tokens, 100*ms + timeToGain(tokens, tokensPerSecond)
	}
}

func oneCall(*rand.Rand) (float64, time.Duration) { return 1, 50 * ms }

// A customer is a tenant with work. Customers may have the same provider.
type customer struct {
	tenant string
	provider
	every time.Duration // between its tasks; zero for an endless backlog

	queued int
	used   float64 // in the span that is measured
}

// A quotaSim is a fleet that works for customers. Calls take a random time to
// reach the provider, so they overtake each other.
type quotaSim struct {
	sim
	customers     []*customer
	from, to      time.Duration // the span that is measured
	coldStart     time.Duration // refusals are not counted before this: workers that start together may overrun a small quota once
	docs          map[string]disk
	version       int64
	made, refused int
	saves, nextUp int
}

func (s *quotaSim) run() *quotaSim {
	s.dice, s.docs = rand.New(rand.NewPCG(s.seed, 7)), map[string]disk{}
	for i := range cmp.Or(s.procs, 1) {
		s.workers = append(s.workers, &simWorker{set: setOf(s.policy)})
		s.workers[i].set.id = strconv.Itoa(i)
	}
	for _, c := range s.customers {
		if c.every == 0 {
			c.queued = math.MaxInt32
		}
		for at := time.Duration(0); c.every > 0 && at < s.to; at += c.every {
			s.after(at, func() { c.queued++; s.wakeFleet() })
		}
	}
	for at := time.Duration(0); at < s.to; at += 500 * ms {
		s.after(at+time.Duration(s.seed)*137*ms, func() {
			for _, w := range s.workers {
				w.set.CheckIn(epoch.Add(s.now))
			}
			s.wakeFleet()
		})
	}
	s.play(s.to)
	return s
}

func (s *quotaSim) wakeFleet() {
	for _, w := range s.workers {
		if !w.soon {
			w.soon = true
			s.after(ms+time.Duration(s.dice.Int64N(int64(8*ms))), func() { s.work(w) })
		}
	}
}

func (s *quotaSim) work(w *simWorker) {
	w.soon = false
	now := epoch.Add(s.now)
	for name, d := range s.docs {
		if d.seen[w.set] < d.version {
			d.seen[w.set] = d.version
			if err := w.set.Load(name, d.doc, d.version); err != nil {
				panic(err)
			}
		}
	}
	for passed := 0; passed < len(s.customers) && w.busy < 64; passed++ {
		a := w.set.Allow(dep, now)
		if a.Slots == 0 {
			w.set.Withheld(dep, a, now)
			s.alarmAt(w, a.Until)
			break
		}
		s.nextUp++
		c := s.customers[s.nextUp%len(s.customers)]
		scope := Scope{Dependency: dep, Tenant: c.tenant}
		if own := w.set.AllowScope(scope, now); own.Slots == 0 {
			s.alarmAt(w, own.Until)
		} else if c.queued > 0 {
			s.call(w, c, scope)
			passed = -1
		}
	}
	if save := w.set.Unsaved(now); len(save.Docs) > 0 {
		s.saves++
		s.version++
		for name, doc := range save.Docs {
			s.docs[name] = disk{doc: doc, version: s.version, seen: map[*Set]int64{w.set: s.version}}
		}
		w.set.Saved(save, s.version)
		s.wakeFleet()
	}
}

func (s *quotaSim) alarmAt(w *simWorker, at time.Time) {
	if now := epoch.Add(s.now); at.After(now) && (!w.alarm.After(now) || at.Before(w.alarm)) {
		w.alarm = at
		s.after(at.Sub(now), s.wakeFleet)
	}
}

func (s *quotaSim) call(w *simWorker, c *customer, scope Scope) {
	ticket, admitted := w.set.Admit(scope, 1, 1, false, epoch.Add(s.now))
	if !admitted {
		panic("a call that was allowed is not admitted")
	}
	w.busy++
	c.queued--
	s.after(time.Duration(s.dice.Int64N(int64(20*ms))), func() {
		r := c.provider(epoch.Add(s.now), s.dice)
		s.made++
		if s.now >= s.from {
			c.used += r.used
		}
		s.after(r.latency, func() {
			now, result := epoch.Add(s.now), ok
			readings := ratelimit.Read(r.header, now)
			w.set.Learn(ticket, readings, true, now)
			if r.used == 0 {
				result = retryAfter(cmp.Or(ratelimit.RetryAfter(r.header, now), ratelimit.WaitForQuota(readings)))
				if s.now >= s.coldStart {
					s.refused++
				}
				c.queued++
			}
			w.set.End(ticket, result, now)
			w.busy--
			s.wakeFleet()
		})
	})
}

// want checks the share of calls that were refused, and of the capacity that the customers used together.
func (s *quotaSim) want(t *testing.T, mostRefused, leastUsed, perSecond float64) {
	t.Helper()
	used := 0.0
	for _, c := range s.customers {
		used += c.used / (perSecond * (s.to - s.from).Seconds())
	}
	refused, report := float64(s.refused)/float64(s.made), t.Logf
	if refused > mostRefused || used < leastUsed {
		report = t.Errorf
	}
	report("%d workers, seed %d: %.1f%% of %d calls refused, %.0f%% of the quota used", len(s.workers), s.seed, 100*refused, s.made, 100*used)
}

func TestAFleetKeepsWithinAQuota(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		provider  func() provider
		perSecond float64
		length    time.Duration
	}{
		"GitHub":                  {func() provider { return fixedWindow(120, 3*sec, 50*ms, github) }, 40, 24 * sec},
		"IETF":                    {func() provider { return fixedWindow(120, 3*sec, 50*ms, ietf) }, 40, 24 * sec},
		"IETF, a second":          {func() provider { return fixedWindow(100, sec, 50*ms, ietf) }, 100, 24 * sec},
		"a small window":          {func() provider { return fixedWindow(40, 2*sec, 50*ms, ietf) }, 20, 24 * sec},
		"resets that are rounded": {func() provider { return fixedWindow(200, 2400*ms, 50*ms, github) }, 200 / 2.4, 24 * sec},
		"slow calls":              {func() provider { return fixedWindow(300, 30*sec, 3*sec, github) }, 10, 4 * time.Minute},
		"a sliding window":        {func() provider { return slidingWindow(200, 10*sec) }, 20, 80 * sec},
		"OpenAI":                  {func() provider { return tokenBucket(60000, 20000, prompt(1500), openAI) }, 20000, 24 * sec},
		"OpenAI, a small bucket":  {func() provider { return tokenBucket(20000, 10000, prompt(1500), openAI) }, 10000, 40 * sec},
		"OpenAI, calls of 15 s":   {func() provider { return tokenBucket(90000, 1500, prompt(50), openAI) }, 1500, 8 * time.Minute},
		"Anthropic":               {func() provider { return tokenBucket(60000, 20000, prompt(1500), anthropic) }, 20000, 24 * sec},
		"Shopify":                 {func() provider { return tokenBucket(40, 2, oneCall, shopify) }, 2, 5 * time.Minute},
		"Shopify, a faster plan":  {func() provider { return tokenBucket(40, 20, oneCall, shopify) }, 20, 24 * sec},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed, procs := range []int{1, 3} {
				s := &quotaSim{sim: sim{procs: procs, seed: uint64(seed)}, customers: []*customer{{provider: c.provider()}}, from: c.length / 4, to: c.length * 5 / 4}
				s.coldStart = time.Duration(procs-1) * sec
				s.run().want(t, 0.01, 0.9, c.perSecond)
			}
		})
	}
}

func TestTenantsShareAQuotaOrHaveTheirOwn(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		provider  func() provider
		perSecond float64
	}{
		"GitHub":  {func() provider { return fixedWindow(120, 3*sec, 50*ms, github) }, 40},
		"IETF":    {func() provider { return fixedWindow(120, 3*sec, 50*ms, ietf) }, 40},
		"OpenAI":  {func() provider { return tokenBucket(40000, 10000, prompt(5000), openAI) }, 10000},
		"Shopify": {func() provider { return tokenBucket(80, 4, oneCall, shopify) }, 4},
	} {
		run := func(procs, tenants int, of func(i int) *customer) *quotaSim {
			s := &quotaSim{sim: sim{procs: procs, seed: uint64(procs)}, coldStart: time.Duration(procs-1) * sec, from: 6 * sec, to: 18 * sec}
			for i := range tenants {
				s.customers = append(s.customers, of(i))
				s.customers[i].tenant = fmt.Sprint("shop-", i)
			}
			return s.run()
		}
		for _, procs := range []int{1, 3} {
			t.Run(name+"/one for all", func(t *testing.T) {
				t.Parallel()
				for _, tenants := range []int{2, 50} {
					shared := c.provider()
					run(procs, tenants, func(int) *customer { return &customer{provider: shared} }).want(t, 0.01, 0.9, c.perSecond)
				}
			})
			t.Run(name+"/one each", func(t *testing.T) {
				t.Parallel()
				mostRefused, leastUsed := 0.01, 0.9
				if name == "OpenAI" && procs > 1 { // equal buckets that drain together look like one, until chance parts them
					mostRefused, leastUsed = 0.1, 0.8
				}
				run(procs, 4, func(int) *customer { return &customer{provider: c.provider()} }).want(t, mostRefused, leastUsed, 4*c.perSecond)
			})
			t.Run(name+"/one is used up", func(t *testing.T) {
				t.Parallel()
				s := run(procs, 6, func(i int) *customer { return &customer{provider: c.provider(), every: time.Duration(i) * 400 * ms} })
				s.want(t, 0.01, 0.9, c.perSecond)
				for _, other := range s.customers[1:] {
					if other.queued > 1 {
						t.Errorf("%s has %d tasks waiting for another's quota", other.tenant, other.queued)
					}
				}
			})
		}
	}
}

func TestAQuotaThatIsFarFromUsedUpIsNotStored(t *testing.T) {
	t.Parallel()
	s := &quotaSim{sim: sim{procs: 2}, customers: []*customer{{provider: fixedWindow(20000, time.Hour, 100*ms, github)}}, to: 10 * sec}
	s.run().want(t, 0, 0.75, 2*64/0.11)
	equal(t, "saves", s.saves, 0)
}

func TestShortPausesDoNotCollapseTheLimit(t *testing.T) {
	t.Parallel()
	now := func(time.Time, *rand.Rand) response { return response{latency: 100 * ms, used: 1} }
	rarely := func(at time.Time, dice *rand.Rand) response {
		if dice.Float64() < 0.02 {
			return response{header: headerOf("Retry-After-Ms", 30), latency: 20 * ms}
		}
		return now(at, dice)
	}
	s := &quotaSim{customers: []*customer{{provider: rarely}}, from: 5 * sec, to: 20 * sec}
	s.run().want(t, 0.03, 0.7, 64/0.11)

	// With nothing but the pauses to go by, it still finds the rate of a bucket.
	s = &quotaSim{customers: []*customer{{provider: tokenBucket(60000, 20000, prompt(1500), silent)}}, from: 8 * sec, to: 40 * sec}
	s.run().want(t, 0.15, 0.85, 20000)
}
