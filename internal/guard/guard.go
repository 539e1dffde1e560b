package guard

import "time"

const (
	// shortestShared is the shortest run of failures that other processes are told of.
	shortestShared = 3
	// A hold shorter than briefHold was most likely a run of bad luck, and needs no slow start.
	briefHold = time.Second
	// A pause shorter than shortPause says little about a quota. To the limiter it is a refusal like any other.
	shortPause = time.Second
)

// policies are never changed, so the many dependencies that have the same ones share them.
type policies struct {
	given  *Policy // as the user set it
	policy *Policy // resolved
}

// A guard is every control for one dependency.
type guard struct {
	set    *Set
	name   string
	tenant string // is set if it keeps only a tenant's rate and quotas
	policies
	journal
	urgent int64 // the last update that others must hear of at once

	limiter     limiter // its own, which also counts its calls in flight
	membership  membership
	down        bool // a hold was on when the limiter last looked
	downSince   time.Time
	pausedUntil time.Time // the end of the last pause that the limiter answered
	throttledAt time.Time
	probes      int // in flight from this process
	holdProbes  int // the same, for the holds on tenants and types
	lastFailed  bool
	successes   successes
	streaks     map[Scope]streak // of tenants and types
	silence     silence

	meanCost    float64 // of recent calls, under a rate
	meter       meter   // the process's own
	meterShared bool    // its calls are counted in the document's meter too
	ownership   ownership

	used                time.Time
	latency             time.Duration
	answers             answers
	calls, failures     int64
	rejected, wouldHold controlCounts
}

type controlCounts map[Control]int64

func (t *controlCounts) add(c Control) {
	if *t == nil {
		*t = controlCounts{}
	}
	(*t)[c]++
}

// A Ticket stands for one call, from its Begin to its End.
type Ticket struct {
	guard                 *guard
	scope                 Scope
	began                 time.Time
	permit                permit
	retry                 bool
	probe, trial          bool // of the outage hold, and of the classic breaker
	holdProbe, pauseProbe bool // of a hold on its tenant or type, and of a widened pause
	paid                  bool // it took a token from the budget
	paced, tenantPaced    bool // it counts against the rate of its dependency, and of its tenant
	cost                  float64
	answersBefore         int // see [ownership]
}

// syncLimiter tells the limiter of holds and pauses, whichever process caused them.
func (g *guard) syncLimiter(now time.Time) {
	p, d := g.policy, g.live
	down := d.Mark.holds(now) || p.Outage.Mode == Enforce && d.Outage.Open || p.Breaker.Mode == Enforce && d.Breaker.Open
	wasDown := g.down
	g.down = down
	switch {
	case down && !wasDown:
		g.downSince = now
	case wasDown && !down && now.Sub(g.downSince) >= briefHold:
		g.slowStart(now)
	}
	g.followFleet(now)
	if p.RetryAfter.Mode == Enforce && d.Pause.holds(now) {
		if !now.Before(g.pausedUntil) && d.Pause.Until.Sub(d.Pause.Since) >= shortPause && !g.sharesQuotas(now) {
			until := d.Pause.Until
			g.changeLimiter(now, func(l *limiter) { l.pace(until, now) })
		}
		g.pausedUntil = d.Pause.Until
	}
}

func (g *guard) begin(scope Scope, cost float64, retry bool, now time.Time) Ticket {
	t := Ticket{guard: g, scope: scope, began: now, cost: cost, retry: retry}
	for _, gate := range g.gatesFor(make([]gate, 0, mostGates), scope, now) {
		switch {
		case gate.admits(retry):
			g.pass(&t, &gate, now)
		case gate.mode == Observe:
			g.wouldHold.add(gate.control)
		case !gate.held: // it was allowed a moment ago, so it overdraws the limit
			g.pass(&t, &gate, now)
		}
	}
	g.charge(&t, now)
	g.silence.begin(g.limiter.inFlight == 0, now)
	t.permit, g.used = g.beginUnderLimit(now), now
	g.checkJournal(now)
	return t
}

// pass spends what it costs to go through a gate.
func (g *guard) pass(t *Ticket, gate *gate, now time.Time) {
	p, control := g.policy, gate.control
	switch {
	case control == ControlOutage && gate.scope != Scope{}:
		g.probeHold(t, gate.scope, now)
	case control == ControlRetryAfter:
		g.probePause(t, now)
	case control == ControlOutage:
		awaited := g.probes
		g.probes++
		t.probe = true
		g.change(true, now, func(d *document) ChangeKind { return d.Outage.admit(outageRules(p.Outage), awaited, now) })
	case control == ControlBreaker:
		t.trial = true
		g.change(true, now, func(d *document) ChangeKind { return d.Breaker.admit(breakerRules(p.Breaker), 0, now) })
	case control == ControlBudget && t.retry:
		t.paid = true
		g.spendBudget(1, now)
	}
}

func (g *guard) spendBudget(n float64, now time.Time) {
	g.change(false, now, func(d *document) ChangeKind {
		d.Budget = budgetBucket(g.policy.Budget, d.Budget).spend(n, now)
		return ""
	})
	if n > 0 && g.live.Budget.tokens(now) == 0 {
		g.throttle(now)
	}
}

