package httptask

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	connectTimeout  = 10 * time.Second // and as long again for TLS
	idleConnections = 2048
	idleTimeout     = 30 * time.Second
	largestHeader   = 1 << 20
)

var errNoAnswer = errors.New("the server closed the connection without an answer")

func trustedTransport() *http.Transport {
	return newTransport(&net.Dialer{}, http.ProxyFromEnvironment)
}

// untrustedTransport checks each address as it is dialled, after any DNS answer.
// It uses no proxy, which would hide the address.
func untrustedTransport(allowed []netip.Prefix) *http.Transport {
	dialer := &net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		addr, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return checkAddress(addr.Addr(), allowed)
	}}
	return newTransport(dialer, http.ProxyURL(nil))
}

func newTransport(dialer *net.Dialer, proxy func(*http.Request) (*url.URL, error)) *http.Transport {
	dialer.Timeout = connectTimeout
	return &http.Transport{
		DialContext: dialer.DialContext, TLSHandshakeTimeout: connectTimeout, ForceAttemptHTTP2: true,
		MaxIdleConns: idleConnections, MaxIdleConnsPerHost: idleConnections, IdleConnTimeout: idleTimeout,
		MaxResponseHeaderBytes: largestHeader,
		// Finds a dead HTTP/2 connection, which every call to its host would otherwise go on using.
		HTTP2: &http.HTTP2Config{SendPingTimeout: idleTimeout / 2},
		Proxy: func(req *http.Request) (*url.URL, error) {
			if sent, ok := req.Context().Value(sentKey{}).(*atomic.Bool); ok && sent.Load() {
				return nil, errNoAnswer
			}
			return proxy(req)
		},
	}
}

type sentKey struct{}

// sendOnce returns a context whose request is sent at most once.
//
// Left alone, net/http resends a GET, or any request with an Idempotency-Key,
// when a reused connection breaks, and any request after some HTTP/2 resets,
// though the server may have acted on it. It has no switch for that. But HTTP/1
// asks Transport.Proxy before each try, and HTTP/2 checks the context between
// getting a connection and writing to it. A try that wrote nothing may be repeated.
func sendOnce(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	sent := new(atomic.Bool)
	ctx = httptrace.WithClientTrace(context.WithValue(ctx, sentKey{}, sent), &httptrace.ClientTrace{
		WroteHeaders: func() { sent.Store(true) },
		GotConn: func(httptrace.GotConnInfo) {
			if sent.Load() {
				cancel(errNoAnswer)
			}
		},
	})
	return ctx, func() { cancel(nil) }
}
