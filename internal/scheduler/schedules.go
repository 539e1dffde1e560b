package scheduler

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/audit"
	"github.com/weirqueue/weir/internal/document"
	"github.com/weirqueue/weir/internal/enqueue"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/mask"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/schedule"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// noScheduleError is the error for a name that no schedule has.
type noScheduleError string

func (e noScheduleError) Error() string { return fmt.Sprintf("no such schedule: %q", string(e)) }

func (noScheduleError) Is(target error) bool { return target == lookup.ErrNotFound }

// readSchedule also returns the stored form.
func readSchedule(ctx context.Context, tx store.Tx, name string) (*schedule.Stored, []byte, error) {
	if schedule.CheckName("name", name) != nil {
		return nil, nil, noScheduleError(name)
	}
	docs, err := tx.Docs(ctx, store.DocQuery{Names: []string{document.SchedulePrefix + name}})
	if err != nil {
		return nil, nil, err
	}
	if len(docs) == 0 {
		return nil, nil, noScheduleError(name)
	}
	r, err := schedule.Decode(docs[0].Value)
	return r, docs[0].Value, err
}

// saveSchedule writes nothing if r is as it was, so that workers are not woken for nothing.
func saveSchedule(ctx context.Context, tx store.Tx, r *schedule.Stored, was []byte) error {
	data, err := r.Encode()
	if err != nil || bytes.Equal(data, was) {
		return err
	}
	return document.Put(ctx, tx, document.SchedulePrefix+r.Name, data)
}

// check normalizes s, and refuses it if its tasks could not be enqueued.
func check(node *node.Node, s *schedule.Schedule) error {
	if err := s.Normalize(node.Settings.MaxPayload); err != nil {
		return err
	}
	for i := range s.Tasks {
		if _, err := enqueue.Prepare(node, s.Tasks[i], task.CompactJSON); err != nil {
			return &weirtype.ItemError{Index: i, Err: err}
		}
	}
	return nil
}

// Set stores a schedule, or updates the one of its name, and says what that changed.
func Set(ctx context.Context, node *node.Node, s schedule.Schedule) (update schedule.Update, err error) {
	if err := check(node, &s); err != nil {
		return update, fmt.Errorf("schedule %q: %w", task.Clean(s.Name, task.MaxNameLength), err)
	}
	err = node.Store.Atomically(ctx, store.LockDocs, func(tx store.Tx) error {
		old, was, err := readSchedule(ctx, tx, s.Name)
		if err != nil && !errors.Is(err, lookup.ErrNotFound) {
			return err
		}
		earlier, declared := old, node.Latest().Declared.Schedules[s.Name] != ""
		if old == nil && declared {
			if earlier, err = takeDropped(ctx, tx, s.Name, node.Now()); err != nil {
				return err
			}
		}
		r, err := schedule.Declare(s, earlier, node.Now())
		if err != nil {
			return err
		}
		if declared {
			r.Source = s.Source // the settings own it now, so an import of its old source must leave it alone
		}
		update.Added = old == nil
		if old != nil {
			update.Changes = schedule.Compare(&old.Schedule, &r.Schedule, mask.Payload)
		}
		return saveSchedule(ctx, tx, r, was)
	})
	if err != nil {
		return schedule.Update{}, err
	}
	return update, nil
}

// takeDropped returns what is remembered of a schedule that the settings dropped, or nil, and forgets it.
func takeDropped(ctx context.Context, tx store.Tx, name string, now time.Time) (*schedule.Stored, error) {
	dropped, err := document.Read[schedule.Dropped](ctx, tx, document.DroppedSchedules)
	r := dropped.Recall(name, now)
	if err != nil || r == nil {
		return nil, err
	}
	delete(dropped, name)
	value, err := json.Marshal(dropped)
	if err != nil {
		return nil, err
	}
	return r, document.Put(ctx, tx, document.DroppedSchedules, value)
}

// Declare is [Set] for a schedule that comes from this process's settings,
// unless another version of it is in force. It logs the changes, as no caller is there to see them.
func Declare(ctx context.Context, node *node.Node, s schedule.Schedule) error {
	digest := s.Digest()
	if node.Shared().Schedules[s.Name] != digest {
		return nil
	}
	if stored, err := Get(ctx, node.Store, s.Name); err == nil && stored.Digest() == digest {
		return nil // without taking the lock
	}
	update, err := Set(ctx, node, s)
	for _, c := range update.Changes {
		node.Settings.Log.WarnContext(ctx, "schedule changed", "schedule", s.Name, "setting", c.Setting, "from", c.From, "to", c.To)
	}
	return err
}

// Get returns one stored schedule.
func Get(ctx context.Context, s store.Store, name string) (*schedule.Stored, error) {
	r, _, err := readSchedule(ctx, s, name)
	return r, err
}

// List returns the stored schedules in order of name.
func List(ctx context.Context, s store.Store) ([]*schedule.Stored, error) {
	docs, err := s.Docs(ctx, store.DocQuery{Prefix: document.SchedulePrefix})
	all := make([]*schedule.Stored, len(docs))
	for i := 0; i < len(docs) && err == nil; i++ {
		all[i], err = schedule.Decode(docs[i].Value)
	}
	return all, err
}

