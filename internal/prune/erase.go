package prune

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/batch"
	"github.com/weirqueue/weir/internal/bulk"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/pace"
	"github.com/weirqueue/weir/weirtype"
)

// longestStop is how long an erase waits for running tasks. A command has 10 s from TERM to KILL.
const longestStop = 15 * time.Second

// An Erasure says whose data to erase.
type Erasure struct {
	Tenant, Tag     string           // at least one is set
	All, Unfinished lookup.Selection // their tasks
}

// Erase cancels and deletes tasks, and then removes what else the store holds of them.
// Every stage runs even if no task is left, so a second call finishes an interrupted one.
func Erase(ctx context.Context, node *node.Node, e Erasure) (weirtype.Pruned, error) {
	p := pruner{Options: Options{Named: true}, node: node, selected: e.All, erasing: true}
	for _, stage := range []func() error{
		func() error { return stop(ctx, node, e.Unfinished) },
		func() error { return p.deleteSelected(ctx) },
		func() error { return sweepLogs(ctx, node) },
		func() error { return batch.Forget(ctx, node, p.batches) },
		func() error { return p.forget(ctx, &e) },
		func() error { return Sweep(ctx, node) }, // for the expired keys of tasks that were pruned earlier
		func() error { return p.noteMentions(ctx, &e) },
		func() error { return p.scrub(ctx) },
	} {
		if err := stage(); err != nil {
			return p.result, err
		}
	}
	return p.result, nil
}

// stop cancels the tasks and their descendants, and waits a while for the running ones to end.
func stop(ctx context.Context, node *node.Node, unfinished lookup.Selection) error {
	for began := time.Now(); ; {
		n, err := bulk.CancelBecause(ctx, node, unfinished, "erased")
		if err != nil || n == 0 || time.Since(began) > longestStop {
			return err
		}
		if err := pace.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

func (p *pruner) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(p.result.Notes, note) {
		p.result.Notes = append(p.result.Notes, note)
	}
}

func (p *pruner) scrub(ctx context.Context) error {
	left, err := p.node.Store.Scrub(ctx)
	if left != "" {
		p.note("%s", left)
	}
	return err
}
