package testenv

import (
	"strings"
	"sync"
)

// An Output collects what a process prints. A test may read it while the process runs.
type Output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *Output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

// String returns all that has been written so far.
func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
