package pgtest

import (
	"bytes"
	"cmp"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weirqueue/weir/internal/testenv"
)

// A Proxy passes connections on to a server until it is told to fail.
type Proxy struct {
	URL string // the store's, through the proxy

	silent atomic.Bool
	cut    atomic.Pointer[cut]
}

// A Moment is when a [Proxy] cuts a connection.
type Moment uint8

// The moments.
const (
	BeforeRequest Moment = iota // the server never hears the request
	BeforeReply                 // the server acts on it, and the client never hears
)

type cut struct {
	marker []byte
	when   Moment
}

// NewProxy starts a proxy in front of a store's server, until t ends.
func NewProxy(t testing.TB, storeURL string) *Proxy {
	t.Helper()
	u := parse(t, storeURL)
	server := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "5432"))
	l, err := listen("0")
	testenv.Check(t, err)
	p := &Proxy{URL: redirect(t, storeURL, l.Addr().String())}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			running.Go(func() { p.serve(ctx, client, server) })
		}
	})
	t.Cleanup(func() {
		cancel()
		testenv.Check(t, l.Close())
		running.Wait()
	})
	return p
}

// Silence makes the proxy swallow what it is sent and close nothing. A
// connection that has lost anything stays silent for good.
func (p *Proxy) Silence() { p.silent.Store(true) }

// Resume ends the silence.
func (p *Proxy) Resume() { p.silent.Store(false) }

// CutAt closes the next connection whose client sends marker.
func (p *Proxy) CutAt(marker string, when Moment) { p.cut.Store(&cut{[]byte(marker), when}) }

// Armed reports whether the cut that CutAt asked for is yet to come.
func (p *Proxy) Armed() bool { return p.cut.Load() != nil }

func (p *Proxy) serve(ctx context.Context, client net.Conn, address string) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = client.Close() })
	server, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })

	var lost, doomed atomic.Bool
	pump := func(from, to net.Conn, cuts func([]byte) bool) {
		defer hangUp()
		buf := make([]byte, 64<<10)
		for {
			n, err := from.Read(buf)
			if err != nil || cuts(buf[:n]) {
				return
			}
			if p.silent.Load() || lost.Load() {
				lost.Store(true)
			} else if _, err := to.Write(buf[:n]); err != nil {
				return
			}
		}
	}
	var replies sync.WaitGroup
	replies.Go(func() { pump(server, client, func([]byte) bool { return doomed.Load() }) })
	pump(client, server, func(request []byte) bool {
		c := p.cut.Load()
		if c == nil || !bytes.Contains(request, c.marker) || !p.cut.CompareAndSwap(c, nil) {
			return false
		}
		doomed.Store(true)
		return c.when == BeforeRequest
	})
	replies.Wait()
}
