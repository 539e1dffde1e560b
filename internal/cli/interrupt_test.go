package cli

import (
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnEchoOfASignalIsNoSecondSignal(t *testing.T) {
	for _, c := range []struct {
		signal os.Signal
		after  time.Duration
		counts bool
	}{
		{syscall.SIGTERM, time.Millisecond, false},
		{syscall.SIGTERM, 200 * time.Millisecond, true},
		{os.Interrupt, 0, true},
		{syscall.SIGHUP, time.Second, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			caught, returned := make(chan os.Signal), make(chan bool, 1)
			defer close(caught)
			go func() {
				awaitAnother(caught, syscall.SIGTERM)
				returned <- true
			}()
			time.Sleep(c.after)
			caught <- c.signal
			synctest.Wait()
			if counted := len(returned) > 0; counted != c.counts {
				t.Errorf("%v, %v after SIGTERM: counted is %t", c.signal, c.after, counted)
			}
		})
	}
}
