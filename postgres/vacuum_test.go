package postgres

import (
	"testing"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/testing/pgtest"
	"github.com/weirqueue/weir/internal/testing/testenv"
)

func awaitVacuum(t *testing.T, s *Store, table string) {
	t.Helper()
	testenv.Eventually(t, "a vacuum that is not autovacuum's", func() bool {
		var vacuums int64
		check(t, s.read(t.Context(), query(`select pg_stat_get_vacuum_count($1::regclass)`, s.quoted+"."+table).into(&vacuums)))
		return vacuums > 0
	})
}

func TestDroppingManyRechecksVacuumsTheirTable(t *testing.T) {
	t.Parallel()
	s := connect(t, pgtest.URL(t))
	w := store.Write{Insert: newTasks(vacuumRechecksAfter)}
	for _, added := range w.Insert {
		w.Rechecks = append(w.Rechecks, store.RecheckPut{At: store.AtOnce, Task: added})
	}
	must(s.Write(t.Context(), &w))(t)
	check(t, s.Atomically(t.Context(), store.LockTasks, func(tx store.Tx) error {
		due := must(tx.Rechecks(t.Context(), store.AtOnce, vacuumRechecksAfter))(t)
		return second(tx.Write(t.Context(), &store.Write{DropRechecks: due}))
	}))
	awaitVacuum(t, s, "alarm")
}

func TestEndingManyAttemptsVacuumsTheRunningTasks(t *testing.T) {
	t.Parallel()
	s := connect(t, pgtest.URL(t))
	must(s.Join(t.Context(), "w", nil))(t)
	insert(t, s, newTasks(1))
	running := must(s.Write(t.Context(), claiming(1)))(t).Claimed[0][0]
	s.dead.running.Store(vacuumRunningAfter - 1)
	must(s.Write(t.Context(), &store.Write{Changes: []task.Change{{Task: running, To: task.Status{State: task.Queued}}}}))(t)
	awaitVacuum(t, s, "running")
}
