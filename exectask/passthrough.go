package exectask

import (
	"io"
	"os"
	"sync"
)

// Passthrough writes each successful command's whole standard output to w, unmasked
// and in one piece. If that fails, the task is dead-lettered. Handlers that share a
// writer must share the option.
func Passthrough(w io.Writer) Option {
	out := &outlet{w: w}
	return func(r *runner) { r.outlet = out }
}

// spoolMemory is how much of a command's output waits in memory and not on disk.
const spoolMemory = 256 << 10

// A spool keeps all that is written to it. It saves its error for the end, so
// that the command is not cut off midway.
type spool struct {
	head []byte
	rest *os.File
	err  error
}

func (s *spool) Write(p []byte) (int, error) {
	if s.err == nil {
		s.err = s.add(p)
	}
	return len(p), nil
}

func (s *spool) add(p []byte) (err error) {
	if s.rest == nil {
		if len(s.head)+len(p) <= spoolMemory {
			s.head = append(s.head, p...)
			return nil
		}
		if s.rest, err = os.CreateTemp("", "weir-output-*"); err != nil {
			return err
		}
		os.Remove(s.rest.Name()) // so that a crash leaves nothing; Windows allows it only in close
	}
	_, err = s.rest.Write(p)
	return err
}

func (s *spool) close() {
	if s.rest != nil {
		s.rest.Close()
		os.Remove(s.rest.Name())
	}
}

// An outlet is a writer that takes one command's output at a time.
type outlet struct {
	mu sync.Mutex
	w  io.Writer
}

func (o *outlet) write(s *spool) error {
	if s.err != nil || len(s.head) == 0 && s.rest == nil {
		return s.err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, err := o.w.Write(s.head); err != nil || s.rest == nil {
		return err
	}
	if _, err := s.rest.Seek(0, io.SeekStart); err != nil {
		return err
	}
	_, err := io.Copy(o.w, s.rest)
	return err
}