// SetPaused pauses or resumes a schedule.
func SetPaused(ctx context.Context, node *node.Node, name string, paused bool) error {
	return node.Store.Atomically(ctx, store.LockDocs, func(tx store.Tx) error {
		r, was, err := readSchedule(ctx, tx, name)
		if err != nil || r.Paused == paused {
			return err
		}
		action := weirtype.AuditResumeSchedule
		if paused {
			action = weirtype.AuditPauseSchedule
		}
		if err := audit.New(ctx, node.Now(), action, name).Record(ctx, tx); err != nil {
			return err
		}
		r.SetPaused(paused, node.Now())
		return saveSchedule(ctx, tx, r, was)
	})
}

// Remove deletes a schedule, and leaves its tasks.
func Remove(ctx context.Context, node *node.Node, name string) error {
	return node.Store.Atomically(ctx, store.LockDocs, func(tx store.Tx) error {
		if _, was, err := readSchedule(ctx, tx, name); was == nil { // one that cannot be decoded can still go
			return err
		}
		if err := audit.New(ctx, node.Now(), weirtype.AuditRemoveSchedule, name).Record(ctx, tx); err != nil {
			return err
		}
		return document.Put(ctx, tx, document.SchedulePrefix+name, nil)
	})
}

// Run enqueues a run outside the timetable. If the overlap policy
// forbids that, it returns the unfinished task of the last run instead.
func Run(ctx context.Context, e *enqueue.Enqueuer, name string) (receipts []weirtype.Receipt, unfinished *task.Task, err error) {
	tasks, err := enqueueRun(ctx, e, name, func(r *schedule.Stored, active *task.Task) *schedule.Run {
		if active != nil && r.Overlap == weirtype.OverlapSkip {
			unfinished = active
			return nil
		}
		return r.RunNow(e.Now())
	})
	return lists.Map(tasks, (*enqueue.PreparedTask).Receipt), unfinished, err
}

// enqueueRun shows decide a schedule and, if its last run is unfinished, a task
// of that. It commits the run that decide returns, if any, together with what
// decide did to the schedule, so a tick has one run however many processes try.
func enqueueRun(ctx context.Context, e *enqueue.Enqueuer, name string, decide func(*schedule.Stored, *task.Task) *schedule.Run) ([]*enqueue.PreparedTask, error) {
	var tasks []*enqueue.PreparedTask
	_, err := e.InStream(ctx, store.LockDepth|store.LockDocs, func(tx store.Tx, s *enqueue.Stream) error {
		r, was, err := readSchedule(ctx, tx, name)
		if err != nil {
			return err
		}
		active, err := activeTask(ctx, tx, r.LastRun)
		if err != nil {
			return err
		}
		if run := decide(r, active); run != nil {
			if tasks, err = prepareRun(e.Node, run); err != nil {
				return err
			}
			if err := s.AddAll(ctx, tasks); err != nil {
				return err
			}
		}
		return saveSchedule(ctx, tx, r, was)
	})
	if err != nil {
		return nil, err
	}
	return tasks, nil
}

func prepareRun(node *node.Node, run *schedule.Run) ([]*enqueue.PreparedTask, error) {
	tasks := make([]*enqueue.PreparedTask, len(run.Tasks))
	for i := range run.Tasks {
		p, err := enqueue.Prepare(node, run.Tasks[i], task.CompactJSON)
		if err != nil {
			return nil, &weirtype.ItemError{Index: i, Err: err}
		}
		p.Task.Extras.GeneratedID, tasks[i] = true, p // so that it is pruned in time
	}
	return tasks, nil
}

// activeTask returns a task of a run that can still go on, or nil. It may be the descendant of one that has failed.
func activeTask(ctx context.Context, tx store.BaseTx, run string) (*task.Task, error) {
	if run == "" {
		return nil, nil
	}
	tasks, err := RunTasks(ctx, tx, run)
	if active := schedule.ProgressOf(tasks).Active; active != nil || err != nil {
		return active, err
	}
	return lookup.ActiveDescendant(ctx, tx, tasks)
}

// RunProgress says where the tasks of a schedule's run have got to.
func RunProgress(ctx context.Context, tx store.BaseTx, run string) (schedule.Progress, error) {
	if run == "" {
		return schedule.Progress{}, nil
	}
	tasks, err := RunTasks(ctx, tx, run)
	return schedule.ProgressOf(tasks), err
}

// RunTasks returns the tasks whose ids a schedule made from that of a run.
func RunTasks(ctx context.Context, tx store.BaseTx, run string) ([]*task.Task, error) {
	var seqs []int64
	for key, err := range lookup.KeysByPrefix(ctx, tx, task.IDKeyPrefix+run) {
		if err != nil {
			return nil, err
		}
		seqs = append(seqs, key.Seq)
	}
	tasks, err := tx.Tasks(ctx, seqs, store.Brief)
	return slices.DeleteFunc(tasks, (*task.Task).Named), err
}
