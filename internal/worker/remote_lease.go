package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/settings"
	"github.com/weirqueue/weir/internal/task"
)

// How long a remote worker may go without a heartbeat.
const (
	DefaultLease = 10 * time.Second
	LongestLease = 10 * time.Minute
)

var errTimedOut = errors.New("the attempt has timed out")

// HandedBack is the error for an attempt that its remote worker gave up because it is stopping.
func HandedBack(noEffect bool) error {
	return &OutcomeError{Outcome: task.Outcome{Kind: task.KindInterrupted, Error: errInterrupted.Error(), NoEffect: noEffect}}
}

// A Lease is a remote worker's hold on a job that this server claimed. Whoever has its token is the owner.
type Lease struct {
	Job   *Job
	Token string

	line    *claimLine
	term    time.Duration
	expires time.Time
}

func tasksOf(leases []*Lease) []*task.Task {
	return lists.Map(leases, func(l *Lease) *task.Task { return l.Job.Task })
}

func (r *Remote) lease(j *Job, line *claimLine, p *waitingClaim, now time.Time) *Lease {
	j.Runner, j.recorded, j.noticeDelay = p.Worker, make(chan settlement, 1), p.Lease
	l := &Lease{Job: j, Token: tokenOf(j, p.Lease).String(), line: line, term: p.Lease, expires: now.Add(p.Lease)}
	r.leases[l.Token] = l
	return l
}

// take ends a lease, and returns it unless it had already ended.
func (r *Remote) take(token string) *Lease {
	r.mu.Lock()
	defer r.mu.Unlock()
	l := r.leases[token]
	delete(r.leases, token)
	return l
}

// Renew extends a lease, whichever server gave it, and returns its job. It does so even if
// the job should stop, since a retry must not start while the remote worker is still at it.
func (r *Remote) Renew(ctx context.Context, token string) (*Job, error) {
	j := r.renewOwn(token)
	if j == nil {
		var err error
		if j, err = r.visit(ctx, token); err != nil {
			return nil, err
		}
	} else if name := r.worker.session.name.Load(); name != nil && *name == j.Task.Worker {
		return j, nil // while this server counts as alive, no other ends its leases
	}
	return j, saveNote(ctx, j.Node(), j.Task, noteRenewed, leaseNote{At: j.Node().Now(), Term: j.noticeDelay})
}

func (r *Remote) renewOwn(token string) *Job {
	r.mu.Lock()
	defer r.mu.Unlock()
	l := r.leases[token]
	if l == nil || l.Job.lost.Load() || errors.Is(l.Job.Stopped(), ErrNotOwner) {
		return nil
	}
	l.expires = time.Now().Add(l.term)
	return l.Job
}

// LeftLeases reports whether a stop has ended the jobs of this server while their attempts go on.
func (r *Remote) LeftLeases() bool { return r.worker.leftLeases.Load() }

// endLost lets go of the jobs that have ended elsewhere, and tells the guards how their calls went.
func (r *Remote) endLost(ctx context.Context, leases []*Lease) {
	notes, err := readNotes(ctx, r.worker.node, tasksOf(leases), noteEnded)
	if err != nil {
		return // the next sweep finds them again
	}
	for i, l := range leases {
		r.take(l.Token)
		l.Job.learnRemote(notes[i].Quotas, notes[i].At)
		l.Job.letGo(notes[i].Result, cmp.Or(notes[i].At, r.worker.node.Now()))
	}
}

// letGo ends a job in this process, and leaves its task as it is in the store.
func (j *Job) letGo(result guard.Result, endedAt time.Time) {
	if first, _ := j.close(); first {
		j.endedAt = endedAt
		j.handIn(j.endSteps(result))
	}
}

// endLapsed ends the leases that a sweep found, unless some server has renewed them since.
func (r *Remote) endLapsed(ctx context.Context, leases []*Lease) {
	if len(leases) == 0 {
		return
	}
	workers, workersErr := List(ctx, r.worker.node)
	notes, notesErr := readNotes(ctx, r.worker.node, tasksOf(leases), noteRenewed)
	if workersErr != nil || notesErr != nil {
		return // no crash could be recorded now, and the next sweep finds them again
	}
	living, now := CrashOf(workers, "").Living, r.worker.node.Now()
	for i, l := range leases {
		if r.takeLapsed(l, l.term-now.Sub(notes[i].At).Abs()) {
			l.lapse(living)
		}
	}
}

// takeLapsed ends a lease that has expired here, unless another server's renewal has time left.
func (r *Remote) takeLapsed(l *Lease, leftElsewhere time.Duration) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	if leftElsewhere > 0 {
		l.expires = duration.Later(l.expires, now.Add(leftElsewhere))
	}
	if r.leases[l.Token] == nil || now.Before(l.expires) {
		return false
	}
	delete(r.leases, l.Token)
	return true
}

// lapse ends the attempt as a crash, under the safest policy of this process and the living workers.
func (l *Lease) lapse(living []settings.Worker) {
	j := l.Job
	outcome := task.Outcome{
		Kind:  task.KindCrashed,
		Error: fmt.Sprintf("its remote worker sent no heartbeat for %s (%s)", duration.Format(l.term), j.Runner),
	}
	policy := j.worker.config.OnCrash
	if rule := policy.rule(j.Node(), settings.Crash{Dead: policy.self(j.Node()), Living: living}); rule.Wait == "" {
		outcome.Next = policy.next(rule, j.Task)
	} else {
		outcome.Next, outcome.Error = task.GiveUp, outcome.Error+", and the crash policy does not let this server run it again"
	}
	if first, _ := j.close(); first { // Finish would call it a timeout once that has passed, and so skip the policy
		outcome.Worker = j.Runner
		j.outcome, j.endedAt = outcome, j.Node().Now()
		j.handIn(j.endSteps(guard.Result{}))
	}
}

// Stopped says why the attempt should stop, or returns nil. Unlike Err, it builds no context.
func (j *Job) Stopped() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case j.finished:
		return ErrNotOwner
	case j.cause == nil && time.Until(j.deadline) <= 0:
		return errTimedOut
	}
	return j.cause
}
