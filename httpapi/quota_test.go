package httpapi_test

import (
	"testing"
	"time"

	"github.com/weirqueue/weir"
)

func TestARemoteWorkerPassesOnAQuota(t *testing.T) {
	const usedUp = `,"headers":{"x-ratelimit-limit":"60","x-ratelimit-remaining":"0","x-ratelimit-reset":"600"}`
	onEach(t, func(t *testing.T, s *site) {
		s.add("served", `,"dependency":"a"`)
		s.expect(200, "POST /v1/work/settle", s.claimOne("").ends("succeeded", usedUp))
		d, err := s.Dependency(t.Context(), "a")
		equal(t, "a", []any{err, d.State, len(d.Quotas)}, []any{nil, weir.DependencyThrottled, 1})

		s.add("refused", `,"dependency":"b"`)
		s.expect(200, "POST /v1/work/settle", s.claimOne("").ends("failed", `,"status":403`+usedUp))
		task := s.Task("refused")
		equal(t, "attempts spent on a 403 for a quota", task.Attempts, 0)
		equal(t, "its wait is the reset", task.DueAt.Sub(task.History[0].EndedAt) >= 10*time.Minute, true)
	})
}

func TestAnOverrideExpiresWhereOnlyRemoteWorkersRun(t *testing.T) {
	onEach(t, func(t *testing.T, s *site) {
		_, err := s.Set(t.Context(), "dependencies.a.rate.perDay", "1", weir.SetOptions{For: time.Hour})
		equal(t, "error", err, nil)
		s.add("first", `,"dependency":"a"`)
		s.add("second", `,"dependency":"a"`)
		s.expect(200, "POST /v1/work/settle", s.claimOne("").ends("succeeded", ""))
		s.Advance(2 * time.Hour)
		equal(t, "tasks claimed afterwards", len(s.claim(`,"waitMs":15000`)), 1)
	})
}
