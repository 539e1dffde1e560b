package httpapi_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/testing/teststore"
	"github.com/weirqueue/weir/weirtest"
)

// onTwo runs a test with two servers of one store.
func onTwo(t *testing.T, test func(t *testing.T, a, b *site), options ...weir.Option) {
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		test(t, mount(t, weirtest.On(t, open(), options...)), mount(t, weirtest.On(t, open(), options...)))
	})
}

// stopNow stops the server without waiting for its leases.
func (s *site) stopNow() {
	ctx, cancel := context.WithCancel(s.t.Context())
	cancel()
	check(s.t, s.api.Shutdown(ctx))
}

func (l lease) logs(stream, line string) string {
	return fmt.Sprintf(`{"token":%q,"stream":%q,"lines":[%q]}`, l.Token, stream, line)
}

func TestAnyServerRenewsAndSettlesALease(t *testing.T) {
	onTwo(t, func(t *testing.T, a, b *site) {
		a.add("a", "")
		l := a.claimOne(`,"leaseMs":3000`)
		for began := time.Now(); time.Since(began) < 4*time.Second; { // its own server gets no heartbeat
			b.expect(200, "POST /v1/work/heartbeat", l.hold()).mentions(t, `"stop":false`)
			equal(t, "claimed meanwhile", len(a.claim(`,"waitMs":200`)), 0)
		}
		a.expect(200, "POST /v1/work/heartbeat", l.logs("stdout", "one"))
		b.expect(200, "POST /v1/work/heartbeat", "["+l.logs("stderr", "two")+","+l.logs("stdout", "three")+"]")
		a.expect(200, "POST /v1/work/heartbeat", l.logs("stdout", "four"))
		got := b.expect(207, "POST /v1/work/settle", "["+l.ends("succeeded", `,"result":7`)+","+l.ends("succeeded", `,"result":7`)+"]")
		equal(t, "the sum of a settle's status and its repeat's", statuses(t, got)[0]+statuses(t, got)[1], 200+409)
		a.expect(409, "POST /v1/work/settle", l.ends("permanent", ""))
		b.expect(409, "POST /v1/work/heartbeat", l.hold())
		task := a.Task("a")
		equal(t, "the task", fmt.Sprintf("%v %s %s %v", task.State, task.Worker, task.Result, a.outcomes("a")), "succeeded py-1 7 [succeeded]")
		equal(t, "log", b.expect(200, "GET /v1/tasks/a/logs", "").text, "one\ntwo\nthree\nfour\n")
	})
}

func TestAnotherServerPassesOnATimeoutAndACancel(t *testing.T) {
	onTwo(t, func(t *testing.T, a, b *site) {
		a.add("slow", `,"timeoutMs":50,"maxRetries":0`)
		slow := a.claimOne("")
		b.toldToStop(slow).mentions(t, "timed out")
		b.expect(200, "POST /v1/work/settle", slow.ends("succeeded", "")).mentions(t, "dead-lettered")

		a.add("unwanted", "")
		unwanted := a.claimOne("")
		a.expect(200, "POST /v1/tasks/unwanted/cancel", "")
		b.toldToStop(unwanted).mentions(t, "cancelled")
		b.expect(200, "POST /v1/work/settle", unwanted.ends("failed", "")).mentions(t, "cancelled")
	})
}

func TestTheGuardsHearOfAnOutcomeThatWentToAnotherServer(t *testing.T) {
	onTwo(t, func(t *testing.T, a, b *site) {
		a.add("a", `,"dependency":"api"`)
		b.expect(200, "POST /v1/work/settle", a.claimOne("").ends("overloaded", `,"delayMs":50000`))
		eventually(t, "the dependency was paused", func() bool {
			return strings.Contains(b.expect(200, "GET /v1/dependencies", "").text, `"state":"paused"`)
		})
	})
}

