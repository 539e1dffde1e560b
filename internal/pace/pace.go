// Package pace has the ways in which goroutines wait for time and for one another.
package pace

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
		patience = 50 * time.Microsecond // about what waking another processor takes
		longest  = time.Millisecond
	)
	began := time.Now()
	for seen, newsAt := -1, time.Duration(0); ; runtime.Gosched() {
		n, waited := count(), time.Since(began)
		if n != seen {
			seen, newsAt = n, waited
		}
		if n >= most || waited-newsAt > patience || waited > longest {
			return
		}
	}
}

// Signal leaves a signal in c, unless one is waiting there already.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
