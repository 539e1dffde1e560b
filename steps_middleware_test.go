package weir_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/weirtest"
)

// tryTwice is middleware that calls the handler again after a failure or a panic.
func tryTwice(next weir.Handler) weir.Handler {
	return func(ctx context.Context, job *weir.Job) (json.RawMessage, error) {
		result, err := func() (result json.RawMessage, err error) {
			defer func() {
				if recover() != nil {
					err = errBroken
				}
			}()
			return next(ctx, job)
		}()
		if err == nil || weir.IsWaiting(err) {
			return result, err
		}
		return next(ctx, job)
	}
}

func TestMiddlewareMayCallAHandlerWithStepsAndChildrenAgain(t *testing.T) {
	for name, fail := range map[string]func() error{"error": func() error { return errBroken }, "panic": func() error { panic("broken") }} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			q := weirtest.New(t, weir.WithMiddleware(tryTwice))
			var ran journal
			record(q, func(ctx context.Context, text string) error {
				if text == "child" {
					return nil
				}
				if _, err := note.Enqueue(ctx, q.Queue, "child", weir.AsChild()); err != nil {
					return err
				}
				if err := ran.steps(ctx, "a"); err != nil {
					return err
				}
				_, err := weir.Step(ctx, "b", func(context.Context) (int, error) {
					if ran.write("b"); len(ran.read()) == 2 {
						return 0, fail()
					}
					return 0, nil
				})
				return err
			})
			add(t, q, "x", weir.MaxRetries(0))
			q.DrainAll()
			got := q.Task("x")
			equal(t, "error", got.Error, "")
			equal(t, "steps that ran", ran.read(), []string{"a", "b", "b"})
			equal(t, "children", got.ChildCounts, weir.Counts{weir.Succeeded: 1})
		})
	}
}

func TestMiddlewareMayHaveStepsAndWaitsOfItsOwn(t *testing.T) {
	t.Parallel()
	var ran journal
	q := weirtest.New(t, weir.WithMiddleware(func(next weir.Handler) weir.Handler {
		return func(ctx context.Context, job *weir.Job) (json.RawMessage, error) {
			if err := ran.steps(ctx, "audit"); err != nil {
				return nil, err
			}
			if err := weir.Sleep(ctx, "cool off", time.Hour); err != nil {
				return nil, err
			}
			return next(ctx, job)
		}
	}))
	record(q, ran.stepNamedByPayload)
	add(t, q, "charge")
	q.DrainAll()
	equal(t, "steps that ran", ran.read(), []string{"audit", "charge"})
	equal(t, "history", outcomes(q.Task("charge")), []string{"waiting", "succeeded"})

	add(t, q, "audit")
	q.DrainAll()
	mentions(t, q.Task("audit").Error, "for a second time in one attempt")
}

func (j *journal) stepNamedByPayload(ctx context.Context, name string) error {
	return j.steps(ctx, name)
}