func TestAnOutageCostsNoAttemptAtAnotherServer(t *testing.T) {
	onTwo(t, func(t *testing.T, a, b *site) {
		for i := range 20 {
			a.add(fmt.Sprint("t", i), `,"dependency":"api"`)
		}
		late := a.claimOne(`,"leaseMs":600000`)
		eventually(t, "the dependency was held", func() bool {
			for _, l := range a.claim(`,"max":20`) {
				a.expect(200, "POST /v1/work/settle", l.ends("unavailable", ""))
			}
			return strings.Contains(b.expect(200, "GET /v1/dependencies", "").text, `"held":true`)
		})
		b.expect(200, "POST /v1/work/settle", late.ends("unavailable", ""))
		equal(t, "history", b.outcomes(late.ID), []string{"deferred"})
	})
}

func TestALeaseOutlivesItsServer(t *testing.T) {
	onTwo(t, func(t *testing.T, a, b *site) {
		for _, id := range []string{"quick", "slow", "abandoned"} {
			a.add(id, "")
		}
		quick, slow, _ := a.claimOne(""), a.claimOne(`,"leaseMs":600000`), a.claimOne(`,"leaseMs":1000`)
		patience, hurry := context.WithCancel(t.Context())
		stopped := make(chan error)
		go func() { stopped <- a.api.Shutdown(patience) }()
		eventually(t, "claims were refused", func() bool {
			got, err := a.try(t.Context(), "POST /v1/work/claim", `{"worker":"w","types":["none"],"waitMs":60000}`)
			return err == nil && got.status == 503
		})
		a.expect(200, "POST /v1/work/settle", quick.ends("succeeded", "")).mentions(t, "succeeded")
		hurry()
		check(t, <-stopped)
		a.expect(503, "POST /v1/work/settle", slow.ends("succeeded", ""))

		again := b.claimOne("")
		equal(t, "what ran again", fmt.Sprint(again.ID, b.outcomes(again.ID)), "abandoned[crashed]")
		b.expect(200, "POST /v1/work/settle", slow.ends("succeeded", ""))
		equal(t, "history", b.outcomes("slow"), []string{"succeeded"})
		eventually(t, "the server that stopped was forgotten", func() bool {
			status, err := b.Status(t.Context())
			return err == nil && len(status.Workers) == 1
		})
	})
}

func TestATokenThatWasChangedIsRefused(t *testing.T) {
	onTwo(t, func(_ *testing.T, a, b *site) {
		a.add("a", "")
		l := a.claimOne("")
		a.stopNow()
		for _, token := range []string{"?", "AAAA", l.Token[:12], l.Token[:4] + strings.ToLower(l.Token[4:5]) + strings.ToUpper(l.Token[5:]), "AA" + l.Token[2:] + "AAAA"} {
			b.expect(409, "POST /v1/work/settle", lease{Token: token}.ends("succeeded", ""))
		}
		b.expect(200, "POST /v1/work/settle", l.ends("succeeded", ""))
	})
}

func TestARemoteLogKeepsItsStartAndItsEnd(t *testing.T) {
	const limit = 64 << 10
	onTwo(t, func(t *testing.T, a, b *site) {
		a.add("a", "")
		l := a.claimOne("")
		a.expect(200, "POST /v1/work/heartbeat", l.logs("stderr", "a warning"))
		for i := range 40 {
			[]*site{a, b}[i%2].expect(200, "POST /v1/work/heartbeat", l.logs("stdout", fmt.Sprintf("line %d %s", i, strings.Repeat("x", 5000))))
		}
		got := a.expect(200, "GET /v1/tasks/a/logs", "")
		got.mentions(t, "a warning", "line 0 ", "line 5 ", "line 35 ", "line 39 ")
		if size := len(got.text); size > limit+limit/8 || strings.Contains(got.text, "line 20 ") {
			t.Errorf("a log with a limit of %d bytes has %d", limit, size)
		}
	}, weir.WithMaxLog(limit))
}
