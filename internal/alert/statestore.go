package alert

import (
	"bytes"
	"context"
	"encoding/json"
	"sync"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/document"
)

// A stateStore holds a [state].
type stateStore interface {
	// read returns a copy.
	read(ctx context.Context) (state, error)
	// edit applies change atomically.
	edit(ctx context.Context, change func(*state)) error
}

// inStore is a state that processes share.
type inStore struct {
	store weir.Store
	name  string
}

func (s inStore) read(ctx context.Context) (state, error) {
	return document.Read[state](ctx, s.store, s.name)
}

func (s inStore) edit(ctx context.Context, change func(*state)) error {
	return document.Edit(ctx, s.store, s.name, func(st *state) error {
		change(st)
		return nil
	})
}

// inMemory holds the alerts about the store itself, which may be down.
type inMemory struct {
	mu    sync.Mutex
	state state
}

func (s *inMemory) read(context.Context) (st state, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err = json.Unmarshal(s.state.encode(), &st)
	return st, err
}

func (s *inMemory) edit(_ context.Context, change func(*state)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.state)
	return nil
}

func (st *state) encode() []byte {
	data, _ := json.Marshal(st) // it holds nothing that JSON cannot
	return data
}

// editIfChanged tries change on st, which is a copy, and writes only if that
// made a difference. So an idle store gets no commits.
func editIfChanged(ctx context.Context, states stateStore, st *state, change func(*state)) error {
	before := st.encode()
	change(st)
	if bytes.Equal(before, st.encode()) {
		return nil
	}
	return states.edit(ctx, change)
}
