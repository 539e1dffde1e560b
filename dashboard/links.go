package dashboard

import (
	"maps"
	"net/http"
	"net/url"
)

// redirect leaves the address relative. [http.Redirect] would resolve it against a path that has lost its prefix.
func redirect(w http.ResponseWriter, status int, address string) {
	w.Header().Set("Location", address)
	w.WriteHeader(status)
}

// link is the relative address of a page.
func link(path string, query url.Values) string {
	if len(query) == 0 {
		return "./" + path
	}
	return "./" + path + "?" + query.Encode()
}

// to is the address of a page with a query of keys and values in turn. Empty values are left out.
func to(path string, pairs ...string) string { return link(path, amend(nil, pairs...)) }

// amend returns a copy of query with pairs of keys and values set, and without empty values.
func amend(query url.Values, pairs ...string) url.Values {
	amended := url.Values{}
	for key := range query {
		amended.Set(key, query.Get(key))
	}
	for i := 0; i < len(pairs); i += 2 {
		amended.Set(pairs[i], pairs[i+1])
	}
	maps.DeleteFunc(amended, func(_ string, values []string) bool { return values[0] == "" })
	return amended
}
