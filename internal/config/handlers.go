package config

import (
	"net/http"
	"net/netip"
	"path/filepath"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/exectask"
	"github.com/weirqueue/weir/httptask"
	"github.com/weirqueue/weir/internal/task"
)

// HandlerSettings are what handlers need from outside the file.
type HandlerSettings struct {
	AllowPrivate []netip.Prefix // what untrusted http tasks may reach
}

// Handlers returns, by type, the http handler and those that the file maps to
// a command or a URL. Only this reads secrets from the environment.
func (f *File) Handlers(settings HandlerSettings) (map[string]weir.Handler, error) {
	if err := f.checkScheduleEnv(); err != nil {
		return nil, err
	}
	services, options, err := f.services()
	if err != nil {
		return nil, err
	}
	options = append(options, httptask.AllowPrivate(settings.AllowPrivate...), httptask.AllowPrivate(f.Server.private()...))
	handlers := map[string]weir.Handler{httptask.Type: httptask.Handler(options...)}
	err = each("types", f.Types, func(k key, name string, t Type) (err error) {
		if t.Command != nil {
			handlers[name], err = f.command(k, &t)
		} else if t.URL != "" {
			service, ok := services[t.Dependency]
			if !ok {
				service = services[anyName]
			}
			handlers[name], err = f.post(k, &t, service)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return handlers, nil
}

// TaskCheck returns a function that refuses the tasks that the file's http handler could not send.
func (f *File) TaskCheck() (func(weir.Spec) error, error) {
	_, options, err := f.services()
	return httptask.Check(options...), err
}

// services returns the dependencies' settings for HTTP calls: by name, and as options.
func (f *File) services() (services map[string]httptask.Service, options []httptask.Option, err error) {
	services = map[string]httptask.Service{}
	err = f.eachDependency(func(k key, name string, d Dependency) (err error) {
		services[name], err = f.service(k, d.Service)
		options = append(options, httptask.WithService(goName(name), services[name]))
		return err
	})
	return services, options, err
}

func (f *File) service(k key, s httptask.Service) (httptask.Service, error) {
	e := expander{file: f}
	s.Headers = e.table(k.With("headers"), s.Headers)
	s.TenantSigningSecrets = e.table(k.With("tenantSigningSecrets"), s.TenantSigningSecrets)
	s.Endpoints = e.list(k.With("endpoints"), s.Endpoints)
	if s.SigningSecret != "" {
		s.SigningSecret = e.text(k.With("signingSecret"), s.SigningSecret)
		if s.SigningSecret == "" && e.err == nil {
			return s, f.errorf(k.With("signingSecret"), "its environment variable is empty")
		}
	}
	if e.err != nil {
		return s, e.err
	}
	if err := s.Validate(); err != nil {
		return s, f.errorAt(k, err)
	}
	return s, nil
}

func (f *File) command(k key, t *Type) (weir.Handler, error) {
	e := expander{file: f}
	env, dir := e.table(k.With("env"), t.Env), e.text(k.With("dir"), t.Dir)
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(f.dir, dir)
	}
	return exectask.Command(t.Command, exectask.Dir(dir), exectask.Env(env), exectask.Exits(t.ExitStatuses), exectask.KillAfter(t.KillAfter)), e.err
}

// post returns the handler of a type that has a URL. It uses the type's own service, whichever dependency a task names.
func (f *File) post(k key, t *Type, service httptask.Service) (weir.Handler, error) {
	e := expander{file: f}
	url, own := e.text(k.With("url"), t.URL), e.table(k.With("headers"), t.Headers)
	if e.err != nil {
		return nil, e.err
	}
	if _, err := task.Origin(url); err != nil {
		return nil, f.errorAt(k.With("url"), err)
	}
	headers := map[string]string{}
	for _, set := range []map[string]string{service.Headers, own} {
		for name, value := range set {
			headers[http.CanonicalHeaderKey(name)] = value
		}
	}
	service.Headers = headers
	if err := service.Validate(); err != nil {
		return nil, f.errorAt(k, err)
	}
	return httptask.Post(url, httptask.WithService("", service)), nil
}
