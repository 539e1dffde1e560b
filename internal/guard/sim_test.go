package guard

import (
	"cmp"
	"container/heap"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

const (
	dep = "api"
	ms  = time.Millisecond
	sec = time.Second
)

// whole is the scope of a call that has no tenant and no type.
var whole = Scope{Dependency: dep}

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// A reply is a simulated service's answer to one call.
type reply struct {
	latency time.Duration
	Result
}

var (
	ok          = Result{Signal: Succeeded}
	http500     = Result{Signal: Failed, Error: "HTTP 500"}
	http503     = Result{Signal: Unavailable, Error: "HTTP 503"}
	http429     = Result{Signal: Overloaded, Error: "HTTP 429"}
	timedOut    = Result{Signal: Unavailable, Class: weirtype.AnswerTimeout, Error: "timed out"}
	neverAnswer = reply{latency: time.Hour, Result: ok}
)

func retryAfter(d time.Duration) Result {
	return Result{Signal: Overloaded, RetryAfter: d, Error: "HTTP 429"}
}

// A sim is a discrete-event model of workers, their store and one service. The
// service goes on working at a call that has timed out.
type sim struct {
	serve   func(id int, now time.Duration, inFlight int) reply
	policy  Policy
	tasks   int
	rate    int // tasks a second; zero if all are there at the start
	retries int
	timeout time.Duration
	backoff task.Backoff
	slots   int // in all
	procs   int
	restart time.Duration        // if set, when the first process is replaced
	lag     func() time.Duration // if set, how much longer a commit takes
	seed    uint64

	dice       *rand.Rand
	now        time.Duration
	events     events
	disk       disk
	workers    []*simWorker
	queued     [2][]*simTask // first attempts and retries, each oldest first
	inFlight   int
	calls      []simCall
	done, dead int
}

type simTask struct{ id, attempts, excused, deferrals int }

func (t *simTask) tier() int { return t.attempts + t.excused }

type simCall struct {
	id      int
	at, end time.Duration
	signal  Signal
}

type simWorker struct {
	set        *Set
	busy       int
	soon, gone bool
	alarm      time.Time
}

func (s *sim) run(limit time.Duration) *sim {
	s.dice = rand.New(rand.NewPCG(s.seed, 7))
	s.retries, s.timeout, s.slots, s.procs = cmp.Or(s.retries, 3), cmp.Or(s.timeout, sec), cmp.Or(s.slots, 64), cmp.Or(s.procs, 1)
	s.backoff = task.BackoffOr(s.backoff, task.Backoff{Base: 500 * ms, Cap: 30 * sec})
	for range s.procs {
		s.workers = append(s.workers, &simWorker{set: setOf(s.policy)})
	}
	for id := range s.tasks {
		if s.rate == 0 {
			s.queue(&simTask{id: id})
		} else {
			s.after(time.Duration(id)*sec/time.Duration(s.rate), func() { s.queue(&simTask{id: id}) })
		}
	}
	s.after(500*ms, s.beat)
	if s.restart > 0 {
		s.after(s.restart, func() {
			s.workers[0].gone = true
			s.workers[0] = &simWorker{set: setOf(s.policy)}
			s.wakeAll()
		})
	}
	s.play(limit)
	return s
}

func (s *sim) play(limit time.Duration) {
	for len(s.events) > 0 && s.events[0].at <= limit {
		e := heap.Pop(&s.events).(event)
		s.now = e.at
		e.do()
	}
}

// beat does what the workers' heartbeats do, for as long as anything else is to happen.
func (s *sim) beat() {
	if len(s.events) > 0 {
		s.after(500*ms, s.beat)
	}
	for _, w := range s.workers {
		if w.set.CheckIn(epoch.Add(s.now)); w.set.Dirty() {
			s.wake(w)
		}
	}
}

func (s *sim) after(d time.Duration, do func()) { heap.Push(&s.events, event{s.now + d, do}) }

func (s *sim) queue(t *simTask) {
	q := &s.queued[min(t.tier(), 1)]
	i, _ := slices.BinarySearchFunc(*q, t.id, func(t *simTask, id int) int { return t.id - id })
	*q = slices.Insert(*q, i, t)
	s.wakeAll()
}

func (s *sim) wakeAll() {
	for _, w := range s.workers {
		s.wake(w)
	}
}

func (s *sim) wake(w *simWorker) {
	if !w.soon {
		w.soon = true
		wait := 200*time.Microsecond + time.Duration(s.dice.Int64N(int64(2*ms)))
		if s.lag != nil {
			wait += s.lag()
		}
		s.after(wait, func() { s.cycle(w) })
	}
}

func (s *sim) cycle(w *simWorker) {
	w.soon = false
	now := epoch.Add(s.now)
	s.disk.load(w.set)
	for !w.gone && w.busy < s.slots/s.procs && len(s.queued[0])+len(s.queued[1]) > 0 {
		a := w.set.Allow(dep, now)
		t := s.claim(a)
		if t == nil {
			w.set.Withheld(dep, a, now)
			if !a.Until.IsZero() && !a.Until.Equal(w.alarm) {
				w.alarm = a.Until
				s.after(a.Until.Sub(now), func() { s.wake(w) })
			}
			break
		}
		s.start(w, t)
	}
	if wakes := s.disk.wakes; s.disk.save(w.set, now) && s.disk.wakes > wakes {
		s.wakeAll()
	}
}

func (s *sim) claim(a Allowance) *simTask {
	q, retries, i := &s.queued[0], &s.queued[1], 0
	if a.Retries > 0 && len(*retries) > 0 && (len(*q) == 0 || !a.Probe && (*retries)[0].id < (*q)[0].id) {
		q = retries
	}
	if a.Slots == 0 || len(*q) == 0 {
		return nil
	}
	if a.Probe {
		i = s.dice.IntN(len(*q))
		for j, t := range *q {
			if t.tier() < (*q)[i].tier() {
				i = j
			}
		}
	}
	t := (*q)[i]
	copy((*q)[1:], (*q)[:i])
	*q = (*q)[1:]
	return t
}

func (s *sim) start(w *simWorker, t *simTask) {
	ticket := w.set.Begin(whole, t.tier() > 0, epoch.Add(s.now))
	w.busy++
	s.inFlight++
	r := s.serve(t.id, s.now, s.inFlight)
	s.after(min(r.latency, 5*s.timeout), func() { s.inFlight-- })
	if r.latency >= s.timeout {
		r = reply{s.timeout, timedOut}
	}
	s.calls = append(s.calls, simCall{t.id, s.now, s.now + r.latency, r.Signal})
	s.after(r.latency, func() {
		w.busy--
		s.settle(t, r.Result, w.set.End(ticket, r.Result, epoch.Add(s.now)))
		s.wake(w)
	})
}

func (s *sim) settle(t *simTask, r Result, excused bool) {
	switch {
	case r.Signal == Succeeded:
		s.done++
	case r.Signal == Overloaded:
		t.deferrals++
		s.after(cmp.Or(r.RetryAfter, task.BackoffDelay(s.backoff, t.deferrals, int64(t.id))), func() { s.queue(t) })
	case excused:
		t.excused++
		s.queue(t)
	case t.attempts == s.retries:
		s.dead++
	default:
		t.attempts++
		s.after(task.BackoffDelay(s.backoff, t.attempts, int64(t.id)), func() { s.queue(t) })
	}
}

// between returns the calls that began in a span and, if any are given, ended with one of signals.
func (s *sim) between(from, to time.Duration, signals ...Signal) []simCall {
	return slices.DeleteFunc(slices.Clone(s.calls), func(c simCall) bool {
		return c.at < from || c.at >= to || len(signals) > 0 && !slices.Contains(signals, c.signal)
	})
}

// perSecond is the rate of the calls that between selects.
func (s *sim) perSecond(from, to time.Duration, signals ...Signal) float64 {
	return float64(len(s.between(from, to, signals...))) / (to - from).Seconds()
}

type event struct {
	at time.Duration
	do func()
}

type events []event

func (e events) Len() int           { return len(e) }
func (e events) Less(i, j int) bool { return e[i].at < e[j].at }
func (e events) Swap(i, j int)      { e[i], e[j] = e[j], e[i] }
func (e *events) Push(x any)        { *e = append(*e, x.(event)) }

func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

func setOf(p Policy) *Set { return NewSet(func(string) Policy { return p }, func(Change) {}) }

// A disk is the store's copy of one dependency's document.
type disk struct {
	doc     []byte
	version int64
	wakes   int // the writes that were not quiet
	seen    map[*Set]int64
}

func (d *disk) load(s *Set) {
	if d.seen[s] == d.version {
		return
	}
	d.seen[s] = d.version
	if err := s.Load(dep, d.doc, d.version); err != nil {
		panic(err)
	}
}

func (d *disk) write(save Save) {
	if d.seen == nil {
		d.seen = map[*Set]int64{}
	}
	d.doc = save.Docs[dep]
	d.version++
	if !save.Quiet {
		d.wakes++
	}
}

// save does what a worker does under the store's lock, and reports whether it wrote.
func (d *disk) save(s *Set, now time.Time) bool {
	d.load(s)
	if !s.Dirty() {
		return false
	}
	save := s.Unsaved(now)
	d.write(save)
	s.Saved(save, d.version)
	return true
}
