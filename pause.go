package weir

import "context"

// Pause keeps every worker from starting a named queue's tasks, until
// [Queue.Resume]. Running tasks go on, and more can be enqueued.
func (q *Queue) Pause(ctx context.Context, queue string) error {
	return q.node.SetPaused(ctx, queue, true)
}

// Resume undoes [Queue.Pause].
func (q *Queue) Resume(ctx context.Context, queue string) error {
	return q.node.SetPaused(ctx, queue, false)
}
