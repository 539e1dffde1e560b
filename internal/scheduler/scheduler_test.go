package scheduler_test

import (
	"errors"
	"testing"
	"time"

	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/schedule"
	"github.com/weirqueue/weir/internal/scheduler"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/testing/nodetest"
	"github.com/weirqueue/weir/internal/testing/teststore"
)

func TestMain(m *testing.M) { teststore.Main(m) }

func hourly() schedule.Schedule {
	return schedule.Schedule{Name: "hourly", Every: time.Hour, Tasks: []task.Spec{{Type: "note"}}}
}

func TestATickHasOneRunAndAnUnfinishedRunSkipsTheNext(t *testing.T) {
	nodetest.Each(t, node.Settings{}, func(t *testing.T, p *nodetest.Process) {
		_, err := scheduler.Set(t.Context(), p.Node, hourly())
		nodetest.Check(t, err)
		workers := []*scheduler.Scheduler{scheduler.New(p.Enqueuer), scheduler.New(p.Another(node.Settings{}).Enqueuer)}
		for hour := range int64(3) {
			for _, s := range workers {
				_, _, err := s.Fire(t.Context(), p.Now())
				nodetest.Check(t, err)
			}
			stored, err := scheduler.Get(t.Context(), p.Store, "hourly")
			nodetest.Check(t, err)
			nodetest.Equal(t, "runs and skips", [2]int64{stored.Runs, stored.Skips}, [2]int64{min(hour, 1), max(hour-1, 0)})
			p.MoveClock(time.Hour)
		}
	})
}

func TestRemovingAScheduleLeavesItsTasks(t *testing.T) {
	nodetest.Each(t, node.Settings{}, func(t *testing.T, p *nodetest.Process) {
		_, err := scheduler.Set(t.Context(), p.Node, hourly())
		nodetest.Check(t, err)
		receipts, _, err := scheduler.Run(t.Context(), p.Enqueuer, "hourly")
		nodetest.Check(t, err)
		nodetest.Check(t, scheduler.Remove(t.Context(), p.Node, "hourly"))
		_, err = scheduler.Get(t.Context(), p.Store, "hourly")
		nodetest.Equal(t, "not found", errors.Is(err, lookup.ErrNotFound), true)
		p.Want(task.Queued, receipts[0].ID)
	})
}
