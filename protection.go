package weir

import (
	"maps"

	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/task"
)

// WithDependency sets how a dependency is protected, and defaults for its tasks
// as [WithType] does. The name "" stands for all. A named dependency
// inherits from it each field that it leaves zero, including the modes.
func WithDependency(name string, protection Protection, defaults ...TaskOption) Option {
	return func(c *config) {
		put(&c.Declared.Protection, name, protection)
		if protection != (Protection{}) || len(defaults) == 0 {
			put(&c.protects, name, true)
		}
		c.check("dependency "+name, guard.CheckPolicy(protection))
		c.Dependencies[name] = c.defaults("dependency "+name, defaults)
		if c.Dependencies[name].Dependency != "" {
			c.check("dependency "+name, &InvalidError{Field: "Uses", Problem: "cannot be a default of a dependency"})
		}
	}
}

// declareDefaults completes the shared settings from those of types and dependencies.
func (c *config) declareDefaults() {
	declare := func(backoffs *map[string]BackoffPolicy, byName map[string]*task.Spec) {
		for name, defaults := range byName {
			if defaults.Backoff != (BackoffPolicy{}) {
				put(backoffs, name, defaults.Backoff)
			}
		}
	}
	declare(&c.Declared.TypeBackoff, c.Types)
	declare(&c.Declared.DependencyBackoff, c.Dependencies)
	if !c.protects[""] {
		maps.DeleteFunc(c.Declared.Protection, func(name string, _ Protection) bool { return !c.protects[name] })
	}
}
