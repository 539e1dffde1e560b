// Package private gives Weir's own command line, dashboard and HTTP API the parts of a
// weir.Queue that are not public. Package weir fills them in, and [Of] reads them.
package private

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/weirqueue/weir/internal/activity"
	"github.com/weirqueue/weir/internal/enqueue"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/settings"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/tasklog"
	"github.com/weirqueue/weir/internal/worker"
	"github.com/weirqueue/weir/weirtype"
)

// A Queue is the inside of a weir.Queue.
type Queue struct {
	Node     *node.Node
	Guards   *worker.Guards
	Enqueuer *enqueue.Enqueuer
	Err      error // what is wrong with the queue's options

	WorkerConfig func() worker.Config // for a Run or Drain without options
	Drain        func(context.Context, worker.Config) (weirtype.Summary, error)
	Slots        func() int
	OwnSlots     func() int            // what Slots would be without an override
	Unhandle     func(taskType string) // makes the worker claim no more tasks of a type
	Nudge        func()                // makes the worker, if one runs, see whether it can start more
	Idle         func() bool           // reports that no Run or Drain is under way
}

// A Handle is what a weir.Queue embeds. It exports nothing, so it adds nothing to the public API.
type Handle struct{ queue *Queue }

// NewHandle returns the handle of q.
func NewHandle(q *Queue) Handle { return Handle{q} }

func (h *Handle) inside() *Queue { return h.queue }

// Of returns the inside of a *weir.Queue.
func Of(q interface{ inside() *Queue }) *Queue { return q.inside() }

// ExpandIDs returns the whole id for each id that may have been shortened. See [lookup.ExpandIDs].
func (q *Queue) ExpandIDs(ctx context.Context, prefixes ...string) ([]string, error) {
	return lookup.ExpandIDs(ctx, q.Node.Store, prefixes)
}

// LogSources returns the ids of the tasks whose logs belong to an id or to a schedule's name.
func (q *Queue) LogSources(ctx context.Context, name string) ([]string, error) {
	tasks, err := tasklog.Sources(ctx, q.Node.Store, name)
	return lists.Map(tasks, (*task.Task).ID), err
}

// PublishSettings stores the shared settings that the queue's options declare. A queue
// does that by itself when it starts to run, enqueue or make guarded calls.
func (q *Queue) PublishSettings(ctx context.Context) error {
	if q.Err != nil {
		return q.Err
	}
	return q.Node.Publish(ctx)
}

// Timeline returns the periods of the last span, oldest first and without gaps. Six hours are kept.
func (q *Queue) Timeline(ctx context.Context, span time.Duration) ([]Period, error) {
	last := q.Node.Now().Truncate(activity.Period)
	periods := make([]Period, max(1, min(span, activity.Retention)/activity.Period))
	for i := range periods {
		periods[i].At = last.Add(-time.Duration(len(periods)-1-i) * activity.Period)
	}
	buckets, err := q.Node.Store.Activity(ctx, periods[0].At)
	for _, b := range buckets {
		if !b.At.Before(periods[0].At) && !b.At.After(last) {
			periods[b.At.Sub(periods[0].At)/activity.Period].Add(b.ActivityCounts)
		}
	}
	return periods, err
}

// A Period is what happened, in all queues, in the five seconds from At.
type Period struct {
	At time.Time
	weirtype.Activity
}

// Options are the settings of a weir.Queue that only the command line can choose.
type Options struct {
	SettingsSource settings.Source
	OnCrash        worker.CrashPolicy
}

func (o *Options) options() *Options { return o }

// config is the argument of a weir.Option, which embeds [Options].
type config interface{ options() *Options }

// WithSourceFile is weir.WithSource for options that were read from the file at an absolute path.
// The file is known by that path, and by the types that weir.WithType names. O is weir.Option.
func WithSourceFile[O ~func(C), C config](path string) O {
	host, _ := os.Hostname()                 // without it, files are still told apart by their types
	target, _ := filepath.EvalSymlinks(path) // without it, the file is still known by its path
	return func(c C) {
		source := &c.options().SettingsSource
		if source.Kind != settings.Named {
			source.Kind, source.Name = settings.File, task.Clean(path, task.MaxKeyLength)
		}
		source.Target, source.Host = task.Clean(target, task.MaxKeyLength), host
	}
}

// WithLocalCrashAction is weir.WithCrashAction for one process, as a flag is. It replaces the process's
// other crash options, and is not stored. Other workers obey it while this one runs, and for this
// one's tasks if it dies. Queue.Recover applies it whatever is stored. O is weir.Option.
func WithLocalCrashAction[O ~func(C), C config](action settings.CrashAction) O {
	return func(c C) { c.options().OnCrash.LocalAction = action }
}
