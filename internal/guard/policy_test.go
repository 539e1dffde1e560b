package guard

import (
	"context"
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/weirqueue/weir/internal/task"
)

func TestBadSettingsAreNamed(t *testing.T) {
	for want, p := range map[string]Policy{
		"budget ratio is NaN, but must be from 0 to 1e+09":             {Budget: BudgetPolicy{Ratio: math.NaN()}},
		"adaptive min is 5, but must be from 0 to 4":                   {Adaptive: AdaptivePolicy{Initial: 4, Min: 5}},
		"retryAfter max is -1s, but must be from 0 to 8760h0m0s":       {RetryAfter: RetryAfterPolicy{Max: -sec}},
		"mode is 4, but must be from 0 to off":                         {Bulkhead: 4},
		"rate has settings but no limit":                               {Rate: RatePolicy{Burst: 1}},
		"breaker has settings but no failureThreshold":                 {Breaker: BreakerPolicy{OnOpen: Fail}},
		"breaker failureThreshold is 1001, but must be from 0 to 1000": {Breaker: BreakerPolicy{FailureThreshold: 1001}},
	} {
		equal(t, "error", fmt.Sprint(CheckPolicy(p)), want)
	}
}

func TestModesAreText(t *testing.T) {
	for _, want := range []Mode{Enforce, Observe, Off} {
		var got Mode
		text, _ := want.MarshalText()
		equal(t, "error", got.UnmarshalText(text), nil)
		equal(t, "mode", got, want)
	}
	equal(t, "error", fmt.Sprint(new(OnOpen).UnmarshalText([]byte("drop"))), `onOpen "drop" is not one of requeue, fail`)
}

func TestWhatAnErrorSaysOfADependency(t *testing.T) {
	for err, want := range map[error]Signal{
		nil:                                     Succeeded,
		errors.New("boom"):                      Failed,
		context.DeadlineExceeded:                Unavailable,
		fmt.Errorf("get: %w", context.Canceled): NoEvidence,
		&task.VerdictError{Ruling: task.Permanent}:   NoEvidence,
		&task.VerdictError{Ruling: task.Snooze}:      NoEvidence,
		&task.VerdictError{Ruling: task.Overloaded}:  Overloaded,
		&task.VerdictError{Ruling: task.RetryAfter}:  Overloaded,
		&task.VerdictError{Ruling: task.Unavailable}: Unavailable,
	} {
		equal(t, fmt.Sprint("the signal of ", err), ResultOf(err).Signal, want)
	}
}
