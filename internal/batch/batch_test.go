package batch_test

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirqueue/weir/internal/batch"
	"github.com/weirqueue/weir/internal/bulk"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/testing/nodetest"
	"github.com/weirqueue/weir/internal/testing/testenv"
	"github.com/weirqueue/weir/internal/testing/teststore"
	"github.com/weirqueue/weir/internal/transfer"
)

func TestMain(m *testing.M) { teststore.Main(m) }

// open opens a batch with a task for each id.
func open(t *testing.T, p *nodetest.Process, o batch.Options, ids ...string) (*batch.Batch, error) {
	return batch.Open(t.Context(), p.Enqueuer, "input", func(yield func(task.Spec, error) bool) {
		for _, id := range ids {
			if !yield(task.Spec{ID: id, Type: "note"}, nil) {
				return
			}
		}
	}, o)
}

func TestResumingAddsWhatIsNewAndCancelsWhatIsGone(t *testing.T) {
	nodetest.Each(t, node.Settings{}, func(t *testing.T, p *nodetest.Process) {
		first, err := open(t, p, batch.Options{}, "a", "b", "c")
		nodetest.Check(t, err)
		p.Succeed("a")
		second, err := open(t, p, batch.Options{}, "a", "b", "d")
		nodetest.Check(t, err)
		nodetest.Equal(t, "id", second.ID, first.ID)
		nodetest.Equal(t, "totals", second.Totals(), batch.Totals{Added: 1, Cancelled: 1, Existing: task.Counts{task.Succeeded: 1, task.Queued: 1}})
		p.Want(task.Cancelled, "c")
	})
}

func TestAStaleBatchIsNotResumed(t *testing.T) {
	nodetest.Each(t, node.Settings{}, func(t *testing.T, p *nodetest.Process) {
		_, err := open(t, p, batch.Options{}, "a")
		nodetest.Check(t, err)
		p.MoveClock(2 * time.Hour)
		_, err = open(t, p, batch.Options{ResumeWithin: time.Hour}, "a")
		if stale, _ := errors.AsType[*batch.StaleError](err); stale == nil || stale.Counts.Unfinished() != 1 {
			t.Fatalf("got %v", err)
		}
	})
}

func TestAResumedRunDeliversEachSuccessOnce(t *testing.T) {
	nodetest.Each(t, node.Settings{}, func(t *testing.T, p *nodetest.Process) {
		run := func(succeed string) (delivered []string) {
			b, err := open(t, p, batch.Options{Delivery: &batch.Delivery{
				InOrder: true, SkipDelivered: true,
				Deliver: func(_ context.Context, ended *task.Task, _ bool) error {
					delivered = append(delivered, ended.ID())
					return nil
				},
			}}, "a", "b", "c")
			nodetest.Check(t, err)
			finish := b.Deliverer.Start(t.Context(), func() {}, func() {})
			p.Succeed(succeed)
			counts, err := b.Conclude(t.Context(), false)
			nodetest.Check(t, err)
			nodetest.Check(t, finish(counts))
			return delivered
		}
		nodetest.Equal(t, "the first run", run("a"), []string{"a"})
		p.Succeed("b") // while no run delivers
		nodetest.Equal(t, "the second run", run("c"), []string{"b", "c"})
	})
}

// The key is stored, so a batch that an earlier release began must find it again.
func TestATaskWithoutAnIDIsKnownByItsContentAndRepeat(t *testing.T) {
	nodetest.Each(t, node.Settings{}, func(t *testing.T, p *nodetest.Process) {
		b, err := open(t, p, batch.Options{}, "", "")
		nodetest.Check(t, err)
		page, err := p.Store.Scan(t.Context(), store.Query{Limit: 10})
		nodetest.Check(t, err)
		digest := task.SpecDigest(&task.Spec{Type: "note"})
		prefix := b.ID + "." + hex.EncodeToString(digest[:12])
		keys := lists.Map(page.Tasks, func(added *task.Task) string { return added.Extras.BatchKey })
		nodetest.Equal(t, "keys", keys, []string{prefix + ".1", prefix + ".2"})
	})
}

