package bulk

import (
	"cmp"
	"context"
	"crypto/rand"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// A Cascade is a change that passes from a parent to its descendants. That takes many commits, so the
// parent's own commit stores a key for it, which is dropped at the end. The names are stored in those keys.
type Cascade string

// The cascades.
const (
	Cancelling Cascade = "cancel"
	Replaying  Cascade = "replay"
)

// startsAt reports whether a change to t goes on to its descendants.
func (c Cascade) startsAt(t *task.Task) bool {
	return t.HasChildren() && (c == Cancelling || t.State == task.Cancelled)
}

// holdsFor reports whether a parent is still as the change left it.
func (c Cascade) holdsFor(t *task.Task) bool {
	return (t.State == task.Cancelled || t.Flags.Has(task.CancelRequested)) == (c == Cancelling)
}

// reaches reports whether a descendant is to be changed. A cancel leaves dead letters, as one by filter does.
func (c Cascade) reaches(t *task.Task) bool {
	if c == Replaying {
		return t.State == task.Cancelled
	}
	return !t.State.Finished() && !t.Flags.Has(task.CancelRequested)
}

// undoneAt is when the opposite was last done to a task that c reaches.
func (c Cascade) undoneAt(t *task.Task) time.Time {
	if c == Replaying {
		return t.EndedAt
	}
	return t.RunState.ReplayedAt
}

// A cascadeRun is one cancel or replay.
type cascadeRun struct {
	cascade Cascade
	node    *node.Node
	prefix  string // of its keys; empty until it has one
}

// mark is the [companion] of a change at the top.
func (r *cascadeRun) mark(w *store.Write, t *task.Task) {
	if !r.cascade.startsAt(t) {
		return
	}
	if r.prefix == "" {
		r.prefix = task.CascadeKeyPrefix + string(r.cascade) + ":" + rand.Text() + ":"
	}
	w.Keys = append(w.Keys, store.KeyPut{Name: r.prefix + strconv.FormatInt(t.Seq, 10), Task: t, Digest: r.node.Now().UnixMicro()})
}

// descend changes the descendants of the marked tasks. It goes on after ctx has ended, as those have been changed by then.
func (r *cascadeRun) descend(ctx context.Context) (int, error) {
	if r.prefix == "" {
		return 0, nil
	}
	return r.cascade.finish(context.WithoutCancel(ctx), r.node, r.prefix, time.Time{})
}

// apply is [changeAll], followed by the descendants of the tasks that it changed.
func (c Cascade) apply(ctx context.Context, node *node.Node, selected lookup.Selection, decide Decision) (int, error) {
	run := cascadeRun{cascade: c, node: node}
	n, err := changeAll(ctx, node, selected, decide, run.mark)
	more, descentErr := run.descend(ctx)
	return n + more, cmp.Or(err, descentErr)
}

// finish changes the descendants of the tasks whose keys have the prefix, and then drops
// those keys. Unless it is zero, it spares the tasks to which the opposite was done after began.
func (c Cascade) finish(ctx context.Context, node *node.Node, prefix string, began time.Time) (int, error) {
	var keys []store.Key
	for key, err := range lookup.KeysByPrefix(ctx, node.Store, prefix) {
		if err != nil {
			return 0, err
		}
		keys = append(keys, key)
	}
	slices.SortFunc(keys, func(a, b store.Key) int { return cmp.Compare(a.Seq, b.Seq) })
	var d Descent
	for page := range slices.Chunk(keys, lookup.PageSize) {
		parents, err := lookup.BySeq(ctx, node.Store, lists.Map(page, func(k store.Key) int64 { return k.Seq }), store.Brief)
		if err != nil {
			return 0, err
		}
		for _, key := range page {
			if t := parents[key.Seq]; t != nil && c.holdsFor(t) {
				d.Add(t)
			}
		}
	}
	n, err := d.change(ctx, node, func(t *task.Task, now time.Time) (task.Change, bool) {
		switch {
		case !c.reaches(t) || !began.IsZero() && c.undoneAt(t).After(began):
			return task.Change{}, false
		case c == Replaying:
			return node.Apply(t, task.Outcome{Kind: task.KindReplayed}, now)
		}
		return CancelTask(node, t, "its parent was cancelled", now)
	})
	for page := range slices.Chunk(keys, lookup.PageSize) {
		if err == nil {
			_, err = node.Store.Write(ctx, &store.Write{DropKeys: lists.Map(page, func(k store.Key) store.KeyDrop { return store.KeyDrop{Name: k.Name, Nonce: k.Nonce} })})
		}
	}
	return n, err
}

// FinishCascades finishes the cancels and replays whose process may have died halfway: those
// that began at least age ago. If that process lives, the two share the work.
func FinishCascades(ctx context.Context, node *node.Node, age time.Duration) error {
	var last string
	for key, err := range lookup.KeysByPrefix(ctx, node.Store, task.CascadeKeyPrefix) {
		if err != nil {
			return err
		}
		prefix, began := key.Name[:strings.LastIndex(key.Name, ":")+1], time.UnixMicro(key.Digest)
		if prefix == last || node.Now().Sub(began).Abs() < age {
			continue
		}
		last = prefix
		name, _, _ := strings.Cut(strings.TrimPrefix(prefix, task.CascadeKeyPrefix), ":")
		if _, err := Cascade(name).finish(ctx, node, prefix, began); err != nil {
			return err
		}
	}
	return nil
}

// CountDescendants says how many more tasks a change to those with the ids would reach. It changes nothing.
func (c Cascade) CountDescendants(ctx context.Context, s store.Store, ids iter.Seq2[string, error]) (n int, err error) {
	if children, err := s.Keys(ctx, store.KeyQuery{Prefix: task.ChildKeyPrefix, Limit: 1}); len(children) == 0 {
		return 0, err
	}
	var all []string
	for id, err := range ids {
		if err != nil {
			return 0, err
		}
		all = append(all, id)
	}
	var d Descent
	selected := map[int64]bool{}
	for page := range slices.Chunk(all, lookup.PageSize) {
		tasks, err := lookup.ByID(ctx, s, page, store.Brief)
		if err != nil {
			return 0, err
		}
		for _, t := range slices.DeleteFunc(tasks, func(t *task.Task) bool { return t == nil }) {
			selected[t.Seq] = true
			if c.startsAt(t) {
				d.Add(t)
			}
		}
	}
	for page, err := range d.pages(ctx, s) {
		if err == nil {
			page, err = s.Tasks(ctx, task.Seqs(page), store.Brief)
		}
		if err != nil {
			return 0, err
		}
		for _, t := range page {
			d.Add(t)
			if c.reaches(t) && !selected[t.Seq] {
				n++
			}
		}
	}
	return n, nil
}
