// Package proctree runs a command so that it and everything it starts can be
// ended together, and are ended if this process dies.
package proctree

import (
	"context"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"
)

// linger is how long output is still read after the command has exited, if
// something that it started holds the pipe.
const linger = time.Second

// A Command is a program to run. Its streams are served by [Run], so those of Cmd stay unset.
type Command struct {
	Cmd            *exec.Cmd
	Stdin          []byte
	Stdout, Stderr io.Writer // they must not fail
}

// Run runs c out of the terminal's reach, and returns what [exec.Cmd.Run] would.
// When ctx ends, so does the whole tree. What a failed command leaves behind is
// ended too, so that it cannot overlap a retry; what a successful one leaves is not.
func Run(ctx context.Context, c Command) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var s streams
	defer s.close()
	if err := s.connect(c); err != nil {
		return err
	}
	t, err := start(c.Cmd)
	s.closeChildEnds()
	if err != nil {
		return err
	}
	defer t.release()

	ended := make(chan struct{})
	spare := context.AfterFunc(ctx, func() {
		defer close(ended)
		t.end()
	})
	if err = c.Cmd.Wait(); ctx.Err() != nil {
		err = ctx.Err() // even if it exited 0: it was told to stop, and may not have finished
	} else if err != nil {
		t.endLeftovers()
	}
	s.wait(lingerWithin(ctx), ended)
	if !spare() {
		<-ended
	}
	return err
}

// lingerWithin keeps the wait for a pipe from turning a success into a timeout.
func lingerWithin(ctx context.Context) time.Duration {
	if end, ok := ctx.Deadline(); ok && ctx.Err() == nil {
		return min(linger, time.Until(end)/2)
	}
	return linger
}

// streams are the pipes to one command.
type streams struct {
	childEnds []*os.File
	outputs   []*os.File
	input     *os.File
	reading   sync.WaitGroup
	writing   sync.WaitGroup
}

func (s *streams) connect(c Command) (err error) {
	if c.Cmd.Stdout, err = s.output(c.Stdout); err != nil {
		return err
	}
	if c.Cmd.Stderr, err = s.output(c.Stderr); err != nil || len(c.Stdin) == 0 {
		return err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	c.Cmd.Stdin, s.childEnds, s.input = r, append(s.childEnds, r), w
	s.writing.Go(func() {
		_, _ = w.Write(c.Stdin) // a command need not read its input
		w.Close()
	})
	return nil
}

const bufferSize = 32 << 10

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

func (s *streams) output(to io.Writer) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.childEnds, s.outputs = append(s.childEnds, w), append(s.outputs, r)
	s.reading.Go(func() {
		buf := buffers.Get().(*[bufferSize]byte)
		defer buffers.Put(buf)
		// The wrapper hides File.WriteTo, which would allocate a buffer of its own.
		if _, err := io.CopyBuffer(to, struct{ io.Reader }{r}, buf[:]); err != nil {
			_, _ = to.Write(unread(r))
		}
	})
	return w, nil
}

func (s *streams) closeChildEnds() {
	for _, f := range s.childEnds {
		f.Close()
	}
	s.childEnds = nil
}

// wait reads the output to its end, unless that outlasts the limit or the tree.
func (s *streams) wait(limit time.Duration, treeEnded <-chan struct{}) {
	read := make(chan struct{})
	go func() {
		s.reading.Wait()
		close(read)
	}()
	select {
	case <-read:
		return
	case <-treeEnded:
	case <-time.After(limit):
	}
	for _, r := range s.outputs {
		stopReading(r)
	}
	<-read
}

func (s *streams) close() {
	s.closeChildEnds()
	s.input.Close()
	s.reading.Wait()
	s.writing.Wait()
	for _, r := range s.outputs {
		r.Close()
	}
}
