package cli

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

// signals turns the first SIGINT or SIGTERM into the end of a context, and the
// second into the closing of again. A third ends the process.
type signals struct {
	again   chan struct{}
	first   atomic.Int32
	release func()
}

func catchSignals(ctx context.Context) (context.Context, *signals) {
	ctx, cancel := context.WithCancel(ctx)
	caught := make(chan os.Signal, 2)
	signal.Notify(caught, os.Interrupt, syscall.SIGTERM)
	s := &signals{again: make(chan struct{}), release: func() {
		signal.Stop(caught)
		close(caught)
	}}
	go func() {
		first := <-caught
		if number, ok := first.(syscall.Signal); ok {
			s.first.Store(int32(number))
		}
		cancel()
		awaitSecond(caught, first)
		signal.Stop(caught)
		close(s.again)
	}()
	return ctx, s
}

// awaitSecond returns at a signal that is no echo of the first, or once caught is closed.
// timeout(1) sends one signal twice: to its child, and then to the child's group.
func awaitSecond(caught <-chan os.Signal, first os.Signal) {
	const echo = 100 * time.Millisecond
	began := time.Now()
	for second := range caught {
		if second != first || time.Since(began) > echo {
			return
		}
	}
}

// status is the exit status that the first signal calls for, or 0 if none has come.
func (s *signals) status() int {
	if n := s.first.Load(); n != 0 {
		return 128 + int(n)
	}
	return 0
}
