//go:build unix

package main

import (
	"testing"
	"time"

	"github.com/weirqueue/weir"
)

func TestASharedScheduleOutlivesAKilledWorker(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		s := newSite(t, b)
		s.start("schedule", "add", "tick", "--every", "1s", "--catch-up", "all", "--overlap", "allow", "--", "sh", "-c", "echo ran >> runs").exits(0)
		victim := s.worker("--watch")
		s.awaitWords("runs", 1)
		s.worker("--watch")
		s.worker("--watch")
		s.awaitWords("runs", 2)
		victim.kill()
		s.awaitWords("runs", len(s.words("runs"))+2)

		tasks := decodeAll[weir.Task](s, "list")
		for i, task := range tasks[1:] {
			if gap := task.RunAt.Sub(tasks[i].RunAt); gap != time.Second {
				t.Errorf("%s comes %v after %s", task.ID, gap, tasks[i].ID)
			}
		}
	})
}
