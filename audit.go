package weir

import (
	"cmp"
	"context"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/weirqueue/weir/internal/audit"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// An AuditEntry says who changed something, and when. See [Queue.Audit].
type AuditEntry = weirtype.AuditEntry

// WithAuthor names who makes the changes under ctx, for overrides and the audit log. By default that is this
// program. Set it on a request's context in your login middleware, and the HTTP API and the dashboard use it too.
func WithAuthor(ctx context.Context, author string) context.Context {
	return audit.WithAuthor(ctx, author)
}

// Audit returns the audit log, the newest entry first. It records overrides, edits, cancels, replays,
// prunes, erasures, pauses, marks and removed schedules. It keeps the last 200 entries of each action.
// [Queue.Cancel] and [Queue.Replay] are recorded only under [WithAuthor].
func (q *Queue) Audit(ctx context.Context) ([]AuditEntry, error) {
	return audit.List(ctx, q.node.Store)
}

// audited is [Queue.selection] for a change that goes into the audit log.
func (q *Queue) audited(ctx context.Context, action weirtype.AuditAction, f Filter) lookup.Selection {
	selected := q.selection(ctx, f)
	selected.Audit = audit.New(ctx, q.node.Now(), action, f.describe())
	selected.Audit.About = audit.Subjects(f.Tenant, f.Tag)
	selected.Audit.ByID = len(f.IDs) == 1
	if f.IDs != nil || f.IDPrefix != "" || f.Key != "" || f.Parent != "" { // these can name a customer too
		selected.Pages = lookup.Filter(selected.Pages, func(t *task.Task) bool {
			selected.Audit.Concerns(t)
			return true
		})
	}
	return selected
}

// oneTask selects a task for a change. That is audited only if ctx has an author, so a
// program that cancels tasks as part of its work neither pays for the log nor fills it.
func (q *Queue) oneTask(ctx context.Context, action weirtype.AuditAction, id string, rule task.StateRule) lookup.Selection {
	f := Filter{IDs: []string{id}, States: rule.Allowed}
	if !audit.HasAuthor(ctx) {
		return q.selection(ctx, f)
	}
	return q.audited(ctx, action, f)
}

// describe writes the fields that select tasks, as in "state=queued type=email".
func (f *Filter) describe() string {
	var parts []string
	add := func(name, value string) {
		if strings.ContainsAny(value, ` "`) {
			value = strconv.Quote(value)
		}
		if value != "" {
			parts = append(parts, name+"="+value)
		}
	}
	for field, value := range reflect.ValueOf(*f).Fields() {
		if value.Kind() == reflect.String {
			add(strings.ToLower(field.Name), value.String())
		}
	}
	if !f.EndedBefore.IsZero() {
		add("ended-before", f.EndedBefore.UTC().Format(time.RFC3339))
	}
	add("id", strings.Join(f.IDs, ","))
	if len(f.IDs) == 0 {
		add("state", strings.Join(lists.Map(f.States, State.String), ","))
	}
	return cmp.Or(strings.Join(parts, " "), "all")
}
