package postgres

import (
	"context"
	"errors"
	"fmt"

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
type backend struct {
	pid, started int64
	plans        int                                     // how many statements have been prepared
	prepared     map[string]*pgconn.StatementDescription // by SQL; nil for one that was sent only once
}

const backendKey = "weir.backend"

func backendOf(conn *pgx.Conn) (b *backend, direct bool) {
	b, direct = conn.PgConn().CustomData()[backendKey].(*backend)
	return b, direct
}

func (s *Store) newPool(ctx context.Context, from *pgxpool.Config) (*pgxpool.Pool, error) {
	config := from.Copy()
	config.MaxConns, config.MinConns, config.MinIdleConns = max(from.MaxConns, 10), 0, 0
	// Hooks around each use are for the user's own queries, and might reset the session.
	config.PrepareConn, config.AfterRelease = nil, nil
	config.BeforeAcquire = nil //nolint:staticcheck // deprecated, but users may have set it
	config.ConnConfig.OnNotification, config.ConnConfig.Tracer = nil, nil
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = s.timeout / 4
	}
	config.PingTimeout = s.timeout / 10
	config.ShouldPing = nil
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
	b := &backend{prepared: map[string]*pgconn.StatementDescription{}}
	err := s.send(ctx, conn, query(`
		select pg_backend_pid(), coalesce((select `+microsOf("backend_start")+` from pg_stat_get_activity(pg_backend_pid())), 0)`).
		into(&b.pid, &b.started))
	if err != nil || b.pid != int64(conn.PgConn().PID()) {
		return err
	}
	err = s.send(ctx, conn, query(fmt.Sprintf(configure, false)), query(`
		select set_config(name, 'lz4', false) from pg_settings -- much the quicker for large payloads
		where name = 'default_toast_compression' and 'lz4' = any (enumvals)`))
	conn.PgConn().CustomData()[backendKey] = b
	return err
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
	defer s.tidy(ctx, conn)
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

// tidy readies conn for its next user, or closes it if its plans are taking up
// much of the server's memory. A steady load needs a few dozen.
func (s *Store) tidy(ctx context.Context, conn *pgx.Conn) {
	s.rollBack(ctx, conn)
	if b, direct := backendOf(conn); direct && b.plans > 150 {
		ctx, cancel := context.WithTimeout(ctx, s.timeout/10)
		defer cancel()
		_ = conn.Close(ctx)
	}
}

// rollBack ends the transaction that conn is in, if any.
func (s *Store) rollBack(ctx context.Context, conn *pgx.Conn) {
	if conn.PgConn().TxStatus() != 'I' {
		s.reset(ctx, conn, "rollback")
	}
}

// reset runs sql to clean up conn, even if ctx has ended. Should that fail, it closes conn.
func (s *Store) reset(ctx context.Context, conn *pgx.Conn, sql string) {
	if !conn.IsClosed() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.timeout/10)
		defer cancel()
		if conn.PgConn().Exec(ctx, sql).Close() != nil {
			_ = conn.Close(ctx)
		}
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
