package server

import (
	"encoding/json"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirqueue/weir/httpapi"
)

// protect puts the handlers at their paths, behind the tokens. The API checks for itself.
func (t *Tokens) protect(api, metrics, pages, readOnlyPages http.Handler) *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("/v1/", api)
	mux.Handle("/openapi.json", api)
	mux.HandleFunc("/login", t.login)
	mux.Handle("POST /logout", http.NewCrossOriginProtection().Handler(http.HandlerFunc(logout)))
	mux.Handle("/metrics", t.forReaders(metrics))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		switch access := t.access(r, httpapi.Full); {
		case access&httpapi.Read == 0:
			askForToken(w, r, pageAddress(r.URL.RequestURI()), "")
		case access&httpapi.Operate == 0:
			readOnlyPages.ServeHTTP(w, r)
		default:
			pages.ServeHTTP(w, r)
		}
	})
	return mux
}

// forReaders lets through the requests that have read access.
func (t *Tokens) forReaders(next http.Handler) http.Handler {
	return httpapi.Require(httpapi.Read, t.apiAccess, next)
}

// refuse answers with a problem, as the API does.
func refuse(w http.ResponseWriter, status int, detail string) {
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(huma.NewError(status, detail)) // the client has gone
}
