package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/exectask"
	"github.com/weirqueue/weir/httptask"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/schedule"
	"github.com/weirqueue/weir/weirtype"
)

// A Schedule is a [schedules.NAME] table. It has either the keys of one task, or Tasks.
type Schedule struct {
	Cron         string        `toml:"cron"`
	Every        time.Duration `toml:"every"`
	TimeZone     string        `toml:"timeZone"`
	CatchUp      weir.CatchUp  `toml:"catchUp"`
	CatchUpLimit int           `toml:"catchUpLimit"`
	Overlap      weir.Overlap  `toml:"overlap"`

	ScheduledTask
	Tasks []ScheduledTask `toml:"tasks"`
}

// A ScheduledTask is a task that a schedule enqueues: a Command, or a Type with its Payload.
type ScheduledTask struct {
	ID      string            `toml:"id"`
	Command Command           `toml:"command"`
	Dir     string            `toml:"dir"`
	Env     map[string]string `toml:"env"`
	Ending

	Type    string  `toml:"type"`
	Payload payload `toml:"payload"`

	Retries
	Queue       string   `toml:"queue"`
	Priority    *int     `toml:"priority"`
	Dependency  string   `toml:"dependency"`
	Tenant      string   `toml:"tenant"`
	Cost        float64  `toml:"cost"`
	Tags        []string `toml:"tags"`
	OrderingKey string   `toml:"orderingKey"`
	After       []string `toml:"after"`
	RunAlways   bool     `toml:"runAlways"`
}

// A payload is any TOML value, as JSON.
type payload json.RawMessage

func (p *payload) Bind(value any) (err error) {
	*p, err = json.Marshal(value)
	return err
}

// DeclaredSchedules returns the file's schedules in order of name.
func (f *File) DeclaredSchedules() []weir.Schedule { return f.schedules }

func (f *File) readSchedules() error {
	return each("schedules", f.Schedules, func(k key, name string, table Schedule) error {
		s := weir.Schedule{
			Name: name, Cron: table.Cron, Every: table.Every, TimeZone: table.TimeZone,
			CatchUp: table.CatchUp, CatchUpLimit: table.CatchUpLimit, Overlap: table.Overlap,
		}
		tasks, at := table.Tasks, k.With("tasks")
		if tasks == nil {
			tasks, at = []ScheduledTask{table.ScheduledTask}, k
		} else if !reflect.ValueOf(table.ScheduledTask).IsZero() {
			return f.errorf(k, `has "tasks", so the keys of a task belong in each of those`)
		}
		blame := func(index int, err error) error {
			if len(tasks) == 1 {
				return f.errorAt(at, err)
			}
			return f.errorf(at, "task %d: %v", index+1, err) // not wrapped, as the key would then lead to the first task
		}
		for i := range tasks {
			spec, err := tasks[i].spec(f.dir)
			s.Tasks = append(s.Tasks, spec)
			if err != nil {
				return blame(i, err)
			}
		}
		checked := schedule.Schedule(s)
		if err := checked.Normalize(math.MaxInt); err != nil {
			if item, ok := errors.AsType[*weirtype.ItemError](err); ok {
				return blame(item.Index, item.Err)
			}
			return f.errorAt(k, err)
		}
		f.schedules = append(f.schedules, s)
		return f.add(k, weir.WithSchedule(s))
	})
}

// spec ties commands to dir, so that they run there wherever a worker was started.
func (s *ScheduledTask) spec(dir string) (spec weir.Spec, err error) {
	spec = weir.Spec{
		ID: s.ID, Type: cmp.Or(s.Type, exectask.Type), Payload: json.RawMessage(s.Payload),
		MaxRetries: s.MaxRetries, TimeoutMs: duration.ToMillis(s.Timeout), Backoff: s.Backoff, RetryOnlyIfNoEffect: s.RetryOnlyIfNoEffect,
		Queue: s.Queue, Priority: s.Priority, Dependency: s.Dependency, Tenant: s.Tenant, Tags: s.Tags, Cost: s.Cost,
		OrderingKey: s.OrderingKey, After: s.After, RunAlways: s.RunAlways,
	}
	if err := s.check(s.Command); err != nil {
		return spec, err
	}
	switch {
	case (s.Command == nil) == (s.Type == ""):
		return spec, errors.New(`needs either "command" or "type"`)
	case s.Command == nil && s.Dir != "":
		return spec, errors.New(`has a "dir" but no "command"`)
	case s.Command == nil && s.Env != nil:
		return spec, errors.New(`has an "env" but no "command"`)
	case s.Command != nil && s.Payload != nil:
		return spec, errors.New(`has a "command", which takes no "payload"`)
	case s.Command != nil:
		spec.Payload, err = s.commandPayload()
	case s.Type == httptask.Type:
		err = checkRequest(spec.Payload)
	}
	if spec.Type == exectask.Type && err == nil {
		spec.Payload, err = exectask.InDir(spec.Payload, dir)
	}
	return spec, err
}
