package httpapi_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/private"
	"github.com/weirqueue/weir/weirtest"
)

type lease struct {
	Token, ID, EffectKey string
	Attempt              int
	Payload              json.RawMessage
}

type claimed struct{ Tasks []lease }

// claim asks for tasks of type "job", with more fields such as `,"max":2`.
func (s *site) claim(more string) []lease {
	s.t.Helper()
	leases := parse[claimed](s.t, s.expect(200, "POST /v1/work/claim", `{"worker":"py-1","types":["job"]`+more+"}")).Tasks
	for _, l := range leases { // or the end of the test would wait for them
		s.t.Cleanup(func() {
			_, _ = s.try(context.WithoutCancel(s.t.Context()), "POST /v1/work/settle", l.ends("interrupted", ""))
		})
	}
	return leases
}

func (s *site) claimOne(more string) lease {
	s.t.Helper()
	leases := s.claim(`,"waitMs":60000` + more)
	if len(leases) != 1 {
		s.t.Fatalf("claimed %d tasks, want one", len(leases))
	}
	return leases[0]
}

func (l lease) hold() string { return fmt.Sprintf(`{"token":%q}`, l.Token) }

func (l lease) ends(outcome, more string) string {
	return fmt.Sprintf(`{"token":%q,"outcome":%q%s}`, l.Token, outcome, more)
}

func (s *site) toldToStop(l lease) (answer reply) {
	s.t.Helper()
	eventually(s.t, "the worker was told to stop", func() bool {
		answer = s.expect(200, "POST /v1/work/heartbeat", l.hold())
		return strings.Contains(answer.text, `"stop":true`)
	})
	return answer
}

func TestSettleIsAnsweredOnceItIsCommitted(t *testing.T) {
	onEach(t, func(t *testing.T, s *site) {
		for i, c := range []struct {
			outcome, more string
			state         weir.State
			history       string
		}{
			{"succeeded", `,"result":9007199254740993`, weir.Succeeded, "succeeded"},
			{"failed", `,"error":"no"`, weir.Retrying, "failed"},
			{"unavailable", "", weir.Retrying, "failed"},
			{"permanent", `,"error":"never"`, weir.DeadLettered, "failed"},
			{"snoozed", `,"delayMs":3600000`, weir.Scheduled, "deferred"},
			{"overloaded", "", weir.Scheduled, "deferred"},
			{"interrupted", "", weir.Queued, "interrupted"},
		} {
			s.add(c.outcome, fmt.Sprintf(`,"priority":%d`, i))
			l := s.claimOne("")
			s.expect(200, "POST /v1/work/heartbeat", l.hold()).mentions(t, `"stop":false`)
			s.expect(422, "POST /v1/work/settle", l.ends("mistyped", ""))
			s.expect(200, "POST /v1/work/settle", l.ends(c.outcome, c.more)).mentions(t, c.state.String())
			task := s.Task(c.outcome)
			equal(t, c.outcome, []string{task.State.String(), task.Worker, s.outcomes(task.ID)[0]}, []string{c.state.String(), "py-1", c.history})
			s.expect(409, "POST /v1/work/settle", l.ends("succeeded", ""))
			s.expect(409, "POST /v1/work/heartbeat", l.hold())
		}
		equal(t, "result", string(s.Task("succeeded").Result), "9007199254740993")
	}, weir.WithBackoff(weir.BackoffPolicy{Base: time.Hour, Cap: time.Hour}))
}

func TestLapsedLeaseIsACrashAndItsTokenIsStale(t *testing.T) {
	onEach(t, func(t *testing.T, s *site) {
		s.add("a", "")
		first, second := s.claimOne(`,"leaseMs":1000`), s.claimOne("")
		equal(t, "attempt", second.Attempt, 2)
		got := s.expect(207, "POST /v1/work/settle", "["+first.ends("permanent", "")+","+second.ends("succeeded", "")+"]")
		equal(t, "statuses", statuses(t, got), []int{409, 200})
		equal(t, "history", s.outcomes("a"), []string{"crashed", "succeeded"})
	})
}

