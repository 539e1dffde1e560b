package dashboard

import (
	"errors"
	"maps"
	"net/url"
	"slices"

	"github.com/weirqueue/weir"
)

const tasksPerPage = 30

var filterKeys = []string{"id", "queue", "type", "dependency", "tenant", "batch", "cause", "error", "state"}

// filterOf reads the filters that the list of tasks has in its address, and its buttons in their forms.
func filterOf(values url.Values) (weir.Filter, error) {
	f := weir.Filter{
		IDPrefix: values.Get("id"), Queue: values.Get("queue"), Type: values.Get("type"), Dependency: values.Get("dependency"),
		Tenant: values.Get("tenant"), Batch: values.Get("batch"), Cause: values.Get("cause"), Error: values.Get("error"),
	}
	if name := values.Get("state"); name != "" {
		f.States = make([]weir.State, 1)
		if err := f.States[0].UnmarshalText([]byte(name)); err != nil {
			return f, &weir.InvalidError{Field: "filter", Problem: "has an " + err.Error()}
		}
	}
	return f, nil
}

type taskList struct {
	weir.Page
	Narrowed bool // by more than a state, so that the store's counts are not those of the list
	Buttons  []*button
}

func (d *dashboard) tasks(v *view) (taskList, error) {
	f, err := filterOf(v.Query)
	if err != nil {
		return taskList{}, err
	}
	f.Newest, f.Brief, f.Explain = v.Query.Get("order") != "oldest", true, true
	filter := maps.Clone(v.Query)
	maps.DeleteFunc(filter, func(key string, _ []string) bool { return !slices.Contains(filterKeys, key) })
	data := taskList{Narrowed: len(amend(filter, "state", "")) > 0}
	if data.Page, err = d.search(v, f); err != nil {
		return taskList{}, err
	}
	if len(f.States) == 1 && f.IDPrefix == "" && len(data.Tasks) > 0 {
		data.Buttons = matchButtons(filter, f.States[0])
	}
	return data, nil
}

// search also looks for the whole id, as generated ones cannot be found by how they start.
func (d *dashboard) search(v *view, f weir.Filter) (weir.Page, error) {
	cursor := v.Query.Get("cursor")
	found, err := d.q.Page(v.ctx, f, cursor, tasksPerPage)
	if err != nil || len(found.Tasks) > 0 || f.IDPrefix == "" {
		return found, err
	}
	f.IDs, f.IDPrefix = []string{f.IDPrefix}, ""
	if found, err = d.q.Page(v.ctx, f, cursor, tasksPerPage); errors.Is(err, weir.ErrNotFound) {
		return weir.Page{}, nil
	}
	return found, err
}
