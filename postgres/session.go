package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/store"
)

// Join registers a worker under a name that no other has ever had.
func (s *Store) Join(ctx context.Context, name string, report []byte) (store.Session, error) {
	err := s.readOn(ctx, forUpkeep, query(`insert into weir.session (name, report) values ($1, $2) on conflict do nothing`, name, report))
	if err != nil {
		return nil, err
	}
	return &session{store: s, name: name}, nil
}

// Workers lists those that have joined and have neither left nor been evicted.
func (s *Store) Workers(ctx context.Context) ([]store.Worker, error) {
	st := query(`
		select name, report, not dead and seen between clock_timestamp() - $1::interval and clock_timestamp() + $1::interval
		from weir.session order by name`, milliseconds(s.deadAfter)+"ms")
	return selectAll(ctx, &s.reader, st, func(from row, w *store.Worker) error { return from.Scan(&w.Name, &w.Report, &w.Alive) })
}

// A session is a worker's heartbeat, and its check of the others'.
type session struct {
	store  *Store
	name   string
	others livenessTracker
}

// A heartbeat is how many times a worker has beaten.
type heartbeat struct {
	worker string
	beats  int64
}

func (s *session) Beat(ctx context.Context, report []byte) (dead []string, err error) {
	// A silent connection must be given up in time to renew the lease on another.
	limited, cancel := context.WithTimeout(ctx, s.store.deadAfter/4)
	defer cancel()
	var others []heartbeat
	statements := append(s.markOverdueDead(),
		new(statement).with("beat", `
			update weir.session set beats = beats + 1, seen = clock_timestamp(), report = coalesce($2, report)
			where name = $1 and not dead returning 1`, s.name, report).
			then(`select case when exists (select from beat) then true else weir.evicted() end`),
		query(`select name, beats, dead from weir.session where name <> $1 order by name`, s.name).
			each(func(from row) error {
				var p heartbeat
				var isDead bool
				err := from.Scan(&p.worker, &p.beats, &isDead)
				if isDead {
					dead = append(dead, p.worker)
				} else {
					others = append(others, p)
				}
				return err
			}))
	start := time.Now()
	if err := s.store.synchronize(limited, forUpkeep, statements...); err != nil {
		s.others = livenessTracker{}
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			s.store.pool.reset()
		}
		return nil, translate(err)
	}
	s.others.observe(others, start, time.Now(), s.store.deadAfter)
	return dead, nil
}

// markOverdueDead marks the overdue workers as dead unless they have beaten since.
// A marked worker's Beat fails, so none can renew a lease that is counted as over.
func (s *session) markOverdueDead() []*statement {
	overdue := s.others.overdue
	if len(overdue) == 0 {
		return nil
	}
	return []*statement{query(`
		update weir.session set dead = true where name = any (array(
			select name from weir.session where (name, beats) in (select unnest($1), unnest($2)) for update skip locked))`,
		lists.Map(overdue, func(p heartbeat) string { return p.worker }), lists.Map(overdue, func(p heartbeat) int64 { return p.beats }))}
}

// Lease leaves a worker time to stop its handlers before anyone takes over.
func (s *session) Lease() time.Duration { return s.store.deadAfter * 9 / 10 }

func (s *session) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), s.store.deadAfter/4)
	defer cancel()
	return s.markDead(ctx)
}

func (s *session) markDead(ctx context.Context) error {
	return s.store.readOn(ctx, forUpkeep, query(`update weir.session set dead = true where name = $1`, s.name))
}

// A livenessTracker times how long each worker's heartbeat has stood still, on the observer's monotonic clock.
type livenessTracker struct {
	last    time.Time
	since   map[heartbeat]time.Time
	overdue []heartbeat
}

// observe notes heartbeats that were read between start and end. After a gap it
// starts afresh: what kept this worker from the database may have kept the others.
func (l *livenessTracker) observe(heartbeats []heartbeat, start, end time.Time, deadAfter time.Duration) {
	if end.Sub(l.last) > max(deadAfter/3, 2*time.Second) {
		l.since = nil
	}
	since := make(map[heartbeat]time.Time, len(heartbeats))
	l.overdue = nil
	for _, p := range heartbeats {
		first, seen := l.since[p]
		if !seen {
			first = end
		}
		since[p] = first
		if start.Sub(first) >= deadAfter {
			l.overdue = append(l.overdue, p)
		}
	}
	l.last, l.since = end, since
}
