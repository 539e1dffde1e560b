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
	"strings"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/httpapi"
)

// apiEnqueue adds one task with each request.
func apiEnqueue(ctx context.Context, l *lab, s system) ([]figure, error) {
	q, _, err := freshWeir(ctx, l, s, clients)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(newPayload(0))
	if err != nil {
		return nil, err
	}
	n, body := l.scaled(60_000), fmt.Sprintf(`{"type":"email","payload":%s}`, data)
	figures, err := besideEmpty(ctx, l, q, "empty handler, a request a task", n, func(c apiClient) error {
		_, err := c.post("/v1/tasks", body)
		return err
	})
	return figures, errors.Join(err, expect(ctx, q, n, 0))
}

// apiWork claims and settles one task at a time, which is the costliest way.
func apiWork(ctx context.Context, l *lab, s system) ([]figure, error) {
	q, _, err := freshWeir(ctx, l, s, clients)
	if err != nil {
		return nil, err
	}
	n := l.scaled(30_000)
	if err := errors.Join(stream(ctx, q, n, 0, func(int, *weir.Spec) {}), l.analyze(ctx, s)); err != nil {
		return nil, err
	}
	figures, err := besideEmpty(ctx, l, q, "empty handler, two requests a task", n, func(c apiClient) error {
		claimed, err := c.post("/v1/work/claim", `{"worker":"w","types":["email"],"waitMs":10000}`)
		if err != nil {
			return err
		}
		_, rest, _ := bytes.Cut(claimed, []byte(`"token":"`))
		token, _, _ := bytes.Cut(rest, []byte(`"`))
		_, err = c.post("/v1/work/settle", `{"token":"`+string(token)+`","outcome":"succeeded"}`)
		return err
	})
	return figures, errors.Join(err, expect(ctx, q, n, n))
}

// besideEmpty has the same clients do n tasks against an empty handler, and then against q's API.
func besideEmpty(ctx context.Context, l *lab, q weirQueue, base string, n int, do func(apiClient) error) ([]figure, error) {
	rateOf := func(h http.Handler) (float64, error) {
		server := httptest.NewServer(h)
		defer server.Close()
		c := apiClient{newClient(l), server.URL}
		return l.rate(ctx, n, func() error { return inParallel(clients, n, func(int) error { return do(c) }) })
	}
	empty, err := rateOf(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	if err != nil {
		return nil, err
	}
	api := httpapi.New(q.Queue)
	rate, err := rateOf(api)
	return beside(base, empty, rate), errors.Join(err, api.Shutdown(ctx))
}

type apiClient struct {
	*http.Client
	url string
}

func (c apiClient) post(path, body string) ([]byte, error) {
	resp, err := c.Post(c.url+path, "application/json", strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode/100 != 2 {
		err = fmt.Errorf("%s: %s", path, answer)
	}
	return answer, err
}