func TestAnotherInputGetsAllItsOutputUnlessTheEarlierOutputIsThere(t *testing.T) {
	for name, c := range map[string]struct {
		input, file string
		want        []string
	}{
		"another input and file": {"two", "b.txt", []string{"a", "b"}},
		"another input":          {"two", "a.txt", []string{"b"}},
		"another file":           {"one", "b.txt", []string{"b"}},
	} {
		t.Run(name, func(t *testing.T) {
			nodetest.Each(t, node.Settings{}, func(t *testing.T, p *nodetest.Process) {
				run := func(input, file, succeed string) (delivered []string) {
					b, err := open(t, p, batch.Options{Input: input, Delivery: &batch.Delivery{
						InOrder: true, SkipDelivered: true,
						Checkpoint: func() string { return file }, Continues: func(checkpoint string) bool { return checkpoint == file },
						Deliver: func(_ context.Context, ended *task.Task, _ bool) error {
							delivered = append(delivered, ended.ID())
							return nil
						},
					}}, "a", "b")
					nodetest.Check(t, err)
					finish := b.Deliverer.Start(t.Context(), func() {}, func() {})
					p.Succeed(succeed)
					counts, err := b.Conclude(t.Context(), false)
					nodetest.Check(t, err)
					nodetest.Check(t, finish(counts))
					return delivered
				}
				run("one", "a.txt", "a")
				nodetest.Equal(t, "the second run", run(c.input, c.file, "b"), c.want)
			})
		})
	}
}

func TestADeliveryInOrderPassesATaskThatAnotherProcessCancelled(t *testing.T) {
	nodetest.Each(t, node.Settings{}, func(t *testing.T, p *nodetest.Process) {
		var delivered atomic.Int32
		b, err := open(t, p, batch.Options{Delivery: &batch.Delivery{InOrder: true, Deliver: func(context.Context, *task.Task, bool) error {
			delivered.Add(1)
			return nil
		}}}, "a", "b")
		nodetest.Check(t, err)
		finish := b.Deliverer.Start(t.Context(), func() {}, func() {})
		other := p.Another(node.Settings{})
		_, err = bulk.Change(t.Context(), other.Node, []int64{p.Task("a").Seq}, func(a *task.Task, now time.Time) (task.Change, bool) {
			return bulk.CancelTask(other.Node, a, "by hand", now)
		})
		nodetest.Check(t, err)
		p.Succeed("b")
		testenv.Eventually(t, "b was delivered", func() bool { return delivered.Load() > 0 })
		counts, err := b.Conclude(t.Context(), false)
		nodetest.Check(t, err)
		nodetest.Check(t, finish(counts))
		nodetest.Equal(t, "deliveries", delivered.Load(), 1)
	})
}

func TestAnImportedBatchIsResumedIfItsOutputWasStillBeingDelivered(t *testing.T) {
	nodetest.Each(t, node.Settings{}, func(t *testing.T, to *nodetest.Process) {
		from := nodetest.New(t, teststore.SQLite(t), node.Settings{})
		o := batch.Options{Delivery: &batch.Delivery{SkipDelivered: true, Deliver: func(context.Context, *task.Task, bool) error { return nil }}}
		first, err := open(t, from, o, "a")
		nodetest.Check(t, err)
		from.Succeed("a")
		var file bytes.Buffer
		_, err = transfer.Export(t.Context(), from.Node, &file)
		nodetest.Check(t, err)
		_, err = transfer.Import(t.Context(), to.Node, &file)
		nodetest.Check(t, err)

		second, err := open(t, to, o, "a")
		nodetest.Check(t, err)
		nodetest.Equal(t, "id", second.ID, first.ID)
	})
}
