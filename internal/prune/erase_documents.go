package prune

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weirqueue/weir/internal/audit"
	"github.com/weirqueue/weir/internal/bind"
	"github.com/weirqueue/weir/internal/document"
	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/settings"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/weirtype"
)

// forget removes the customer from the shared documents, and records the erase in the audit log.
// A dependency that only they used counts as theirs, since it is often the host of their webhook.
func (p *pruner) forget(ctx context.Context, e *Erasure) error {
	lanes, err := p.node.Store.LaneCounts(ctx, store.LaneQuery{})
	if err != nil {
		return err
	}
	used, tenantIsGone := map[string]bool{"": true}, e.Tenant != ""
	for i := range lanes {
		used[lanes[i].Lane.Dependency] = true
		tenantIsGone = tenantIsGone && lanes[i].Lane.Tenant != e.Tenant
	}
	maps.DeleteFunc(p.dependencies, func(name string, _ bool) bool { return used[name] })
	return p.node.Store.Atomically(ctx, store.LockDocs, func(tx store.Tx) error {
		if err := p.forgetDependencies(ctx, tx, e.Tenant); err != nil {
			return err
		}
		if err := p.forgetOverrides(ctx, tx, e.Tenant, tenantIsGone); err != nil {
			return err
		}
		if err := forgetTrends(ctx, tx, used); err != nil {
			return err
		}
		if err := p.forgetAlerts(ctx, tx, e); err != nil {
			return err
		}
		if err := audit.Forget(ctx, tx, audit.Subjects(e.Tenant, e.Tag), p.dependencies); err != nil {
			return err
		}
		entry := audit.New(ctx, p.node.Now(), weirtype.AuditErase, "the tasks with a tag")
		if e.Tenant != "" {
			entry.Target = "the tasks of a tenant"
		}
		entry.Count = p.result.Count
		return entry.Record(ctx, tx)
	})
}

func (p *pruner) forgetDependencies(ctx context.Context, tx store.Tx, tenant string) error {
	docs, err := tx.Docs(ctx, store.DocQuery{Prefix: document.DependencyPrefix})
	if err != nil {
		return err
	}
	var w store.Write
	for _, doc := range docs {
		dependency, owner := guard.SplitName(strings.TrimPrefix(doc.Name, document.DependencyPrefix))
		theirs := p.dependencies[dependency] || owner != "" && owner == tenant
		if left, changed := guard.Erase(doc.Value, tenant, theirs, p.node.Now()); changed {
			w.Docs = append(w.Docs, store.Doc{Name: doc.Name, Value: left})
			if theirs && left != nil {
				p.note("The dependency %q is still marked down.", dependency)
			}
		}
	}
	_, err = tx.Write(ctx, &w)
	return err
}

// forgetOverrides ends the override of a tenant that has no task left. It only points out that of
// their dependency, because ending that could let someone else call the service too fast.
func (p *pruner) forgetOverrides(ctx context.Context, tx store.Tx, tenant string, tenantIsGone bool) error {
	all, err := document.Read[settings.Overrides](ctx, tx, document.Overrides)
	if err != nil {
		return err
	}
	left := all
	if tenantIsGone {
		left = all.Without(bind.Key{"tenants", tenant}.String())
	}
	for _, o := range left {
		k, _ := settings.ParseKey(o.Key) // it was checked when it was set
		if len(k) > 1 && (k[0] == "tenants" && k[1] == tenant || k[0] == "dependencies" && p.dependencies[k[1]]) {
			p.note("The override of %s still names them.", o.Key)
		}
	}
	if len(left) == len(all) {
		return nil
	}
	return document.Save(ctx, tx, document.Overrides, left)
}

// forgetTrends keeps only the samples of the dependencies that have tasks.
func forgetTrends(ctx context.Context, tx store.Tx, used map[string]bool) error {
	type trend struct {
		Start   time.Time                  `json:"start"`
		Samples map[string]json.RawMessage `json:"samples"`
	}
	docs, err := tx.Docs(ctx, store.DocQuery{Prefix: document.TrendPrefix})
	if err != nil {
		return err
	}
	for _, doc := range docs {
		minute, err := document.Decode[trend](doc)
		if err != nil {
			return err
		}
		before := len(minute.Samples)
		maps.DeleteFunc(minute.Samples, func(name string, _ json.RawMessage) bool { return !used[name] })
		if len(minute.Samples) == before {
			continue
		}
		if err := document.Save(ctx, tx, doc.Name, minute); err != nil {
			return err
		}
	}
	return nil
}

// noteMentions points out what still names the customer. Those documents are what an operator has
// set up, such as a schedule, so an erase leaves them alone. A worker would write its report again.
func (p *pruner) noteMentions(ctx context.Context, e *Erasure) error {
	docs, err := p.node.Store.Docs(ctx, store.DocQuery{})
	if err != nil {
		return err
	}
	names := slices.DeleteFunc([]string{e.Tenant, e.Tag}, func(name string) bool { return name == "" })
	for _, doc := range docs {
		for _, name := range namedIn(doc.Value, names) {
			p.note("%s still names %q.", placeOf(doc.Name), name)
		}
	}
	workers, err := p.node.Store.Workers(ctx)
	names = append(names, slices.Sorted(maps.Keys(p.dependencies))...)
	for _, w := range workers {
		for _, name := range namedIn(w.Report, names) {
			p.note("A worker still remembers %q. Restart the workers, and erase again.", name)
		}
	}
	return err
}

// namedIn returns those of the names that are whole strings in some JSON.
func namedIn(data []byte, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		quoted, _ := json.Marshal(name) // a string always encodes
		return !bytes.Contains(data, quoted)
	})
}

// placeOf says what a document is, in a user's words.
func placeOf(name string) string {
	if schedule, ok := strings.CutPrefix(name, document.SchedulePrefix); ok {
		return fmt.Sprintf("The schedule %q", schedule)
	}
	switch {
	case name == document.Settings:
		return "A shared setting"
	case name == document.Overrides:
		return "An override"
	case strings.HasPrefix(name, document.AuditPrefix):
		return "The audit log"
	}
	return fmt.Sprintf("The stored document %q", name)
}
