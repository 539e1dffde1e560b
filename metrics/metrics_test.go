package metrics_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/testing/testenv"
	"github.com/weirqueue/weir/internal/testing/teststore"
	"github.com/weirqueue/weir/metrics"
	"github.com/weirqueue/weir/weirtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var check = testenv.Check

func serve(t *testing.T, q *weir.Queue) http.Handler {
	handler, stop := metrics.Handler(q)
	t.Cleanup(stop)
	return handler
}

func scrape(t *testing.T, handler http.Handler) string {
	t.Helper()
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if w.Code != http.StatusOK {
		t.Fatalf("status %d: %s", w.Code, w.Body)
	}
	return w.Body.String()
}

// sum adds up the series that start with prefix, and counts them.
func sum(t *testing.T, text, prefix string) (total float64, series int) {
	t.Helper()
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, prefix) {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			check(t, err)
			total, series = total+value, series+1
		}
	}
	return total, series
}

func expect(t *testing.T, text string, want map[string]float64) {
	t.Helper()
	for prefix, value := range want {
		if got, series := sum(t, text, prefix); got != value || series == 0 {
			t.Errorf("%s is %v in %d series, want %v", prefix, got, series, value)
		}
	}
}

func succeed(context.Context, *weir.Job) (json.RawMessage, error) { return nil, nil }

// work runs q until the function that it returns is called.
func work(t *testing.T, q *weir.Queue) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- q.Run(ctx) }()
	return func() {
		cancel()
		check(t, <-done)
	}
}

func await(t *testing.T, handler http.Handler, prefix string, want float64) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		got, _ := sum(t, scrape(t, handler), prefix)
		if got == want {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s stays at %v, want %v", prefix, got, want)
		}
	}
}

func TestOutcomesAndTimingsAreCounted(t *testing.T) {
	t.Parallel()
	q := weirtest.New(t)
	handler := serve(t, q.Queue)
	q.Handle("good", succeed)
	q.Handle("bad", func(context.Context, *weir.Job) (json.RawMessage, error) { return nil, errors.New("broken") })
	_, err := q.EnqueueMany(t.Context(), []weir.Spec{{Type: "good"}, {Type: "good"}, {Type: "bad"}}, weir.MaxRetries(2))
	check(t, err)
	q.Advance(10 * time.Minute)
	q.DrainAll()
	expect(t, scrape(t, handler), map[string]float64{
		`weir_enqueued_total{queue="default",type="good"}`:                     2,
		`weir_outcomes_total{outcome="succeeded",queue="default",type="good"}`: 2,
		`weir_outcomes_total{outcome="failed",queue="default",type="good"}`:    0,
		`weir_outcomes_total{outcome="failed",queue="default",type="bad"}`:     3,
		`weir_retries_total`:       2,
		`weir_dead_lettered_total`: 1,
		`weir_run_seconds_count`:   5,
		`weir_wait_seconds_count`:  3,
		`weir_wait_seconds_bucket{queue="default",type="good",le="300"}`:  0,
		`weir_wait_seconds_bucket{queue="default",type="good",le="1800"}`: 2,
		`weir_tasks{queue="default",state="succeeded"}`:                   2,
		`weir_type_tasks{state="dead-lettered",type="bad"}`:               1,
	})
}

