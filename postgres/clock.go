package postgres

import (
	"context"
	"sync/atomic"
	"time"
)

// A clock follows the database's by the local monotonic one, which does not jump.
type clock struct{ last atomic.Pointer[reading] }

// A reading is the database's time at a local instant.
type reading struct{ database, local time.Time }

func (r *reading) at(local time.Time) time.Time { return r.database.Add(local.Sub(r.local)) }

// observe notes a time that the database read between sent and received. It moves
// the clock only as far as it must to agree, so a slow reply does no harm.
func (c *clock) observe(sent, database, received time.Time) {
	estimate := database
	if last := c.last.Load(); last != nil {
		estimate = last.at(received)
	}
	if latest := database.Add(received.Sub(sent)); estimate.After(latest) {
		estimate = latest
	} else if estimate.Before(database) {
		estimate = database
	}
	c.last.Store(&reading{database: estimate, local: received})
}

// Now is the database's clock. It does no I/O.
func (s *Store) Now() time.Time {
	last, now := s.clock.last.Load(), time.Now()
	// Writes and heartbeats keep the reading fresh. Only the wall clock shows that the machine has slept.
	if now.Round(0).Sub(last.local).Abs() > time.Minute {
		s.notifier.request()
	}
	return last.at(now).Truncate(time.Microsecond)
}

// synchronize runs statements, and on the way reads the database's clock, latest seq and identity.
func (s *Store) synchronize(ctx context.Context, why purpose, statements ...*statement) error {
	var now, seq int64
	var id identity
	sent := time.Now()
	err := s.readOn(ctx, why, append(statements, query(`
		select `+microsOf("clock_timestamp()")+`, coalesce((select seq from weir.body order by seq desc limit 1), 0),
			`+primarySQL+`, current_database()::text`).
		into(&now, &seq, &id.server, &id.database))...)
	if err == nil {
		s.clock.observe(sent, fromMicros(now), time.Now())
		s.lastSeq.Store(seq)
		s.identity.Store(&id)
	}
	return err
}
