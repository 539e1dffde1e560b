package weir

import (
	"context"
	"slices"

	"github.com/weirqueue/weir/internal/store"
)

// DeadLetters are the dead letters that share a cause. [Filter.Cause] selects them.
type DeadLetters struct {
	Cause   string `json:"cause"`   // what their errors have in common
	Count   int64  `json:"count"`   // how many there are
	Example string `json:"example"` // the id of the newest
	Error   string `json:"error"`   // the error of the newest
}

// DeadLetters groups the dead letters by cause, and returns up to limit groups, the largest first.
func (q *Queue) DeadLetters(ctx context.Context, limit int) ([]DeadLetters, error) {
	causes, err := q.node.Store.Causes(ctx, limit)
	groups := make([]DeadLetters, len(causes))
	if err != nil || len(causes) == 0 {
		return groups, err
	}
	seqs := make([]int64, len(causes))
	for i, c := range causes {
		groups[i], seqs[i] = DeadLetters{Cause: c.Cause, Count: c.Count}, c.Newest
	}
	examples, err := q.node.Store.Tasks(ctx, seqs, store.Brief)
	for _, t := range examples {
		group := &groups[slices.Index(seqs, t.Seq)]
		group.Example, group.Error = t.ID(), t.RunState.Error
	}
	return groups, err
}
