package weir

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/event"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/mask"
	"github.com/weirqueue/weir/internal/schedule"
	"github.com/weirqueue/weir/internal/scheduler"
	"github.com/weirqueue/weir/internal/worker"
)

// A Schedule enqueues tasks again and again: one run for each tick, however many workers there are.
type Schedule struct {
	// Name is up to 100 letters, digits and any of _ . : -
	Name string
	// Cron is a crontab's five fields, such as "30 2 * * *", or a word such as "@daily".
	Cron string
	// Every is an interval of a second or more, in place of Cron.
	Every time.Duration
	// TimeZone is that of Cron, such as "Europe/Berlin". The default is UTC.
	TimeZone string
	// CatchUp is [CatchUpOnce] unless it is set.
	CatchUp CatchUp
	// CatchUpLimit is how many ticks [CatchUpAll] keeps: the latest 100, unless it is set.
	CatchUpLimit int
	// Overlap is [OverlapSkip] unless it is set.
	Overlap Overlap
	// Tasks are what each run enqueues. Enqueue middleware does not see them. An ID
	// holds within one run, so that another task can list it in After. The task's own id is
	// NAME@TICK, followed by .ID if there is one.
	Tasks []Spec
	// Source says where the schedule is written down, such as "crontab /etc/crontab".
	// An update that leaves it empty keeps the stored one.
	Source string
}

// EventSkipped reports ticks of a schedule that were not run. Its Reason names the schedule.
const EventSkipped = event.Skipped

// A ScheduleStatus is a snapshot of a schedule. Credentials in its tasks are masked, as in a [Task].
type ScheduleStatus struct {
	Name         string  `json:"name"`                  // identifies the schedule
	Cron         string  `json:"cron,omitzero"`         // its timetable
	EveryMs      int64   `json:"everyMs,omitzero"`      // its interval, in place of Cron
	TimeZone     string  `json:"timeZone,omitzero"`     // the zone of Cron
	CatchUp      CatchUp `json:"catchUp"`               // says what becomes of missed ticks
	CatchUpLimit int     `json:"catchUpLimit,omitzero"` // how many ticks [CatchUpAll] keeps
	Overlap      Overlap `json:"overlap"`               // says what becomes of a tick during a run
	Tasks        []Spec  `json:"tasks"`                 // what each run enqueues
	Source       string  `json:"source,omitzero"`       // says where it is written down

	Declared    bool            `json:"declared"`             // means that this process has it from [WithSchedule]
	Paused      bool            `json:"paused"`               // is set by [Queue.PauseSchedule]
	Next        []time.Time     `json:"next"`                 // has five ticks, unless it is paused; the first may be overdue
	Runs        int64           `json:"runs"`                 // counts the runs so far
	Skips       int64           `json:"skips"`                // counts the ticks that were not run
	LastRun     string          `json:"lastRun,omitzero"`     // the id of the latest run
	LastOutcome string          `json:"lastOutcome,omitzero"` // "unfinished", "succeeded" or "failed", until that run is pruned
	History     []ScheduleEntry `json:"history"`              // has the latest twenty entries, oldest first
}

// WithSchedule declares a schedule, as [Queue.SetSchedule] does, whenever the queue
// starts to run or drain. If a later start of this program leaves the option out,
// the schedule is removed; see [WithSource].
func WithSchedule(s Schedule) Option {
	return func(c *config) {
		declared := schedule.Schedule(s)
		c.check("schedule "+s.Name, declared.Normalize(math.MaxInt))
		c.Schedules = append(c.Schedules, declared)
		put(&c.Declared.Schedules, s.Name, declared.Digest())
	}
}

// SetSchedule stores a schedule, which any worker on the store then runs. If one
// has the name already, it is updated: no tick is lost or repeated, and a pause stays.
func (q *Queue) SetSchedule(ctx context.Context, s Schedule) error {
	_, err := q.PutSchedule(ctx, s)
	return err
}

// A ScheduleUpdate says what storing a schedule did.
type ScheduleUpdate struct {
	// Added means that no schedule had the name before.
	Added bool `json:"added"`
	// Changes lists what differs from the schedule that was replaced. It includes
	// settings that were left out, and so went back to their defaults.
	Changes []ScheduleChange `json:"changes"`
}

// A ScheduleChange is one setting that an update changed. Credentials are masked.
type ScheduleChange struct {
	// Setting is a name such as "timeZone", "maxRetries" or "tasks[1].payload.argv".
	Setting string `json:"setting"`
	// From is the old value, or empty if there was none.
	From string `json:"from"`
	// To is the new value, or empty if there is none.
	To string `json:"to"`
}

// PutSchedule is [Queue.SetSchedule] that also says what it changed.
func (q *Queue) PutSchedule(ctx context.Context, s Schedule) (ScheduleUpdate, error) {
	update, err := scheduler.Set(ctx, q.node, schedule.Schedule(s))
	changes := lists.Map(update.Changes, func(c schedule.Change) ScheduleChange { return ScheduleChange(c) })
	return ScheduleUpdate{Added: update.Added, Changes: changes}, err
}

// Schedule returns one schedule. For a name that none has, the error wraps [ErrNotFound].
func (q *Queue) Schedule(ctx context.Context, name string) (ScheduleStatus, error) {
	r, err := scheduler.Get(ctx, q.node.Store, name)
	if declared := q.declared(name); declared != nil && errors.Is(err, ErrNotFound) {
		r, err = schedule.Declare(*declared, nil, q.node.Now())
	}
	if err != nil {
		return ScheduleStatus{}, err
	}
	return q.scheduleStatus(ctx, r)
}

