package server

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
)

// spareConnections is how many connections past the limit are heard, for health checks.
const spareConnections = 64

// A gate bounds connections without ever ceasing to accept them, which would
// make a busy server look dead. Past the limit a connection is a spare: it gets
// one answer, and is closed to make room for newer spares.
type gate struct {
	limit int

	mu       sync.Mutex
	admitted map[net.Conn]struct{}
	spares   []net.Conn // the oldest first
}

type spareKey struct{}

func isSpare(ctx context.Context) bool { return ctx.Value(spareKey{}) != nil }

func (g *gate) enter(ctx context.Context, c net.Conn) context.Context {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.admitted) < g.limit {
		g.admitted[c] = struct{}{}
		return ctx
	}
	if len(g.spares) == spareConnections {
		go g.spares[0].Close() // with TLS that writes, and may wait
		g.spares = slices.Delete(g.spares, 0, 1)
	}
	g.spares = append(g.spares, c)
	return context.WithValue(ctx, spareKey{}, true)
}

func (g *gate) track(c net.Conn, state http.ConnState) {
	if state != http.StateClosed && state != http.StateHijacked {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.admitted, c)
	g.spares = slices.DeleteFunc(g.spares, func(spare net.Conn) bool { return spare == c })
}
