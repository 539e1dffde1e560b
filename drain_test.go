package weir_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/weirtest"
)

func TestADrainWaitsOnceHoweverManyDependenciesAreDown(t *testing.T) {
	t.Parallel()
	q := weirtest.New(t)
	record(q, func(context.Context, string) error { return errBroken })
	for i := range 8 {
		_, err := note.EnqueueMany(t.Context(), q.Queue, make([]string, 30), weir.Uses(fmt.Sprint("api", i)), weir.MaxRetries(100))
		check(t, err)
	}
	began := q.Now()
	equal(t, "left", q.DrainAll(weir.MaxWait(time.Minute)).Counts.Unfinished(), 8*30)
	if took := q.Now().Sub(began); took < time.Minute || took > 3*time.Minute {
		t.Errorf("it gave up after %v, want a minute or a little more", took)
	}
}
