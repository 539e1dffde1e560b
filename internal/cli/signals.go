package cli

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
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
		if first, ok := (<-caught).(syscall.Signal); ok {
			s.first.Store(int32(first))
		}
		cancel()
		<-caught
		signal.Stop(caught)
		close(s.again)
	}()
	return ctx, s
}

// status is the exit status that the first signal calls for, or 0 if none has come.
func (s *signals) status() int {
	if n := s.first.Load(); n != 0 {
		return 128 + int(n)
	}
	return 0
}
