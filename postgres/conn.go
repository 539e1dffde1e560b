package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weirqueue/weir/internal/store"
)

// configure overrides what a role or database may have set, for the session or,
// if its %t is true, the transaction. Plans are made once, perhaps while the
// tables are empty, so the planner is left no choice that a large table would punish.
const configure = `
	select set_config(name, value, %t) from (values
		('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on')),
		('default_transaction_isolation', 'read committed'),
		('lock_timeout', '0'), ('idle_in_transaction_session_timeout', '0'),
		('plan_cache_mode', 'force_generic_plan'), ('jit', 'off'), ('max_parallel_workers_per_gather', '0'),
		('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'), ('enable_hashjoin', 'off'), ('enable_mergejoin', 'off')
	) as setting (name, value)`

// A backend is the server process behind a connection. With a pooler between
// them there is no such thing, and so nothing may outlast a transaction.
type backend struct{ pid, started int64 }

const backendKey = "weir.backend"

func backendOf(conn *pgx.Conn) (b backend, direct bool) {
	b, direct = conn.PgConn().CustomData()[backendKey].(backend)
	return b, direct
}

func (s *Store) newPool(ctx context.Context, from *pgxpool.Config) (*pgxpool.Pool, error) {
	config := from.Copy()
	config.MaxConns, config.MinConns, config.MinIdleConns = max(from.MaxConns, 10), 0, 0
	config.ConnConfig.OnNotification = nil
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = s.timeout / 4
	}
	config.PingTimeout = s.timeout / 10
	config.ShouldPing = func(_ context.Context, p pgxpool.ShouldPingParams) bool { return p.IdleDuration > time.Second }
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		ctx, cancel := context.WithTimeout(ctx, s.timeout/4)
		defer cancel()
		if from.AfterConnect != nil {
			if err := from.AfterConnect(ctx, conn); err != nil {
				return err
			}
		}
		return s.greet(ctx, conn)
	}
	config.BeforeClose = func(conn *pgx.Conn) {
		if from.BeforeClose != nil {
			from.BeforeClose(conn)
		}
		if conn.IsClosed() { // or pgx waits for a silent server to say goodbye
			_ = conn.PgConn().Conn().Close()
		}
	}
	return pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
}

// greet finds out whether conn has a backend to itself: a pooler makes up the
// process id that it gives its client.
func (s *Store) greet(ctx context.Context, conn *pgx.Conn) error {
	var b backend
	err := s.send(ctx, conn, query(`
		select pg_backend_pid(), coalesce((select `+microsOf("backend_start")+` from pg_stat_get_activity(pg_backend_pid())), 0)`).
		into(&b.pid, &b.started))
	if err != nil || b.pid != int64(conn.PgConn().PID()) {
		return err
	}
	err = s.send(ctx, conn, query(fmt.Sprintf(configure, false)))
	conn.PgConn().CustomData()[backendKey] = b
	return err
}

// begin returns the statements that start a transaction on conn.
func begin(conn *pgx.Conn, mode string) []*statement {
	statements := []*statement{query("begin isolation level " + mode)}
	if _, direct := backendOf(conn); !direct {
		statements = append(statements, query(fmt.Sprintf(configure, true)))
	}
	return statements
}

var binaryFormat = []int16{pgx.BinaryFormatCode}

