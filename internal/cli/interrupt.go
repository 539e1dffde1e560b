package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/proctree"
)

// signals turns the first SIGINT, SIGTERM or SIGHUP into the end of a context, and
// the second into the closing of again. A third ends the process.
type signals struct {
	again   chan struct{}
	first   atomic.Int32
	release func()
}

func catchSignals(ctx context.Context) (context.Context, *signals) {
	ctx, cancel := context.WithCancel(ctx)
	caught := make(chan os.Signal, 4)
	signal.Notify(caught, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(caught, syscall.SIGHUP)
	}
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
		second := awaitAnother(caught, first)
		close(s.again)
		if awaitAnother(caught, second) != nil {
			s.exitSoon()
		}
	}()
	return ctx, s
}

// awaitAnother returns the next signal that is not a duplicate, or nil once caught is closed.
// timeout(1) sends one signal twice: to its child, and then to the child's group. SIGHUP never
// counts: a closing terminal and its shell each send one, and systemd can send one after SIGTERM.
func awaitAnother(caught <-chan os.Signal, last os.Signal) os.Signal {
	const duplicateWithin = 100 * time.Millisecond
	began := time.Now()
	for next := range caught {
		if next != syscall.SIGHUP && (next != last || time.Since(began) > duplicateWithin) {
			return next
		}
	}
	return nil
}

// exitSoon kills the commands that are cleaning up. The process ends by itself once it has recorded
// their interruption. If that takes too long it is ended here, and they count as crashed.
func (s *signals) exitSoon() {
	const timeToRecord = 5 * time.Second // a commit can be slow on an overloaded machine
	proctree.Hurry()
	time.Sleep(timeToRecord)
	os.Exit(s.status())
}

// status is the exit status that the first signal calls for, or 0 if none has come.
func (s *signals) status() int {
	if n := s.first.Load(); n != 0 {
		return 128 + int(n)
	}
	return 0
}

// announceStop tells the user what each signal has begun. It returns when done is closed.
func (a *app) announceStop(ctx context.Context, done <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-done:
		return
	}
	if errors.Is(context.Cause(ctx), context.Canceled) { // any other cause has been announced already
		a.err.Hanging(term.Yellow.On("Stopping: "), "running tasks may finish. Ctrl-C again interrupts them.")
	}
	select {
	case <-a.signals.again:
		a.err.Hanging(term.Yellow.On("Interrupting "), "the running tasks. Commands may clean up; Ctrl-C again kills them.")
	case <-done:
	}
}
