package weir

import (
	"cmp"
	"context"
	"errors"

	"github.com/weirqueue/weir/internal/ledger"
)

// ErrChainRefused is the error for a task that [Queue.EnqueueEach] did not add because one that is linked to it was refused.
var ErrChainRefused = errors.New(`not added: the tasks of a list that are linked by "after" are added together, and another of them was refused`)

// Enqueued is what became of one task of [Queue.EnqueueEach].
type Enqueued struct {
	Receipt
	Err error
}

// EnqueueEach adds tasks in shared commits, and answers for each: a refusal leaves
// the others alone. But those that the list links through After are added all
// or none, since half a chain is worse than none.
func (q *Queue) EnqueueEach(ctx context.Context, specs []Spec) []Enqueued {
	answers, linked := make([]Enqueued, len(specs)), linkedIn(specs)
	for _, together := range []bool{false, true} {
		var part []Spec
		var places []*Enqueued
		for i := range specs {
			if linked[i] == together {
				part, places = append(part, specs[i]), append(places, &answers[i])
			}
		}
		if len(part) == 0 {
			continue
		}
		add := q.enqueue
		if !together {
			add = chain(q.addEach(places), q.config.enqueueMiddleware)
		}
		receipts, err := add(ctx, part)
		answer(places, receipts, err)
	}
	return answers
}

// linkedIn reports, for each spec, whether it is added all or none
// with the others: it has After, is named in one, or shares an ordering key with such a task.
func linkedIn(specs []Spec) []bool {
	linked, named, keys := make([]bool, len(specs)), map[string]bool{}, map[string]bool{}
	for i := range specs {
		for _, id := range specs[i].After {
			named[id] = id != ""
		}
	}
	for i := range specs {
		if linked[i] = len(specs[i].After) > 0 || named[specs[i].ID]; linked[i] {
			keys[specs[i].OrderingKey] = specs[i].OrderingKey != ""
		}
	}
	for i := range specs {
		linked[i] = linked[i] || keys[specs[i].OrderingKey]
	}
	return linked
}

// addEach returns an EnqueueFunc that puts each refusal in its place instead of returning it.
func (q *Queue) addEach(places []*Enqueued) EnqueueFunc {
	return func(ctx context.Context, specs []Spec) ([]Receipt, error) {
		if err := cmp.Or(q.config.err, ctx.Err()); err != nil {
			return nil, err
		}
		var drafts []*ledger.Draft
		var indexes []int
		for i := range specs {
			d, err := q.ledger.Draft(specs[i])
			if places[i].Err = err; err == nil {
				drafts, indexes = append(drafts, d), append(indexes, i)
			}
		}
		receipts := make([]Receipt, len(specs))
		for k, err := range q.ledger.AddEach(ctx, drafts) {
			if _, places[indexes[k]].Err = only(nil, err); err == nil {
				receipts[indexes[k]] = drafts[k].Receipt()
			}
		}
		return receipts, nil
	}
}

// answer shares out the outcome of one call to an EnqueueFunc.
func answer(places []*Enqueued, receipts []Receipt, err error) {
	item, refused := errors.AsType[*ItemError](err)
	for i, place := range places {
		switch {
		case err == nil:
			place.Receipt = receipts[i]
		case !refused:
			place.Err = err
		case i == item.Index || is[*FullError](err):
			place.Err = item.Err
		default:
			place.Err = ErrChainRefused
		}
	}
}
