package postgres

import (
	"testing"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/testing/pgtest"
	"github.com/weirqueue/weir/internal/testing/testenv"
)

func TestDroppingManyRechecksVacuumsTheirTable(t *testing.T) {
	t.Parallel()
	s := connect(t, pgtest.URL(t))
	w := store.Write{Insert: newTasks(vacuumAfter)}
	for _, added := range w.Insert {
		w.Rechecks = append(w.Rechecks, store.RecheckPut{At: store.AtOnce, Task: added})
	}
	must(s.Write(t.Context(), &w))(t)
	check(t, s.Atomically(t.Context(), store.LockTasks, func(tx store.Tx) error {
		due := must(tx.Rechecks(t.Context(), store.AtOnce, vacuumAfter))(t)
		return second(tx.Write(t.Context(), &store.Write{DropRechecks: due}))
	}))
	testenv.Eventually(t, "a vacuum that is not autovacuum's", func() bool {
		var vacuums int64
		check(t, s.read(t.Context(), query(`select pg_stat_get_vacuum_count($1::regclass)`, s.quoted+".alarm").into(&vacuums)))
		return vacuums > 0
	})
}
