package pressure_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/pressure"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/testing/nodetest"
	"github.com/weirqueue/weir/internal/testing/teststore"
	"github.com/weirqueue/weir/weirtype"
)

func TestMain(m *testing.M) { teststore.Main(m) }

func pausesAtTwo(mode guard.Mode) node.Settings {
	policy := guard.PressurePolicy{Mode: mode, Pressure: guard.LevelPolicy{Depth: 2, Actions: []guard.Action{guard.PauseEnqueue}}}
	return node.Settings{Pressure: map[string]*guard.PressurePolicy{task.DefaultQueue: &policy}}
}

func TestAProcessWithoutThePolicyObeysTheLevel(t *testing.T) {
	nodetest.Each(t, pausesAtTwo(guard.Enforce), func(t *testing.T, p *nodetest.Process) {
		var levels []guard.Level
		p.Monitor.OnLevel = func(_ string, _ guard.Level, to guard.PressureStatus) { levels = append(levels, to.Level) }
		p.Enqueue(task.Spec{}, task.Spec{}, task.Spec{})
		nodetest.Check(t, p.Monitor.Refresh(t.Context()))
		nodetest.Equal(t, "announced", levels, []guard.Level{guard.Pressed})
		_, err := p.Another(node.Settings{}).Try(task.Spec{})
		if _, full := errors.AsType[*weirtype.FullError](err); !full {
			t.Fatalf("got %v", err)
		}
	})
}

func TestObservingCountsInsteadOfRefusing(t *testing.T) {
	nodetest.Each(t, pausesAtTwo(guard.Observe), func(t *testing.T, p *nodetest.Process) {
		p.Enqueue(task.Spec{}, task.Spec{}, task.Spec{})
		nodetest.Check(t, p.Monitor.Refresh(t.Context()))
		p.Enqueue(task.Spec{}, task.Spec{})
		all, err := p.Monitor.All(t.Context())
		nodetest.Check(t, err)
		nodetest.Equal(t, "would have been refused", all[task.DefaultQueue].WouldRefuse, 2)
	})
}

func TestTasksThatJustCameDueDoNotHideABacklog(t *testing.T) {
	nodetest.Each(t, node.Settings{}, func(t *testing.T, p *nodetest.Process) {
		p.Enqueue(slices.Repeat([]task.Spec{{DelayMs: time.Hour.Milliseconds()}}, 100)...)
		p.Enqueue(task.Spec{})
		p.MoveClock(time.Hour + time.Minute)
		_, err := p.Store.Write(t.Context(), &store.Write{Promote: p.Now()})
		nodetest.Check(t, err)
		age, err := pressure.OldestAge(t.Context(), p.Store, task.DefaultQueue, p.Now())
		nodetest.Check(t, err)
		nodetest.Equal(t, "age", age.Truncate(time.Hour), time.Hour)
	})
}
