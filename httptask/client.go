package httptask

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/mask"
	"github.com/weirqueue/weir/internal/task"
)

const (
	keptBody = 16 << 10
	// drainedBody is how much more is read so that the connection can be used again.
	drainedBody = 256 << 10
	// bodyPatience bounds the wait for a body. The status has decided the attempt by then.
	bodyPatience = 5 * time.Second
)

type client struct {
	services map[string]service
	allowed  []netip.Prefix
	err      error
	// Two pools, so that an untrusted task cannot ride a connection that it could not have opened.
	trusted, untrusted *http.Transport
}

func newClient(options []Option) *client {
	c := &client{services: map[string]service{}}
	for _, option := range options {
		option(c)
	}
	c.trusted, c.untrusted = trustedTransport(), untrustedTransport(c.allowed)
	return c
}

func (c *client) serviceFor(job *weir.Job, rawURL string) service {
	name := job.Dependency()
	if job.Untrusted() {
		name, _ = task.Origin(rawURL) // checked by the caller
	}
	if s, ok := c.services[name]; ok {
		return s
	}
	return c.services[""]
}

func (c *client) do(ctx context.Context, transport *http.Transport, job *weir.Job, call call, s *service) (json.RawMessage, error) {
	if c.err != nil {
		return nil, c.err
	}
	once, cancel := sendOnce(ctx)
	defer cancel()
	req := call.request(once, job, s)
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return nil, transportError(req, cmp.Or(context.Cause(once), err))
	}
	defer resp.Body.Close()

	result := Result{Status: resp.StatusCode}
	if resp.Body != http.NoBody && resp.StatusCode != http.StatusSwitchingProtocols { // whose body no context ends
		defer time.AfterFunc(patience(ctx), cancel).Stop()
		result.Body, result.Truncated = readBody(resp.Body)
		result.Body = mask.Values(result.Body, secrets(req, s))
	}
	data, err := jsonv2.Marshal(&result)
	return data, cmp.Or(s.judge(resp), err)
}

// patience is how long to wait for a body. A slow one must not turn a success into a timeout.
func patience(ctx context.Context) time.Duration {
	if end, ok := ctx.Deadline(); ok {
		return min(bodyPatience, time.Until(end)/2)
	}
	return bodyPatience
}

func (c *call) request(ctx context.Context, job *weir.Job, s *service) *http.Request {
	key := job.EffectKey()
	req := &http.Request{
		Method: c.method, URL: s.route(c.url, job),
		Header: http.Header{"User-Agent": {"weir"}, "Idempotency-Key": {key}},
	}
	if end, ok := ctx.Deadline(); ok {
		req.Header["Weir-Timeout-Ms"] = []string{strconv.FormatInt(max(time.Until(end).Milliseconds(), 0), 10)}
	}
	if body := c.body; len(body) > 0 {
		req.Header["Content-Type"] = []string{c.contentType}
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		req.Body, _ = req.GetBody()
		req.ContentLength = int64(len(body))
	}
	if user := c.url.User; user != nil {
		password, _ := user.Password()
		req.SetBasicAuth(user.Username(), password)
	}
	for _, headers := range [...]map[string]string{c.headers, s.headers} {
		for name, value := range headers {
			req.Header.Set(name, value)
		}
	}
	req.Host = req.Header.Get("Host")
	s.sign(req.Header, key, c.body)
	return req.WithContext(ctx)
}

// secrets are what a service that echoes its request must not get into the store.
func secrets(req *http.Request, s *service) (secrets []string) {
	add := func(value string) {
		if value != "" {
			secrets = append(secrets, value[strings.LastIndexByte(value, ' ')+1:]) // less any "Bearer"
		}
	}
	add(req.Header.Get("Authorization"))
	for name, value := range s.headers {
		if mask.SecretHeader(name) {
			add(value)
		}
	}
	return secrets
}

func readBody(r io.Reader) (text string, truncated bool) {
	body, err := io.ReadAll(io.LimitReader(r, keptBody+1))
	if truncated = err != nil || len(body) > keptBody; len(body) > keptBody {
		body = body[:keptBody]
		_, _ = io.CopyN(io.Discard, r, drainedBody) // failing only costs the connection
	}
	return strings.ToValidUTF8(string(body), "\uFFFD"), truncated
}

// transportError names only the host: the rest of a URL may be a credential.
func transportError(req *http.Request, err error) error {
	if refused, ok := errors.AsType[*addressError](err); ok {
		return weir.Permanent(refused)
	}
	if errors.Is(err, io.EOF) {
		err = errNoAnswer
	}
	err = fmt.Errorf("%s %s: %w", req.Method, req.URL.Host, err)
	if errors.Is(err, context.Canceled) {
		return err
	}
	return weir.Unavailable(err)
}
