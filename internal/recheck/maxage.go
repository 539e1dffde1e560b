package recheck

import (
	"context"
	"maps"
	"time"

	"github.com/weirqueue/weir/internal/document"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// maxAgesDoc has the maximum ages for which the queues' tasks have rechecks.
const maxAgesDoc = document.UpkeepPrefix + "max-ages"

type maxAges map[string]time.Duration // by queue

// FollowMaxAges returns a function that sets new rechecks for a queue's tasks whenever its maximum age has changed.
// Without them, a task that is held or paused would expire only when it is claimed. It uses the store only after a change.
func FollowMaxAges(node *node.Node) func(context.Context) error {
	var known maxAges
	return func(ctx context.Context) error {
		ages := maxAges{}
		for queue, limits := range node.Shared().Queues {
			if limits.MaxAge > 0 {
				ages[queue] = limits.MaxAge
			}
		}
		if known != nil && maps.Equal(ages, known) {
			return nil
		}
		err := applyMaxAges(ctx, node.Store, ages)
		if err == nil {
			known = ages
		}
		return err
	}
}

func applyMaxAges(ctx context.Context, s store.Store, ages maxAges) error {
	applied, err := document.Read[maxAges](ctx, s, maxAgesDoc)
	if err != nil || maps.Equal(ages, applied) {
		return err
	}
	for queue, age := range ages {
		if applied[queue] == age {
			continue
		}
		if err := setExpiries(ctx, s, queue, age); err != nil {
			return err
		}
	}
	return document.Edit(ctx, s, maxAgesDoc, func(applied *maxAges) error { *applied = ages; return nil })
}

func setExpiries(ctx context.Context, s store.Store, queue string, maxAge time.Duration) error {
	for page, err := range lookup.Pages(ctx, s, store.Query{States: task.UnfinishedStates, Lane: task.Lane{Queue: queue}}) {
		if err != nil {
			return err
		}
		var w store.Write
		for _, t := range page {
			w.Rechecks = appendExpiry(w.Rechecks, t, maxAge)
		}
		if _, err := s.Write(ctx, &w); err != nil {
			return err
		}
	}
	return nil
}
