package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/httptask"
)

// httpTasks compares http tasks with a bare loop that makes the same calls.
func httpTasks(ctx context.Context, l *lab, s system) ([]figure, error) {
	const slots, bareLoop = 64, "bare net/http loop"
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer server.Close()
	n := l.scaled(60_000)
	body, err := json.Marshal(newPayload(0))
	if err != nil {
		return nil, err
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: slots}}
	defer client.CloseIdleConnections()
	bare, err := l.rate(ctx, n, func() error {
		return inParallel(slots, n, func(int) error {
			resp, err := client.Post(server.URL, "application/json", bytes.NewReader(body))
			if err != nil {
				return err
			}
			return resp.Body.Close()
		})
	})
	if err != nil {
		return nil, err
	}
	q, _, err := freshWeir(ctx, l, s, slots)
	if err != nil {
		return nil, err
	}
	q.Handle("http", httptask.Handler())
	err = stream(ctx, q, n, 0, func(_ int, spec *weir.Spec) {
		spec.Type, spec.Payload = "http", fmt.Appendf(nil, `{"url":%q,"method":"POST","body":%s}`, server.URL, body)
	})
	if err = errors.Join(err, l.analyze(ctx, s)); err != nil {
		return nil, err
	}
	rate, err := l.rate(ctx, n, func() error { return drainOf(ctx, q, n) })
	return []figure{{name: bareLoop, unit: perSecond, value: bare, base: bareLoop}, {unit: perSecond, value: rate, base: bareLoop}}, err
}
