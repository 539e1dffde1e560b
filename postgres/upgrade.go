package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/weirtype"
)

// upgrade brings the store to the latest format in one transaction, unless another process gets there first.
func (s *Store) upgrade(ctx context.Context, from int64) error {
	progress := store.StartUpgrade(ctx, weirtype.Upgrade{Store: s.location, From: int(from), To: int(format)}, s.onUpgrade)
	defer progress.Close()
	err := s.migrate(ctx, progress.Step)
	if err == nil {
		progress.Committed()
		return nil
	}
	what := fmt.Sprintf("upgrading the schema %s to format %d", s.quoted, format)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch refusal.Code {
		case codeOldWorkers:
			return store.OldWorkersError(refusal.Detail)
		case codeNoPrivilege:
			what += ", which the owner of its tables can do with weir migrate"
		case codeHasDependents:
			return fmt.Errorf("%s: %s; drop that, and try again", what, refusal.Detail)
		}
	}
	return fmt.Errorf("%s: %w", what, err)
}

// upgradeSettings undo those of [configure], which suit statements that touch few rows.
const upgradeSettings = "set local client_min_messages = notice; set local plan_cache_mode = auto; " +
	"set local enable_seqscan = on; set local enable_hashjoin = on; set local enable_mergejoin = on;\n"

const stepKey = "weir.step"

// runUpgrade runs a migration with no time limit, and calls step with each line of progress.
func runUpgrade(ctx context.Context, conn *pgconn.PgConn, sql string, step func(string)) error {
	conn.CustomData()[stepKey] = step
	defer delete(conn.CustomData(), stepKey)
	return conn.Exec(ctx, upgradeSettings+sql).Close()
}

// passOnSteps gives the notices of a migration to [runUpgrade], and all others to then, which may be nil.
func passOnSteps(then pgconn.NoticeHandler) pgconn.NoticeHandler {
	return func(conn *pgconn.PgConn, notice *pgconn.Notice) {
		if step, ok := conn.CustomData()[stepKey].(func(string)); ok && notice.Code == codeUpgradeStep {
			step(notice.Message)
		} else if then != nil {
			then(conn, notice)
		}
	}
}
