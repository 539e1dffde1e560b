package weir

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"time"

	"github.com/weirqueue/weir/internal/node"
	"github.com/weirqueue/weir/internal/private"
	"github.com/weirqueue/weir/internal/settings"
	"github.com/weirqueue/weir/internal/task"
)

// An Option is a setting of a [Queue].
//
// Some settings are shared: the crash policy, retention, backoff, the defer limit,
// queue limits, protection, tenant limits and schedules. A queue stores those that
// it declares, and every process on the store obeys them. Where programs disagree,
// the safer value wins. See [WithSource]. All other settings belong to the process.
type Option func(*config)

type config struct {
	node.Settings
	private.Options
	protects          map[string]bool // the dependencies whose options are about protection, not only about their tasks
	workers           int
	grace             time.Duration
	keyCleanup        time.Duration
	onPressure        map[string][]func(PressureChange)
	criticality       map[string]Criticality
	enqueueMiddleware []EnqueueMiddleware
	middleware        []Middleware
	err               error
}

func newConfig(options []Option) config {
	c := config{
		Settings: node.Settings{
			Types: map[string]*task.Spec{}, Dependencies: map[string]*task.Spec{},
			MaxPayload: task.DefaultMaxPayload, Log: slog.New(slog.DiscardHandler),
		},
		workers: max(runtime.NumCPU(), 4), grace: 30 * time.Second, keyCleanup: time.Hour,
	}
	for _, option := range options {
		option(&c)
	}
	c.declareDefaults()
	return c
}

// CheckOptions returns what is wrong with the options, if anything.
func CheckOptions(options ...Option) error { return newConfig(options).err }

// check records err, if there is one, as what is wrong with a setting.
func (c *config) check(setting string, err error) {
	if err != nil {
		c.err = errors.Join(c.err, fmt.Errorf("%s: %w", setting, err))
	}
}

// put sets an entry of a map that may not have been made yet.
func put[V any](m *map[string]V, name string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[name] = value
}

func atLeast[N ~int | ~int64](value, least N) error {
	if value < least {
		return fmt.Errorf("must be at least %v, not %v", least, value)
	}
	return nil
}

// WithWorkers sets how many tasks may run at once in this process. The default
// is the number of CPUs, and at least 4. See also [Queue.SetWorkers].
func WithWorkers(n int) Option {
	return func(c *config) {
		c.workers = n
		c.check("workers", atLeast(n, 1))
	}
}

// WithLogger sets where the queue logs. By default, or if log is nil, it does not.
func WithLogger(log *slog.Logger) Option {
	return func(c *config) { c.Log = cmp.Or(log, slog.New(slog.DiscardHandler)) }
}

// WithGrace sets how long a stop waits for running tasks before it interrupts them. The default is 30 s.
func WithGrace(d time.Duration) Option {
	return func(c *config) {
		c.grace = d
		c.check("grace", atLeast(d, 0))
	}
}

// WithBackoff sets the backoff for tasks whose type and dependency set none.
func WithBackoff(b BackoffPolicy) Option {
	return func(c *config) {
		c.Declared.Backoff = b
		c.check("backoff", task.CheckBackoff(b))
	}
}

// WithDeferLimit sets how long after its first attempt a task's deferrals start
// to count as failures, so that nothing loops for ever. The default is 72 h.
func WithDeferLimit(d time.Duration) Option {
	return func(c *config) {
		c.Declared.DeferLimit = d
		c.check("deferLimit", atLeast(d, 1))
	}
}

// WithMaxPayload sets the largest payload in bytes. The default is 1 MiB, and
// a result may be as large as the larger of the two. The most is 32 MiB.
func WithMaxPayload(bytes int) Option {
	return func(c *config) {
		c.MaxPayload = bytes
		c.check("maxPayload", atLeast(bytes, 1))
		if bytes > task.LargestPayload {
			c.check("maxPayload", fmt.Errorf("must be at most %d, not %d", task.LargestPayload, bytes))
		}
	}
}

// WithKeyCleanup sets how often expired idempotency keys are deleted. The default is 1 h.
func WithKeyCleanup(every time.Duration) Option {
	return func(c *config) {
		c.keyCleanup = every
		c.check("keyCleanup", atLeast(every, time.Millisecond))
	}
}

// WithType sets defaults for tasks of a type, however they are enqueued: those of
// [MaxRetries], [Timeout], [Backoff], [InQueue], [Priority], [Uses], [Cost], [RetryOnlyIfNoEffect],
// [KeyWindow] and [RejectDuplicates]. Any other option is an error.
func WithType(taskType string, defaults ...TaskOption) Option {
	return func(c *config) { c.Types[taskType] = c.defaults("type "+taskType, defaults) }
}

func (c *config) defaults(setting string, options []TaskOption) *task.Spec {
	var r request
	r.apply(options)
	c.check(setting, r.checkDefaults())
	return &r.Spec
}

// QueueLimits bound a named queue.
type QueueLimits struct {
	// MaxDepth is how many unfinished tasks it holds before it refuses more
	// with a [*FullError]. Zero means 10 million.
	MaxDepth int64 `toml:"maxDepth"`
	// MaxAge dead-letters a task that has not succeeded this long after it was
	// first due. Zero means no limit.
	MaxAge time.Duration `toml:"maxAge"`
}

// WithQueue sets a named queue's limits.
func WithQueue(name string, limits QueueLimits) Option {
	return func(c *config) {
		put(&c.Declared.Queues, name, settings.QueueLimits(limits))
		c.check("maxDepth of queue "+name, atLeast(limits.MaxDepth, 0))
		c.check("maxAge of queue "+name, atLeast(limits.MaxAge, 0))
	}
}

// WithTenantLimit caps how many of a [Tenant]'s tasks run at once, across all
// workers. The name "" stands for each tenant that has no limit of its own.
// Zero means no limit. Tenants take fair turns with or without one.
func WithTenantLimit(tenant string, n int) Option {
	return func(c *config) {
		c.check("limit of tenant "+tenant, atLeast(n, 0))
		put(&c.Declared.Tenants, tenant, n)
	}
}
