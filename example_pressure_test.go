package weir_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirqueue/weir"
)

// While the user's own monitoring says that the database is busy, the queue turns away what can wait.
func ExampleWithPressure() {
	ctx := context.Background()
	q, done := scratchQueue(weir.WithPressure("default", weir.PressurePolicy{
		Pressure: weir.LevelPolicy{
			Depth: 10_000, Readings: map[string]float64{"dbLoad": 0.8},
			Actions: []weir.Action{weir.ShedLowPriority},
		},
		Critical: weir.LevelPolicy{Depth: 100_000, Actions: []weir.Action{weir.PauseEnqueue}},
	}, func(c weir.PressureChange) { fmt.Printf("%s: %s\n", c.Level, c.Reason) }))
	defer done()

	must(q.ReportReading(ctx, "default", "dbLoad", 0.9))
	send := weir.Define[string]("email.send")
	_, err := send.Enqueue(ctx, q, "newsletter", weir.Priority(-1))
	if full, ok := errors.AsType[*weir.FullError](err); ok {
		fmt.Println("newsletter shed:", full.Shed)
	}
	receipt, err := send.Enqueue(ctx, q, "password reset")
	fmt.Println("password reset:", receipt.State, err)
	// Output:
	// pressure: dbLoad reached 0.9 (threshold 0.8)
	// newsletter shed: true
	// password reset: queued <nil>
}

// The retry would come after the deadline, so the task ends at once instead.
func ExampleDeadlineIn() {
	ctx := context.Background()
	q, done := scratchQueue()
	defer done()

	quote := weir.Define[string]("quote", weir.Backoff(weir.BackoffPolicy{Base: 5 * time.Minute}))
	quote.Handle(q, func(ctx context.Context, _ string) error {
		end, _ := ctx.Deadline()
		fmt.Println("the timeout of 1h was cut to fit:", time.Until(end) <= time.Minute)
		return errors.New("no answer")
	})
	receipt, err := quote.Enqueue(ctx, q, "ACME", weir.DeadlineIn(time.Minute))
	must(err)
	_, err = q.Drain(ctx)
	must(err)

	task, err := q.Get(ctx, receipt.ID)
	must(err)
	fmt.Println(task.State, "after", task.Attempts, "attempt:", task.Error)
	// Output:
	// the timeout of 1h was cut to fit: true
	// dead-lettered after 1 attempt: deadline reached: no answer
}

// One call serves three tasks, and each has its own outcome.
func ExampleDefinition_HandleMany() {
	ctx := context.Background()
	q, done := scratchQueue()
	defer done()

	index := weir.Define[string]("index")
	index.HandleMany(q, 3, time.Minute, func(_ context.Context, items []weir.Item[string]) error {
		fmt.Println("indexing", len(items), "documents")
		for _, item := range items {
			if item.Payload == "" {
				item.Done(weir.Permanent(errors.New("it is empty")))
			} else {
				item.Done(nil)
			}
		}
		return nil
	})
	_, err := index.EnqueueMany(ctx, q, []string{"one", "", "three"})
	must(err)
	summary, err := q.Drain(ctx)
	must(err)
	fmt.Println(summary.Worked.Succeeded, "succeeded,", summary.Worked.DeadLettered, "dead-lettered")
	// Output:
	// indexing 3 documents
	// 2 succeeded, 1 dead-lettered
}
