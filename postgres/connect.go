package postgres

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// configure overrides what a role or database may have set, for the session or, if local, the
// transaction. The store has deadlines of its own. Plans are made once, perhaps while the
// tables are empty, so scans and joins that are slow on large tables are turned off.
func configure(local bool) *statement {
	return query(`
		select set_config(name, value, ` + strconv.FormatBool(local) + `) from (values
			('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on')),
			('client_min_messages', 'warning'), ('default_transaction_isolation', 'read committed'),
			('statement_timeout', '0'), ('lock_timeout', '0'), ('transaction_timeout', '0'),
			('idle_in_transaction_session_timeout', '0'), ('idle_session_timeout', '0'),
			('plan_cache_mode', 'force_generic_plan'), ('jit', 'off'), ('max_parallel_workers_per_gather', '0'),
			('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'), ('enable_hashjoin', 'off'), ('enable_mergejoin', 'off')
		) as setting (name, value) where current_setting(name, true) is not null`)
}

// A connection is one that the store has opened.
type connection struct {
	*pgx.Conn
	primary     int64 // when its server started, or zero unless it leads straight to a primary
	expires     time.Time
	beforeClose func(*pgx.Conn) // may be nil

	// The pool's lock guards these.
	usedAt           time.Time
	retired, listens bool
}

func (c *connection) reusable() bool {
	return !c.IsClosed() && !c.PgConn().IsBusy() && c.PgConn().TxStatus() == 'I' && (c.expires.IsZero() || c.usedAt.Before(c.expires))
}

// cut makes a call that is under way fail. Any goroutine may call it.
func (c *connection) cut() { _ = c.PgConn().Conn().Close() }

// cancelWithin is how long pgx gets to cancel a call that was given up. A pooler drops
// the cancel once its client has gone, and the server process would go on waiting.
const cancelWithin = 2 * time.Second

func (c *connection) close() error {
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Second)
	defer cancel()
	if c.beforeClose != nil {
		c.beforeClose(c.Conn)
	}
	if c.IsClosed() { // or pgx waits for a silent server to say goodbye
		defer time.AfterFunc(cancelWithin, c.cut).Stop()
	}
	err := c.Close(ctx)
	select {
	case <-c.PgConn().CleanupDone():
	case <-ctx.Done():
	}
	return err
}

// A backend is the server process behind a connection. With a pooler between
// them there is no such thing, and so nothing may outlast a transaction.
type backend struct {
	pid, started int64
	role         int64                                   // that logged in
	plans        int                                     // how many statements have been prepared
	prepared     map[string]*pgconn.StatementDescription // by SQL
}

const backendKey = "weir.backend"

func backendOf(conn *pgx.Conn) (b *backend, direct bool) {
	b, direct = conn.PgConn().CustomData()[backendKey].(*backend)
	return b, direct
}

// connect opens a connection as a pool with this configuration would. It leaves out the
// hooks around each use, which are for the user's own queries and might reset the session.
func (s *Store) connect(ctx context.Context, from *pgxpool.Config) (*connection, error) {
	config := from.ConnConfig.Copy()
	if config.ConnectTimeout <= 0 {
		config.ConnectTimeout = s.timeout / 4
	}
	if from.BeforeConnect != nil {
		if err := from.BeforeConnect(ctx, config); err != nil {
			return nil, err
		}
	}
	config.OnNotification, config.Tracer = nil, nil
	config.OnNotice = noteCancelledWaits(passOnSteps(config.OnNotice))
	config.RuntimeParams["client_encoding"] = "UTF8"
	if s.needsPrimary.Load() {
		config.ValidateConnect = onlyWritable(config.ValidateConnect)
	}
	conn, err := pgx.ConnectConfig(ctx, config)
	if errors.Is(err, errReadOnly) { // which pgx puts last, after every attempt
		return nil, fmt.Errorf("found only a read-only server: %w", err)
	}
	if err != nil {
		return nil, err
	}
	c := &connection{Conn: conn, beforeClose: from.BeforeClose}
	if from.MaxConnLifetime > 0 {
		c.expires = time.Now().Add(from.MaxConnLifetime + rand.N(max(from.MaxConnLifetimeJitter, 1)))
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout/4)
	defer cancel()
	if from.AfterConnect != nil {
		err = from.AfterConnect(ctx, conn)
	}
	if err == nil {
		err = s.initSession(ctx, c)
	}
	if err != nil {
		c.cut()
		_ = conn.Close(ctx) // the first error says more
		return nil, err
	}
	return c, nil
}

// initSession finds out where c leads, and whether it has a backend to itself: a
// pooler makes up the process id that it gives its client.
func (s *Store) initSession(ctx context.Context, c *connection) error {
	if err := s.noteEncoding(c.PgConn().ParameterStatus("server_encoding")); err != nil {
		return err
	}
	b := &backend{prepared: map[string]*pgconn.StatementDescription{}}
	var primary int64
	err := s.send(ctx, c.Conn, query("begin"), noStatementTimeout(), query(`
		select pg_backend_pid(), coalesce(`+microsOf("backend_start")+`, 0), coalesce(usesysid::int8, 0), `+primarySQL+`
		from (select) as one left join pg_stat_get_activity(pg_backend_pid()) on true`).
		into(&b.pid, &b.started, &b.role, &primary), query("commit"))
	if err != nil {
		return err
	}
	if b.pid != int64(c.PgConn().PID()) {
		s.behindPooler.Store(true)
		return nil
	}
	err = s.send(ctx, c.Conn, query("set statement_timeout = 0"), configure(false), query(`
		select set_config(name, 'lz4', false) from pg_settings -- much the quicker for large payloads
		where name = 'default_toast_compression' and 'lz4' = any (enumvals)`))
	c.primary, c.PgConn().CustomData()[backendKey] = primary, b
	return err
}

// noStatementTimeout comes first in a transaction, as a role's timeout could end any slower statement.
func noStatementTimeout() *statement { return query("set local statement_timeout = 0") }
