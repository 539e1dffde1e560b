package worker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/pace"
	"github.com/weirqueue/weir/internal/steps"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// Steps is an attempt's access to its task's steps, cursor and signals. It is safe for concurrent use.
// Apart from the tickets of calls under way, it holds only a copy of what is stored.
type Steps struct {
	job *Job
	// storing outlasts the job's context, so that work which was done by then is still recorded.
	storing context.Context
	stop    context.CancelFunc

	loading sync.Mutex // held, before mu, while the stored steps are read
	loaded  bool

	mu      sync.Mutex
	records map[string]steps.Record // by [steps.Key]
	size    int                     // of their results
	cursor  []byte
	passed  map[string]bool // the keys of the steps that this attempt has got past
	open    map[string]*openStep
	unsure  map[string]string // by name, the errors of the failed steps that may have had their effect
	calls   stepCalls
}

// An openStep has begun, and has yet to end.
type openStep struct {
	task.StepCall
	began  time.Time
	ticket guard.Ticket // zero unless the step has one of its own
	// foreign means that another server has the ticket that covers it.
	foreign bool
}

// A Step is what an attempt needs to know before it does a step's work.
type Step struct {
	Done   bool   // an earlier attempt finished it
	Result []byte // if it is done
}

// StepsFrom returns the steps of the job that ctx comes from.
func StepsFrom(ctx context.Context) (*Steps, error) {
	j, err := soleJob(ctx, "a step, a wait or a cursor")
	if err != nil {
		return nil, misuse(err)
	}
	return j.Steps(), nil
}

// Steps returns the job's steps.
func (j *Job) Steps() *Steps {
	cleanUp := j.cleanUpTime()
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.steps != nil {
		return j.steps
	}
	s := &Steps{job: j, records: map[string]steps.Record{}, passed: map[string]bool{}, open: map[string]*openStep{}, unsure: map[string]string{}}
	s.loaded = j.Task.RunState.Entries == 0 && !s.remote() // every earlier attempt has left an entry

	if s.remote() { // its heartbeats keep the task for as long as its work takes, even past the timeout
		s.storing, s.stop = context.WithCancel(j.parent)
	} else {
		s.storing, s.stop = context.WithDeadline(j.parent, j.deadline.Add(cleanUp+unwindTime))
	}
	if j.finished {
		s.stop()
	} else {
		j.steps = s
	}
	return s
}

// EnterHandler comes before each call of the job's handler. Middleware may call it again, and it
// then starts from its top as in a new attempt: it skips its finished steps, and adds no child twice.
func (j *Job) EnterHandler() {
	j.mu.Lock()
	again, s := j.entered, j.steps
	j.entered = true
	j.mu.Unlock()
	if !again {
		return
	}
	j.asParent.attempt.Store(nil)
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		clear(s.passed)
	}
}

// misuse marks an error that every further attempt would repeat.
func misuse(err error) error { return &task.VerdictError{Ruling: task.Permanent, Err: err} }

// useStore calls do until it works, for as long as the attempt lasts. So a restart of the database repeats no step.
func (s *Steps) useStore(do func(context.Context) error) error {
	for failures := 1; ; failures++ {
		err := do(s.storing)
		switch {
		case err == nil || errors.Is(err, ErrNotOwner) || errors.Is(err, store.ErrClosed):
			return err
		case errors.Is(s.job.Stopped(), ErrNotOwner):
			return ErrNotOwner
		case pace.Sleep(s.job, task.BackoffDelay(callBackoff, failures, s.job.Task.Nonce)) != nil:
			return fmt.Errorf("the store failed: %w", err)
		}
	}
}

// remote reports whether a remote worker makes the calls. It may repeat one, and may send some to another server.
func (s *Steps) remote() bool { return s.job.worker.config.ForRemote }

// load brings the copy of one value up to date. The first call reads them all.
func (s *Steps) load(kind store.ValueKind, name string) error {
	s.loading.Lock()
	defer s.loading.Unlock()
	query := store.ValuesOf(s.job.Task.Seq, store.ValueStep, store.ValueCursor)
	if s.loaded {
		if !s.remote() {
			return nil
		}
		query.Keys = []store.ValueKey{{Seq: s.job.Task.Seq, Kind: kind, Name: name}}
	}
	var values []store.Value
	err := s.useStore(func(ctx context.Context) (err error) {
		values, err = s.job.Node().Store.Values(ctx, query)
		return err
	})
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range values {
		if values[i].Kind == store.ValueCursor {
			s.cursor = values[i].Data
			continue
		}
		record, err := steps.Decode[steps.Record](&values[i])
		if err != nil {
			return err
		}
		s.remember(values[i].Name, record)
	}
	s.loaded = true
	return nil
}

// remember needs mu.
func (s *Steps) remember(key string, record steps.Record) {
	s.size += len(record.Result) - len(s.records[key].Result)
	s.records[key] = record
}

