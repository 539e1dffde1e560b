package weir_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/sqlite"
)

type Email struct{ To string }

var sendEmail = weir.Define[Email]("email.send", weir.MaxRetries(5), weir.Uses("smtp"))

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	dir, err := os.MkdirTemp("", "weir")
	must(err)
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "weir.db")
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	send := func(_ context.Context, e Email) error {
		defer stop() // a service would use signal.NotifyContext
		_, err := fmt.Println("sent to", e.To)
		return err
	}

	store, err := sqlite.Open(ctx, path) // or postgres.Open(ctx, pool)
	must(err)
	defer store.Close()
	q := weir.New(store)
	sendEmail.Handle(q, func(ctx context.Context, e Email) error { return send(ctx, e) })
	_, err = sendEmail.Enqueue(ctx, q, Email{To: "ada@example.com"}, weir.IdempotencyKey("welcome-42"))
	must(err)
	err = q.Run(ctx) // until ctx ends, then a graceful stop
	must(err)
	// Output: sent to ada@example.com
}

func ExampleDefineFunc() {
	ctx := context.Background()
	q, done := scratchQueue()
	defer done()

	square := weir.DefineFunc[int, int]("square")
	square.Handle(q, func(_ context.Context, n int) (int, error) { return n * n, nil })
	receipt, err := square.Enqueue(ctx, q, 12)
	must(err)
	_, err = q.Drain(ctx)
	must(err)
	result, err := square.Wait(ctx, q, receipt.ID)
	fmt.Println(result, err)
	// Output: 144 <nil>
}

func ExampleIdempotencyKey() {
	ctx := context.Background()
	q, done := scratchQueue()
	defer done()

	first, err := sendEmail.Enqueue(ctx, q, Email{To: "ada@example.com"}, weir.IdempotencyKey("welcome-42"))
	must(err)
	again, err := sendEmail.Enqueue(ctx, q, Email{To: "ada@example.com"}, weir.IdempotencyKey("welcome-42"))
	must(err)
	fmt.Println(again.Duplicate, again.ID == first.ID, again.State)
	// Output: true true queued
}

func ExamplePermanent() {
	ctx := context.Background()
	q, done := scratchQueue(weir.WithBackoff(weir.BackoffPolicy{Base: time.Millisecond}))
	defer done()

	sendEmail.Handle(q, func(ctx context.Context, _ Email) error {
		if weir.JobFrom(ctx).Attempt() == 1 {
			return errors.New("connection reset")
		}
		return weir.Permanent(errors.New("no such mailbox"))
	})
	receipt, err := sendEmail.Enqueue(ctx, q, Email{To: "nobody@example.com"})
	must(err)
	_, err = q.Drain(ctx)
	must(err)

	task, err := q.Get(ctx, receipt.ID)
	must(err)
	for _, entry := range task.History {
		fmt.Println(entry.Attempt, entry.Outcome, entry.Error)
	}
	fmt.Println(task.State)
	// Output:
	// 1 failed connection reset
	// 2 failed no such mailbox
	// dead-lettered
}

func ExampleAfter() {
	ctx := context.Background()
	q, done := scratchQueue()
	defer done()

	count := weir.DefineFunc[string, int]("count")
	count.Handle(q, func(_ context.Context, text string) (int, error) { return len(text), nil })
	report := weir.Define[string]("report")
	report.Handle(q, func(ctx context.Context, _ string) error {
		for parent, err := range weir.JobFrom(ctx).Parents(ctx) {
			if err != nil {
				return err
			}
			fmt.Println(parent.ID, "gave", string(parent.Result))
		}
		return nil
	})

	_, err := count.Enqueue(ctx, q, "weir", weir.ID("a"))
	must(err)
	_, err = count.Enqueue(ctx, q, "sluice", weir.ID("b"))
	must(err)
	_, err = report.Enqueue(ctx, q, "daily", weir.After("a", "b"))
	must(err)
	_, err = q.Drain(ctx)
	must(err)
	// Output:
	// a gave 4
	// b gave 6
}
