package modeltest

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/prune"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// customerTag is the tag that the game erases.
const customerTag = "customer"

// tags gives the tag to some ids. Those in a line get another, since the model does not know when one is the line's only link.
// Most children have the tag only if their parent does.
func (r *recipe) tags() []string {
	if r.ID > "f" || r.Line != "" || strings.HasPrefix(r.ID, "child") && r.MaxRetries > 0 {
		return []string{"other"}
	}
	return []string{customerTag}
}

func (it *item) isCustomers() bool {
	return slices.Contains(it.tags(), customerTag) || it.parent != nil && it.parent.isCustomers()
}

// erase cancels the customer's tasks, and drops with their keys those that no other task still needs.
func (m *model) erase() {
	going := map[string]bool{}
	for _, it := range m.items {
		going[it.ID] = it.isCustomers()
		if going[it.ID] && !it.state.Finished() {
			m.cancel(it)
		}
	}
	for range m.items {
		for _, it := range m.items {
			going[it.After] = going[it.After] && (going[it.ID] || it.state == task.Succeeded)
			if slices.Contains(m.items, it.parent) && it.parent.state != task.Succeeded {
				going[it.ID] = going[it.ID] && going[it.parent.ID]
			}
		}
	}
	maps.DeleteFunc(m.keys, func(key string, holder keyHolder) bool {
		return holder.expires < m.now || going[holder.id] && m.find(holder.id).Key == key
	})
	m.items = slices.DeleteFunc(m.items, func(it *item) bool { return going[it.ID] })
}

func (g *game) erase() error {
	// An erase would wait for the game to settle a running task. A child in a line may be its only link.
	unfit := func(it *item) bool { return it.isCustomers() && (it.state == task.Running || it.Line != "") }
	before := g.compareSearches()
	if slices.ContainsFunc(g.model.items, unfit) {
		return before
	}
	g.model.erase()
	theirs := func(t *task.Task) bool { return slices.Contains(t.Extras.Tags, customerTag) }
	_, err := prune.Erase(g.ctx, g.node, prune.Erasure{
		Tag: customerTag, All: g.selectIf(theirs), Unfinished: g.selectIf(func(t *task.Task) bool { return theirs(t) && !t.State.Finished() }),
	})
	return errors.Join(before, err, g.compareSearches())
}

// compareSearches checks the search index for the tag and for two keys.
func (g *game) compareSearches() (err error) {
	for term, has := range map[task.SearchTerm]func(*item) bool{
		task.TagTerm(customerTag): (*item).isCustomers,
		task.KeyTerm("k1"):        func(it *item) bool { return it.Key == "k1" },
		task.KeyTerm("x"):         func(it *item) bool { return it.Line == "x" },
	} {
		var got, want []string
		for page, scanErr := range lookup.Pages(g.ctx, g, store.Query{Term: term}) {
			err = errors.Join(err, scanErr)
			for _, t := range page {
				got = append(got, t.ID())
			}
		}
		for _, it := range g.model.items {
			if has(it) {
				want = append(want, it.ID)
			}
		}
		err = errors.Join(err, differ("found by "+string(term), got, want))
	}
	return err
}
