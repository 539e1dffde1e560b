package postgres

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
)

// PostgreSQL walks an index past every row that was deleted since the last vacuum. Autovacuum comes once a minute,
// which is too late for two small tables. Each commit of a worker reads the first recheck, and each count reads
// all the running tasks. So a process vacuums those tables itself, once it has deleted this many of their rows.
const (
	vacuumRechecksAfter = 5000
	vacuumRunningAfter  = 100_000
)

// deadRows counts what this process has deleted from those tables since it last vacuumed them.
type deadRows struct{ rechecks, running atomic.Int64 }

func (s *Store) noteDeadRows(e effects) {
	rechecks, running := s.dead.rechecks.Add(int64(e.droppedRechecks)), s.dead.running.Add(int64(e.leftRunning))
	if rechecks >= vacuumRechecksAfter || running >= vacuumRunningAfter {
		s.vacuumer.request()
	}
}

func (s *Store) vacuum(ctx context.Context) time.Duration {
	start := time.Now()
	if s.dead.rechecks.Load() >= vacuumRechecksAfter {
		s.dead.rechecks.Store(0)
		s.vacuumTable(ctx, "alarm")
	}
	if s.dead.running.Load() >= vacuumRunningAfter {
		s.dead.running.Store(0)
		s.vacuumTable(ctx, "running")
	}
	return 20 * time.Since(start) // an old snapshot makes it slow, and of no use
}

// vacuumTable leaves the table to autovacuum if it fails, or if another role owns the table.
func (s *Store) vacuumTable(ctx context.Context, table string) {
	_ = s.borrow(ctx, forUpkeep, func(conn *pgx.Conn) (bool, error) {
		var owns bool // or the server would log a warning each time
		err := s.commit(ctx, conn, query(`select pg_has_role(relowner, 'usage') from pg_class where oid = $1::regclass`, s.quoted+"."+table).into(&owns))
		if err != nil || !owns {
			return false, err
		}
		return false, s.roundTrip(ctx, conn, query(`vacuum (skip_locked, index_cleanup on) weir.`+table))
	})
}
