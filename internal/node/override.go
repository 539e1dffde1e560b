package node

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/weirqueue/weir/internal/audit"
	"github.com/weirqueue/weir/internal/bind"
	"github.com/weirqueue/weir/internal/document"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/settings"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/suggest"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/weirtype"
)

// longestOverride keeps an expiry within the years that a store can hold.
const longestOverride = 10 * 365 * duration.Day

// StoredSettings is what is in force by the store alone, whatever this process has yet to declare.
func (n *Node) StoredSettings(ctx context.Context) (*settings.InForce, error) {
	declared, err := document.Read[settings.Declarations](ctx, n.Store, document.Settings)
	if err != nil {
		return nil, err
	}
	overrides, err := document.Read[settings.Overrides](ctx, n.Store, document.Overrides)
	return settings.Resolve(declared, overrides.Live(n.Now())), err
}

// Override sets a value in place of the declared one, for a span or, if that is zero, until it is unset.
func (n *Node) Override(ctx context.Context, key, value, reason string, span time.Duration) (weirtype.Override, error) {
	k, err := settings.ParseKey(key)
	if err != nil {
		return weirtype.Override{}, err
	}
	if span < 0 || span > longestOverride {
		return weirtype.Override{}, task.Invalidf("for", "must be from 0 to 10 years, not %v", span)
	}
	o := weirtype.Override{Key: k.String(), Value: strings.TrimSpace(value), Author: audit.Author(ctx), Reason: reason, SetAt: n.Now()}
	entry := n.auditOfKey(ctx, weirtype.AuditSet, k)
	entry.Detail, entry.Reason = o.Value, reason
	if span > 0 {
		o.ExpiresAt = o.SetAt.Add(span)
		entry.Detail += " for " + duration.Format(span)
	}
	return o, n.editOverrides(ctx, func(tx store.Tx, all settings.Overrides) (settings.Overrides, error) {
		all = all.With(o)
		if err := all.Validate(); err != nil {
			return nil, err
		}
		declared, err := document.Read[settings.Declarations](ctx, tx, document.Settings)
		if err != nil {
			return nil, err
		}
		if err := settings.Resolve(n.withOwn(declared), all).Ignored[o.Key]; err != nil {
			return nil, task.Invalidf("", "cannot set %s: %s", o.Key, strings.TrimPrefix(err.Error(), o.Key+": "))
		}
		return all, entry.Record(ctx, tx)
	})
}

// Unset ends the override of a key, and those of the keys within it. It returns them.
func (n *Node) Unset(ctx context.Context, key string) (ended []weirtype.Override, err error) {
	k, err := settings.ParseKey(key)
	if err != nil {
		return nil, err
	}
	err = n.editOverrides(ctx, func(tx store.Tx, all settings.Overrides) (settings.Overrides, error) {
		rest := all.Without(k.String())
		ended = slices.DeleteFunc(all, func(o weirtype.Override) bool { return slices.Contains(rest, o) })
		if len(ended) > 0 {
			return rest, n.auditOfKey(ctx, weirtype.AuditUnset, k).Record(ctx, tx)
		}
		if near := suggest.Closest(k.String(), lists.Map(rest, func(o weirtype.Override) string { return o.Key })); near != "" {
			return nil, task.Invalidf("", "%s is not overridden: did you mean %s?", k, near)
		}
		return nil, task.Invalidf("", "%s is not overridden, or its override has expired", k)
	})
	return ended, err
}

func (n *Node) auditOfKey(ctx context.Context, action weirtype.AuditAction, k bind.Key) *audit.Entry {
	entry := audit.New(ctx, n.Now(), action, k.String())
	if i := slices.Index(k, "tenants"); i >= 0 && i+1 < len(k) {
		entry.About = audit.Subjects(k[i+1])
	}
	return entry
}

// ExpireOverrides deletes the overrides that have expired, which makes every worker plan again.
// It returns when the next one does, or zero. It uses the store only if there is something to do.
func (n *Node) ExpireOverrides(ctx context.Context) (next time.Time, err error) {
	stored := n.storedOverrides()
	if now := n.Now(); duration.Due(stored.NextExpiry(), now) || stored.Misdated(now) {
		err = n.editOverrides(ctx, func(_ store.Tx, all settings.Overrides) (settings.Overrides, error) { return all, nil })
	}
	return n.storedOverrides().NextExpiry(), err
}

func (n *Node) storedOverrides() settings.Overrides {
	n.shared.mu.Lock()
	defer n.shared.mu.Unlock()
	return n.shared.overrides
}

// editOverrides stores what edit makes of the live overrides.
func (n *Node) editOverrides(ctx context.Context, edit func(store.Tx, settings.Overrides) (settings.Overrides, error)) error {
	err := n.Store.Atomically(ctx, store.LockDocs, func(tx store.Tx) error {
		before, err := document.Read[settings.Overrides](ctx, tx, document.Overrides)
		if err != nil {
			return err
		}
		after, err := edit(tx, before.Tidied(n.Now()))
		if err != nil || slices.Equal(before, after) {
			return err
		}
		return document.Save(ctx, tx, document.Overrides, after)
	})
	if err != nil {
		return err
	}
	return n.LoadShared(ctx)
}
