package worker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/task"
)

const (
	// shortestWait gives the dispatcher time to look for a type that is new to it.
	shortestWait = 20 * time.Millisecond
	// overtime is how long past its wait a claim stays for a commit that is under way.
	overtime  = 2 * time.Second
	mostLines = 1000
)

// An Interest is the tasks that a remote worker can run.
type Interest struct {
	Types  []string `json:"types"`
	Queues []string `json:"queues,omitzero"` // none for all
}

// Covers reports whether the lane's tasks are among them.
func (i Interest) Covers(lane *task.Lane) bool {
	return slices.Contains(i.Types, lane.Type) && (len(i.Queues) == 0 || slices.Contains(i.Queues, lane.Queue))
}

// A Claim is a remote worker's request for tasks.
type Claim struct {
	Interest
	Worker      string
	Max         int
	Wait, Lease time.Duration
}

// A claimLine is the waiting claims that have one interest.
type claimLine struct {
	Interest
	key     string
	waiting []*waitingClaim
	used    time.Time
	start   func([]*Job)
}

// A waitingClaim is answered by whoever takes it from its line.
type waitingClaim struct {
	Claim
	until   time.Time
	offered bool
	answer  chan []*Lease
}

// Claim waits for up to c.Max tasks, and returns as soon as it has any.
func (r *Remote) Claim(ctx context.Context, c Claim) ([]*Lease, error) {
	wait := max(c.Wait, shortestWait)
	p := &waitingClaim{Claim: c, until: time.Now().Add(wait), answer: make(chan []*Lease, 1)}
	line, err := r.join(p)
	if err != nil {
		return nil, err
	}
	r.worker.Nudge()
	timer := time.NewTimer(wait)
	defer timer.Stop()
	for late := false; ; late = true {
		select {
		case leases := <-p.answer:
			return r.deliver(ctx, leases)
		case <-timer.C:
			if !late { // the dispatcher ends the wait, between two commits
				r.worker.Nudge()
				timer.Reset(overtime)
				continue
			}
		case <-ctx.Done():
		case <-r.gone:
		}
		return r.deliver(ctx, r.leave(line, p))
	}
}

// deliver gives back what was claimed for a caller that has gone.
func (r *Remote) deliver(ctx context.Context, leases []*Lease) ([]*Lease, error) {
	err := context.Cause(ctx)
	if node := r.worker.node; err == nil && len(leases) > 0 && leases[0].term > DefaultLease {
		// If this server dies, the others must know how long to wait.
		err = saveNotes(ctx, node, tasksOf(leases), noteRenewed, leaseNote{At: node.Now(), Term: leases[0].term})
	}
	if err == nil {
		return leases, nil
	}
	for _, l := range leases {
		r.take(l.Token)
		release(l.Job)
	}
	return nil, err
}

func release(j *Job) { j.Finish(nil, &OutcomeError{Outcome: task.Outcome{Kind: task.KindReleased}}) }

// join puts p in the line for its interest.
func (r *Remote) join(p *waitingClaim) (*claimLine, error) {
	interest := Interest{Types: lists.Unique(p.Types), Queues: lists.Unique(p.Queues)}
	key := strings.Join(interest.Types, "\x00") + "\x01" + strings.Join(interest.Queues, "\x00")
	r.mu.Lock()
	defer r.mu.Unlock()
	line := r.byKey[key]
	switch {
	case r.stopped:
		return nil, ErrStopped
	case line == nil && len(r.lines) == mostLines:
		return nil, errors.New("remote workers are asking for too many different sets of types and queues")
	case line == nil:
		line = r.openLine(key, interest)
	}
	line.waiting, line.used = append(line.waiting, p), time.Now()
	r.seen[p.Worker] = line.used
	return line, nil
}

// leave takes p out of line, and returns what it was given if that came first.
func (r *Remote) leave(line *claimLine, p *waitingClaim) []*Lease {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.Index(line.waiting, p); i >= 0 {
		line.waiting = slices.Delete(line.waiting, i, i+1)
		return nil
	}
	return <-p.answer
}

func (r *Remote) openLine(key string, interest Interest) *claimLine {
	line := &claimLine{Interest: interest, key: key}
	line.start = func(jobs []*Job) {
		for _, j := range r.handOut(line, jobs) {
			release(j)
		}
	}
	r.byKey[key], r.lines = line, slices.Insert(r.lines, 0, line)
	for _, name := range line.Types {
		r.types[name]++
	}
	r.worker.Wake()
	return line
}

func (r *Remote) closeLine(line *claimLine) {
	delete(r.byKey, line.key)
	for _, name := range line.Types {
		r.types[name]--
		if r.types[name] == 0 {
			delete(r.types, name)
		}
	}
}

// offer answers the claims whose wait is over, and returns how many tasks the rest want.
func (line *claimLine) offer(now time.Time, stopping bool) (free int) {
	line.waiting = slices.DeleteFunc(line.waiting, func(p *waitingClaim) bool {
		if stopping || p.offered && !now.Before(p.until) {
			p.answer <- nil
			return true
		}
		p.offered, free = true, free+p.Max
		return false
	})
	return free
}

// handOut spreads jobs evenly over the waiting claims, the oldest first, and
// returns those for which no one is waiting any more.
func (r *Remote) handOut(line *claimLine, jobs []*Job) []*Job {
	r.mu.Lock()
	defer r.mu.Unlock()
	served := line.waiting[:min(len(line.waiting), len(jobs))]
	// The smallest first, so that the others take what those have no room for.
	slices.SortStableFunc(served, func(a, b *waitingClaim) int { return cmp.Compare(a.Max, b.Max) })
	now := time.Now()
	for i, p := range served {
		leases := make([]*Lease, min(p.Max, len(jobs)/(len(served)-i)))
		for k := range leases {
			leases[k] = r.lease(jobs[k], line, p, now)
		}
		p.answer <- leases
		jobs = jobs[len(leases):]
	}
	line.waiting = slices.Delete(line.waiting, 0, len(served))
	if i := slices.Index(r.lines, line); i >= 0 {
		r.lines = append(slices.Delete(r.lines, i, i+1), line)
	}
	return jobs
}
