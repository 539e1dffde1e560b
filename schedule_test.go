package weir_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/testing/teststore"
	"github.com/weirqueue/weir/weirtest"
)

// step is a note for a schedule, whose id is its payload.
func step(t *testing.T, id string, options ...weir.TaskOption) weir.Spec {
	t.Helper()
	spec, err := note.Spec(id, append(options, weir.ID(id))...)
	check(t, err)
	return spec
}

func hourly(steps ...weir.Spec) weir.Schedule {
	return weir.Schedule{Name: "job", Every: time.Hour, Tasks: steps}
}

func job(t *testing.T, q *weirtest.Queue) weir.ScheduleStatus {
	t.Helper()
	s, err := q.Schedule(t.Context(), "job")
	check(t, err)
	return s
}

func lastSkip(s weir.ScheduleStatus) string {
	for _, e := range slices.Backward(s.History) {
		if e.Skipped > 0 {
			return e.Reason
		}
	}
	return ""
}

func TestEachTickHasOneRunHoweverManyWorkers(t *testing.T) {
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		s := hourly(step(t, "a"))
		s.CatchUp, s.Overlap = weir.CatchUpAll, weir.OverlapAllow
		var queues []*weirtest.Queue
		var stops []func()
		for range 3 {
			q := weirtest.On(t, open(), weir.WithSchedule(s))
			record(q, nil)
			queues = append(queues, q)
		}
		check(t, queues[0].SetSchedule(t.Context(), s))
		pass := func(d time.Duration) {
			for _, q := range queues {
				q.Advance(d)
			}
		}
		pass(30 * time.Hour)
		for _, q := range queues {
			stops = append(stops, running(t, q))
		}
		eventually(t, "ticks were being run", func() bool { return job(t, queues[0]).Runs > 0 })
		stops[0]()
		pass(30 * time.Hour)
		eventually(t, "all had run", func() bool { return len(queues[0].Tasks(weir.Filter{States: []weir.State{weir.Succeeded}})) >= 60 })
		stops[1]()
		stops[2]()
		tasks := queues[0].Tasks(weir.Filter{})
		equal(t, "tasks, runs and skips", []int64{int64(len(tasks)), job(t, queues[0]).Runs, job(t, queues[0]).Skips}, []int64{60, 60, 0})
		for i, task := range tasks[1:] {
			equal(t, "time between ticks", task.RunAt.Sub(tasks[i].RunAt), time.Hour)
		}
	})
}

func TestRestartsNeitherLoseNorRepeatATick(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		ran := record(q, nil)
		for range 10 { // each drain declares the schedule anew
			q.DrainAll()
			q.Advance(25 * time.Minute)
		}
		equal(t, "runs in 225 minutes", len(ran.read()), 3)

		q.Advance(100 * time.Hour)
		q.DrainAll()
		equal(t, "runs after a long sleep", len(ran.read()), 4)
		equal(t, "skips", job(t, q).Skips, 100)
		mentions(t, lastSkip(job(t, q)), "no worker")

		check(t, q.PauseSchedule(t.Context(), "job"))
		q.Advance(2 * time.Hour)
		q.DrainAll()
		check(t, q.ResumeSchedule(t.Context(), "job"))
		q.DrainAll()
		equal(t, "runs after a pause", len(ran.read()), 4)
		mentions(t, lastSkip(job(t, q)), "paused")
	}, weir.WithSchedule(hourly(step(t, "a"))))
}

func TestARunningWorkerNoticesAnotherProcessSchedule(t *testing.T) {
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		worker, other := weirtest.On(t, open()), weirtest.On(t, open())
		ran := record(worker, nil)
		running(t, worker)
		add(t, other, "first")
		reaches(t, other, "first", weir.Succeeded)
		check(t, other.SetSchedule(t.Context(), hourly(step(t, "tick"))))
		worker.Advance(time.Hour)
		eventually(t, "it ran", func() bool { return slices.Contains(ran.read(), "tick") })
	})
}

func TestATickIsSkippedWhileTheLastRunIsUnfinished(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		var events journal
		q.Subscribe(func(e weir.Event) {
			if e.Kind == weir.EventSkipped {
				events.write(e.Reason)
			}
		})
		check(t, q.SetSchedule(t.Context(), hourly(step(t, "a"))))
		for range 3 { // nothing handles the task
			q.Advance(time.Hour)
			q.DrainAll()
		}
		s := job(t, q)
		equal(t, "runs, skips, entries and events", []int{int(s.Runs), int(s.Skips), len(s.History), len(events.read())}, []int{1, 2, 2, 2})
		equal(t, "outcome", s.LastOutcome, "unfinished")
		_, err := q.RunSchedule(t.Context(), "job")
		equal(t, "what is in the way", errorOf[*weir.StateError](t, err).ID, s.LastRun+".a")
	})
}

