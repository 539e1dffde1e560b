package httpapi

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/weirqueue/weir/internal/audit"
	"github.com/weirqueue/weir/weirtype"
)

// A route is an operation and who may call it.
type route struct {
	pattern string // a method and a path
	id      string
	needs   Access
	summary string
}

// describe adds the route's name, path and access to op.
func (rt route) describe(op huma.Operation) huma.Operation {
	op.Method, op.Path, _ = strings.Cut(rt.pattern, " ")
	op.OperationID, op.Summary, op.Tags = rt.id, rt.summary, []string{accessNames[rt.needs]}
	return op
}

// Require guards a handler of your own, such as the metrics, as [WithAccess] guards the API.
// It passes on the requests that have some of the access that is needed.
func Require(needs Access, of func(*http.Request) Access, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := of(r).permit(needs); err != nil {
			writeProblem(w, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// permit returns an error unless has includes some of the access that is needed.
func (has Access) permit(needs Access) error {
	switch {
	case has == 0:
		return problemf(http.StatusUnauthorized, `send a valid token, as the header "Authorization: Bearer TOKEN"`)
	case has&needs == 0:
		return problemf(http.StatusForbidden, "this needs %s access, which the token does not have", cmp.Or(accessNames[needs], "other"))
	}
	return nil
}

// checkQuery refuses a query that cannot be read, or that has an unknown parameter.
// A mistyped filter must not select everything.
func checkQuery(r *http.Request, parameters []*huma.Param) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return problemf(http.StatusUnprocessableEntity, "the query cannot be read: %v", err)
	}
	var known []string
	for _, p := range parameters {
		if p.In == "query" {
			known = append(known, p.Name)
		}
	}
	for name := range query {
		if !slices.Contains(known, name) {
			return badParameter(name, "unknown query parameter: this request takes "+cmp.Or(strings.Join(known, ", "), "none"))
		}
	}
	return nil
}

// checked completes op, and makes it check access and the query before huma reads the parameters.
func (a *API) checked(rt route, op huma.Operation) huma.Operation {
	op.Middlewares = huma.Middlewares{func(ctx huma.Context, next func(huma.Context)) {
		r, w := humago.Unwrap(ctx)
		needs := rt.needs
		if needs == readOwn {
			ctx, needs = a.limitToOwn(ctx, r)
		}
		if err := cmp.Or(a.accessOf(r).permit(needs), checkQuery(r, ctx.Operation().Parameters)); err != nil {
			writeProblem(w, err)
			return
		}
		if r.Method == http.MethodGet || rt.needs == Operate { // it may be a long poll, or a replay with a trial
			extendWriteDeadline(w, maxWait)
		}
		if rt.needs == Operate {
			ctx = huma.WithContext(ctx, audit.OfRequest(r, weirtype.ViaAPI))
		}
		next(ctx)
	}}
	return rt.describe(op)
}

// typed adds a route that reads its parameters into an I, and answers with an O. It may describe more parameters.
func typed[I, O any](a *API, rt route, handle func(context.Context, *I) (O, error), more ...*huma.Param) {
	type output struct{ Body O }
	huma.Register(a.huma, a.checked(rt, huma.Operation{Parameters: more}), func(ctx context.Context, in *I) (*output, error) {
		out, err := handle(ctx, in)
		if err != nil {
			p := problemOf(err)
			return nil, huma.ErrorWithHeaders(&p.ErrorModel, p.headers())
		}
		return &output{out}, nil
	})
}

// streamed adds a route that reads its parameters into an I, and answers with a stream.
func streamed[I any](a *API, rt route, description string, ok *huma.Response, handle func(context.Context, *stream, *I) error) {
	op := a.checked(rt, huma.Operation{Description: description, Responses: map[string]*huma.Response{"200": ok}})
	mediaType := slices.Collect(maps.Keys(ok.Content))[0]
	huma.Register(a.huma, op, func(ctx context.Context, in *I) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(request huma.Context) {
			r, w := humago.Unwrap(request)
			writeStream(w, mediaType, func(out *stream) error {
				out.permit, out.permitted = func() error { return a.accessOf(r).permit(rt.needs) }, time.Now()
				return handle(ctx, out, in)
			})
		}}, nil
	})
}

// withBody adds a route that reads its own body, since huma would decode it twice and round large numbers.
func (a *API) withBody(rt route, op huma.Operation, handle func(http.ResponseWriter, *http.Request) error) {
	op.Responses["default"] = response("Error", problemJSON, schemaOf[huma.ErrorModel](a))
	a.huma.OpenAPI().AddOperation(new(rt.describe(op)))
	a.handle(rt.pattern, rt.needs, handle)
}

func (a *API) handle(pattern string, needs Access, handle func(http.ResponseWriter, *http.Request) error) {
	a.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if needs == Operate {
			r = r.WithContext(audit.OfRequest(r, weirtype.ViaAPI))
		}
		err := a.accessOf(r).permit(needs)
		if err == nil {
			err = handle(w, r)
		}
		if err != nil {
			writeProblem(w, err)
		}
	})
}

// noRoute answers as the mux would, but with a problem.
func (a *API) noRoute(w http.ResponseWriter, r *http.Request) {
	allowed := slices.DeleteFunc([]string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete}, func(method string) bool {
		_, pattern := a.mux.Handler(&http.Request{Method: method, Host: r.Host, URL: r.URL})
		return pattern == "/"
	})
	if len(allowed) == 0 {
		writeProblem(w, problemf(http.StatusNotFound, "there is nothing at %q; /openapi.json lists what there is", r.URL.Path))
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	writeProblem(w, problemf(http.StatusMethodNotAllowed, "use %s", strings.Join(allowed, " or ")))
}
