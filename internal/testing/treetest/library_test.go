package treetest

// These tests run the code in the docs that no example has.

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/testing/pgtest"
	"github.com/weirqueue/weir/internal/testing/testenv"
	"github.com/weirqueue/weir/internal/testing/teststore"
	"github.com/weirqueue/weir/postgres"
	"github.com/weirqueue/weir/weirtest"
)

func TestAPressurePolicyWithOnlyACallbackIsAccepted(t *testing.T) {
	option := weir.WithPressure("reports", weir.PressurePolicy{
		Pressure: weir.LevelPolicy{ErrorRate: 0.2},
	}, func(c weir.PressureChange) {
		if c.Level == weir.LevelPressure {
			c.SetConcurrency(2)
		}
	})
	check(t, weir.CheckOptions(option))
}

func TestABatchHandlerAnswersForEachItem(t *testing.T) {
	type Doc string
	queue, index := weirtest.New(t, weir.WithWorkers(100)), weir.Define[Doc]("index", weir.MaxRetries(0))
	q := queue.Queue
	bulkIndex := func(context.Context, []weir.Item[Doc]) ([]error, error) { return []error{nil}, errors.New("cut off") }
	index.HandleMany(q, 100, time.Second, func(ctx context.Context, items []weir.Item[Doc]) error {
		errs, err := bulkIndex(ctx, items)
		for i, itemErr := range errs {
			items[i].Done(itemErr)
		}
		return err // for the items that were not answered
	})
	_, err := index.EnqueueMany(t.Context(), q, make([]Doc, 100))
	check(t, err)
	worked := queue.DrainAll().Worked
	testenv.Equal(t, "succeeded", worked.Succeeded, 1)
	testenv.Equal(t, "dead-lettered", worked.DeadLettered, 99)
}

func TestBackoffPassesAtOnce(t *testing.T) {
	charge := weir.Define[int]("charge", weir.MaxRetries(10))
	q := weirtest.New(t)
	charge.Handle(q.Queue, func(context.Context, int) error { return errors.New("declined") })
	task := weirtest.Run(q, charge, 100) // eleven attempts and minutes of backoff
	testenv.Equal(t, "attempts", task.Attempts, 11)
}

func TestAScheduleIsSetFromADefinition(t *testing.T) {
	ctx, q, report := t.Context(), weirtest.New(t), weir.Define[string]("report")
	spec, err := report.Spec("daily") // report is a weir.Define
	check(t, err)
	err = q.SetSchedule(ctx, weir.Schedule{Name: "report", Cron: "@daily", Tasks: []weir.Spec{spec}})
	check(t, err)
	receipts, err := q.RunSchedule(ctx, "report")
	check(t, err)
	testenv.Equal(t, "the payload", string(q.Task(receipts[0].ID).Payload), `"daily"`)
}

func TestADependencyGivesItsTasksDefaults(t *testing.T) {
	store := teststore.SQLite(t)()
	q := weir.New(store, weir.WithDependency("payments", weir.Protection{
		Rate:        weir.RatePolicy{Limit: 100, Per: time.Minute},
		Concurrency: weir.ConcurrencyPolicy{Max: 10},
		Breaker:     weir.BreakerPolicy{FailureThreshold: 5, ResetTimeout: time.Minute},
		Adaptive:    weir.AdaptivePolicy{Mode: weir.ModeObserve},
	}, weir.MaxRetries(5)))
	_, err := q.Enqueue(t.Context(), weir.Spec{ID: "a", Type: "charge", Dependency: "payments"})
	check(t, err)
	task, err := q.Get(t.Context(), "a")
	check(t, err)
	testenv.Equal(t, "retries", task.MaxRetries, 5)
}

// Receipt is what the docs' payment service returns.
type Receipt struct{ Order int }

type paymentService struct{}

func (paymentService) Charge(_ context.Context, order int) (Receipt, error) {
	return Receipt{order}, nil
}

func TestAHandlerMakesAGuardedCall(t *testing.T) {
	q, pay, payments := weirtest.New(t), weir.Define[int]("pay"), paymentService{}
	pay.Handle(q.Queue, func(ctx context.Context, order int) error {
		receipt, err := weir.Call(ctx, "payment-api", func(ctx context.Context) (Receipt, error) {
			return payments.Charge(ctx, order)
		})
		if err != nil {
			return err
		}
		testenv.Equal(t, "the receipt", receipt.Order, 42)
		return nil
	})
	testenv.Equal(t, "the state", weirtest.Run(q, pay, 42).State, weir.Succeeded)
}

func TestARequestFallsBackWhenItsCallIsRefused(t *testing.T) {
	const cached = 7
	ctx, q := t.Context(), weirtest.New(t)
	check(t, q.MarkDown(ctx, "prices", "", 0))
	lookUp := func(context.Context) (int, error) { return 8, nil }

	ctx = q.Context(ctx) // or once, as an http.Server's BaseContext
	price, err := weir.Call(ctx, "prices", lookUp, weir.Idempotent())
	if _, refused := errors.AsType[*weir.CallRefusedError](err); refused {
		price = cached
	}
	testenv.Equal(t, "the price", price, cached)
}

func TestAClientHedgesAcrossEndpoints(t *testing.T) {
	q := weirtest.New(t)
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	primaryURL, replicaURL := server.URL, other.URL
	client := &http.Client{Transport: q.Transport("search", nil,
		weir.Endpoints(primaryURL, replicaURL), weir.Hedge(200*time.Millisecond))}
	response, err := client.Get(primaryURL)
	check(t, err)
	defer response.Body.Close()
	testenv.Equal(t, "the status", response.StatusCode, http.StatusNotFound)
}

func TestATaskIsEnqueuedInTheUsersTransaction(t *testing.T) {
	type Email struct{ To string }
	const email = "ada@example.com"
	ctx, sendEmail := t.Context(), weir.Define[Email]("email.send")
	cluster := pgtest.Dedicated(t)
	pgtest.Exec(t, cluster.URL(), "create table users (email text)")
	pool, err := pgxpool.New(ctx, cluster.URL())
	check(t, err)
	defer pool.Close()

	signUp := func(store *postgres.Store, q *weir.Queue) error {
		err := pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, "insert into users (email) values ($1)", email); err != nil {
				return err
			}
			_, err := sendEmail.Enqueue(ctx, q, Email{To: email}, weir.InTx(store.Tx(tx)))
			return err
		})
		return err
	}
	run := func() error {
		store, err := postgres.Open(ctx, pool) // or postgres.Connect(ctx, url)
		if err != nil {
			return err
		}
		defer store.Close()
		q := weir.New(store)
		check(t, signUp(store, q))
		page, err := q.Page(ctx, weir.Filter{}, "", 9)
		testenv.Equal(t, "a task has the address", len(page.Tasks) == 1 && strings.Contains(string(page.Tasks[0].Payload), email), true)
		return err
	}
	check(t, run())
}
