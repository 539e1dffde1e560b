package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Each commit of a worker reads the first recheck. To find it, PostgreSQL walks the index past every recheck that
// was dropped since the last vacuum. Autovacuum comes once a minute, which is too late after a bulk of blocked tasks.

// vacuumAfter is how many rechecks a process drops before it vacuums their table.
const vacuumAfter = 5000

func (s *Store) noteDroppedRechecks(n int) {
	if n > 0 && s.droppedRechecks.Add(int64(n)) >= vacuumAfter {
		s.vacuumer.request()
	}
}

// vacuumRechecks leaves the table to autovacuum if it fails, or if another role owns the table.
func (s *Store) vacuumRechecks(ctx context.Context) time.Duration {
	start := time.Now()
	s.droppedRechecks.Store(0)
	_ = s.borrow(ctx, forUpkeep, func(conn *pgx.Conn) (bool, error) {
		var owns bool // or the server would log a warning each time
		err := s.commit(ctx, conn, query(`select pg_has_role(relowner, 'usage') from pg_class where oid = $1::regclass`, s.quoted+".alarm").into(&owns))
		if err != nil || !owns {
			return false, err
		}
		return false, s.roundTrip(ctx, conn, query(`vacuum (skip_locked, index_cleanup on) weir.alarm`))
	})
	return 20 * time.Since(start) // an old snapshot makes it slow, and of no use
}
