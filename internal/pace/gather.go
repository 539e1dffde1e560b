package pace

import (
	"runtime"
	"sync/atomic"
	"time"
)

// longest bounds each of the waits that let goroutines share a commit.
const longest = time.Millisecond

// Gather yields the processor while count keeps rising towards most. Goroutines
// that were just woken then join the coming commit instead of needing their own.
func Gather(count func() int, most int) {
	const (
		patience = 50 * time.Microsecond // about what waking another processor takes
		turns    = 2000                  // for under testing/synctest, where the clock stands still meanwhile
	)
	began := time.Now()
	for seen, newsAt, idle := -1, time.Duration(0), 0; ; idle++ {
		n, waited := count(), time.Since(began)
		if n != seen {
			seen, newsAt, idle = n, waited, 0
		}
		if n >= most || waited-newsAt > patience || waited > longest || idle > turns {
			return
		}
		runtime.Gosched()
	}
}

// A Muster is a wait for goroutines that are being woken. It comes before [Gather],
// whose yielding would keep a processor from running any of them.
type Muster struct {
	absent  atomic.Int64
	present chan struct{}
}

// NewMuster returns a muster that expects no one.
func NewMuster() *Muster { return &Muster{present: make(chan struct{}, 1)} }

// Expect adds n calls of Arrive to wait for.
func (m *Muster) Expect(n int) { m.absent.Add(int64(n)) }

// Arrive says that a goroutine is running.
func (m *Muster) Arrive() {
	if m.absent.Add(-1) == 0 {
		Signal(m.present)
	}
}

// Wait returns when all have arrived, or soon.
func (m *Muster) Wait() {
	const few = 4 // sooner yielded to than slept for
	if m.absent.Load() <= few {
		return
	}
	timer := time.NewTimer(longest)
	defer timer.Stop()
	for m.absent.Load() > 0 {
		select {
		case <-m.present:
		case <-timer.C:
			return
		}
	}
}