func TestTheStateOfTheStoreIsSeenFromAnotherProcess(t *testing.T) {
	t.Parallel()
	open := teststore.SQLite(t)
	q := weirtest.On(t, open(), weir.WithQueue(`a "b"`, weir.QueueLimits{MaxDepth: 2}))
	for range 3 {
		_, err := q.Enqueue(t.Context(), weir.Spec{Type: "mail", Queue: `a "b"`, Dependency: "smtp"})
		if !weir.Refused(err) {
			check(t, err)
		}
	}
	check(t, q.Pause(t.Context(), `a "b"`))
	check(t, q.MarkDown(t.Context(), "smtp", "", 0))
	other := weirtest.On(t, open())
	other.Advance(time.Hour)
	text := scrape(t, serve(t, other.Queue))
	expect(t, text, map[string]float64{
		`weir_store_up`: 1, `weir_workers`: 0, `weir_queue_paused`: 1, `weir_queue_pressure_level`: 0,
		`weir_queue_depth{queue="a \"b\""}`: 2, `weir_refused_total`: 1, `weir_shed_total`: 0,
		`weir_dependency_held{dependency="smtp"}`:                      1,
		`weir_dependency_state{dependency="smtp",state="marked-down"}`: 1,
		`weir_dependency_state{dependency="smtp",state="healthy"}`:     0,
	})
	if age, _ := sum(t, text, "weir_queue_oldest_age_seconds"); age < 3600 || age > 3900 {
		t.Errorf("the oldest task is %v s old, want an hour", age)
	}
}

func TestAStatedQuotaIsMeasured(t *testing.T) {
	t.Parallel()
	q := weirtest.New(t)
	q.Handle("search", func(ctx context.Context, _ *weir.Job) (json.RawMessage, error) {
		return nil, weir.CheckResponse(&http.Response{
			StatusCode: http.StatusOK, Request: new(http.Request).WithContext(ctx), Header: http.Header{"Ratelimit": {"limit=80, remaining=20, reset=600"}},
		})
	})
	_, err := q.Enqueue(t.Context(), weir.Spec{Type: "search", Dependency: "api"})
	check(t, err)
	q.DrainAll()
	expect(t, scrape(t, serve(t, q.Queue)), map[string]float64{`weir_dependency_quota_used_ratio{dependency="api"}`: 0.75})
}

func TestAScrapeOutlivesTheStore(t *testing.T) {
	t.Parallel()
	store := teststore.SQLite(t)()
	handler := serve(t, weir.New(store))
	check(t, store.Close())
	expect(t, scrape(t, handler), map[string]float64{"weir_store_up": 0})
}

func TestCallsDoNotFallWhenAWorkerLeaves(t *testing.T) {
	t.Parallel()
	q := weirtest.New(t)
	handler := serve(t, q.Queue)
	q.Handle("mail", succeed)
	_, err := q.EnqueueMany(t.Context(), []weir.Spec{{Type: "mail"}, {Type: "mail"}}, weir.Uses("smtp"))
	check(t, err)
	stop := work(t, q.Queue)
	await(t, handler, `weir_dependency_calls_total{dependency="smtp"}`, 2)
	expect(t, scrape(t, handler), map[string]float64{"weir_workers": 1, "weir_dependency_limit": 8,
		"weir_dependency_answers_total": 2, "weir_dependency_call_seconds_count": 2, `weir_dependency_call_seconds_bucket{dependency="smtp",le="60"}`: 2})
	stop()
	expect(t, scrape(t, handler), map[string]float64{"weir_workers": 0, "weir_dependency_calls_total": 2})
}

func TestSeriesAreBoundedAndNothingIsLost(t *testing.T) {
	t.Parallel()
	const names = 500 // five times as many as get labels
	q := weirtest.New(t)
	handler := serve(t, q.Queue)
	specs := make([]weir.Spec, names)
	for i := range specs {
		specs[i] = weir.Spec{Type: fmt.Sprint("type", i), Queue: fmt.Sprint("queue", i%150), Dependency: fmt.Sprint("host", i)}
	}
	_, err := q.EnqueueMany(t.Context(), specs)
	check(t, err)
	_, before := sum(t, scrape(t, handler), "weir_")
	check(t, q.MarkDown(t.Context(), "host499", "", 0))
	text := scrape(t, handler)
	if _, series := sum(t, text, "weir_"); series > 10_000 || series != before+1 {
		t.Errorf("%d series, after %d: want a bounded number, and one more for the outage", series, before)
	}
	expect(t, text, map[string]float64{
		"weir_enqueued_total": names, "weir_tasks": names, "weir_type_tasks": names, "weir_dependency_depth": names,
		`weir_dependency_depth{dependency="(other)"}`: names - 100,
		`weir_dependency_held{dependency="host499"}`:  1,
		`weir_dependencies{state="unknown"}`:          names - 1,
	})
}

