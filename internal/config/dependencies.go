package config

import (
	"strings"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/httptask"
	"github.com/weirqueue/weir/internal/task"
)

// A Dependency is a [dependencies.NAME] table: how a service is protected,
// defaults for its tasks, and how it is called over HTTP.
type Dependency struct {
	weir.Protection
	Retries
	httptask.Service
	Criticality weir.Criticality `toml:"criticality"`
}

// eachDependency visits each table under its name. It visits a table named "host:443"
// also as "host", which is the dependency of its https URLs, unless that has a table of its own.
func (f *File) eachDependency(visit func(k key, name string, d Dependency) error) error {
	return each("dependencies", f.Dependencies, func(k key, name string, d Dependency) error {
		if err := visit(k, name, d); err != nil || !strings.HasSuffix(name, ":443") {
			return err
		}
		if origin, err := task.Origin("https://" + name); err == nil && !f.has(key{"dependencies", origin}) {
			return visit(k, origin, d)
		}
		return nil
	})
}

func (f *File) readDependencies() error {
	for name, d := range f.Dependencies {
		f.inherit(key{"dependencies", name}, &d)
		f.Dependencies[name] = d
	}
	return f.eachDependency(func(k key, name string, d Dependency) error {
		if origin, err := task.Origin(name); err == nil {
			return f.errorf(k, "the dependency of that URL is named %q", origin)
		}
		if name == anyName && (d.Headers != nil || d.Endpoints != nil) {
			return f.errorf(k, "headers and endpoints would apply to every host: give them to a named dependency")
		}
		if err := d.withoutSecrets().Validate(); err != nil {
			return f.errorAt(k, err)
		}
		if d.Criticality != "" {
			if err := f.add(k, weir.WithCriticality(goName(name), d.Criticality)); err != nil {
				return err
			}
		}
		return f.add(k, weir.WithDependency(goName(name), d.Protection, d.options()...))
	})
}

// withoutSecrets is the part of the service that can be checked without the environment.
func (d *Dependency) withoutSecrets() httptask.Service {
	s := httptask.Service{Headers: d.Headers, Statuses: d.Statuses}
	if !strings.Contains(strings.Join(d.Endpoints, ""), "${") {
		s.Endpoints = d.Endpoints
	}
	return s
}
