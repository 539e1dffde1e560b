package transfer_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weirqueue/weir/internal/archive"
	"github.com/weirqueue/weir/internal/bulk"
	"github.com/weirqueue/weir/internal/enqueue"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/prune"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/testing/nodetest"
	"github.com/weirqueue/weir/internal/testing/teststore"
	"github.com/weirqueue/weir/internal/transfer"
	"github.com/weirqueue/weir/weirtype"
)

func TestMain(m *testing.M) { teststore.Main(m) }

func TestAnImportKeepsStatesLinksAndKeys(t *testing.T) {
	nodetest.Each(t, node.Settings{}, func(t *testing.T, p *nodetest.Process) {
		p.Enqueue(task.Spec{ID: "dead"}, task.Spec{ID: "running", IdempotencyKey: "k"}, task.Spec{ID: "child", After: []string{"running"}})
		p.DeadLetter("dead")
		p.Claim("running")
		var file bytes.Buffer
		_, err := transfer.Export(t.Context(), p.Node, &file)
		nodetest.Check(t, err)

		to := nodetest.New(t, teststore.SQLite(t), node.Settings{})
		to.Enqueue(task.Spec{Queue: "other"}) // so that the seqs differ
		imported, err := transfer.Import(t.Context(), to.Node, bytes.NewReader(file.Bytes()))
		nodetest.Check(t, err)
		nodetest.Equal(t, "imported", imported, weirtype.Imported{Totals: weirtype.Totals{Added: 3}, Interrupted: 1})
		to.Want(task.DeadLettered, "dead")
		nodetest.Equal(t, "the key's holder", to.Enqueue(task.Spec{IdempotencyKey: "k"})[0].ID, "running")
		to.Want(task.Blocked, "child")
		to.Succeed("running")
		to.Want(task.Queued, "child")

		imported, err = transfer.Import(t.Context(), to.Node, &file)
		nodetest.Check(t, err)
		nodetest.Equal(t, "a second import", imported.Totals, weirtype.Totals{Duplicates: 3})
	})
}

func TestAFileThatWasCutShortAddsNothing(t *testing.T) {
	nodetest.Each(t, node.Settings{}, func(t *testing.T, p *nodetest.Process) {
		from := nodetest.New(t, teststore.SQLite(t), node.Settings{})
		from.Enqueue(task.Spec{ID: "a"})
		var file strings.Builder
		_, err := transfer.Export(t.Context(), from.Node, &file)
		nodetest.Check(t, err)
		cut, _, _ := strings.Cut(file.String(), `{"end"`)
		_, err = transfer.Import(t.Context(), p.Node, strings.NewReader(cut))
		if _, refused := errors.AsType[*archive.Error](err); !refused {
			t.Fatalf("got %v", err)
		}
		nodetest.Equal(t, "the file's task", p.Task("a"), nil)
	})
}

func exported(t *testing.T, from *nodetest.Process) *bytes.Buffer {
	t.Helper()
	var file bytes.Buffer
	_, err := transfer.Export(t.Context(), from.Node, &file)
	nodetest.Check(t, err)
	return &file
}

// runParent plays an attempt of the task "parent" that adds the task "child" and succeeds.
func runParent(t *testing.T, p *nodetest.Process) {
	t.Helper()
	children := enqueue.ListOf([]task.Spec{{ID: "child", Type: "note"}})
	children.Parent = enqueue.NewParent(p.Claim("parent"), new(atomic.Bool))
	_, err := p.Add(t.Context(), children, task.CallOptions{})
	nodetest.Check(t, err)
	p.Settle(p.Task("parent"), task.Outcome{Kind: task.KindSucceeded})
}

// watchedStore calls committed after each transaction.
type watchedStore struct {
	store.Store
	committed func()
}

func (s watchedStore) Atomically(ctx context.Context, lock store.Lock, fn func(store.Tx) error) error {
	defer s.committed()
	return s.Store.Atomically(ctx, lock, fn)
}

