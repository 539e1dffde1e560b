package postgres

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// Tx returns a weir.Tx, for weir.InTx and weir.Complete. What the queue writes counts
// if and when tx commits. Using it is an error unless tx is in the store's database.
func (s *Store) Tx(tx pgx.Tx) weirtype.Tx {
	identityOf := func(ctx context.Context) (*identity, error) {
		// An empty pgx.Batch does no I/O. It fails if tx has ended, when its connection may be someone else's.
		if err := tx.SendBatch(ctx, &pgx.Batch{}).Close(); err != nil {
			return nil, err
		}
		// A connection stays in one database, so it is asked only once.
		notes := tx.Conn().PgConn().CustomData()
		id, known := notes[identityKey].(*identity)
		if !known {
			id = new(identity)
			notes[identityKey] = id
		}
		return id, nil
	}
	return s.newUserTx(tx, identityOf, func(ctx context.Context, statements ...*statement) error {
		if slices.ContainsFunc(statements, func(st *statement) bool { return !st.onePlan }) {
			return s.send(ctx, tx.Conn(), statements...)
		}
		return s.sendCached(ctx, tx, statements)
	})
}

// sendCached lets pgx keep the statements prepared, if that is how the user has set up the connection.
func (s *Store) sendCached(ctx context.Context, tx pgx.Tx, statements []*statement) error {
	var batch pgx.Batch
	for _, st := range statements {
		s.trace(ctx, st)
		batch.Queue(s.sqlOf(st), s.argsOf(st)...).Query(func(rows pgx.Rows) error { return readRows(rows, st.scan) })
	}
	return tx.SendBatch(ctx, &batch).Close()
}

