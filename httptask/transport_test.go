package httptask

import (
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"
)

// resetFirst speaks just enough HTTP/2 to reset the first request that it has read, and answer the rest.
func resetFirst(conn *tls.Conn, requests *atomic.Int32) {
	const status200 = 0x88 // in HPACK
	_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
	framer := http2.NewFramer(conn, conn)
	for err := framer.WriteSettings(); err == nil; {
		var frame http2.Frame
		frame, err = framer.ReadFrame()
		if h, ok := frame.(*http2.HeadersFrame); ok && requests.Add(1) == 1 {
			err = framer.WriteRSTStream(h.StreamID, http2.ErrCodeProtocol)
		} else if ok {
			err = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: h.StreamID, BlockFragment: []byte{status200}, EndHeaders: true, EndStream: true})
		}
	}
}

func TestAResetHTTP2StreamIsOneRequest(t *testing.T) {
	t.Parallel()
	for guarded, want := range map[bool]int32{true: 1, false: 2} { // unguarded, to show that the mock provokes a resend
		var requests atomic.Int32
		server := httptest.NewUnstartedServer(nil)
		server.EnableHTTP2 = true
		server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
			"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) { resetFirst(conn, &requests) },
		}
		server.StartTLS()
		transport := trustedTransport()
		transport.TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
		ctx, cancel := sendOnce(t.Context())
		if !guarded {
			ctx = t.Context()
		}
		req, _ := http.NewRequestWithContext(ctx, http.MethodPost, server.URL, nil)
		resp, err := transport.RoundTrip(req)
		if err == nil {
			resp.Body.Close()
		}
		cancel()
		transport.CloseIdleConnections()
		server.CloseClientConnections()
		server.Close()
		if requests.Load() != want || (err != nil) != guarded {
			t.Errorf("guarded %t: %d requests, %v", guarded, requests.Load(), err)
		}
	}
}

func TestUntrustedTasksUseNoProxy(t *testing.T) {
	// In a process of its own, because net/http reads the variable only once.
	if os.Getenv("HTTP_PROXY") != "http://proxy.invalid" {
		self := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		self.Env = []string{"HTTP_PROXY=http://proxy.invalid"}
		if out, err := self.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return
	}
	req := httptest.NewRequest(http.MethodGet, "http://service.invalid/", nil) // never sent
	trusted, _ := trustedTransport().Proxy(req)
	if untrusted, _ := untrustedTransport(nil).Proxy(req); trusted == nil || untrusted != nil {
		t.Errorf("trusted tasks use %v, untrusted ones %v", trusted, untrusted)
	}
}
