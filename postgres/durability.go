package postgres

import (
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/store"
)

// PostgreSQL commits on the primary, and then waits for its synchronous standbys.
// If a cancel, a lost connection or a restart ends that wait, the transaction is
// visible although a failover would lose it. So a row that is seen proves nothing.

// barrierSQL makes its transaction's commit wait until all earlier commits are on
// disk, and on the synchronous standbys. PostgreSQL waits only in a transaction that
// has written, so this adds an arrival of no tasks, which is trimmed like any other.
const barrierSQL = `insert into weir.arrival_log (tier, rank, seq, tasks, lane_name) select 0, 0, 0, 0, ''`

// duplicates makes the commit wait until the keys' holders are durable.
func (wb *writeBuilder) duplicates() {
	keys := wb.w.Duplicates
	if len(keys) == 0 {
		return
	}
	if wb.alone {
		wb.add(query(`
			select weir.conflict() from unnest($1, $2) as u (name, nonce)
			where (select nonce from weir.key where name = u.name) is distinct from u.nonce`,
			lists.Map(keys, func(k store.Key) []byte { return []byte(k.Name) }), lists.Map(keys, func(k store.Key) int64 { return k.Nonce })))
	}
	if len(wb.w.Insert) == 0 {
		wb.add(query(barrierSQL))
	}
}

// barrierIfUnwritten is for a transaction that may have found its work already done, such as a second cancel.
func barrierIfUnwritten() *statement {
	return query(barrierSQL + ` where pg_current_xact_id_if_assigned() is null and current_setting('synchronous_standby_names') <> ''`)
}

var errUnconfirmed = errors.New("it is on the primary, but no synchronous standby has confirmed it")

const cancelledWaitKey = "weir.cancelledWait"

// noteCancelledWaits marks a connection whose wait for the standbys was cancelled, which
// the server reports as a success with a warning. Its text may be translated. then may be nil.
func noteCancelledWaits(then pgconn.NoticeHandler) pgconn.NoticeHandler {
	return func(conn *pgconn.PgConn, notice *pgconn.Notice) {
		if notice.Routine == "SyncRepWaitForLSN" {
			conn.CustomData()[cancelledWaitKey] = true
		}
		if then != nil {
			then(conn, notice)
		}
	}
}

func waitWasCancelled(conn *pgx.Conn) bool {
	_, cancelled := conn.PgConn().CustomData()[cancelledWaitKey]
	return cancelled
}
