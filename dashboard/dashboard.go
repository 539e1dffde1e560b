// Package dashboard serves web pages that show a queue and let an operator act on it.
package dashboard

import (
	"fmt"
	"net/http"

	"github.com/weirqueue/weir"
)

// An Option is a setting of the dashboard.
type Option func(*dashboard)

// ReadOnly leaves out the buttons that change anything, and refuses their requests.
func ReadOnly() Option { return func(d *dashboard) { d.readOnly = true } }

type dashboard struct {
	q        *weir.Queue
	readOnly bool
}

// New returns the dashboard of q. It has no login of its own. Its links are
// relative, so it can be mounted under any prefix with [http.StripPrefix].
func New(q *weir.Queue, options ...Option) http.Handler {
	d := &dashboard{q: q}
	for _, option := range options {
		option(d)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		counts, err := d.q.Counts(r.Context())
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, counts.Unfinished(), "unfinished tasks")
	})
}
