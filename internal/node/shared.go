package node

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weirqueue/weir/internal/audit"
	"github.com/weirqueue/weir/internal/document"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/schedule"
	"github.com/weirqueue/weir/internal/settings"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// thisProcess tells this process's declarations from those of an earlier start.
var thisProcess = rand.Text()[:12]

// sharedSettings is this process's copy of the settings that the store holds.
type sharedSettings struct {
	inForce     atomic.Pointer[settings.InForce]
	publishedAs atomic.Pointer[settings.Declaration]

	mu        sync.Mutex
	stored    settings.Declarations
	overrides settings.Overrides
	versions  map[string]int64 // of the two documents
	loaded    int64            // [Node.LoadShared] has read both up to this version
}

// Shared is the shared settings as this process last read them. It does no I/O.
func (n *Node) Shared() *settings.InForce { return n.shared.inForce.Load() }

// Protection is how a dependency is protected.
func (n *Node) Protection(dependency string) guard.Policy {
	return n.Shared().ProtectionOf(dependency)
}

// Source is who this process is among those that declare settings.
func (n *Node) Source() settings.Source { return n.Latest().source() }

func (s *Settings) source() settings.Source {
	if s.Source == nil {
		return settings.Source{}
	}
	return s.Source()
}

func (n *Node) declaration() *settings.Declaration {
	start := n.start.Load()
	return &settings.Declaration{Source: start.source(), Process: thisProcess, StartedAt: start.at, Values: start.Declared}
}

// published reports whether this process's declaration has been stored, with the types that
// it has now. Until then, it is added to the stored ones.
func (n *Node) published() bool {
	as := n.shared.publishedAs.Load()
	return as != nil && as.StartedAt.Equal(n.start.Load().at) && slices.Equal(as.Source.Types, n.Source().Types)
}

// Superseded reports whether a newer start of this process's source has replaced its declaration.
func (n *Node) Superseded() bool {
	return n.Shared().Declarations.Superseded(n.declaration(), n.Now())
}

// LoadShared reads the shared settings, if they have changed.
func (n *Node) LoadShared(ctx context.Context) error { return n.LoadSharedFrom(ctx, n.Store) }

// LoadSharedFrom is [Node.LoadShared] for a caller that must read the store in another way.
func (n *Node) LoadSharedFrom(ctx context.Context, from store.QueueReader) error {
	n.shared.mu.Lock()
	since := n.shared.loaded
	n.shared.mu.Unlock()
	docs, err := from.Docs(ctx, store.DocQuery{Names: []string{document.Overrides, document.Settings}, Since: since})
	if err != nil {
		return err
	}
	for _, doc := range docs {
		if err := n.UseShared(doc); err != nil {
			return err
		}
		since = max(since, doc.Version)
	}
	n.shared.mu.Lock()
	n.shared.loaded = max(n.shared.loaded, since)
	n.shared.mu.Unlock()
	if duration.Due(n.Shared().Overrides.NextExpiry(), n.Now()) {
		n.MergeShared()
	}
	return nil
}

// UseShared takes in the document of the declarations or of the overrides, unless a newer one is known.
func (n *Node) UseShared(doc store.Doc) error {
	if err := n.shared.use(doc); err != nil {
		return err
	}
	n.MergeShared()
	return nil
}

func (s *sharedSettings) use(doc store.Doc) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stored, overrides := s.stored, s.overrides
	switch {
	case doc.Version <= s.versions[doc.Name]:
		return nil
	case doc.Name == document.Overrides:
		overrides, err = document.Decode[settings.Overrides](doc)
	default:
		stored, err = document.Decode[settings.Declarations](doc)
	}
	if err == nil {
		s.stored, s.overrides, s.versions[doc.Name] = stored, overrides, doc.Version
	}
	return err
}

// TypesChanged follows a change in the source's types. They say which stored declaration
// is this program's own, so they change nothing until the stored ones have been read.
func (n *Node) TypesChanged() {
	n.shared.mu.Lock()
	loaded := n.shared.versions[document.Settings] > 0
	n.shared.mu.Unlock()
	if loaded {
		n.MergeShared()
	}
}

