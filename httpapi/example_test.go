package httpapi_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/httpapi"
	"github.com/weirqueue/weir/sqlite"
)

// The API is mounted under a prefix, and the program's own login says who may do what.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "weir")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	store, err := sqlite.Open(ctx, filepath.Join(dir, "weir.db"))
	if err != nil {
		log.Panic(err)
	}
	defer store.Close()

	roles := map[string]httpapi.Access{"shop": httpapi.Enqueue, "support": httpapi.Read}
	api := httpapi.New(weir.New(store), httpapi.WithAccess(func(r *http.Request) httpapi.Access {
		return roles[r.Header.Get("X-User")] // as set by a proxy that has checked it
	}))
	mux := http.NewServeMux()
	mux.Handle("/queue/", http.StripPrefix("/queue", api))

	for _, user := range []string{"shop", "support", "stranger"} {
		r := httptest.NewRequest(http.MethodPost, "/queue/v1/tasks", strings.NewReader(`{"type": "invoice"}`))
		r.Header.Set("X-User", user)
		w := httptest.NewRecorder()
		mux.ServeHTTP(w, r)
		fmt.Println(user, w.Code)
	}
	if err := api.Shutdown(ctx); err != nil {
		log.Panic(err)
	}
	// Output:
	// shop 201
	// support 403
	// stranger 401
}
