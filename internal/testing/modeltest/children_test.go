package modeltest

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/testing/testenv"
	"github.com/weirqueue/weir/weirtest"
)

func TestChildrenCommitWithTheUsersTransaction(t *testing.T) {
	for name, open := range map[string]func(*testing.T) *database{"sqlite": newSQLite, "postgres": newPostgres} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := open(t)
			q := weirtest.On(t, db.open())
			child := weir.Define[string]("child")
			parent := weir.DefineFunc[string, int]("parent")
			parent.Handle(q.Queue, func(ctx context.Context, _ string) (int, error) {
				add := func(rollBack bool, names ...string) error {
					return db.inTx(ctx, rollBack, func(tx *sql.Tx) (err error) {
						if weir.JobFrom(ctx).Attempt() == 2 {
							err = weir.CompleteWith(ctx, db.wrap(tx), 42)
						}
						_, addErr := child.EnqueueMany(ctx, q.Queue, names, weir.AsChild(), weir.InTx(db.wrap(tx)))
						return errors.Join(err, addErr)
					})
				}
				if weir.JobFrom(ctx).Attempt() == 1 {
					return 0, errors.Join(add(true, "kept", "rolled back"), add(false, "kept"), errPlanned)
				}
				return 0, errors.Join(add(false, "kept", "late"), errPlanned)
			})
			waiting := weirtest.Run(q, parent.Definition, "")
			testenv.Equal(t, "state", waiting.State, weir.Blocked)
			testenv.Equal(t, "children", waiting.ChildCounts, weir.Counts{weir.Queued: 2})

			child.Handle(q.Queue, func(context.Context, string) error { return nil })
			testenv.Equal(t, "successes", q.DrainAll().Worked.Succeeded, 3)
			testenv.Equal(t, "result", string(q.Task(waiting.ID).Result), "42")
		})
	}
}