// MergeShared works out what is in force.
func (n *Node) MergeShared() {
	n.shared.mu.Lock()
	n.shared.inForce.Store(settings.Resolve(n.withOwn(n.shared.stored), n.shared.overrides.Live(n.Now())))
	n.shared.mu.Unlock()
	if n.OnShared != nil {
		n.OnShared()
	}
}

// withOwn adds this process's declaration to the stored ones, until it is among them.
func (n *Node) withOwn(stored settings.Declarations) settings.Declarations {
	if n.published() {
		return stored
	}
	return stored.With(n.declaration(), n.Now())
}

// Publish stores this process's declaration in place of its source's earlier
// one, and removes the schedules that no source declares any more.
func (n *Node) Publish(ctx context.Context) error {
	return n.publishUnless(ctx, func(stored settings.Declarations, own *settings.Declaration) bool {
		return own.Empty() && stored.Has(own)
	})
}

// FollowShared reads what has changed. It first publishes this process's declaration
// if that is new, or if the process has gained a type since it last did.
func (n *Node) FollowShared(ctx context.Context) error {
	if n.published() {
		return n.LoadShared(ctx)
	}
	return n.publishUnless(ctx, settings.Declarations.Has)
}

func (n *Node) publishUnless(ctx context.Context, needless func(settings.Declarations, *settings.Declaration) bool) error {
	if err := n.LoadShared(ctx); err != nil {
		return err
	}
	n.shared.mu.Lock()
	stored := n.shared.stored
	n.shared.mu.Unlock()
	own := n.declaration()
	if !needless(stored, own) {
		err := n.editShared(ctx, func(_ store.Tx, all settings.Declarations) (settings.Declarations, error) {
			return all.With(own, n.Now()), nil
		})
		if err != nil {
			return fmt.Errorf("storing the settings: %w", err)
		}
	}
	n.shared.publishedAs.Store(own)
	n.MergeShared()
	return nil
}

// ForgetSource removes what a source has declared, its schedules too.
func (n *Node) ForgetSource(ctx context.Context, name string) error {
	return n.editShared(ctx, func(tx store.Tx, all settings.Declarations) (settings.Declarations, error) {
		rest := all.Without(name)
		if len(rest) == len(all) {
			return nil, task.Invalidf("", "no source is named %q: give its whole name or path, as the list of settings shows it", name)
		}
		return rest, audit.New(ctx, n.Now(), weirtype.AuditForgetSettings, name).Record(ctx, tx)
	})
}

func (n *Node) editShared(ctx context.Context, edit func(store.Tx, settings.Declarations) (settings.Declarations, error)) error {
	var dropped []string
	err := n.Store.Atomically(ctx, store.LockDocs, func(tx store.Tx) error {
		before, err := document.Read[settings.Declarations](ctx, tx, document.Settings)
		if err != nil {
			return err
		}
		after, err := edit(tx, before)
		if err != nil {
			return err
		}
		value, err := json.Marshal(after)
		if err != nil {
			return err
		}
		dropped = before.DroppedSchedules(after)
		if err := n.dropSchedules(ctx, tx, dropped); err != nil {
			return err
		}
		return document.Put(ctx, tx, document.Settings, value)
	})
	if err != nil {
		return err
	}
	for _, name := range dropped {
		n.Settings.Log.WarnContext(ctx, "removed a schedule that the settings no longer declare", "schedule", name)
	}
	return n.LoadShared(ctx)
}

// dropSchedules removes schedules, and remembers their state in case they come back.
func (n *Node) dropSchedules(ctx context.Context, tx store.Tx, names []string) error {
	if len(names) == 0 {
		return nil
	}
	docs, err := tx.Docs(ctx, store.DocQuery{Names: lists.Map(names, func(name string) string { return document.SchedulePrefix + name })})
	if err != nil {
		return err
	}
	dropped, err := document.Read[schedule.Dropped](ctx, tx, document.DroppedSchedules)
	if err != nil {
		return err
	}
	value, err := json.Marshal(dropped.With(lists.Map(docs, func(doc store.Doc) []byte { return doc.Value }), n.Now()))
	if err != nil {
		return err
	}
	removals := lists.Map(docs, func(doc store.Doc) store.Doc { return store.Doc{Name: doc.Name} })
	_, err = tx.Write(ctx, &store.Write{Docs: append(removals, store.Doc{Name: document.DroppedSchedules, Value: value})})
	return err
}
