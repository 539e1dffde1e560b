package config

import "github.com/weirqueue/weir"

func (f *File) readQueues() error {
	return each("queues", f.Queues, func(k key, name string, limits weir.QueueLimits) error {
		if name == anyName {
			return f.errorf(k, `name each queue: tasks that name none are in "default"`)
		}
		return f.add(k, weir.WithQueue(name, limits))
	})
}
