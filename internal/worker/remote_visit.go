package worker

import (
	"context"
	"time"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// A visit is this server's job for an attempt that another server claimed. It is kept while requests
// come for it, so that its steps are read only once, and a request knows what the last one did.
type visit struct {
	job  *Job
	used time.Time
}

// visit returns the job for a token that another server gave.
func (r *Remote) visit(ctx context.Context, text string) (*Job, error) {
	return r.findVisit(ctx, text, false)
}

// findVisit checks the token against the store. If the job is to be settled, no later request gets it.
func (r *Remote) findVisit(ctx context.Context, text string, settling bool) (*Job, error) {
	token, ok := parseToken(text)
	if !ok {
		return nil, ErrNotOwner
	}
	found, err := r.worker.node.Store.Tasks(ctx, []int64{token.seq}, store.Brief)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 || !token.holds(found[0]) {
		return nil, ErrNotOwner
	}
	t := found[0]
	r.mu.Lock()
	j := r.visits[text].job
	if j == nil {
		j = r.visitingJob(t, token)
	}
	if settling {
		delete(r.visits, text)
		j.stored = t
	} else {
		r.visits[text] = visit{j, time.Now()}
	}
	r.mu.Unlock()
	if t.Flags.Has(task.CancelRequested) {
		j.abort(errCancelled)
	}
	return j, nil
}

func (r *Remote) visitingJob(t *task.Task, token leaseToken) *Job {
	j := &Job{
		Task: t, stored: t, Runner: token.runner, worker: r.worker, parent: context.Background(),
		visiting: true, recorded: make(chan settlement, 1), noticeDelay: token.term,
	}
	j.setDeadline(t.StartedAt, time.Now().Add(t.StartedAt.Sub(j.Node().Now())))
	return j
}
