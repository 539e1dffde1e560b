package store

import (
	"sync"

	"github.com/weirqueue/weir/internal/pace"
)

// Watchers is the set of channels behind [Store.Watch]. Its zero value is ready to use.
type Watchers struct {
	mu       sync.Mutex
	channels map[chan<- struct{}]struct{}
	stop     func()
}

// Add registers wake. While any channel is registered, one call of listen runs
// in the background, to signal other processes' commits until stop is closed.
func (w *Watchers) Add(wake chan<- struct{}, listen func(stop <-chan struct{})) (remove func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.channels) == 0 {
		w.channels = map[chan<- struct{}]struct{}{}
		stop := make(chan struct{})
		var listening sync.WaitGroup
		listening.Go(func() { listen(stop) })
		w.stop = func() { close(stop); listening.Wait() }
	}
	w.channels[wake] = struct{}{}
	return sync.OnceFunc(func() {
		w.mu.Lock()
		delete(w.channels, wake)
		last, stop := len(w.channels) == 0, w.stop
		w.mu.Unlock()
		if last {
			stop()
		}
	})
}

// Signal wakes every channel that is not already awake.
func (w *Watchers) Signal() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for wake := range w.channels {
		pace.Signal(wake)
	}
}
