package cli

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/pace"
)

// unlessStopped runs read in the background, as neither opening nor reading a pipe can be cancelled.
func unlessStopped(ctx context.Context, read func() error) error {
	done := make(chan error, 1)
	go func() { done <- read() }()
	select {
	case err := <-done:
		return errors.Join(ctx.Err(), err) // Ctrl-C also ends the pipe's writer, leaving the input cut short
	case <-ctx.Done():
		return ctx.Err()
	}
}

// spool copies a pipe to its end. If that takes a while it says so, with a hint if there is one.
func (a *app) spool(ctx context.Context, to io.Writer, open func() (*os.File, error), hint term.Text) error {
	var lines lineCounter
	var typed atomic.Bool
	defer pace.Background(ctx, func(showing context.Context) {
		defer a.err.SetFooter("")
		if pace.Sleep(showing, time.Second) != nil || typed.Load() {
			return
		}
		a.note(term.Join(" ", "Waiting for the input to end.", hint))
		for a.err.Live() && pace.Sleep(showing, time.Second/4) == nil {
			a.err.SetFooter(term.Dim.On("Read " + term.Count(lines.Load(), "line") + " so far."))
		}
	})()
	return unlessStopped(ctx, func() error {
		from, err := open()
		if err == nil {
			typed.Store(term.IsTerminal(from))
			_, err = io.Copy(io.MultiWriter(to, &lines), from)
		}
		return err
	})
}

// A lineCounter counts the lines that are written to it, whether they end with a newline or a NUL.
type lineCounter struct{ atomic.Int64 }

func (c *lineCounter) Write(data []byte) (int, error) {
	c.Add(int64(bytes.Count(data, []byte("\n")) + bytes.Count(data, []byte{0})))
	return len(data), nil
}
