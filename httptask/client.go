package httptask

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/machine"
	"github.com/weirqueue/weir/internal/mask"
	"github.com/weirqueue/weir/internal/task"
)

type client struct {
	services map[string]service
	allowed  []netip.Prefix
	err      error
	// Two pools, so that an untrusted task cannot reuse a connection that it could not have opened.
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

func (c *client) named(dependency string) service {
	if s, ok := c.services[dependency]; ok {
		return s
	}
	return c.services[""]
}

// serviceFor returns the service of a task's dependency or, for an untrusted task, of its URL's origin.
// It refuses an untrusted task whose dependency would have signed the request differently.
func (c *client) serviceFor(dependency, tenant, rawURL string, untrusted bool) (service, error) {
	if !untrusted {
		return c.named(dependency).forTenant(tenant)
	}
	origin, _ := task.Origin(rawURL) // checked by the caller
	own, ownErr := c.named(origin).forTenant(tenant)
	wanted, wantedErr := c.named(cmp.Or(dependency, origin)).forTenant(tenant)
	if wanted.key != nil && !bytes.Equal(wanted.key, own.key) {
		return own, &weir.InvalidError{Field: "dependency", Problem: fmt.Sprintf("%q has a signing secret, but a task from the HTTP API is signed "+
			`only with that of its URL's origin: set the secret for %q or for "*", or map a type to the URL`, dependency, origin)}
	}
	return own, cmp.Or(ownErr, wantedErr)
}

// do makes one attempt. If the task chose the URL and is untrusted, it gets no headers or endpoints of the service.
func (c *client) do(ctx context.Context, job *weir.Job, call call) (json.RawMessage, error) {
	if c.err != nil {
		return nil, c.err
	}
	s, err := c.serviceFor(job.Dependency(), job.Tenant(), call.rawURL, job.Untrusted())
	if err != nil {
		return nil, weir.Permanent(err)
	}
	transport := c.trusted
	if call.fromTask && job.Untrusted() {
		transport, s.Headers, s.endpoints = c.untrusted, nil, nil
	}
	once, cancel := sendOnce(ctx)
	defer cancel()
	req := call.request(once, job, &s)
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return nil, markNoEffect(transportError(req, cmp.Or(context.Cause(once), err)))
	}
	defer resp.Body.Close()

	result, failure := Result{Status: resp.StatusCode}, s.checkStatus(resp)
	limit := job.MaxResult()
	if failure != nil || job.Untrusted() {
		limit = shortBody
	}
	if resp.Body != http.NoBody && resp.StatusCode != http.StatusSwitchingProtocols { // whose body no context ends
		result.Body, result.Truncated = readBody(ctx, cancel, resp.Body, limit)
		result.Body = mask.Values(result.Body, secrets(req, &s))
		if failure != nil {
			result.Body = mask.Values(result.Body, call.possibleSecrets())
		}
	}
	if resp.StatusCode == http.StatusForbidden && s.forbidsForQuota(failure, result.Body) {
		failure = weir.Overloaded(failure)
	}
	if failure != nil {
		if code := errorCode([]byte(result.Body), deepestCode); code != "" {
			failure = fmt.Errorf("%w: %s", failure, code)
		}
	}
	data, err := result.encode(job.MaxResult())
	return data, cmp.Or(markNoEffect(failure), err)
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
	for _, headers := range [...]map[string]string{c.headers, s.Headers} {
		for name, value := range headers {
			req.Header.Set(name, value)
		}
	}
	req.Host = req.Header.Get("Host")
	s.sign(req.Header, key, c.body)
	return req.WithContext(ctx)
}

// quotaInBody matches what GitHub and Google write in a 403 that is about a rate limit.
var quotaInBody = regexp.MustCompile(`(?i)secondary rate limit|rate ?limit ?exceeded`)

// forbidsForQuota reports whether only the body of a 403 shows that it means "not now".
func (s *service) forbidsForQuota(failure error, body string) bool {
	ruling, _ := task.RulingOf(failure)
	return failure != nil && ruling == 0 && !slices.Contains(s.Statuses.Retry, http.StatusForbidden) && quotaInBody.MatchString(body)
}

// secrets lists the credentials in a request, to be masked if the service echoes them.
func secrets(req *http.Request, s *service) (secrets []string) {
	add := func(value string) {
		if value != "" {
			secrets = append(secrets, value[strings.LastIndexByte(value, ' ')+1:]) // without "Bearer"
		}
	}
	add(req.Header.Get("Authorization"))
	for name, value := range s.Headers {
		if mask.SecretHeader(name) {
			add(value)
		}
	}
	return secrets
}

// possibleSecrets lists what else an error page must not repeat, as in "Cannot POST /hook?key=abc".
// Some of it is plain data, so it is not masked in the body of a success, which later tasks read.
func (c *call) possibleSecrets() []string {
	secrets := mask.InArguments([]string{c.rawURL})
	if !c.fromTask && c.url.Path != "/" { // the URL is not stored, and its path may come from a variable
		secrets = append(secrets, c.url.EscapedPath())
	}
	for _, escaped := range secrets {
		if plain, err := url.PathUnescape(escaped); err == nil {
			secrets = append(secrets, plain)
		}
	}
	if password, set := c.url.User.Password(); set {
		secrets = append(secrets, password)
	}
	for name, value := range c.headers {
		if mask.SecretHeader(name) {
			secrets = append(secrets, value)
		}
	}
	return secrets
}

// transportError names only the host: the rest of a URL may be a credential.
func transportError(req *http.Request, err error) error {
	if refused, ok := errors.AsType[*addressError](err); ok {
		return weir.Permanent(refused)
	}
	if errors.Is(err, io.EOF) {
		err = errNoAnswer
	}
	named := &task.ConnectionError{Err: fmt.Errorf("%s %s: %w", req.Method, req.URL.Host, err), Unsent: wasRefused(err) || neverConnected(err)}
	switch {
	case errors.Is(err, context.Canceled):
		return named
	case wasRefused(err):
		return weir.Overloaded(named)
	case machine.IsFault(err) && neverConnected(err):
		return task.NotStarted(named)
	}
	return weir.Unavailable(named)
}

// markNoEffect can speak for the whole attempt, as that is one request.
func markNoEffect(err error) error {
	if weir.HadNoEffect(err) {
		return weir.NoEffect(err)
	}
	return err
}

func neverConnected(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && (op.Op == "dial" || op.Op == "proxyconnect")
}
