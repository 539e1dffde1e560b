package weir_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/httptask"
	"github.com/weirqueue/weir/weirtest"
)

// wantRepeated drains the queue, whose one task succeeds if it runs a second time.
func wantRepeated(t *testing.T, q *weir.Queue, repeated bool) {
	t.Helper()
	_, err := q.Drain(t.Context())
	check(t, err)
	got, err := q.Get(t.Context(), "pay")
	check(t, err)
	if repeated && got.State != weir.Succeeded || !repeated && (got.Attempts != 1 || !strings.HasPrefix(got.Error, "outcome unknown: ")) {
		t.Errorf("the task is %s after %d attempts: %s", got.State, got.Attempts, got.Error)
	}
}

func TestAHandlerMustSayThatItHadNoEffect(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		err      error
		repeated bool
	}{
		"failure":         {errBroken, false},
		"deferral":        {weir.Overloaded(errBroken), false},
		"marked failure":  {weir.NoEffect(errBroken), true},
		"marked deferral": {weir.NoEffect(weir.Overloaded(errBroken)), true},
		"snooze":          {weir.Snooze(time.Second), true},
		"refused call":    {nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			q, pay, runs := weirtest.New(t), weir.Define[int]("pay", weir.RetryOnlyIfNoEffect()), 0
			check(t, q.MarkDown(t.Context(), "mail", "", time.Hour))
			pay.Handle(q.Queue, func(ctx context.Context, _ int) (err error) {
				switch runs++; {
				case runs > 1:
					return nil
				case c.err == nil:
					_, err = weir.Call(ctx, "mail", func(context.Context) (int, error) { return 0, nil })
					return err
				}
				return c.err
			})
			_, err := pay.Enqueue(t.Context(), q.Queue, 1, weir.ID("pay"))
			check(t, err)
			wantRepeated(t, q.Queue, c.repeated)
		})
	}
}

func TestAnHTTPTaskKnowsWhetherItHadAnEffect(t *testing.T) {
	t.Parallel()
	const hangUp = 0
	for status, repeated := range map[int]bool{401: true, 429: true, 503: true, 500: false, 502: false, 504: false, hangUp: false} {
		var calls atomic.Int64
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			switch {
			case calls.Add(1) > 1:
			case status == hangUp:
				panic(http.ErrAbortHandler)
			default:
				w.WriteHeader(status)
			}
		}))
		t.Cleanup(server.Close)
		q := weirtest.New(t)
		q.Handle(httptask.Type, httptask.Handler())
		_, err := q.EnqueueMany(t.Context(), []weir.Spec{{
			ID: "pay", Type: httptask.Type, RetryOnlyIfNoEffect: true, Payload: []byte(`{"method":"POST","url":"` + server.URL + `"}`),
		}})
		check(t, err)
		wantRepeated(t, q.Queue, repeated)
	}
}

func TestAWaitDoesNotHideAStepThatMayHaveHadItsEffect(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		err      error
		repeated bool
	}{
		"failure":        {errBroken, false},
		"marked failure": {weir.NoEffect(errBroken), true},
		"success":        {nil, true},
	} {
		t.Run(name, func(t *testing.T) {
			q, failure := weirtest.New(t), c.err
			record(q, func(ctx context.Context, _ string) error {
				_, err := weir.Step(ctx, "pay", func(context.Context) (int, error) { return 0, failure })
				failure = nil
				return errors.Join(err, weir.Sleep(ctx, "nap", time.Second))
			})
			add(t, q, "pay", weir.RetryOnlyIfNoEffect())
			wantRepeated(t, q.Queue, c.repeated)
		})
	}
}

func TestASignalThatDoesNotFitIsNoProofThatNothingHappened(t *testing.T) {
	t.Parallel()
	q := weirtest.New(t)
	awaitPaid(q, 0, nil)
	add(t, q, "pay", weir.RetryOnlyIfNoEffect())
	check(t, q.Signal(t.Context(), "pay", "paid", "not a number"))
	wantRepeated(t, q.Queue, false)
}
