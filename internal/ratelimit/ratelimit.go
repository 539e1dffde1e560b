// Package ratelimit reads what the headers of an HTTP response say about quotas and waiting.
package ratelimit

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dunglas/httpsfv"
)

// A Reading is what one response says about one quota.
type Reading struct {
	Name      string  // tells a service's quotas apart, such as "requests" or "tokens"
	Limit     float64 // zero if it is not stated
	Remaining float64
	Reset     time.Duration // from the response; it may be negative
	// Gradual means that it comes back steadily, and is full at the reset. Otherwise nothing comes back before then.
	Gradual bool
	// Dated means that the reset was given as a time. Otherwise the service may have counted it from the request.
	Dated bool
}

const (
	// MostQuotas is how many quotas are read from a response.
	MostQuotas = 8
	// requests is the name of a quota that has none.
	requests = "requests"

	largestAmount = 1e15
	longestReset  = 31 * 24 * time.Hour
	longestField  = 2 << 10
)

// Read returns the quotas that the headers state, in the order of their names. It leaves out those that make no sense.
func Read(h http.Header, now time.Time) []Reading {
	var readings []Reading
	for key := range h {
		// Most headers are ruled out by this, at little cost.
		if !strings.Contains(key, "imit") {
			continue
		}
		if r, ok := readHeader(h, key, now); ok {
			readings = append(readings, r)
		} else if key == "Ratelimit" {
			readings = append(readings, readIETF(h)...)
		}
	}
	readings = slices.DeleteFunc(readings, func(r Reading) bool { return !(r.Remaining >= 0 && r.Remaining <= largestAmount) })
	for i := range readings {
		readings[i].bound()
	}
	// Some services state one quota in two forms. The lower figure and the more exact reset come first.
	slices.SortFunc(readings, func(a, b Reading) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Remaining, b.Remaining), cmp.Compare(a.Reset, b.Reset))
	})
	readings = slices.CompactFunc(readings, func(a, b Reading) bool { return a.Name == b.Name })
	return readings[:min(len(readings), MostQuotas)]
}

var plainName = regexp.MustCompile(`^[\w][\w .:/-]{0,63}$`)

// bound replaces what is absurd.
func (r *Reading) bound() {
	if !plainName.MatchString(r.Name) {
		r.Name = requests
	}
	if !(r.Limit >= r.Remaining && r.Limit <= largestAmount) {
		r.Limit = 0
	}
	r.Reset = min(max(r.Reset, -time.Second), longestReset)
}

// readHeader reads the quota whose remainder is in the header with this key, if it is such a header.
func readHeader(h http.Header, key string, now time.Time) (r Reading, ok bool) {
	if key == "X-Shopify-Shop-Api-Call-Limit" { // "32/40" means that 32 are used
		usedText, limitText, _ := strings.Cut(h.Get(key), "/")
		used, hasUsed := leadingNumber(usedText)
		limit, _ := leadingNumber(limitText)
		const secondsToEmpty = 20 // on Shopify's standard plan, and no plan is slower
		return Reading{Gradual: true, Limit: limit, Remaining: max(0, limit-used), Reset: fromSeconds(secondsToEmpty * min(1, used/limit))}, hasUsed && limit >= 1
	}
	before, after, ok := strings.Cut(key, "Remaining")
	if !ok {
		return r, false
	}
	reset := h.Get(before + "Reset" + after)
	switch {
	case after == "" && slices.Contains([]string{"X-Ratelimit-", "X-Rate-Limit-", "Ratelimit-"}, before): // GitHub and Discord, Okta, the first IETF drafts
		r.Name = cmp.Or(h.Get(before+"Resource"), h.Get(before+"Bucket"))
		reset = cmp.Or(h.Get(before+"Reset-After"), reset)
	case before == "X-Ratelimit-": // OpenAI
		r.Name, r.Gradual = strings.ToLower(strings.TrimPrefix(after, "-")), true
	case after == "" && strings.HasPrefix(before, anthropic):
		r.Name, r.Gradual = strings.ToLower(strings.TrimSuffix(before[len(anthropic):], "-")), true
	default:
		return r, false
	}
	var hasLimit bool
	var form waitForm
	r.Limit, hasLimit = leadingNumber(h.Get(before + "Limit" + after))
	if r.Limit == 0 && (hasLimit || r.Gradual) {
		return r, false // Okta sends a limit of 0 for too many calls at once, which is no quota
	}
	r.Remaining, ok = leadingNumber(h.Get(key))
	r.Reset, form = parseWait(reset, serverTime(h, now))
	r.Dated = form == pointInTime
	return r, ok && form != unreadable
}

const anthropic = "Anthropic-Ratelimit-"

// readIETF reads the field RateLimit: `"default";r=50;t=30` since draft 8, and `limit=100, remaining=50, reset=30` in draft 7.
func readIETF(h http.Header) (readings []Reading) {
	if members, err := httpsfv.UnmarshalDictionary(field(h, "Ratelimit")); err == nil {
		value := func(name string) float64 {
			member, _ := members.Get(name)
			item, _ := member.(httpsfv.Item)
			return number(item.Value)
		}
		if value("remaining") >= 0 && value("reset") >= 0 {
			return []Reading{{Limit: value("limit"), Remaining: value("remaining"), Reset: fromSeconds(value("reset"))}}
		}
	}
	policies := items(h, "Ratelimit-Policy")
	for name, params := range items(h, "Ratelimit") {
		policy := policies[name]
		reset := parameter(params, "t")
		if reset < 0 {
			reset = parameter(policy, "w")
		}
		if policy != nil {
			if unit, _ := policy.Get("qu"); unit == "concurrent-requests" {
				continue // it comes back as calls end, and not with time
			}
		}
		if reset >= 0 {
			readings = append(readings, Reading{Name: name, Limit: parameter(policy, "q"), Remaining: parameter(params, "r"), Reset: fromSeconds(reset)})
		}
	}
	return readings
}

// items returns the parameters of each named item in a structured list.
func items(h http.Header, key string) map[string]*httpsfv.Params {
	list, _ := httpsfv.UnmarshalList(field(h, key)) // the draft says to ignore a malformed field
	byName := map[string]*httpsfv.Params{}
	for _, member := range list {
		item, _ := member.(httpsfv.Item)
		switch name := item.Value.(type) {
		case string:
			byName[name] = item.Params
		case httpsfv.Token:
			byName[string(name)] = item.Params
		}
	}
	return byName
}

// field returns a header's values, unless they are far too long to state quotas.
func field(h http.Header, key string) []string {
	if joined := strings.Join(h[key], ","); len(joined) <= longestField {
		return []string{joined}
	}
	return nil
}

// parameter returns a numeric parameter, or -1.
func parameter(params *httpsfv.Params, name string) float64 {
	if params == nil {
		return -1
	}
	value, _ := params.Get(name)
	return number(value)
}

// number returns a structured field's value if it is a number, or -1.
func number(value any) float64 {
	switch n := value.(type) {
	case int64:
		return float64(n)
	case float64:
		return n
	}
	return -1
}

// WaitForQuota is how long a refused call should wait for the quotas that are used up. It is zero if none is.
func WaitForQuota(readings []Reading) (wait time.Duration) {
	for _, r := range readings {
		switch {
		case r.Remaining >= 1:
		case !r.Gradual && r.Reset > 0:
			wait = max(wait, r.Reset)
		default:
			wait = max(wait, time.Second)
		}
	}
	return wait
}
