package main

import (
	"context"
	"strings"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/postgres"
	"github.com/weirqueue/weir/sqlite"
)

var email = weir.Define[payload]("email")

type weirQueue struct {
	*weir.Queue
	lab *lab
}

func openStore(ctx context.Context, db string) (weir.Store, error) {
	if strings.HasPrefix(db, "postgres://") {
		return postgres.Connect(ctx, db)
	}
	return sqlite.Open(ctx, db)
}

func newWeir(ctx context.Context, l *lab, db string, slots int) (weirQueue, error) {
	store, err := openStore(ctx, db)
	if err != nil {
		return weirQueue{}, err
	}
	l.later(store.Close)
	return weirQueue{weir.New(store, weir.WithWorkers(slots)), l}, nil
}

func openWeir(ctx context.Context, l *lab, db string, slots int) (queue, error) {
	return newWeir(ctx, l, db, slots)
}

func (q weirQueue) enqueue(ctx context.Context, p payload) error {
	_, err := email.Enqueue(ctx, q.Queue, p)
	return err
}

func (q weirQueue) enqueueMany(ctx context.Context, ps []payload) error {
	_, err := email.EnqueueMany(ctx, q.Queue, ps)
	return err
}

func (q weirQueue) start(ctx context.Context, handle func(context.Context, payload) error) error {
	email.Handle(q.Queue, handle)
	ctx, stop := context.WithCancel(ctx)
	done := make(chan error)
	go func() { done <- q.Run(ctx) }()
	q.lab.later(func() error { stop(); return <-done })
	return nil
}

func (q weirQueue) idle(ctx context.Context) (bool, error) {
	counts, err := q.Counts(ctx)
	return counts.Unfinished() == 0, err
}

func (q weirQueue) count(ctx context.Context) (all, succeeded int, err error) {
	counts, err := q.Counts(ctx)
	return int(counts.Total()), int(counts[weir.Succeeded]), err
}
