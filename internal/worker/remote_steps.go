package worker

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/ratelimit"
	"github.com/weirqueue/weir/internal/steps"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// remoteCalls are the steps of remote workers that hold a ticket of this server's guards.
// Another server may be told how such a step ended, so this one looks in the store for that.
type remoteCalls struct {
	mu   sync.Mutex
	open map[*openStep]*Steps
}

func (c *remoteCalls) add(open *openStep, s *Steps) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open == nil {
		c.open = map[*openStep]*Steps{}
	}
	c.open[open] = s
}

// list forgets the calls that have ended, and returns the rest.
func (c *remoteCalls) list() map[*openStep]*Steps {
	c.mu.Lock()
	calls := maps.Clone(c.open)
	c.mu.Unlock()
	for open, s := range calls {
		if !s.isOpen(open) { // outside mu, as add is called under the lock of s
			delete(calls, open)
			c.mu.Lock()
			delete(c.open, open)
			c.mu.Unlock()
		}
	}
	return calls
}

func (s *Steps) isOpen(open *openStep) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.open[open.key()] == open
}

// Answered comes before [Steps.Finish] or [Steps.Fail], with what a remote worker says of the step's call.
// The worker names the dependency again, since another server may have begun the step.
func (s *Steps) Answered(ctx context.Context, call task.StepCall, failed bool, quotas []ratelimit.Reading) error {
	err := cmp.Or(task.RequireName("name", call.Step, task.MaxNameLength), task.CheckName("dependency", call.Dependency, task.MaxNameLength))
	if err != nil {
		return err
	}
	j := s.job
	open := s.adopt(call)
	now, own := j.Node().Now(), j.Task.OwnDependency()
	switch dependency := cmp.Or(open.Dependency, own); {
	case open.ticket != guard.Ticket{}:
		j.Guards().Set.Learn(open.ticket, quotas, true, now)
	case dependency == own && !j.visiting:
		j.learnRemote(quotas, now)
	case dependency != "":
		j.Guards().Set.HearQuotas(j.foreignCall(dependency, now), quotas, now)
	}
	if failed && open.foreign {
		return j.Guards().load(ctx, j.Node().Store, 0) // another server may have seen the failures before it
	}
	return nil
}

// adopt returns the open step for a call, and opens one if another server began it.
func (s *Steps) adopt(call task.StepCall) openStep {
	s.mu.Lock()
	defer s.mu.Unlock()
	open := &openStep{StepCall: call, began: s.job.Node().Now()}
	key := open.key()
	if known := s.open[key]; known != nil {
		return *known
	}
	resent := s.passed[key] || slices.ContainsFunc(s.calls.stopped, func(c stoppedCall) bool { return c.StepCall == call })
	if resent || call.Dependency == "" {
		return *open
	}
	if reserved := s.calls.reserved; reserved != nil && call.Dependency == s.job.Task.Lane.Dependency {
		open.ticket, s.calls.reserved = *reserved, nil
	} else {
		open.foreign = true
	}
	s.open[key] = open
	return *open
}

// noteFailed is the name of the note that says how a step failed, for the server that has its ticket.
func noteFailed(step string) string { return "failed:" + step }

// endCallsEndedElsewhere ends the tickets of the steps whose outcome went to another server. After an error, the next sweep does.
func (r *Remote) endCallsEndedElsewhere(ctx context.Context) {
	calls := r.worker.remoteCalls.list()
	if len(calls) == 0 {
		return
	}
	var seqs []int64
	keys := map[store.ValueKey]bool{}
	for open, s := range calls {
		t := s.job.Task
		seqs = append(seqs, t.Seq)
		keys[open.valueKey(t.Seq)], keys[noteKey(t, noteFailed(open.Step))], keys[noteKey(t, noteEnded)] = true, true, true
	}
	current, err := lookup.BySeq(ctx, r.worker.node.Store, seqs, store.Brief) // first, so that an ended attempt's values are all there
	if err != nil {
		return
	}
	values, err := r.worker.node.Store.Values(ctx, store.ValueQuery{Keys: slices.Collect(maps.Keys(keys))})
	if err != nil {
		return
	}
	stored := map[store.ValueKey]*store.Value{}
	for i := range values {
		stored[values[i].ValueKey] = &values[i]
	}
	for open, s := range calls {
		t := s.job.Task
		if v := stored[open.valueKey(t.Seq)]; v != nil {
			s.close(open.Step, new(guard.ResultOf(nil)), false)
		} else if note := noteFor(t, stored[noteKey(t, noteFailed(open.Step))]); !note.At.Before(open.began) {
			s.close(open.Step, &note.Result, true)
		} else if s.job.visiting && (current[t.Seq] == nil || !current[t.Seq].SameAttempt(t)) {
			s.close(open.Step, new(noteFor(t, stored[noteKey(t, noteEnded)]).Result), true)
		}
	}
}

func (o *openStep) key() string { return steps.Key(weirtype.StepRun, o.Step) }

func (o *openStep) valueKey(seq int64) store.ValueKey {
	return store.ValueKey{Seq: seq, Kind: store.ValueStep, Name: o.key()}
}
