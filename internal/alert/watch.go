package alert

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/mask"
	"github.com/weirqueue/weir/internal/pace"
	"github.com/weirqueue/weir/internal/task"
)

const (
	lookEvery = 2 * time.Second
	patience  = 30 * time.Second // with a look, or with a delivery
	backlog   = 100              // alerts that wait for a rule's receiver
	tries     = 10
)

// A Rule says what to tell whom.
type Rule struct {
	Name  string
	On    []Kind        // none for all
	Every time.Duration // the least time between alerts of dead letters; zero means defaultEvery
	Send  Sender
}

// Watch applies the rules to q until ctx ends.
func Watch(ctx context.Context, q *weir.Queue, rules []Rule, log *slog.Logger) {
	var couriers sync.WaitGroup
	defer couriers.Wait()
	trackers, outboxes := make([]tracker, len(rules)), make([]chan Alert, len(rules))
	for i, rule := range rules {
		trackers[i] = tracker{on: rule.On, every: cmp.Or(rule.Every, defaultEvery), open: map[string]*openTrouble{}}
		if len(rule.On) == 0 {
			trackers[i].on = Kinds()
		}
		outboxes[i] = make(chan Alert, backlog)
		couriers.Go(func() { deliver(ctx, rule, outboxes[i], log) })
	}
	for l := (looker{queue: q}); len(rules) > 0; {
		s := l.look(ctx)
		for i := 0; i < len(rules) && ctx.Err() == nil; i++ {
			if a, ok := trackers[i].see(&s); ok {
				select {
				case outboxes[i] <- a:
				default:
					log.WarnContext(ctx, "dropped an alert, as too many are waiting", "alert", rules[i].Name, "text", a.Text)
				}
			}
		}
		if pace.Sleep(ctx, lookEvery) != nil {
			return
		}
	}
}

func deliver(ctx context.Context, rule Rule, outbox <-chan Alert, log *slog.Logger) {
	pause := task.Backoff{Base: time.Second, Cap: time.Minute}
	for {
		var a Alert
		select {
		case a = <-outbox:
		case <-ctx.Done():
			return
		}
		for try := 1; ; try++ {
			sending, cancel := context.WithTimeout(ctx, patience)
			err := rule.Send(sending, a)
			if cancel(); err == nil {
				break
			}
			log.WarnContext(ctx, "could not send an alert", "alert", rule.Name, "try", try, "error", mask.Text(err.Error()), "text", a.Text)
			if try == tries || pace.Sleep(ctx, pause.Delay(try, a.At.UnixNano())) != nil {
				break
			}
		}
	}
}

// A looker reads the store.
type looker struct {
	queue   *weir.Queue
	counted []weir.Period // at the last look
	sawAt   time.Time
	causes  []weir.DeadLetters
}

func (l *looker) look(ctx context.Context) sight {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	s := sight{at: time.Now().UTC()}
	err := l.findTroubles(ctx, &s)
	if err == nil {
		err = l.countDeadLetters(ctx, &s)
	}
	if s.causes, s.blind = l.causes, err != nil; s.blind {
		s.troubles = append(s.troubles, Trouble{Kind: Outage, Subject: "the store", Reason: mask.Text(err.Error())})
	}
	return s
}

func (l *looker) findTroubles(ctx context.Context, s *sight) error {
	dependencies, err := l.queue.Dependencies(ctx)
	for _, d := range dependencies {
		if d.State == weir.DependencyDown || d.State == weir.DependencyOpen || d.State == weir.DependencyHalfOpen {
			s.troubles = append(s.troubles, Trouble{Kind: Outage, Subject: d.Dependency, Reason: d.Reason})
		}
	}
	if err != nil {
		return err
	}
	status, err := l.queue.Status(ctx)
	for _, q := range status.Queues {
		// A queue at the critical level is under pressure too, so easing off is not a new alert.
		for level := weir.LevelPressure; level <= q.Pressure.Level; level++ {
			s.troubles = append(s.troubles, Trouble{Kind: Pressure, Subject: q.Name, Critical: level == weir.LevelCritical, Reason: q.Pressure.Reason})
		}
	}
	return err
}

// countDeadLetters reads the timeline, since the number in the store also falls, with replays.
func (l *looker) countDeadLetters(ctx context.Context, s *sight) error {
	const lateness, mostCauses = time.Minute, 5 // a commit may land this long after its period
	span := lateness
	if l.counted != nil {
		span += time.Since(l.sawAt)
	}
	periods, err := l.queue.Timeline(ctx, span)
	if err != nil {
		return err
	}
	var fresh int64
	if l.counted != nil {
		from := slices.MaxFunc([]time.Time{periods[0].At, l.counted[0].At}, time.Time.Compare)
		fresh = max(deadLettersFrom(from, periods)-deadLettersFrom(from, l.counted), 0)
	}
	if fresh > 0 {
		if l.causes, err = l.queue.DeadLetters(ctx, mostCauses); err != nil {
			return err
		}
	}
	l.counted, l.sawAt, s.deadLetters = periods, time.Now(), fresh
	return nil
}

func deadLettersFrom(from time.Time, periods []weir.Period) (n int64) {
	for _, p := range periods {
		if !p.At.Before(from) {
			n += p.DeadLettered
		}
	}
	return n
}