// send runs statements in one round trip.
func (s *Store) send(ctx context.Context, conn *pgx.Conn, statements ...*statement) error {
	var batch pgconn.Batch
	_, direct := backendOf(conn)
	for _, st := range statements {
		sql, values := qualify(string(st.text), s.quoted), column(st.params, param.binary)
		if !direct {
			batch.ExecParams(sql, values, column(st.params, func(p param) uint32 { return p.oid }), binaryFormat, binaryFormat)
			continue
		}
		prepared, err := conn.Prepare(ctx, sql, sql)
		if err != nil {
			return undoneError{err}
		}
		batch.ExecPrepared(prepared.Name, values, binaryFormat, binaryFormat)
	}
	results := conn.PgConn().ExecBatch(ctx, &batch)
	var err error
	finished := 0
	for ; err == nil && results.NextResult(); finished++ {
		rows := pgx.RowsFromResultReader(conn.TypeMap(), results.ResultReader())
		if err = readRows(rows, statements[finished].scan); err != nil {
			break
		}
	}
	if closeErr := results.Close(); err == nil {
		err = closeErr
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && !strings.HasPrefix(refusal.Code, "08") &&
		(finished < len(statements) || !conn.IsClosed()) || err != nil && pgconn.SafeToRetry(err) {
		return undoneError{err}
	}
	return err
}

// readRows calls scan, if there is one, for each row.
func readRows(rows pgx.Rows, scan func(row) error) error {
	defer rows.Close()
	for scan != nil && rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	rows.Close()
	return rows.Err()
}

// exchange is send with a deadline, for one of the store's own connections.
func (s *Store) exchange(ctx context.Context, conn *pgx.Conn, statements ...*statement) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	slow := time.AfterFunc(time.Second, s.rescuer.request)
	defer slow.Stop()
	return s.send(ctx, conn, statements...)
}

// commit runs statements as one transaction, in one round trip.
func (s *Store) commit(ctx context.Context, conn *pgx.Conn, statements ...*statement) error {
	if _, direct := backendOf(conn); direct {
		return s.exchange(ctx, conn, statements...)
	}
	return s.exchange(ctx, conn, append(append(begin(conn, "read committed"), statements...), query("commit"))...)
}

// borrow lends use a connection. If that turns out to be broken, as all are
// after a restart, and use says that it is safe, it tries once more with a new one.
func (s *Store) borrow(ctx context.Context, pool *pgxpool.Pool, use func(*pgx.Conn) (repeatable bool, err error)) error {
	again, err := s.borrowOnce(ctx, pool, use)
	if again {
		_, err = s.borrowOnce(ctx, pool, use)
	}
	return err
}

func (s *Store) borrowOnce(ctx context.Context, pool *pgxpool.Pool, use func(*pgx.Conn) (bool, error)) (again bool, err error) {
	limited, cancel := context.WithTimeout(ctx, s.timeout)
	pooled, err := pool.Acquire(limited)
	cancel()
	if err != nil {
		if s.closed() {
			err = store.ErrClosed
		}
		return false, undoneError{err}
	}
	defer pooled.Release()
	conn := pooled.Conn()
	defer s.rollBack(ctx, conn)
	repeatable, err := use(conn)
	if err == nil || !conn.IsClosed() || ctx.Err() != nil {
		return false, err
	}
	s.reconnect()
	return repeatable && !errors.Is(err, context.DeadlineExceeded), err
}

// reconnect drops what came from a server that has gone, and may have been replaced.
func (s *Store) reconnect() {
	s.pool.Reset()
	s.control.Reset()
	s.heads.forget()
}

// rollBack ends the transaction that conn is in, if any. Should that fail, the pool closes conn.
func (s *Store) rollBack(ctx context.Context, conn *pgx.Conn) {
	if !conn.IsClosed() && conn.PgConn().TxStatus() != 'I' {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.timeout/10)
		defer cancel()
		_ = conn.PgConn().Exec(ctx, "rollback").Close()
	}
}

// read runs statements that do no harm if they run twice.
func (s *Store) read(ctx context.Context, statements ...*statement) error {
	return s.readOn(ctx, s.pool, statements...)
}

func (s *Store) readOn(ctx context.Context, pool *pgxpool.Pool, statements ...*statement) error {
	untouched := true // rows that have been scanned cannot be taken back
	for _, st := range statements {
		if scan := st.scan; scan != nil {
			st.scan = func(r row) error { untouched = false; return scan(r) }
		}
	}
	return s.borrow(ctx, pool, func(conn *pgx.Conn) (bool, error) {
		err := s.commit(ctx, conn, statements...)
		return untouched, err
	})
}
