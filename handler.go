package weir

import (
	"context"
	"encoding/json"

	"github.com/weirqueue/weir/internal/worker"
)

// A Handler runs one attempt at a task, and returns its result as JSON, or nil.
// What it returns beside an error is kept in the task's history. Its context
// ends at the timeout or the deadline, on a cancel, and when a stop runs out of time.
type Handler func(ctx context.Context, job *Job) (json.RawMessage, error)

// A Middleware wraps handlers. It may call next again, which then skips its finished steps and adds no child twice.
// It must pass on an error for which [IsWaiting] is true.
type Middleware func(next Handler) Handler

// WithMiddleware wraps every handler. The first middleware is the outermost.
func WithMiddleware(middleware ...Middleware) Option {
	return func(c *config) { c.middleware = append(c.middleware, middleware...) }
}

// Handle makes the queue run tasks of a type with h, in place of any handler
// before it. Tasks of a type that nothing handles wait untouched. For a typed
// payload, see [Definition.Handle].
func (q *Queue) Handle(taskType string, h Handler) { q.register(taskType, q.wrap(h)) }

func (q *Queue) wrap(h Handler) *worker.Handler {
	if handler := h; len(q.config.middleware) > 0 {
		h = chain(Handler(func(ctx context.Context, job *Job) (json.RawMessage, error) {
			job.job.EnterHandler()
			return handler(ctx, job)
		}), q.config.middleware)
	}
	return &worker.Handler{Run: func(ctx context.Context, j *worker.Job) ([]byte, error) { return h(ctx, &Job{j}) }}
}
