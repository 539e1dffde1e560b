package task

// AfterBlocker reports whether a task that is blocked with status s is sure to be queued once its
// Blocker succeeds, and returns the RunState that it will then have. It is, if it has only one thing to wait for.
func (t *Task) AfterBlocker(s *Status) (next RunState, queued bool) {
	next = s.RunState
	switch {
	case s.State != Blocked || s.Blocker == 0 || s.HasChildren() || t.Extras.RunAlways || t.Extras.AfterSignal != "" || !t.firstDue().IsZero():
		return next, false
	case t.Extras.Predecessors == 1 && t.Extras.OrderingKey == "":
		next.Cleared = s.Blocker
	case t.Extras.Predecessors == 0 && next.InLine && next.Behind == s.Blocker:
		next.Behind = 0
	default:
		return next, false
	}
	return next, true
}

// OutlivesFailureOf reports whether a blocked task goes on although its blocker has not succeeded.
func (t *Task) OutlivesFailureOf(blocker *Task) bool {
	if t.Blocker == t.RunState.Behind {
		return blocker.State == Cancelled
	}
	return t.OutlastsFailure()
}

// StrandedBy reports whether a blocked task cannot run until someone acts on it, or on its blocker.
func (t *Task) StrandedBy(blocker *Task) bool {
	return (blocker.State == DeadLettered || blocker.State == Cancelled) && !t.OutlivesFailureOf(blocker)
}

// IsChained reports whether the task comes after another, or has an ordering key.
func (t *Task) IsChained() bool { return t.Extras.blocks() }

// OutOfLine reports whether the task has no place under its ordering key. A dead
// letter keeps its place, unless it expired before its turn came.
func (t *Task) OutOfLine() bool {
	return !t.RunState.InLine || t.State == Cancelled || t.State == DeadLettered && t.RunState.Behind != 0
}

// Clears reports whether predecessor, which is nil if it was pruned, lets t start.
func (t *Task) Clears(predecessor *Task) bool {
	if predecessor == nil {
		return t.Extras.RunAlways
	}
	return predecessor.State == Succeeded || t.Extras.RunAlways && predecessor.State.Finished()
}

// Passes reports whether blocker no longer blocks t.
func (t *Task) Passes(blocker *Task) bool {
	if t.WaitsForChildren() {
		return blocker.State == Succeeded
	}
	if blocker.Seq == t.RunState.Behind {
		return blocker.State == Succeeded || blocker.OutOfLine()
	}
	return t.Clears(blocker)
}
