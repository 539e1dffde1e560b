package ledger

import (
	"context"
	"errors"
	"slices"

	"github.com/weirqueue/weir/internal/store"
)

// AddEach adds drafts that come after no other task, in order and in one
// commit, and returns an error for each: a refusal leaves the others alone.
func (l *Ledger) AddEach(ctx context.Context, drafts []*Draft) []error {
	if err := l.feel(ctx, MeasureEvery, true); err != nil {
		return slices.Repeat([]error{err}, len(drafts))
	}
	orders := make([]*order, len(drafts))
	for i := range drafts {
		orders[i] = &order{drafts: drafts[i : i+1]}
	}
	l.commit(ctx, orders)
	errs := make([]error, len(drafts))
	var added []*Draft
	for i, o := range orders {
		if errors.Is(o.err, store.ErrBusy) {
			errs[i] = l.submit(ctx, o)
		} else {
			errs[i] = o.refusal()
		}
		if errs[i] == nil {
			added = append(added, drafts[i])
		}
		l.announceRefusal(errs[i])
	}
	l.announceAdded(ctx, added)
	return errs
}
