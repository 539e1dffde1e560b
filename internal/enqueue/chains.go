package enqueue

import (
	"context"
	"errors"
	"slices"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/pressure"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// AddChains adds each chain of tasks all or none, and returns an error for each: a
// refusal leaves the other chains alone. It is a [*weirtype.ItemError] that counts within its chain.
func (e *Enqueuer) AddChains(ctx context.Context, chains [][]*PreparedTask) []error {
	var plain, linked []*request
	requests := make([]*request, len(chains))
	for i, tasks := range chains {
		requests[i] = &request{tasks: tasks}
		if slices.ContainsFunc(tasks, hasPredecessors) {
			linked = append(linked, requests[i])
		} else {
			plain = append(plain, requests[i])
		}
	}
	e.addPlain(ctx, plain)
	e.addLinked(ctx, linked)
	return lists.Map(requests, func(req *request) error { return req.err })
}

// addPlain adds requests that come after no other task, in one commit, and sets the err of each.
func (e *Enqueuer) addPlain(ctx context.Context, requests []*request) {
	if len(requests) == 0 {
		return
	}
	if err := e.pressure.RefreshAfter(ctx, pressure.MeasureEvery); err != nil {
		failAll(requests, err)
		return
	}
	e.commit(ctx, requests)
	var added []*PreparedTask
	for _, req := range requests {
		req.err = e.outcome(ctx, req)
		if req.err == nil {
			added = append(added, req.tasks...)
		}
	}
	e.announceAdded(ctx, added)
}

// addLinked adds requests that have links, and sets the err of each. A bad link is found only
// within the transaction, which it rolls back, so each half of the requests is then tried by itself.
func (e *Enqueuer) addLinked(ctx context.Context, requests []*request) {
	if len(requests) == 0 {
		return
	}
	var tasks []*PreparedTask
	for _, req := range requests {
		tasks = append(tasks, req.tasks...)
	}
	for _, p := range tasks {
		p.refusalCounted = len(requests) > 1 // a refusal counts only when it is final
	}
	err := e.addInOwnTx(ctx, tasks)
	if _, refused := errors.AsType[*weirtype.ItemError](err); !refused || len(requests) == 1 {
		failAll(requests, err)
		return
	}
	for half := range slices.Chunk(requests, (len(requests)+1)/2) {
		e.addLinked(ctx, half)
	}
}

func failAll(requests []*request, err error) {
	for _, req := range requests {
		req.err = err
	}
}

// Chains divides the indexes of specs into chains, in the order of the list. Most chains are one task.
func Chains(specs []task.Spec) [][]int {
	links, byID, byKey := newUnionFind(len(specs)), map[string][]int{}, map[string][]int{}
	for i := range specs {
		byID[specs[i].ID] = append(byID[specs[i].ID], i)
		byKey[specs[i].OrderingKey] = append(byKey[specs[i].OrderingKey], i)
	}
	delete(byID, "")
	delete(byKey, "")
	linked := make([]bool, len(specs))
	for i := range specs {
		for _, id := range specs[i].After {
			linked[i] = true
			for _, predecessor := range byID[id] {
				linked[predecessor] = true
				links.union(i, predecessor)
			}
		}
	}
	// Tasks with links are added after those without, which would change the order under a key that both have.
	for _, line := range byKey {
		if slices.ContainsFunc(line, func(i int) bool { return linked[i] }) {
			for _, i := range line {
				links.union(i, line[0])
			}
		}
	}
	return links.sets()
}
