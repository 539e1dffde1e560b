package worker

import (
	"cmp"
	"context"
	"strings"

	"github.com/weirqueue/weir/internal/steps"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/weirtype"
)

// noteUnsure starts the name of a note that says that a step may have had its effect. Its name follows.
const noteUnsure = "unsure:"

// NoteUnsure stores whether a remote step may have its effect without finishing, if its task must not be repeated.
// The server that is asked to make the task wait may have seen nothing of that step.
func (s *Steps) NoteUnsure(name string, unsure bool) error {
	if !s.job.Task.Extras.RetryOnlyIfNoEffect {
		return nil
	}
	return s.saveValue(store.ValueLease, noteUnsure+name, leaseNote{Unsure: unsure}.encode(s.job.Task))
}

// ReadUnsure comes before a remote attempt ends with a wait. It replaces what this server knows of unfinished steps with the notes.
func (s *Steps) ReadUnsure(ctx context.Context) error {
	t := s.job.Task
	if !t.Extras.RetryOnlyIfNoEffect {
		return nil
	}
	unsure := map[string]bool{}
	for v, err := range steps.Values(ctx, s.job.Node().Store, store.ValuesOf(t.Seq, store.ValueLease, store.ValueLease)) {
		if err != nil {
			return err
		}
		if name, ok := strings.CutPrefix(v.Name, noteUnsure); ok {
			unsure[name] = noteFor(t, v).Unsure
		}
	}
	query := store.ValuesOf(t.Seq, store.ValueStep, store.ValueStep)
	query.KeysOnly = true
	finished, err := s.job.Node().Store.Values(ctx, query)
	if err != nil {
		return err
	}
	for _, v := range finished {
		if name, ok := strings.CutPrefix(v.Name, steps.Key(weirtype.StepRun, "")); ok {
			unsure[name] = false
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, is := range unsure {
		if is {
			s.unsure[name] = cmp.Or(s.unsure[name], "it had not succeeded when the task began to wait")
		} else {
			delete(s.unsure, name)
		}
	}
	return nil
}