// find returns the stored step with this kind and name, or a new one if the task has room for it.
func (s *Steps) find(kind weirtype.StepKind, name string) (steps.Record, error) {
	if err := task.RequireName("name", name, task.MaxNameLength); err != nil {
		return steps.Record{}, misuse(err)
	}
	key := steps.Key(kind, name)
	if err := s.load(store.ValueStep, key); err != nil {
		return steps.Record{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	record, stored := s.records[key]
	switch {
	case (s.passed[key] || s.open[key] != nil) && !s.remote():
		return record, misuse(task.Invalidf("name", "is %q for a second time in one attempt: in a loop, put the item's id in the name", name))
	case stored:
		return record, nil
	case len(s.records)+len(s.open) >= steps.MaxSteps:
		return record, misuse(task.Invalidf("name", "would be one too many: a task can have %d steps and waits; for a long loop, use a cursor", steps.MaxSteps))
	}
	return steps.Record{Kind: kind, Name: name, StartedAt: s.job.Node().Now()}, nil
}

func (s *Steps) save(record steps.Record) error {
	key := steps.Key(record.Kind, record.Name)
	data, err := steps.Encode(&record)
	if err == nil {
		err = s.saveValue(store.ValueStep, key, data)
	}
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remember(key, record)
	s.passed[key] = !record.EndedAt.IsZero()
	return nil
}

func (s *Steps) saveValue(kind store.ValueKind, name string, data []byte) error {
	if errors.Is(s.job.Stopped(), ErrNotOwner) { // even if the store has yet to learn that
		return ErrNotOwner
	}
	return s.useStore(func(ctx context.Context) error { return s.job.Node().SaveValue(ctx, s.job.Task, kind, name, data) })
}

// pass notes that the attempt has got past a step that an earlier one finished.
func (s *Steps) pass(record *steps.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.passed[steps.Key(record.Kind, record.Name)] = true
}

// Begin starts a step, unless it is done. The caller then does the work, and calls [Steps.Finish] or [Steps.Fail].
// The dependency may be empty. If it takes no call now, the error is a [*task.Wait].
func (s *Steps) Begin(ctx context.Context, name, dependency string) (Step, error) {
	if err := task.CheckName("dependency", dependency, task.MaxNameLength); err != nil {
		return Step{}, misuse(err)
	}
	record, err := s.find(weirtype.StepRun, name)
	if err != nil {
		return Step{}, err
	}
	step := Step{Done: !record.EndedAt.IsZero(), Result: record.Result}
	if step.Done {
		s.pass(&record)
		return step, nil
	}
	if err := ctx.Err(); err != nil && !s.remote() { // a heartbeat tells a remote worker to stop
		return step, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.storing.Err() != nil { // so no one would end its ticket
		return step, ErrNotOwner
	}
	if key := steps.Key(weirtype.StepRun, name); s.open[key] == nil {
		open := &openStep{StepCall: task.StepCall{Step: name, Dependency: dependency}, began: record.StartedAt}
		open.foreign = s.job.visiting && dependency != "" && dependency == s.job.Task.Lane.Dependency
		if !open.foreign {
			open.ticket, err = s.admit(ctx, open.StepCall)
		}
		if err == nil {
			s.open[key] = open
			if dependency != "" && s.remote() {
				s.job.worker.remoteCalls.add(open, s)
			}
		}
	}
	return step, err
}

// Finish stores a step's result, which is JSON or empty. If hidden is set, people are not shown it.
// The error is a [*task.Wait] if the result is stored, but the task must wait before it goes on.
func (s *Steps) Finish(name string, result []byte, hidden bool) error {
	open := s.close(name, new(guard.ResultOf(nil)), false)
	record, err := s.find(weirtype.StepRun, name)
	if err != nil || !record.EndedAt.IsZero() {
		return err
	}
	if result, err = task.CompactJSON(result, steps.MaxResult); err != nil {
		return misuse(task.Invalidf("result", "of step %q %v", name, err))
	}
	s.mu.Lock()
	full := s.size+len(result) > steps.MaxTotalBytes
	s.mu.Unlock()
	if full {
		return misuse(task.Invalidf("result", "of step %q does not fit: a task's steps can have %d MiB in all", name, steps.MaxTotalBytes>>20))
	}
	if open != nil {
		record.StartedAt, record.Dependency = open.began, open.Dependency
	}
	record.Result, record.Omitted, record.EndedAt = result, hidden, s.job.Node().Now()
	if err := s.save(record); err != nil {
		return err
	}
	s.forgetFailures(name)
	s.job.noteFinished(&record)
	return s.leaveDetour(record.Dependency)
}

// EffectKey is the idempotency key for what a step does elsewhere.
func (s *Steps) EffectKey(name string) string { return steps.EffectKey(s.job.Task, name) }

// Cursor returns the task's cursor, or nil.
func (s *Steps) Cursor() ([]byte, error) {
	err := s.load(store.ValueCursor, steps.CursorName)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cursor, err
}

// SaveCursor replaces the task's cursor with a JSON value.
func (s *Steps) SaveCursor(cursor []byte) error {
	cursor, err := task.CompactJSON(cursor, steps.MaxCursor)
	if err != nil {
		return misuse(task.Invalidf("cursor", "%v", err))
	}
	if cursor == nil {
		cursor = []byte("null")
	}
	if err := s.saveValue(store.ValueCursor, steps.CursorName, cursor); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cursor = cursor
	return nil
}

type stepKey struct{}

// Context returns the context for an open step's work. Guarded calls in it to the step's dependency count as the step's one call.
func (s *Steps) Context(ctx context.Context, name string) context.Context {
	s.mu.Lock()
	open := s.open[steps.Key(weirtype.StepRun, name)]
	s.mu.Unlock()
	if open != nil && open.Dependency != "" {
		a := attempt{guards: s.job.Guards(), dependency: open.Dependency, rotation: s.job.Task.RunState.Entries}
		a.learnUnder(ctx, open.ticket)
		ctx = context.WithValue(ctx, attemptKey{}, a)
	}
	return WithStep(ctx, name)
}

// WithStep says that ctx belongs to a step.
func WithStep(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, stepKey{}, name)
}

// StepName is the name of the step that ctx belongs to, or "".
func StepName(ctx context.Context) string {
	name, _ := ctx.Value(stepKey{}).(string)
	return name
}
