package httpapi

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/private"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// WithProducer sets a function that names who sent a request. A request that has [Enqueue] access
// can then get, wait for and signal the tasks that were added under the same name.
// The name is stored with each task, so it must not be a secret.
func WithProducer(of func(*http.Request) string) Option { return func(a *API) { a.producerOf = of } }

// producer is the name of a request that may enqueue, but lacks some of the access to the tasks of others. Otherwise it is empty.
func (a *API) producer(r *http.Request, toOthers Access) string {
	if a.producerOf == nil {
		return ""
	}
	if has := a.accessOf(r); has&Enqueue == 0 || has&toOthers == toOthers {
		return ""
	}
	return a.producerOf(r)
}

// A sender is who adds tasks.
type sender struct {
	producer string // a child takes its parent's instead
	// readsOwnOnly limits its use of "after", since a task gets the results of those that it comes after.
	readsOwnOnly bool
}

func (a *API) senderOf(r *http.Request) sender {
	return sender{producer: a.producer(r, Read|Operate), readsOwnOnly: a.accessOf(r)&Read == 0}
}

// readOwn is what a route needs if a producer may use it on its own tasks. Its handler must call [checkOwn].
const readOwn = Read | Enqueue

type producerKey struct{}

// limitToOwn notes the producer of a request for [limitedTo], and returns the access that the request then needs.
func (a *API) limitToOwn(ctx huma.Context, r *http.Request) (huma.Context, Access) {
	if name := a.producer(r, Read); name != "" {
		return huma.WithValue(ctx, producerKey{}, name), Enqueue
	}
	return ctx, Read
}

// limitedTo returns the producer whose tasks alone the request may read, or "".
func limitedTo(ctx context.Context) string {
	name, _ := ctx.Value(producerKey{}).(string)
	return name
}

// checkOwn follows the reading of a task, which gave its owner or err. To a producer, the task of another looks like one that is not there.
func checkOwn(producer, id, owner string, err error) error {
	if producer != "" && (err == nil && owner != producer || err != nil && problemOf(err).Status < http.StatusInternalServerError) {
		return problemf(http.StatusNotFound, "this token has added no task with the id %q", id)
	}
	return err
}

// findOwn is [checkOwn] for a task that has not been read. It reads no payload, history or steps.
func (a *API) findOwn(ctx context.Context, producer, id string) (*task.Task, error) {
	found, err := lookup.Find(ctx, private.Of(a.queue).Node.Store, []string{id}, store.Brief)
	if err != nil {
		return nil, checkOwn(producer, id, "", err)
	}
	return found[0], checkOwn(producer, id, found[0].Extras.Producer, nil)
}