// Schedules returns every schedule in order of name, with those that [WithSchedule] has yet to store.
func (q *Queue) Schedules(ctx context.Context) ([]ScheduleStatus, error) {
	stored, err := scheduler.List(ctx, q.node.Store)
	if err != nil {
		return nil, err
	}
	for _, declared := range q.declaredSchedules() {
		r, err := schedule.Declare(declared, nil, q.node.Now())
		if err != nil {
			return nil, err
		}
		stored = append(stored, r)
	}
	slices.SortStableFunc(stored, func(a, b *schedule.Stored) int { return cmp.Compare(a.Name, b.Name) })
	stored = slices.CompactFunc(stored, func(a, b *schedule.Stored) bool { return a.Name == b.Name })
	all := make([]ScheduleStatus, len(stored))
	for i, r := range stored {
		if all[i], err = q.scheduleStatus(ctx, r); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (q *Queue) scheduleStatus(ctx context.Context, r *schedule.Stored) (ScheduleStatus, error) {
	const previewed = 5
	last, err := scheduler.RunProgress(ctx, q.node.Store, r.LastRun)
	s := ScheduleStatus{
		Name: r.Name, Cron: r.Cron, EveryMs: r.Every.Milliseconds(), TimeZone: r.TimeZone,
		CatchUp: r.CatchUp, CatchUpLimit: r.CatchUpLimit, Overlap: r.Overlap, Tasks: slices.Clone(r.Tasks), Source: r.Source,
		Declared: q.declared(r.Name) != nil, Paused: r.Paused, Next: r.Upcoming(previewed, q.node.Now()),
		Runs: r.Runs, Skips: r.Skips, LastRun: r.LastRun, LastOutcome: string(last.Outcome),
		History: append([]ScheduleEntry{}, r.History...),
	}
	for i, spec := range s.Tasks {
		s.Tasks[i].Payload = mask.Payload(spec.Type, spec.Payload)
	}
	return s, err
}

// declaredSchedules are those of the options, unless a newer start of the program has declared its own.
func (q *Queue) declaredSchedules() []schedule.Schedule {
	declared := q.node.Latest().Schedules
	if len(declared) == 0 || q.node.Superseded() {
		return nil
	}
	return declared
}

func (q *Queue) declared(name string) *schedule.Schedule {
	for _, s := range slices.Backward(q.declaredSchedules()) {
		if s.Name == name {
			return &s
		}
	}
	return nil
}

// declare stores the schedule of this name if an option declares it. It may be that no worker has stored it yet.
func (q *Queue) declare(ctx context.Context, name string) error {
	if q.declared(name) == nil {
		return nil
	}
	if err := q.node.FollowShared(ctx); err != nil { // so that it goes when it is no longer declared
		return err
	}
	if declared := q.declared(name); declared != nil {
		return scheduler.Declare(ctx, q.node, *declared)
	}
	return nil
}

// RunSchedule enqueues a run of a schedule now, even if it is paused, and leaves
// its timetable as it is. If its last run is unfinished and it allows no
// overlap, the error is a [*StateError].
func (q *Queue) RunSchedule(ctx context.Context, name string) ([]Receipt, error) {
	if err := q.declare(ctx, name); err != nil {
		return nil, err
	}
	receipts, unfinished, err := scheduler.Run(ctx, q.enqueuer, name)
	if unfinished != nil && err == nil {
		err = &StateError{ID: unfinished.ID(), State: unfinished.State, Reason: "the schedule's last run is unfinished, and it allows no overlap"}
	}
	return receipts, err
}

// PauseSchedule stops a schedule's ticks until [Queue.ResumeSchedule]. Its tasks go on.
func (q *Queue) PauseSchedule(ctx context.Context, name string) error {
	if err := q.declare(ctx, name); err != nil {
		return err
	}
	return scheduler.SetPaused(ctx, q.node, name, true)
}

// ResumeSchedule undoes [Queue.PauseSchedule]. The ticks of the pause are recorded as skipped.
func (q *Queue) ResumeSchedule(ctx context.Context, name string) error {
	if err := q.declare(ctx, name); err != nil {
		return err
	}
	return scheduler.SetPaused(ctx, q.node, name, false)
}

// RemoveSchedule deletes a schedule and its history. Its tasks go on.
func (q *Queue) RemoveSchedule(ctx context.Context, name string) error {
	return scheduler.Remove(ctx, q.node, name)
}

// runSchedules has a worker run the schedules. A drain runs only the ticks that
// are due when it starts, or it might never end, and a batch's drain runs none.
func (q *Queue) runSchedules(config *worker.Config) {
	if config.Batch != "" {
		return
	}
	const checkEvery = time.Second // for what other processes have declared
	scheduler, now := scheduler.New(q.enqueuer), q.node.Now
	if config.Drain {
		began := now()
		now = func() time.Time { return began }
		config.Expect = func(ctx context.Context) (bool, error) {
			fired, _, _ := scheduler.Fire(ctx, began) // the chore logs a failure, which must not keep the drain from ending
			return fired, nil
		}
	}
	config.Chores = append(config.Chores, worker.Chore{Name: "schedules", First: config.Drain, Do: func(ctx context.Context) (time.Duration, error) {
		_, next, err := scheduler.Fire(ctx, now())
		if next.IsZero() || config.Drain {
			return checkEvery, err
		}
		return min(next.Sub(now()), checkEvery), err
	}})
}