func TestLapsedLeaseFollowsTheCrashPolicy(t *testing.T) {
	t.Parallel()
	s := mount(t, weirtest.New(t, weir.WithCrashPolicy(func(weir.Task) weir.CrashAction { return weir.CrashDeadLetter })))
	s.add("a", "")
	s.claimOne(`,"leaseMs":1000`)
	s.expect(200, "GET /v1/tasks/a?waitMs=60000", "").mentions(t, `"state":"dead-lettered"`, "sent no heartbeat for 1s (py-1)")
}

func TestALeaseThatLapsesAfterTheTimeoutIsStillACrash(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := mountDirect(t, weirtest.New(t, weir.WithCrashPolicy(func(weir.Task) weir.CrashAction { return weir.CrashDeadLetter })))
		s.add("a", `,"timeoutMs":5000`)
		s.claimOne("")
		time.Sleep(11 * time.Second)
		got := s.Task("a")
		equal(t, "the task", fmt.Sprint(got.State, " ", got.Worker, s.outcomes("a")), "dead-lettered py-1[crashed]")
	})
}

func TestACancelledTaskWhoseLeaseLapsesEndsCancelled(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := mountDirect(t, weirtest.New(t))
		s.add("a", "")
		s.claimOne("")
		s.expect(200, "POST /v1/tasks/a/cancel", "")
		time.Sleep(11 * time.Second)
		equal(t, "the task", fmt.Sprint(s.Task("a").State, s.outcomes("a")), "cancelled [crashed]")
	})
}

func TestLapsedLeaseFollowsTheFlagOfAnotherWorker(t *testing.T) {
	t.Parallel()
	s := mount(t, weirtest.New(t))
	other, err := private.Of(s.Queue).Node.Store.Join(t.Context(), "other", []byte(`{"crashPolicy":{"localAction":"dead-letter"}}`))
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	s.add("a", "")
	s.claimOne(`,"leaseMs":1000`)
	s.expect(200, "GET /v1/tasks/a?waitMs=20000", "").mentions(t, `"state":"dead-lettered"`)
}

func TestTimedOutAttemptIsNotOverlappedWhileItsWorkerLives(t *testing.T) {
	onEach(t, func(t *testing.T, s *site) {
		s.add("a", `,"timeoutMs":50`)
		l := s.claimOne("")
		s.toldToStop(l).mentions(t, "timed out")
		equal(t, "claimed meanwhile", len(s.claim(`,"waitMs":300`)), 0)
		s.expect(200, "POST /v1/work/settle", l.ends("succeeded", ""))
		equal(t, "attempt", s.claimOne("").Attempt, 2)
		equal(t, "history", s.outcomes("a"), []string{"timed-out"})
	}, weir.WithBackoff(weir.BackoffPolicy{Base: time.Millisecond}))
}

func TestCancelReachesTheWorkerAtAHeartbeat(t *testing.T) {
	onEach(t, func(t *testing.T, s *site) {
		s.add("a", "")
		l := s.claimOne("")
		s.expect(200, "POST /v1/tasks/a/cancel", "")
		s.toldToStop(l).mentions(t, "cancelled")
		s.expect(200, "POST /v1/work/settle", l.ends("failed", "")).mentions(t, "cancelled")
	})
}

func TestClaimsGetOnlyWhatTheyAskFor(t *testing.T) {
	onEach(t, func(t *testing.T, s *site) {
		s.expect(200, "POST /v1/tasks", `[{"id":"other","type":"other"},{"id":"slow","type":"job","queue":"slow"},
			{"id":"a","type":"job"},{"id":"b","type":"job"},{"id":"c","type":"job","priority":1}]`)
		var ids []string
		for _, l := range s.claim(`,"max":2,"queues":["default"],"waitMs":60000`) {
			ids = append(ids, l.ID)
		}
		equal(t, "claimed", ids, []string{"c", "a"})
		for id, why := range map[string]string{"b": "is busy (2)", "slow": "working other queues", "other": "no running worker"} {
			eventually(t, id+" had the reason "+why, func() bool { return strings.Contains(s.Task(id).Waiting, why) })
		}
	})
}

