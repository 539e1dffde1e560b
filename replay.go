package weir

import (
	"context"
	"strings"

	"github.com/weirqueue/weir/internal/audit"
	"github.com/weirqueue/weir/internal/bulk"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// A ReplayOption changes what a replay does.
type ReplayOption func(*replayOptions)

type replayOptions struct {
	bulk.ReplayOptions
	trial *trial
}

func replayOptionsOf(options []ReplayOption) (o replayOptions) {
	for _, option := range options {
		option(&o)
	}
	return o
}

// noteIn adds the options to a replay's entry in the audit log, if it has one.
func (o replayOptions) noteIn(entry *audit.Entry) {
	if entry != nil && o.NewKey {
		entry.Detail = "with new keys"
	}
	if entry != nil && o.StartOver {
		entry.Detail = strings.TrimSpace("starting over " + entry.Detail)
	}
}

// NewKey gives each replayed task a new [Job.EffectKey], so that a service which
// remembers the old key does the work again. Use it only if the earlier attempts
// had no effect: after a timeout, for example, a payment may have gone through.
func NewKey() ReplayOption { return func(o *replayOptions) { o.NewKey = true } }

// StartOver makes each replayed task forget its finished steps, its waits and its cursor. It keeps its signals.
// Its steps keep their effect keys, unless the replay also asks for a [NewKey].
func StartOver() ReplayOption { return func(o *replayOptions) { o.StartOver = true } }

// Replay requeues a dead-lettered or cancelled task with its counters reset. It
// keeps its history, its effect key and its finished steps. A cancelled parent brings back its cancelled descendants.
// For any other task the error is a [*StateError].
func (q *Queue) Replay(ctx context.Context, id string, options ...ReplayOption) error {
	o, selected := replayOptionsOf(options), q.oneTask(ctx, weirtype.AuditReplay, id, task.ReplayRule)
	o.noteIn(selected.Audit)
	n, err := bulk.Replay(ctx, q.node, selected, o.ReplayOptions)
	return q.unlessChanged(ctx, id, n, err)
}

// ReplayAll replays the dead letters that f selects, and returns how many. It
// takes cancelled tasks only if f.States names them.
func (q *Queue) ReplayAll(ctx context.Context, f Filter, options ...ReplayOption) (int, error) {
	o := replayOptionsOf(options)
	f.States = task.ReplayRule.OrDefault(f.States)
	selected := q.audited(ctx, weirtype.AuditReplay, f)
	o.noteIn(selected.Audit)
	if o.trial != nil {
		return q.replayAfterTrial(ctx, selected, o)
	}
	return bulk.Replay(ctx, q.node, selected, o.ReplayOptions)
}
