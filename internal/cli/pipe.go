package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"
)

// outliveReaders makes a write to a closed pipe fail, where it would end the process, until stop is called.
// Ignoring the signal would do so too, but commands would inherit that.
func outliveReaders() (stop func()) {
	unread := make(chan os.Signal, 1)
	signal.Notify(unread, syscall.SIGPIPE)
	return func() { signal.Stop(unread) }
}

// errNoReader is the cause of a stop that was not asked for by a signal.
var errNoReader = errors.New("nothing reads the output any more")

// An outlet passes output on until its reader has gone. Then it calls stop, and drops the rest.
type outlet struct {
	w    io.Writer
	stop context.CancelCauseFunc
}

func (o outlet) Write(data []byte) (int, error) {
	n, err := o.w.Write(data)
	if errors.Is(err, syscall.EPIPE) {
		o.stop(errNoReader)
		return len(data), nil
	}
	return n, err
}
