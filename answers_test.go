package weir_test

import (
	"context"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/weirtest"
)

func TestADependencyIsHealthyOnlyOnceItHasSucceeded(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		q := weirtest.New(t)
		answer := func(after time.Duration, err error) {
			_, _ = weir.Call(q.Context(t.Context()), "api", func(context.Context) (int, error) {
				time.Sleep(after)
				return 0, err
			})
		}
		wantState := func(state weir.DependencyState) weir.Dependency {
			t.Helper()
			d, err := q.Dependency(t.Context(), "api")
			if err != nil || d.State != state {
				t.Fatalf("got %+v (%v), want %s", d, err, state)
			}
			return d
		}
		wantState(weir.DependencyUnknown)
		answer(25*time.Millisecond, &weir.StatusError{Code: 401})
		equal(t, "the reason", wantState(weir.DependencyFailing).Reason, "no call to api has succeeded (auth 1)")
		answer(26*time.Millisecond, nil)
		d := wantState(weir.DependencyHealthy)
		if !maps.Equal(d.Answers, map[weir.AnswerClass]int64{weir.AnswerAuth: 1, weir.AnswerSuccess: 1}) || d.Latencies.SumMs != 51 ||
			!slices.Equal(d.Latencies.Buckets, []weir.LatencyBucket{{UpToMs: 25, Calls: 1}, {UpToMs: 50, Calls: 1}}) {
			t.Errorf("the answers are %v, and the latencies %+v", d.Answers, d.Latencies)
		}
	})
}

func TestCheckFlagsADepthLimitWithoutAnAgeLimit(t *testing.T) {
	t.Parallel()
	for maxAge, want := range map[time.Duration]int{0: 1, time.Hour: 0} {
		report, err := weirtest.New(t, weir.WithQueue("mail", weir.QueueLimits{MaxDepth: 100, MaxAge: maxAge})).Check(t.Context())
		if err != nil || len(report.Hazards) != want {
			t.Errorf("with a maximum age of %s, the hazards are %v (%v)", maxAge, report.Hazards, err)
		}
	}
}

func TestCheckFlagsAFailingDependencyUnlessItIsOptional(t *testing.T) {
	t.Parallel()
	for criticality, want := range map[weir.Criticality]int{weir.CriticalityNormal: 1, weir.CriticalityOptional: 0} {
		q, send := weirtest.New(t, weir.WithCriticality("api", criticality)), weir.Define[int]("send", weir.Uses("api"))
		send.Handle(q.Queue, func(context.Context, int) error { return weir.Permanent(errBroken) })
		_, err := send.Enqueue(t.Context(), q.Queue, 1)
		check(t, err)
		_, err = q.Drain(t.Context())
		check(t, err)
		report, err := q.Check(t.Context())
		if err != nil || len(report.Hazards) != want {
			t.Errorf("the hazards of a %s dependency are %v (%v)", criticality, report.Hazards, err)
		}
	}
}
