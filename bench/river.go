package main

import (
	"context"
	"database/sql"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
	_ "modernc.org/sqlite" // the driver that River's own examples use
)

// Kind makes a payload River's job arguments.
func (payload) Kind() string { return "email" }

type riverQueue[Tx any] struct {
	client *river.Client[Tx]
	db     *sql.DB
	lab    *lab
	handle func(context.Context, payload) error
}

func openRiverPostgres(ctx context.Context, l *lab, url string, slots int) (queue, error) {
	pool, err := pgxpool.New(ctx, url+"&pool_max_conns=20")
	if err != nil {
		return nil, err
	}
	db := stdlib.OpenDBFromPool(pool)
	l.later(func() error { defer pool.Close(); return db.Close() })
	return openRiver(ctx, l, riverpgxv5.New(pool), db, slots)
}

func openRiverSQLite(ctx context.Context, l *lab, path string, slots int) (queue, error) {
	db, err := sql.Open("sqlite", "file:"+path+"?_pragma=journal_mode(wal)&_pragma=synchronous(full)&_txlock=immediate")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1) // as its driver's documentation advises
	l.later(db.Close)
	return openRiver(ctx, l, riversqlite.New(db), db, slots)
}

func openRiver[Tx any](ctx context.Context, l *lab, driver riverdriver.Driver[Tx], db *sql.DB, slots int) (queue, error) {
	quiet := slog.New(slog.DiscardHandler)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: quiet})
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}
	q := &riverQueue[Tx]{db: db, lab: l}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[payload]) error { return q.handle(ctx, job.Args) }))
	q.client, err = river.NewClient(driver, &river.Config{
		FetchCooldown: time.Millisecond, Logger: quiet, Workers: workers,
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: slots}},
	})
	return q, err
}

func (q *riverQueue[Tx]) enqueue(ctx context.Context, p payload) error {
	_, err := q.client.Insert(ctx, p, nil)
	return err
}

// enqueueMany takes River's fastest path, which on PostgreSQL is COPY.
func (q *riverQueue[Tx]) enqueueMany(ctx context.Context, ps []payload) error {
	params := make([]river.InsertManyParams, len(ps))
	for i, p := range ps {
		params[i].Args = p
	}
	_, err := q.client.InsertManyFast(ctx, params)
	return err
}

func (q *riverQueue[Tx]) start(ctx context.Context, handle func(context.Context, payload) error) error {
	q.handle = handle
	q.lab.later(func() error { return q.client.Stop(context.WithoutCancel(ctx)) })
	return q.client.Start(ctx)
}

func (q *riverQueue[Tx]) idle(ctx context.Context) (idle bool, err error) {
	err = q.db.QueryRowContext(ctx, `select not exists (select 1 from river_job where state in ('available', 'running'))`).Scan(&idle)
	return idle, err
}

func (q *riverQueue[Tx]) count(ctx context.Context) (all, succeeded int, err error) {
	err = q.db.QueryRowContext(ctx, `select count(*), count(*) filter (where state = 'completed') from river_job`).Scan(&all, &succeeded)
	return all, succeeded, err
}
