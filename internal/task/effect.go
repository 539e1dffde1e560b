package task

import (
	"errors"

	"github.com/weirqueue/weir/weirtype"
)

// A NoEffectError marks the error of an attempt that is known to have changed nothing.
type NoEffectError struct{ Err error }

func (e *NoEffectError) Error() string { return e.Err.Error() }

func (e *NoEffectError) Unwrap() error { return e.Err }

// provesNoEffect reports whether a handler's error makes another attempt safe. A snooze is the handler's
// own request for one. A guard's refusal is not, since it may come after calls that were made.
func provesNoEffect(err error) bool {
	ruling, _ := RulingOf(err)
	_, marked := errors.AsType[*NoEffectError](err)
	_, refused := errors.AsType[*weirtype.CallRefusedError](err)
	return marked || ruling == Snooze && !refused
}

// unsafeToRepeat reports whether the task asked not to run again after an attempt such as this one.
func (s *transition) unsafeToRepeat() bool {
	return s.Task.Extras.RetryOnlyIfNoEffect && !s.o.NoEffect && s.o.Next != GiveUp
}

// stopRepeats ends the task after an attempt that may have had its effect.
func (s *transition) stopRepeats() {
	if s.o.Kind == KindDeferred {
		s.o.Kind = KindFailed
	}
	s.To.Attempts++
	s.deadLetter("outcome unknown: " + s.o.Error)
}
