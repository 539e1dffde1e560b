package config

import (
	"reflect"

	"github.com/weirqueue/weir"
)

// A Queue is a [queues.NAME] table: its limits, and its pressure levels.
type Queue struct {
	weir.QueueLimits
	weir.PressurePolicy
}

// HasLevels reports whether the table says anything about pressure.
func (q Queue) HasLevels() bool { return !reflect.ValueOf(q.PressurePolicy).IsZero() }

func (f *File) readQueues() error {
	return each("queues", f.Queues, func(k key, name string, q Queue) error {
		if name == anyName {
			return f.errorf(k, `name each queue: tasks that name none are in "default"`)
		}
		if err := f.add(k, weir.WithQueue(name, q.QueueLimits)); err != nil || !q.HasLevels() {
			return err
		}
		return f.add(k, weir.WithPressure(name, q.PressurePolicy))
	})
}
