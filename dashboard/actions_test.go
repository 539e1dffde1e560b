package dashboard_test

import (
	"testing"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/weirtest"
)

func (s *site) expect(states map[string]weir.State) {
	s.t.Helper()
	for id, want := range states {
		if got := s.Task(id).State; got != want {
			s.t.Errorf("task %q is %s, want %s", id, got, want)
		}
	}
}

func TestAPauseOrAMarkHoldsWorkUntilItIsUndone(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ page, hold, release, reason string }{
		{"queues", "do=pause&queue=default", "do=resume&queue=default", `queue "default" has been paused`},
		{"dependencies", "do=mark-down&dependency=smtp&reason=upgrade&for=2h", "do=mark-up&dependency=smtp", "(upgrade); work resumes in 2h"},
	} {
		s := newSite(t, weirtest.New(t))
		s.add(weir.Spec{ID: "a", Type: "good", Dependency: "smtp"})
		s.post(c.page, c.hold).says()
		s.get("").says(c.reason)
		s.get("task?id=a").says("Why it is waiting", c.reason)
		s.post(c.page, c.release).says()
		s.DrainAll()
		s.expect(map[string]weir.State{"a": weir.Succeeded})
	}
}

func TestBulkActionsTakeOnlyWhatMatches(t *testing.T) {
	t.Parallel()
	s := newSite(t, weirtest.New(t))
	s.add(failing("a", "no user 17"), failing("b", "no user 18"), failing("c", "disk full"), failing("d", "refused"))
	s.DrainAll()
	s.get("dead-letters").says("2 no user …", "1 disk full")
	s.post("dead-letters", "do=replay-matches&state=dead-lettered&cause=no+user+…").says("Replayed 2 tasks.").omits("no user")
	after := s.post("tasks?state=dead-lettered", "do=cancel-matches&state=dead-lettered&error=DISK").says("Cancelled 1 task.")
	if after.url.Query().Get("state") != "dead-lettered" {
		t.Errorf("the filter was lost: %s", after.url)
	}
	s.expect(map[string]weir.State{"a": weir.Queued, "b": weir.Queued, "c": weir.Cancelled, "d": weir.DeadLettered})
	s.post("task?id=c", "do=replay&id=c").says("replayed")
	s.expect(map[string]weir.State{"c": weir.Queued})
}

func TestSchedulesCanBePausedAndRun(t *testing.T) {
	t.Parallel()
	s := newSite(t, weirtest.New(t))
	check(t, s.SetSchedule(t.Context(), weir.Schedule{Name: "yearly", Cron: "30 2 1 7 *", TimeZone: "Europe/Berlin", Tasks: []weir.Spec{{Type: "good"}}}))
	s.get("schedules").says("yearly active", "30 2 1 7 * in Europe/Berlin", "It has not run yet")
	s.post("schedules", "do=pause-schedule&schedule=yearly").says("yearly paused")
	s.post("schedules", "do=run-schedule&schedule=yearly").says("Enqueued 1 task.", "Last run unfinished", "yearly@")
	s.post("schedules", "do=resume-schedule&schedule=yearly").says("yearly active")
}
