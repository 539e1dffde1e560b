// Package document names, reads and edits the small JSON documents that the processes of a store share.
package document

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/store"
)

// The names of the documents. They are stored.
const (
	// The documents that decide what may start share a prefix, so that a worker follows them with one query.
	HoldPrefix       = "hold/"
	Pauses           = HoldPrefix + "pauses"
	Settings         = HoldPrefix + "settings"
	Overrides        = HoldPrefix + "overrides"
	DependencyPrefix = HoldPrefix + "dependency/"

	SchedulePrefix = "schedule/"
	AlertPrefix    = "alert/"                // and the id of a rule
	AuditPrefix    = "audit/"                // and an action
	PressurePrefix = "pressure/"             // and the name of a queue
	TrendPrefix    = "trend/"                // and a minute of the hour
	ImportedPrefix = "imported/"             // and the id of an export, so that a second import does not bring back pruned tasks
	UpkeepPrefix   = "upkeep/"               // what workers note about their chores; it is not exported
	BatchPrefix    = UpkeepPrefix + "batch/" // exported all the same; a batch of format 1 has none

	DroppedSchedules = UpkeepPrefix + "dropped-schedules"
)

// Dependencies selects the documents of the named dependencies.
func Dependencies(names []string) store.DocQuery {
	return store.DocQuery{Names: lists.Map(names, func(name string) string { return DependencyPrefix + name })}
}

// Read decodes a document into a T, which stays zero if there is none.
func Read[T any](ctx context.Context, tx store.Tx, name string) (T, error) {
	var value T
	docs, err := tx.Docs(ctx, store.DocQuery{Names: []string{name}})
	if err != nil || len(docs) == 0 {
		return value, err
	}
	return Decode[T](docs[0])
}

// Decode decodes a document that has been read.
func Decode[T any](doc store.Doc) (T, error) {
	var value T
	if err := json.Unmarshal(doc.Value, &value); err != nil {
		return value, fmt.Errorf("reading the stored document %q: %w", doc.Name, err)
	}
	return value, nil
}

// Edit changes a document atomically.
func Edit[T any](ctx context.Context, s store.Store, name string, edit func(*T) error) error {
	return s.Atomically(ctx, store.LockDocs, func(tx store.Tx) error {
		value, err := Read[T](ctx, tx, name)
		if err != nil {
			return err
		}
		if err := edit(&value); err != nil {
			return err
		}
		return Save(ctx, tx, name, value)
	})
}

// Save encodes a document and stores it. The transaction must hold [store.LockDocs].
func Save[T any](ctx context.Context, tx store.Tx, name string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return Put(ctx, tx, name, data)
}

// Put stores a document or, if value is nil, deletes it. The transaction must hold [store.LockDocs].
func Put(ctx context.Context, tx store.Tx, name string, value []byte) error {
	_, err := tx.Write(ctx, &store.Write{Docs: []store.Doc{{Name: name, Value: value}}})
	return err
}

// Replace writes documents if each still has the Version given, which is zero for none. Otherwise it is [store.ErrConflict].
func Replace(ctx context.Context, s store.Store, docs []store.Doc) error {
	if len(docs) == 0 {
		return nil
	}
	expected := map[string]int64{}
	for _, doc := range docs {
		expected[doc.Name] = doc.Version
	}
	return s.Atomically(ctx, store.LockDocs, func(tx store.Tx) error {
		stored, err := tx.Docs(ctx, store.DocQuery{Names: slices.Collect(maps.Keys(expected))})
		if err != nil {
			return err
		}
		if slices.ContainsFunc(stored, func(doc store.Doc) bool { return doc.Version != expected[doc.Name] }) {
			return store.ErrConflict
		}
		_, err = tx.Write(ctx, &store.Write{Docs: docs})
		return err
	})
}
