package weir

import (
	"context"
	"time"

	"github.com/weirqueue/weir/weirtype"
)

// An Override is a value that an operator has set in place of the declared one. See [Queue.Set].
type Override = weirtype.Override

// SetOptions say how long an override lasts, and why it is made.
type SetOptions struct {
	For    time.Duration // how long it lasts; zero means until [Queue.Unset]
	Reason string        // is shown with the override, and in the audit log
}

// Set overrides a shared setting in every process, within a second. The override beats all that
// programs and settings files declare, and it outlasts their restarts. [WithAuthor] names its author.
//
// The key is a path in weir.toml, such as "dependencies.api.rate.limit", or "workers" for the slots
// of each worker. The value is written as in that file, but text needs no quotes: "20", "30s" or "off".
// What the file would refuse is an [*InvalidError].
func (q *Queue) Set(ctx context.Context, key, value string, options SetOptions) (Override, error) {
	return q.node.Override(ctx, key, value, options.Reason, options.For)
}

// Unset ends the override of a key, so that the declared value is in force again. The key of a table, such as
// "dependencies.api.rate", ends all overrides within it. It returns those that it ended. If there are none, that is an [*InvalidError].
func (q *Queue) Unset(ctx context.Context, key string) ([]Override, error) {
	return q.node.Unset(ctx, key)
}