func TestACancelThatWasUnderWayReachesTheChildren(t *testing.T) {
	nodetest.Each(t, node.Settings{}, func(t *testing.T, to *nodetest.Process) {
		from := nodetest.New(t, teststore.SQLite(t), node.Settings{})
		from.Enqueue(task.Spec{ID: "parent"})
		runParent(t, from)

		var file *bytes.Buffer
		canceller := node.New(watchedStore{from.Store, func() {
			if file == nil && from.Task("parent").State == task.Cancelled {
				file = exported(t, from)
			}
		}}, from.Settings)
		_, err := bulk.Cancel(t.Context(), canceller, from.Select(task.Blocked))
		nodetest.Check(t, err)

		to.Enqueue(task.Spec{Queue: "other"}) // so that the seqs differ
		_, err = transfer.Import(t.Context(), to.Node, file)
		nodetest.Check(t, err)
		nodetest.Check(t, bulk.FinishCascades(t.Context(), to.Node, 0))
		to.Want(task.Cancelled, "parent", "child")
	})
}

func TestAUniqueKeyGoesToTheTaskThatHasYetToStart(t *testing.T) {
	nodetest.Each(t, node.Settings{}, func(t *testing.T, to *nodetest.Process) {
		from := nodetest.New(t, teststore.SQLite(t), node.Settings{})
		to.Enqueue(task.Spec{ID: "own, done", UniqueKey: "a"}, task.Spec{ID: "own", UniqueKey: "b"})
		to.Succeed("own, done")
		from.Enqueue(task.Spec{ID: "moved, done", UniqueKey: "b"}, task.Spec{ID: "moved", UniqueKey: "a"})
		from.Succeed("moved, done")
		_, err := transfer.Import(t.Context(), to.Node, exported(t, from))
		nodetest.Check(t, err)
		for key, holder := range map[string]string{"a": "moved", "b": "own"} {
			nodetest.Equal(t, "the holder of "+key, to.Enqueue(task.Spec{UniqueKey: key})[0].ID, holder)
		}
	})
}

func TestASecondMoveSurvivesAToolThatRoundsNumbers(t *testing.T) {
	nodetest.Each(t, node.Settings{}, func(t *testing.T, via *nodetest.Process) {
		from, to := nodetest.New(t, teststore.SQLite(t), node.Settings{}), nodetest.New(t, teststore.SQLite(t), node.Settings{})
		pruned := from.Enqueue(task.Spec{IdempotencyKey: "k"})[0].ID
		from.Succeed(pruned)
		_, err := prune.Tasks(t.Context(), from.Node, from.Select(task.Succeeded), prune.Options{})
		nodetest.Check(t, err)
		_, err = transfer.Import(t.Context(), via.Node, exported(t, from))
		nodetest.Check(t, err)

		var saved bytes.Buffer
		for line := range bytes.Lines(exported(t, via).Bytes()) {
			var record any // its numbers are floats, as in JavaScript
			nodetest.Check(t, json.Unmarshal(line, &record))
			nodetest.Check(t, json.NewEncoder(&saved).Encode(record))
		}
		_, err = transfer.Import(t.Context(), to.Node, &saved)
		nodetest.Check(t, err)
		nodetest.Equal(t, "the key's holder", to.Enqueue(task.Spec{IdempotencyKey: "k"})[0].ID, pruned)
	})
}

func TestAParentWaitsForAChildThatALaterImportBrought(t *testing.T) {
	nodetest.Each(t, node.Settings{}, func(t *testing.T, to *nodetest.Process) {
		from := nodetest.New(t, teststore.SQLite(t), node.Settings{})
		from.Enqueue(task.Spec{ID: "parent"})
		for _, p := range []*nodetest.Process{from, to} {
			_, err := transfer.Import(t.Context(), to.Node, exported(t, from))
			nodetest.Check(t, err)
			runParent(t, p)
		}
		to.Want(task.Blocked, "parent")
		to.Want(task.Queued, "child")
	})
}