func (g *guard) end(t Ticket, r Result, now time.Time) (excused bool) {
	p := g.policy
	if t.probe {
		g.probes--
	}
	if r.RetryAfter > 0 && p.RetryAfter.Mode != Off {
		g.pause(t, r, now)
	}
	if p.RetryAfter.Mode != Enforce {
		r.RetryAfter = 0 // with no pause, it is a refusal like any other
	}
	g.feed(outageOf, outageRules(p.Outage), call{t.began, t.retry, t.probe}, r, now)
	g.feed(breakerOf, breakerRules(p.Breaker), call{t.began, t.retry, t.trial}, r, now)
	g.feedHolds(t, r, now)
	g.silence.end(r, now)
	g.count(t, r, now)
	if r.Heard != g.name {
		g.weigh(t, r, now)
	}
	g.adapt(t, r, now)
	g.used = now
	g.checkJournal(now)
	return g.excuses(t.scope, r, now)
}

// weigh takes a result as evidence for or against an outage.
func (g *guard) weigh(t Ticket, r Result, now time.Time) {
	if r.Signal == Succeeded {
		g.endStreaks(t, now)
	} else if r.isFailure() || r.RetryAfter > 0 {
		g.blame(t, r, now)
	}
}

func (g *guard) excuses(scope Scope, r Result, now time.Time) bool {
	return r.showsDown() && g.policy.Outage.Mode == Enforce && g.inOutage(scope, now)
}

func outageOf(d *document) *breaker  { return &d.Outage }
func breakerOf(d *document) *breaker { return &d.Breaker }

// feed gives a result to one of the two breakers, if it could matter.
func (g *guard) feed(of func(*document) *breaker, rules rules, c call, r Result, now time.Time) {
	if step := of(g.live).step(rules, c, r, now); step != nil {
		g.change(true, now, func(d *document) ChangeKind { return step(of(d)) })
	}
}

// count adds a call to the totals, and gives back the tokens that it earned or did not use.
func (g *guard) count(t Ticket, r Result, now time.Time) {
	switch r.Signal {
	case unstarted:
		g.refund(&t, now)
		if t.paid {
			g.spendBudget(-1, now)
		}
		return
	case Succeeded:
		g.succeeded(t, now)
	case Failed, Overloaded, Unavailable:
		g.failures++
		g.lastFailed = true
	case NoEvidence:
	}
	g.calls++
	g.answers.add(r.Class, now.Sub(t.began))
}

func (g *guard) succeeded(t Ticket, now time.Time) {
	if p := g.policy.Budget; p.Mode != Off && g.live.Budget.spent(now) > 0 {
		g.spendBudget(-budgetEarned(p, t.paid, !g.lastFailed), now)
	}
	if g.live.Pause.refutedBy(t.began) {
		g.change(true, now, func(d *document) ChangeKind {
			d.Pause.Asked = time.Time{}
			return ""
		})
	}
	g.narrowPause(t.began, now)
	g.lastFailed = false
	g.latency += (max(0, now.Sub(t.began)) - g.latency) / time.Duration(min(g.calls-g.failures+1, 32))
}

// throttle announces throttling, unless it was already under way.
func (g *guard) throttle(now time.Time) {
	if now.Sub(g.throttledAt) >= throttledFor {
		g.announce(Throttled, Scope{}, now)
	}
	g.throttledAt = now
}

func (g *guard) change(urgent bool, now time.Time, apply func(*document) ChangeKind) {
	g.changeScope(Scope{}, urgent, now, apply)
}

// changeScope is change for an update that is about one tenant or type.
func (g *guard) changeScope(scope Scope, urgent bool, now time.Time, apply func(*document) ChangeKind) {
	g.set.updates++
	kind := g.add(update{seq: g.set.updates, at: now, scope: scope, apply: apply})
	if urgent || kind != "" {
		g.urgent = g.set.updates
	}
	if kind != "" {
		g.announce(kind, scope, now)
	}
}

func (g *guard) announce(kind ChangeKind, scope Scope, at time.Time) {
	if scope != (Scope{}) {
		g.set.changes = append(g.set.changes, g.holdChange(kind, scope, at))
		return
	}
	s := g.describe(at)
	if kind == Closed || s.Reason == "" {
		s.State, s.Reason = StateHealthy, g.name+" is back"
	}
	g.set.changes = append(g.set.changes, Change{Dependency: g.name, Kind: kind, State: s.State, Reason: s.Reason, At: at})
}

// checkJournal decides whether the journal must be saved, and empties one whose updates have cancelled out.
func (g *guard) checkJournal(now time.Time) {
	if len(g.updates) == 0 || g.set.dirty[g.name] != nil {
		return
	}
	live, stored := g.live.Streak.size(), g.stored.Streak.size()
	switch {
	case g.urgent >= g.updates[0].seq, len(g.updates) >= longestJournal/4,
		live != stored && (live >= shortestShared || stored > 0),
		budgetDrifted(g.policy.Budget, g.live.Budget, g.stored.Budget, now):
		g.set.dirty[g.name] = g
	case live == 0 && !g.sharing() && g.live.idle(now) && g.stored.idle(now):
		g.updates, g.live = nil, g.stored
	}
}