func TestSlotsAreWantedOnlyForWhatCouldRun(t *testing.T) {
	t.Parallel()
	ctx, q := t.Context(), weirtest.New(t, weir.WithWorkers(1), weir.WithTenantLimit("small", 2),
		weir.WithDependency("capped", weir.Protection{Concurrency: weir.ConcurrencyPolicy{Max: 3}}),
		weir.WithDependency("paced", weir.Protection{Rate: weir.RatePolicy{Limit: 240, Per: time.Minute}}))
	handler := serve(t, q.Queue)
	expect(t, scrape(t, handler), map[string]float64{"weir_slots_wanted": 0})
	for _, spec := range []weir.Spec{
		{Queue: "free", Dependency: "well"}, {Queue: "paused"}, {Queue: "down", Dependency: "down"}, {Queue: "later", DelayMs: 3600_000},
		{Queue: "capped", Dependency: "capped"}, {Queue: "capped", Dependency: "capped", Tenant: "other"},
		{Queue: "paced", Dependency: "paced"}, {Queue: "tenant", Tenant: "small"},
	} {
		spec.Type = "elsewhere"
		_, err := q.EnqueueMany(ctx, slices.Repeat([]weir.Spec{spec}, 100))
		check(t, err)
	}
	check(t, q.Pause(ctx, "paused"))
	check(t, q.MarkDown(ctx, "down", "", 0))
	started, finish := make(chan struct{}), make(chan struct{})
	q.Handle("slow", func(context.Context, *weir.Job) (json.RawMessage, error) {
		close(started)
		<-finish
		return nil, nil
	})
	_, err := q.Enqueue(ctx, weir.Spec{Type: "slow", Queue: "busy", Dependency: "capped"})
	check(t, err)
	defer work(t, q.Queue)()
	defer close(finish)
	<-started
	want := map[string]float64{`weir_queue_unhandled_tasks{queue="free"}`: 100, `weir_queue_unhandled_tasks{queue="paused"}`: 0, "weir_workers": 1}
	for queue, n := range map[string]float64{"busy": 1, "free": 100, "paused": 0, "down": 0, "later": 0, "capped": 2, "paced": 4, "tenant": 2} {
		want[fmt.Sprintf("weir_queue_slots_wanted{queue=%q}", queue)] = n
		want["weir_slots_wanted"] += n
	}
	expect(t, scrape(t, handler), want)
}

func TestAStartAfterAWaitIsNoRetryAndNoFirstStart(t *testing.T) {
	t.Parallel()
	q := weirtest.New(t)
	handler := serve(t, q.Queue)
	q.Handle("nap", func(ctx context.Context, job *weir.Job) (json.RawMessage, error) {
		if err := weir.Sleep(ctx, fmt.Sprint("nap ", job.Attempt()), time.Hour); err != nil || job.Attempt() > 1 {
			return nil, err
		}
		return nil, errors.New("broken")
	})
	_, err := q.Enqueue(t.Context(), weir.Spec{Type: "nap"})
	check(t, err)
	q.DrainAll()
	expect(t, scrape(t, handler), map[string]float64{`weir_retries_total`: 1, `weir_wait_seconds_count`: 1})
}

func TestAnEditIsCountedAsALineOfHistory(t *testing.T) {
	t.Parallel()
	q := weirtest.New(t)
	handler := serve(t, q.Queue)
	_, err := q.Enqueue(t.Context(), weir.Spec{ID: "a", Type: "good"})
	check(t, err)
	_, err = q.Edit(t.Context(), "a", weir.Edit{Priority: new(5)})
	check(t, err)
	expect(t, scrape(t, handler), map[string]float64{`weir_outcomes_total{outcome="edited"`: 1})
}