// SQLTx is [Store.Tx] for database/sql, with pgx's driver or lib/pq.
func (s *Store) SQLTx(tx *sql.Tx) weirtype.Tx {
	types, id := pgtype.NewMap(), new(identity)
	return s.newUserTx(tx, func(context.Context) (*identity, error) { return id, nil }, func(ctx context.Context, statements ...*statement) error {
		for _, st := range statements {
			if err := s.sendSQL(ctx, tx, types, st); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Store) sendSQL(ctx context.Context, tx *sql.Tx, types *pgtype.Map, st *statement) error {
	args := make([]any, len(st.args))
	for i, arg := range s.argsOf(st) {
		var err error
		if args[i], err = sqlArgument(types, arg); err != nil {
			return err
		}
	}
	rows, err := tx.QueryContext(ctx, s.sqlOf(st), args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if st.scan != nil {
			if err := st.scan(row{rows}); err != nil {
				return err
			}
		}
	}
	return rows.Err()
}

// sqlArgument turns an array into text, which every driver takes.
func sqlArgument(types *pgtype.Map, arg any) (any, error) {
	typeName, oid := typeOf(arg)
	if blob, ok := arg.([]byte); ok && blob == nil {
		return sql.NullString{}, nil // lib/pq would send an empty value
	}
	if !strings.HasSuffix(typeName, "[]") {
		return arg, nil
	}
	text, err := types.Encode(oid, pgtype.TextFormatCode, arg, nil)
	return string(text), err
}

// A userTx is a user's transaction.
type userTx struct {
	store  *Store
	send   sender
	reader reader
	// Above READ COMMITTED, a key can be held by a task that the snapshot does
	// not show. Once that has happened, reads also look at what is committed.
	stale bool

	// These are read when one is first needed.
	mark          int64
	readCommitted bool
}

func (s *Store) newUserTx(driverTx any, identityOf func(context.Context) (*identity, error), send sender) store.UserTx {
	u := &userTx{store: s}
	u.send = func(ctx context.Context, statements ...*statement) error {
		if s.closed() {
			return store.ErrClosed
		}
		id, err := identityOf(ctx)
		if err == nil {
			err = s.checkDatabase(ctx, id, send)
		}
		if err != nil {
			return err
		}
		return send(ctx, statements...)
	}
	u.reader = reader{inTx: true, run: func(ctx context.Context, statements ...*statement) error {
		ctx, cancel := context.WithTimeout(ctx, s.timeout)
		defer cancel()
		return u.send(ctx, statements...)
	}}
	return store.NewUserTx(s.Location(), u, driverTx)
}

// Mark mixes the transaction's id with the server's, as a copy of the database may give out the same ids again.
func (u *userTx) Mark(ctx context.Context) (int64, error) {
	err := u.describe(ctx)
	return u.mark, err
}

func (u *userTx) describe(ctx context.Context) error {
	if u.mark != 0 {
		return nil
	}
	return u.reader.run(ctx, query(`
		select pg_current_xact_id()::text::int8 # `+serverSQL+`, current_setting('transaction_isolation') like 'read %'`).
		withOnePlan().into(&u.mark, &u.readCommitted))
}

// Latest avoids a second connection behind a pooler, where users' transactions may hold them all, and each would time out.
// Above READ COMMITTED it cannot: the snapshot is old, and reading the counts would make concurrent enqueues fail to serialize.
func (u *userTx) Latest() store.QueueReader {
	if !u.store.behindPooler.Load() {
		return u.store
	}
	return &reader{run: func(ctx context.Context, statements ...*statement) error {
		switch err := u.describe(ctx); {
		case err != nil:
			return err
		case u.readCommitted:
			return u.reader.run(ctx, statements...)
		}
		return u.store.read(ctx, statements...)
	}}
}

func (u *userTx) Scan(ctx context.Context, q store.Query) (store.Page, error) {
	return u.reader.Scan(ctx, q)
}

func (u *userTx) Values(ctx context.Context, q store.ValueQuery) ([]store.Value, error) {
	return u.reader.Values(ctx, q)
}

// userTxColumns select the transaction's id. They also turn syncing on if the user has turned it off, as an acknowledged task is on disk.
const userTxColumns = `pg_current_xact_id()::text::int8,
	case when current_setting('synchronous_commit') = 'off' then set_config('synchronous_commit', 'on', true) end`

func (u *userTx) Write(ctx context.Context, w *store.Write) (store.Written, error) {
	wb := writeBuilder{store: u.store, w: w, userTx: true}
	mayConflict := len(w.Keys)+len(w.Edges)+len(w.Changes) > 0
	if mayConflict {
		wb.add(query("savepoint weir").withOnePlan())
	}
	wb.build()
	if len(w.Insert) == 0 { // otherwise the insert has selected them
		wb.add(query(`select `+userTxColumns).withOnePlan().into(&wb.xid, new([]byte)))
	}
	if mayConflict {
		wb.add(query("release savepoint weir").withOnePlan())
	}
	run := u.reader.run
	if len(w.Keys) > 0 { // the wait for another user's transaction is for ctx to bound
		run = u.send
	}
	if err := run(ctx, wb.statements...); err != nil {
		if mayConflict {
			err = u.undoConflict(ctx, err)
		}
		return store.Written{}, err
	}
	if len(w.Insert)+len(w.Rechecks) > 0 {
		u.store.userTxs.add(wb.xid)
		u.store.userTxPoller.request()
	}
	u.store.committed(effects{deltas: wb.effects().deltas})
	return wb.finish(ctx, &u.reader)
}

// undoConflict leaves the transaction usable if err only means that a row has changed.
func (u *userTx) undoConflict(ctx context.Context, err error) error {
	switch code := sqlState(err); {
	case code == codeSerialization && !u.stale:
		u.stale = true
	case code != codeConflict:
		return err
	}
	if err := u.reader.run(ctx, query("rollback to savepoint weir"), query("release savepoint weir")); err != nil {
		return err
	}
	return store.ErrConflict
}

func (u *userTx) Keys(ctx context.Context, q store.KeyQuery) ([]store.Key, error) {
	keys, err := u.reader.Keys(ctx, q)
	if err != nil || !u.stale || q.Names == nil {
		return keys, err
	}
	committed, err := u.store.Keys(ctx, q)
	latest := map[string]store.Key{}
	for _, key := range slices.Concat(keys, committed) {
		if key.Seq >= latest[key.Name].Seq {
			latest[key.Name] = key
		}
	}
	return slices.Collect(maps.Values(latest)), err
}

func (u *userTx) Tasks(ctx context.Context, seqs []int64, detail store.Detail) ([]*task.Task, error) {
	tasks, err := u.reader.Tasks(ctx, seqs, detail)
	if err != nil || !u.stale || len(tasks) == len(seqs) {
		return tasks, err
	}
	committed, err := u.store.Tasks(ctx, seqs, detail)
	found := map[int64]*task.Task{}
	for _, t := range slices.Concat(committed, tasks) {
		found[t.Seq] = t
	}
	return inOrder(seqs, found), err
}
