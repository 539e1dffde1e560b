package httpapi_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/testing/teststore"
	"github.com/weirqueue/weir/weirtest"
)

var manyAtOnce = weir.WithDependency("bank", weir.Protection{Bulkhead: weir.ModeOff})

func TestAStepThatAnotherServerRefusesWaitsForItsDependency(t *testing.T) {
	onTwo(t, func(t *testing.T, a, b *site) {
		check(t, b.MarkDown(t.Context(), "bank", "", 0))
		a.add("x", "")
		b.ask(200, a.claimOne(""), "steps/begin", `,"name":"charge","dependency":"bank"`).mentions(t, `"ended":true`)
		equal(t, "the dependency that it waits under", a.Task("x").Dependency, "bank")
	})
}

// A load balancer may send each of the three requests to either server.
func TestAnOutageCostsAsManyAttemptsWhereverTheRequestsGo(t *testing.T) {
	const step = `,"dependency":"bank"`
	for _, c := range []struct{ name, task, begin, settle string }{
		{"own dependency at one server", step, "", "a"}, {"own dependency", step, "", "b"},
		{"a step at one server", "", "a", "a"}, {"a step ends elsewhere", "", "a", "b"},
		{"a step begins elsewhere", "", "b", "a"}, {"a step is elsewhere", "", "b", "b"},
	} {
		t.Run(c.name, func(t *testing.T) {
			onTwo(t, func(t *testing.T, a, b *site) {
				servers, named := map[string]*site{"a": a, "b": b}, ""
				var leases []lease
				for i := range 4 {
					a.add(fmt.Sprint("t", i), c.task)
					l := a.claimOne(`,"leaseMs":600000`)
					if leases = append(leases, l); c.begin != "" {
						servers[c.begin].ask(200, l, "steps/begin", `,"name":"charge"`+step).mentions(t, `"done":false`)
						named = `,"step":"charge"` + step
					}
				}
				var spent []int
				for _, l := range leases {
					servers[c.settle].expect(200, "POST /v1/work/settle", l.ends("unavailable", named))
					spent = append(spent, a.Task(l.ID).Attempts)
					equal(t, "the dependency that it waits under", a.Task(l.ID).Dependency, "bank")
				}
				equal(t, "attempts spent", spent, []int{1, 1, 0, 0})
			}, manyAtOnce)
		})
	}
}

func TestAFailureAtAnotherServerIsCountedOnce(t *testing.T) {
	onTwo(t, func(t *testing.T, a, b *site) {
		for i := range 2 {
			a.add(fmt.Sprint("t", i), `,"dependency":"bank"`)
		}
		for _, l := range []lease{a.claimOne(""), a.claimOne("")} {
			b.expect(200, "POST /v1/work/settle", l.ends("unavailable", `,"delayMs":60000`))
		}
		check(t, a.api.Shutdown(t.Context())) // it waits until it has heard of both
		d, err := a.Dependency(t.Context(), "bank")
		equal(t, "held after two failures", []any{err, d.State == weir.DependencyDown}, []any{nil, false})
	}, manyAtOnce)
}

func TestAStepPassesOnAQuota(t *testing.T) {
	const usedUp = `,"headers":{"x-ratelimit-limit":"60","x-ratelimit-remaining":"0","x-ratelimit-reset":"600"}`
	onTwo(t, func(t *testing.T, a, b *site) {
		for i, c := range []struct {
			finish     *site
			task, step bool // which of them names the dependency
			end        string
		}{
			{a, false, true, ""}, {b, false, true, ""}, {a, true, false, ""}, {b, true, false, ""},
			{a, false, true, `,"error":"no","status":500`},
		} {
			name := fmt.Sprint("api", i)
			field := map[bool]string{true: `,"dependency":"` + name + `"`}
			a.add(name, field[c.task])
			l := a.claimOne("")
			a.ask(200, l, "steps/begin", `,"name":"call"`+field[c.step])
			c.finish.ask(200, l, "steps/finish", `,"name":"call"`+field[c.step]+c.end+usedUp)
			eventually(t, name+"'s quota was used up", func() bool {
				d, err := a.Dependency(t.Context(), name)
				return err == nil && strings.Contains(d.Reason, "quota is used up")
			})
		}
	})
}

func TestAWaitAtAnotherServerDoesNotRepeatAStepWhoseEffectIsUnknown(t *testing.T) {
	onTwo(t, func(t *testing.T, a, b *site) {
		for i, c := range []struct {
			finish string
			want   weir.State
		}{
			{"", weir.DeadLettered}, {`,"error":"timed out"`, weir.DeadLettered},
			{`,"error":"refused","noEffect":true`, weir.Blocked}, {`,"result":1`, weir.Blocked},
		} {
			for k, servers := range [][3]*site{{a, a, b}, {a, b, a}} {
				id := fmt.Sprint("t", i, "-", k)
				a.add(id, `,"retryOnlyIfNoEffect":true`)
				l := a.claimOne("")
				servers[0].ask(200, l, "steps/begin", `,"name":"charge"`)
				if c.finish != "" {
					servers[1].ask(200, l, "steps/finish", `,"name":"charge"`+c.finish)
				}
				servers[2].ask(200, l, "await", `,"name":"approved"`)
				equal(t, id+" after "+c.finish, a.Task(id).State, c.want)
			}
		}
	})
}

// valueCounter counts the values that are read.
type valueCounter struct {
	store.Store
	read atomic.Int64
}

func (c *valueCounter) Values(ctx context.Context, query store.ValueQuery) ([]store.Value, error) {
	values, err := c.Store.Values(ctx, query)
	c.read.Add(int64(len(values)))
	return values, err
}

func TestAnotherServerDoesNotReadAllStepsForEachRequest(t *testing.T) {
	t.Parallel()
	const steps = 60
	open := teststore.SQLite(t)
	counter := &valueCounter{Store: open()}
	a, b := mount(t, weirtest.On(t, open())), mount(t, weirtest.On(t, counter))
	a.add("x", "")
	l := a.claimOne(`,"leaseMs":600000`)
	for i := range steps {
		b.ask(200, l, "steps/begin", fmt.Sprintf(`,"name":"%d"`, i))
		b.ask(200, l, "steps/finish", fmt.Sprintf(`,"name":"%d"`, i))
	}
	if read := counter.read.Load(); read > 3*steps {
		t.Errorf("%d steps made it read %d values", steps, read)
	}
}
