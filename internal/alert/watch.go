package alert

import (
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/alertstate"
	"github.com/weirqueue/weir/internal/document"
	"github.com/weirqueue/weir/internal/mask"
	"github.com/weirqueue/weir/internal/pace"
)

const (
	pollEvery = 2 * time.Second
	timeout   = 30 * time.Second // of a poll, or of a try to send
	// A process that stops waits for its alerts this long, and through this many tries of each.
	stopTimeout = 10 * time.Second
	triesAtStop = 3
)

// A Rule says which alerts to send, and where.
type Rule struct {
	Name  string
	ID    string            // the same in every process that has this rule
	On    []alertstate.Kind // none for all
	Every time.Duration     // the least time between alerts of dead letters; zero means defaultEvery
	Send  Sender
}

func (r *Rule) wants(kind alertstate.Kind) bool { return len(r.On) == 0 || slices.Contains(r.On, kind) }

// A Watcher is one process's part in sending alerts.
type Watcher struct {
	queue *weir.Queue
	store weir.Store
	log   *slog.Logger
	self  string
	rules []watchedRule
	seen  firstSeen
}

type watchedRule struct {
	Rule
	shared, local *outbox
	// standby means that another process reports an outage of the store, as it
	// was the oldest watcher when the store last answered.
	standby bool
}

// An outbox is a state whose alerts this process helps to send.
type outbox struct {
	stateStore
	rule *Rule
	wake chan struct{}
}

// NewWatcher returns a watcher of q, whose store is store.
func NewWatcher(q *weir.Queue, store weir.Store, rules []Rule, log *slog.Logger) *Watcher {
	host, _ := os.Hostname() // a worker's report does the same
	w := &Watcher{queue: q, store: store, log: log, self: processName(host, os.Getpid())}
	for _, rule := range rules {
		w.rules = append(w.rules, watchedRule{
			Rule:   rule,
			shared: &outbox{inStore{store, document.AlertPrefix + rule.ID}, &rule, make(chan struct{}, 1)},
			local:  &outbox{&inMemory{}, &rule, make(chan struct{}, 1)},
		})
	}
	return w
}

// Start polls once before it returns, so that no later event is missed, and then
// polls in the background. Stop polls once more and sends the waiting alerts,
// unless hurry is closed. Alerts that are not sent stay for the next process.
func (w *Watcher) Start(ctx context.Context, hurry <-chan struct{}) (stop func()) {
	if len(w.rules) == 0 {
		return func() {}
	}
	w.check(ctx, false)
	alive, abandon := context.WithCancel(context.WithoutCancel(ctx))
	watching, stopWatching := context.WithCancel(alive)
	polled := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		defer close(polled)
		for pace.Sleep(watching, pollEvery) == nil {
			w.check(watching, false)
		}
		w.check(alive, true)
	})
	for _, r := range w.rules {
		running.Go(func() { w.keepSending(alive, r.shared, polled) })
		running.Go(func() { w.keepSending(alive, r.local, polled) })
	}
	return func() {
		defer abandon()
		stopWatching()
		go func() {
			select {
			case <-hurry:
			case <-time.After(stopTimeout):
			case <-alive.Done():
			}
			abandon()
		}()
		running.Wait()
	}
}

// check polls the store, and brings each rule's state up to date.
func (w *Watcher) check(ctx context.Context, leaving bool) {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := w.checkStore(limited, leaving)
	if ctx.Err() != nil {
		return
	}
	for i := range w.rules {
		r, s := &w.rules[i], snapshot{at: w.store.Now().UTC()}
		if err != nil && !r.standby {
			s.troubles = []alertstate.Trouble{{Kind: alertstate.Outage, Subject: "the store", Reason: mask.Text(err.Error())}}
		}
		_ = r.local.edit(ctx, func(st *state) { st.update(&r.Rule, &s) }) // memory does not fail
		pace.Signal(r.local.wake)
	}
}

func (w *Watcher) checkStore(ctx context.Context, leaving bool) (err error) {
	var span time.Duration
	states := make([]state, len(w.rules))
	for i, r := range w.rules {
		if states[i], err = r.shared.read(ctx); err != nil {
			return err
		}
		span = max(span, states[i].span(w.store.Now()))
	}
	s, err := readSnapshot(ctx, w.queue, span)
	if err != nil {
		return err
	}
	s.at, s.self, s.leaving = w.store.Now().UTC(), w.self, leaving
	s.unconfirmed = w.seen.unconfirmed(s.troubles, s.at)
	for i := range w.rules {
		r, st := &w.rules[i], &states[i]
		var dropped int
		if err := editIfChanged(ctx, r.shared, st, func(st *state) { dropped = st.update(&r.Rule, &s) }); err != nil {
			return err
		}
		if dropped > 0 {
			w.log.WarnContext(ctx, "dropped the oldest alert, as too many are waiting", "alert", r.Name)
		}
		r.standby = len(st.Watchers) > 0 && st.Watchers[0] != w.self
		if len(st.Outbox) > 0 {
			pace.Signal(r.shared.wake)
		}
	}
	return nil
}

func (w *Watcher) keepSending(ctx context.Context, c *outbox, polled <-chan struct{}) {
	for {
		select {
		case <-c.wake:
			w.sendAll(ctx, c, 0)
		case <-polled:
			w.sendAll(ctx, c, triesAtStop)
			return
		}
	}
}

// sendAll sends the alerts that are due. It waits for the next try of an alert that has had fewer than minTries.
func (w *Watcher) sendAll(ctx context.Context, c *outbox, minTries int) {
	for ctx.Err() == nil {
		st, err := c.read(ctx)
		wait, waiting := st.wait(w.store.Now())
		if err != nil || !waiting || wait > 0 && (st.Outbox[0].TryID != "" || st.Outbox[0].Tries >= minTries) {
			return
		}
		if pace.Sleep(ctx, wait) != nil || w.sendOldest(ctx, c) != nil {
			return // the next poll reports a store that fails
		}
	}
}

// sendOldest makes one try, unless another process is making one. It returns only errors of the state's store.
func (w *Watcher) sendOldest(ctx context.Context, c *outbox) error {
	var d alertstate.Delivery
	var begun bool
	id := rand.Text()
	if err := c.edit(ctx, func(st *state) { d, begun = st.beginTry(id, w.store.Now()) }); err != nil || !begun {
		return err
	}
	sending, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	a := Alert{News: d.News}
	if a.DeadLetters > 0 {
		if err := addDetails(sending, w.queue, &a, d.Since); err != nil {
			w.log.WarnContext(ctx, "sending an alert without its details", "alert", c.rule.Name, "error", err)
		}
	}
	a.Text = a.describe()
	err := c.rule.Send(sending, a)
	if err != nil {
		w.log.WarnContext(ctx, "could not send an alert", "alert", c.rule.Name, "try", d.Tries, "error", mask.Text(err.Error()), "text", a.Text)
	}
	if ctx.Err() != nil { // even a process in a hurry records the try, or a sent alert would be sent again
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
	}
	return c.edit(ctx, func(st *state) { st.endTry(id, err == nil, w.store.Now()) })
}
