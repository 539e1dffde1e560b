package guard

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// A Save is the documents that a process wants written.
type Save struct {
	Docs map[string][]byte // by dependency
	// Quiet means that they change nothing that another process may start, so it can read them when it next looks.
	Quiet bool

	at     time.Time
	update int64
	docs   map[*guard]document
}

// Load takes in a document from the store, and replays on it what this process
// has yet to save. It ignores a version that it already has.
func (s *Set) Load(dependency string, doc []byte, version int64) error {
	var d document
	if err := json.Unmarshal(doc, &d); err != nil {
		return fmt.Errorf("the stored state of dependency %q: %w", dependency, err)
	}
	s.mu.Lock()
	defer s.unlock()
	if g := s.guard(dependency); version > g.version {
		g.rebase(d, version, s.id, g.announce)
		if len(g.updates) == 0 {
			delete(s.dirty, dependency)
		} else {
			g.checkJournal(g.updates[len(g.updates)-1].at)
		}
	}
	return nil
}

// Dirty reports whether something should be saved now.
func (s *Set) Dirty() bool {
	s.mu.Lock()
	defer s.unlock()
	return len(s.dirty) > 0
}

// Unsaved returns what to write. The caller holds the store's lock, and has
// loaded every document that changed. If the write fails, nothing is lost.
func (s *Set) Unsaved(now time.Time) Save {
	s.mu.Lock()
	defer s.unlock()
	if len(s.dirty) == 0 {
		return Save{}
	}
	save := Save{Docs: map[string][]byte{}, Quiet: true, at: now, update: s.updates, docs: map[*guard]document{}}
	for name, g := range s.dirty {
		d := g.live.writtenBy(writer{ID: s.id, Step: s.updates})
		encoded, err := json.Marshal(d)
		if err != nil { // a time past the year 9999, which only this process will know of
			delete(s.dirty, name)
			continue
		}
		save.Docs[name], save.docs[g] = encoded, d
		save.Quiet = save.Quiet && d.onlyRenews(*g.stored)
	}
	return save
}

// Saved records that a save was committed, and the highest version that the store gave its documents.
func (s *Set) Saved(save Save, version int64) {
	s.mu.Lock()
	defer s.unlock()
	for g, d := range save.docs {
		g.updates = slices.DeleteFunc(g.updates, func(s update) bool { return s.seq <= save.update })
		if g.version > version {
			d = *g.stored
		}
		g.rebase(d, max(version, g.version), s.id, g.announce)
		delete(s.dirty, g.name)
		g.checkJournal(save.at)
	}
}