func TestNothingIsSpentForAWorkerThatLeft(t *testing.T) {
	onEach(t, func(t *testing.T, s *site) {
		ctx, leave := context.WithCancel(t.Context())
		var poll sync.WaitGroup
		poll.Go(func() {
			_, _ = s.try(ctx, "POST /v1/work/claim", `{"worker":"gone","types":["job"],"max":3,"waitMs":60000}`)
		})
		slots := func(n int) {
			eventually(t, fmt.Sprint("there were slots: ", n), func() bool {
				status, err := s.Status(t.Context())
				check(t, err)
				return slices.ContainsFunc(status.Workers, func(w weir.Worker) bool { return w.Slots == n })
			})
		}
		slots(3)
		leave()
		poll.Wait()
		slots(0)
		s.add("a", `,"maxRetries":0`)
		equal(t, "attempt", s.claimOne("").Attempt, 1)
		equal(t, "history", s.outcomes("a"), nil)
	})
}

func TestGuardsHoldTasksFromRemoteWorkers(t *testing.T) {
	onEach(t, func(t *testing.T, s *site) {
		s.add("a", `,"dependency":"mail"`)
		s.add("b", `,"dependency":"mail"`)
		s.expect(200, "POST /v1/work/settle", s.claimOne("").ends("overloaded", `,"delayMs":60000`))
		equal(t, "claimed in the dependency's pause", len(s.claim(`,"waitMs":200`)), 0)
		s.expect(200, "GET /v1/dependencies", "").mentions(t, `"state":"paused"`)
		s.expect(200, "POST /v1/dependencies/mail/up", "")
		s.expect(200, "POST /v1/queues/default/pause", "")
		equal(t, "claimed in the queue's pause", len(s.claim(`,"waitMs":200`)), 0)
		s.expect(200, "POST /v1/queues/default/resume", "")
		equal(t, "claimed", s.claimOne("").ID, "b")
	})
}

func TestWorkersOfMixedInterestsRunEachTaskOnce(t *testing.T) {
	onEach(t, func(t *testing.T, s *site) {
		const tasks = 600
		specs := make([]weir.Spec, tasks)
		for i := range specs {
			specs[i] = weir.Spec{Type: []string{"a", "b"}[i%2], Dependency: []string{"", "x", "y"}[i%3]}
		}
		_, err := s.EnqueueMany(t.Context(), specs)
		check(t, err)
		var workers sync.WaitGroup
		done := make(chan string, 2*tasks)
		for i := range 9 {
			claim := fmt.Sprintf(`{"worker":"w","types":[%s],"max":%d,"leaseMs":60000}`, []string{`"a"`, `"b"`, `"b","a"`}[i%3], 1+i)
			workers.Go(func() {
				for len(done) < tasks && !t.Failed() {
					got, err := s.try(t.Context(), "POST /v1/work/claim", claim)
					var c claimed
					if err != nil || got.status != 200 || json.Unmarshal([]byte(got.text), &c) != nil || len(c.Tasks) > 1+i {
						t.Errorf("claim: %v, %v", got, err)
					}
					for _, l := range c.Tasks {
						if got, err := s.try(t.Context(), "POST /v1/work/settle", l.ends("succeeded", "")); err != nil || got.status != 200 {
							t.Errorf("settle: %v, %v", got, err)
						}
						done <- l.ID
					}
				}
			})
		}
		workers.Wait()
		equal(t, "attempts", len(done), tasks)
		equal(t, "succeeded", len(s.Tasks(weir.Filter{States: []weir.State{weir.Succeeded}})), tasks)
	})
}

func TestWorkerReadsTheResultsThatItsTaskComesAfter(t *testing.T) {
	onEach(t, func(t *testing.T, s *site) {
		s.expect(200, "POST /v1/tasks", `[{"id":"sum","type":"job","after":["a","b"]},{"id":"a","type":"job"},{"id":"b","type":"job"}]`)
		long := `"` + strings.Repeat("x", 100<<10) + `"`
		for _, result := range []string{long, "2"} {
			l := s.claimOne("")
			equal(t, "no parents", s.expect(200, "POST /v1/work/parents", l.hold()).text, "[]\n")
			s.expect(200, "POST /v1/work/settle", l.ends("succeeded", `,"result":`+result))
		}
		equal(t, "parents", s.expect(200, "POST /v1/work/parents", s.claimOne("").hold()).text,
			`[{"id":"a","state":"succeeded","result":`+long+`},{"id":"b","state":"succeeded","result":2}]`+"\n")
	})
}
