package ledger

import (
	"context"
	"runtime"
	"time"
)

// Sleep waits for d, or returns the cause of ctx's end.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Gather yields the processor while count keeps rising towards most. Goroutines
// that were just woken then join the coming commit instead of needing their own.
func Gather(count func() int, most int) {
	const (
		patience = 16               // yields without news; each takes well under a microsecond
		longest  = time.Millisecond // unless other goroutines are hard at work
	)
	began := time.Now()
	for seen, quiet := -1, 0; quiet < patience; quiet++ {
		n := count()
		if n >= most || time.Since(began) > longest {
			return
		}
		if n != seen {
			seen, quiet = n, 0
		}
		runtime.Gosched()
	}
}
