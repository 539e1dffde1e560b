package httptask

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/task"
)

// A Service says how to call one dependency.
type Service struct {
	// Endpoints are its instances, such as "https://a.example.com:8443". One of
	// them replaces the scheme and host of a task's URL. Tasks are spread over
	// them, and each retry goes to the next.
	Endpoints []string `toml:"endpoints"`
	// Headers are set on every request, over the task's own. They are never stored.
	Headers map[string]string `toml:"headers"`
	// SigningSecret signs requests as Standard Webhooks says. It is "whsec_" and base64.
	SigningSecret string `toml:"signingSecret"`
	// TenantSigningSecrets has a secret for each tenant, which is used in place of SigningSecret.
	// If there is neither for a task's tenant, the task is dead-lettered without a request.
	TenantSigningSecrets map[string]string `toml:"tenantSigningSecrets"`
	// Statuses overrides what some HTTP statuses mean for it.
	Statuses weir.StatusClasses `toml:"statuses"`
}

// Validate refuses settings that make no sense, with a [*weir.InvalidError].
func (s Service) Validate() error {
	_, err := s.compile()
	return err
}

// A service is a [Service] that is ready for use.
type service struct {
	Service
	endpoints  []*url.URL
	key        []byte
	tenantKeys map[string][]byte
}

func (s Service) compile() (service, error) {
	endpoints, endpointsErr := parseEndpoints(s.Endpoints)
	key, keyErr := parseSecret(s.SigningSecret)
	tenantKeys, tenantKeysErr := parseTenantSecrets(s.TenantSigningSecrets)
	return service{s, endpoints, key, tenantKeys}, cmp.Or(
		invalid("headers", checkHeaders(s.Headers)), invalid("endpoints", endpointsErr),
		invalid("signingSecret", keyErr), invalid("tenantSigningSecrets", tenantKeysErr), invalid("statuses", checkStatuses(s.Statuses)))
}

// invalid puts the name of a field on err, if there is one.
func invalid(field string, err error) error {
	if err == nil {
		return nil
	}
	return &weir.InvalidError{Field: field, Problem: err.Error()}
}

func parseEndpoints(endpoints []string) (urls []*url.URL, _ error) {
	for i, endpoint := range endpoints {
		u, ok := task.ParseEndpoint(endpoint)
		if !ok {
			return nil, fmt.Errorf(`must each be a scheme and a host, such as "https://a.example.com:8443", and number %d is not`, i+1)
		}
		urls = append(urls, u)
	}
	return urls, nil
}

func parseSecret(secret string) ([]byte, error) {
	if secret == "" {
		return nil, nil
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	if err != nil || len(key) == 0 {
		return nil, errors.New(`must be "whsec_" and then base64, such as "openssl rand -base64 32" prints`)
	}
	return key, nil
}

func parseTenantSecrets(secrets map[string]string) (map[string][]byte, error) {
	keys := make(map[string][]byte, len(secrets))
	for _, tenant := range slices.Sorted(maps.Keys(secrets)) {
		key, err := parseSecret(secrets[tenant])
		if key == nil {
			return nil, fmt.Errorf("for %q %w", tenant, cmp.Or(err, errors.New("is empty")))
		}
		keys[tenant] = key
	}
	return keys, nil
}

// forTenant returns the service with the key for a tenant's requests.
func (s service) forTenant(tenant string) (service, error) {
	if key := s.tenantKeys[tenant]; key != nil {
		s.key = key
	} else if tenant != "" && s.key == nil && len(s.tenantKeys) > 0 {
		return s, &weir.InvalidError{Field: "tenant", Problem: fmt.Sprintf("%q has no signing secret: add one to tenantSigningSecrets", tenant)}
	}
	return s, nil
}

func checkStatuses(c weir.StatusClasses) error {
	all := slices.Concat(c.Success, c.Retry, c.Defer, c.Permanent)
	for i, status := range all {
		if status < 200 || status > 599 {
			return fmt.Errorf("must be from 200 to 599, not %d", status)
		}
		if slices.Contains(all[:i], status) {
			return fmt.Errorf("has %d twice", status)
		}
	}
	return nil
}

// route picks an endpoint by the task's id, and the next one for each retry.
func (s *service) route(target *url.URL, job *weir.Job) *url.URL {
	if len(s.endpoints) == 0 {
		return target
	}
	hash := fnv.New32a()
	hash.Write([]byte(job.ID()))
	endpoint := s.endpoints[(int(hash.Sum32()>>8)+job.Turn())%len(s.endpoints)]
	routed := *target
	routed.Scheme, routed.Host = endpoint.Scheme, endpoint.Host
	return &routed
}

func (s *service) sign(h http.Header, id string, body []byte) {
	if s.key == nil {
		return
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, s.key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	h.Set("Webhook-Id", id)
	h.Set("Webhook-Timestamp", timestamp)
	h.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
}

func (s *service) checkStatus(resp *http.Response) error {
	err := s.Statuses.Check(resp)
	if err != nil && resp.StatusCode/100 == 3 && resp.Header.Get("Location") != "" {
		return fmt.Errorf("%w: redirects are not followed", err)
	}
	return err
}