func TestCaughtUpRunsFollowOneAnother(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		ran := record(q, nil)
		s := hourly(step(t, "b", weir.After("a")), step(t, "a"))
		s.CatchUp = weir.CatchUpAll
		check(t, q.SetSchedule(t.Context(), s))
		q.Advance(3 * time.Hour)
		q.DrainAll()
		equal(t, "order", strings.Join(ran.read(), ""), "ababab")
	})
}

func TestAFullQueueIsARecordedSkip(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		add(t, q, "in the way")
		check(t, q.SetSchedule(t.Context(), hourly(step(t, "a"), step(t, "b"))))
		q.Advance(time.Hour)
		q.DrainAll()
		equal(t, "tasks", len(q.Tasks(weir.Filter{})), 1)
		equal(t, "the skip", lastSkip(job(t, q)), `queue "default" was full`)
		equal(t, "refused", defaultQueue(t, q).Refused, 2)
	}, weir.WithQueue("default", weir.QueueLimits{MaxDepth: 2}))
}

func TestAFailedStepDoesNotStopItsSchedule(t *testing.T) {
	backup, upload := step(t, "backup"), step(t, "upload", weir.After("backup"))
	failFirst := func(q *weirtest.Queue) *journal {
		failed := false
		return record(q, func(context.Context, string) error {
			if failed {
				return nil
			}
			failed = true
			return weir.Permanent(errBroken)
		})
	}
	t.Run("the later steps wait for a replay", func(t *testing.T) {
		onEach(t, func(t *testing.T, q *weirtest.Queue) {
			ran := failFirst(q)
			check(t, q.SetSchedule(t.Context(), hourly(backup, upload)))
			q.Advance(time.Hour)
			q.DrainAll()
			failed := job(t, q)
			equal(t, "outcome", failed.LastOutcome, "failed")
			q.Advance(time.Hour)
			q.DrainAll()
			check(t, q.Replay(t.Context(), failed.LastRun+".backup"))
			q.DrainAll()
			equal(t, "steps", ran.read(), []string{"backup", "backup", "upload", "backup", "upload"})
		})
	})
	t.Run("a notice goes out at once", func(t *testing.T) {
		onEach(t, func(t *testing.T, q *weirtest.Queue) {
			ran := failFirst(q)
			check(t, q.SetSchedule(t.Context(), hourly(backup, upload,
				step(t, "verify", weir.After("upload")), step(t, "notify", weir.After("backup", "verify"), weir.RunAlways()))))
			q.Advance(time.Hour)
			q.DrainAll()
			equal(t, "steps", ran.read(), []string{"backup", "notify"})
			equal(t, "upload", q.Task(job(t, q).LastRun+".upload").State, weir.Blocked)
			q.Advance(time.Hour)
			q.DrainAll()
			equal(t, "the next run", ran.read()[2:], []string{"backup", "upload", "verify", "notify"})
		})
	})
}

func TestABatchRunsNoSchedule(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		ran := record(q, nil)
		check(t, q.SetSchedule(t.Context(), hourly(step(t, "tick"))))
		q.Advance(time.Hour)
		batch, err := q.OpenBatch(t.Context(), "input", func(yield func(weir.Spec, error) bool) { yield(step(t, "own"), nil) }, false)
		check(t, err)
		_, err = batch.Drain(t.Context())
		check(t, err)
		equal(t, "ran", ran.read(), []string{"own"})
		equal(t, "runs", job(t, q).Runs, 0)
	})
}

func TestAScheduleIsMaskedWhenShownAndWholeWhenRun(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		const payload = `{"url":"http://localhost/hook?token=secret"}`
		var seen journal
		q.Handle("http", func(_ context.Context, job *weir.Job) (json.RawMessage, error) {
			seen.write(fmt.Sprint(string(job.Payload()), job.Untrusted()))
			return nil, nil
		})
		check(t, q.SetSchedule(t.Context(), hourly(weir.Spec{Type: "http", Payload: []byte(payload), Untrusted: true})))
		equal(t, "shown", string(job(t, q).Tasks[0].Payload), `{"url":"http://localhost/hook?token=***"}`)
		_, err := q.RunSchedule(t.Context(), "job")
		check(t, err)
		q.DrainAll()
		equal(t, "run", seen.read(), []string{payload + "true"})

		pruned, err := q.Prune(t.Context(), weir.Filter{}, weir.PruneOptions{})
		check(t, err)
		equal(t, "pruned like any task with a generated id", pruned, 1)
		check(t, q.RemoveSchedule(t.Context(), "job"))
		if err := q.PauseSchedule(t.Context(), "job"); !errors.Is(err, weir.ErrNotFound) {
			t.Errorf("after removing it: %v", err)
		}
		if log := auditLines(t, q); !slices.Contains(log, "remove-schedule job 0") {
			t.Errorf("the audit log lacks the removal: %q", log)
		}
	})
}
