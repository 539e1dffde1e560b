package recheck_test

import (
	"context"
	"errors"
	"flag"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/weirqueue/weir/internal/bulk"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/recheck"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/testing/nodetest"
	"github.com/weirqueue/weir/internal/testing/teststore"
)

var lineRuns = flag.Uint64("line.runs", 5, "how many random lines to play")

// A dying store commits one transaction, like a process that is killed before it gets to its rechecks.
type dying struct {
	store.Store
	used bool
}

func (d *dying) Atomically(ctx context.Context, lock store.Lock, fn func(store.Tx) error) error {
	if d.used {
		return errors.New("killed")
	}
	d.used = true
	return d.Store.Atomically(ctx, lock, fn)
}

func TestLateRechecksNeverMakeALineACircle(t *testing.T) {
	const tasks, moves = 6, 150
	for seed := range *lineRuns {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			ctx, r := t.Context(), rand.New(rand.NewPCG(seed, 0))
			p := nodetest.New(t, teststore.SQLite(t), node.Settings{})
			for i := range tasks {
				spec := task.Spec{ID: strconv.Itoa(i), OrderingKey: "k", DeadlineIn: time.Duration(r.IntN(2)*r.IntN(10)) * time.Hour}
				if i > 0 && r.IntN(3) == 0 {
					spec.After = []string{strconv.Itoa(r.IntN(i))}
				}
				p.Enqueue(spec)
			}
			for range moves {
				chosen := r.Uint() & r.Uint()
				some := lookup.Selection{Pages: lookup.Pages(ctx, p.Store, store.Query{}), Matches: func(t *task.Task) bool { return chosen>>t.Seq&1 == 1 }}
				late := node.New(&dying{Store: p.Store}, *p.Latest())
				var err error
				switch r.IntN(10) {
				case 0:
					p.MoveClock(time.Hour)
				case 1:
					recheck.ProcessAll(ctx, p.Node)
				case 2, 3, 4, 5:
					_, err = bulk.Cancel(ctx, late, some)
				default:
					_, err = bulk.Replay(ctx, late, some, bulk.ReplayOptions{})
				}
				nodetest.Check(t, err)
				wantNoCircle(t, p)
			}
		})
	}
}

func wantNoCircle(t *testing.T, p *nodetest.Process) {
	t.Helper()
	behind := map[int64]int64{}
	for page, err := range lookup.Pages(t.Context(), p.Store, store.Query{}) {
		nodetest.Check(t, err)
		for _, stored := range page {
			behind[stored.Seq] = stored.RunState.Behind
		}
	}
	for seq := range behind {
		for range len(behind) {
			seq = behind[seq]
		}
		if seq != 0 {
			t.Fatalf("the line is a circle: %v", behind)
		}
	}
}

func TestACircleOfCancelledTasksHoldsUpNothing(t *testing.T) {
	nodetest.Each(t, node.Settings{}, func(t *testing.T, p *nodetest.Process) {
		p.Enqueue(task.Spec{ID: "a", OrderingKey: "k"}, task.Spec{ID: "b", OrderingKey: "k"})
		var damage store.Write
		for id, ahead := range map[string]string{"a": "b", "b": "a"} {
			change, _ := p.Apply(p.Task(id), task.Outcome{Kind: task.KindCancelled}, p.Now())
			change.To.RunState.Behind = p.Task(ahead).Seq
			damage.Changes = append(damage.Changes, change)
		}
		_, err := p.Store.Write(t.Context(), &damage)
		nodetest.Check(t, err)

		p.Enqueue(task.Spec{ID: "c", OrderingKey: "k"})
		p.Want(task.Queued, "c")
	})
}
