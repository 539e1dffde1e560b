package weir_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/weirtest"
)

func TestPagesAndFiltersFindEveryTaskOnce(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		record(q, func(_ context.Context, id string) error {
			if id[1]%2 == 0 {
				return nil
			}
			return weir.Permanent(fmt.Errorf("open /tmp/%s: no such file", id))
		})
		for i := range 7 {
			add(t, q, fmt.Sprint("n", i))
		}
		q.DrainAll()
		add(t, q, "later", weir.InQueue("side"))
		groups, err := q.DeadLetters(t.Context(), 10)
		check(t, err)
		equal(t, "groups", groups, []weir.DeadLetters{{Cause: "open …: no such file", Count: 3, Example: "n5", Error: "open /tmp/n5: no such file"}})

		for want, filter := range map[string]weir.Filter{
			"[n0 n1 n2 n3 n4 n5 n6 later]": {},
			"[n6 n4 n2 n0]":                {States: []weir.State{weir.Succeeded}, Newest: true},
			"[n1 n3 n5]":                   {Cause: groups[0].Cause},
			"[n5 n3 n1]":                   {IDPrefix: "n", Error: "NO SUCH", Newest: true},
			"[n3]":                         {Error: "/n3"},
			"[later]":                      {Queue: "side"},
		} {
			var listed, paged []string
			for _, task := range q.Tasks(filter) {
				listed = append(listed, task.ID)
			}
			for cursor, more := "", true; more; more = cursor != "" {
				page, err := q.Page(t.Context(), filter, cursor, 2)
				check(t, err)
				for _, task := range page.Tasks {
					paged = append(paged, task.ID)
				}
				cursor = page.Next
			}
			equal(t, "listed", fmt.Sprint(listed), want)
			equal(t, "paged", fmt.Sprint(paged), want)
		}
		if _, err := q.Get(t.Context(), "nothing\x00"); !errors.Is(err, weir.ErrNotFound) {
			t.Errorf("got %v, want ErrNotFound", err)
		}
	})
}

func TestByDefaultOnlyOldUnnamedSuccessesArePruned(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		_, handler := failing("bad")
		record(q, handler)
		add(t, q, "named")
		_, err := note.EnqueueMany(t.Context(), q.Queue, []string{"old", "bad"})
		check(t, err)
		openBatch(t, q, "unfinished", "member bad", false)
		q.DrainAll()
		q.Advance(8 * 24 * time.Hour)
		_, err = note.Enqueue(t.Context(), q.Queue, "young")
		check(t, err)
		running(t, q)
		eventually(t, "one was pruned", func() bool { return total(t, q) < 6 })
		var left []string
		for _, task := range q.Tasks(weir.Filter{}) {
			left = append(left, string(task.Payload))
		}
		equal(t, "left", left, []string{`"named"`, `"bad"`, `"member"`, `"bad"`, `"young"`})
	})
}

func TestCredentialsAreMasked(t *testing.T) {
	q := weirtest.New(t)
	for taskType, payloads := range map[string][2]string{
		"http": {
			`{"url":"https://ada:pw@example.com/a?key=pw&b","headers":{"X-Key":"pw","Accept":"*/*"},"body":{"n":9007199254740993}}`,
			`{"url":"https://***@example.com/a?key=***&b","headers":{"X-Key":"***","Accept":"*/*"},"body":{"n":9007199254740993}}`,
		},
		"exec": {
			`{"argv":["curl","-H","Authorization: Bearer pw","postgres://ada:pw@db"],"env":{"KEY":"pw"}}`,
			`{"argv":["curl","-H","Authorization: ***","postgres://***@db"],"env":{"KEY":"***"}}`,
		},
	} {
		receipt, err := q.Enqueue(t.Context(), weir.Spec{Type: taskType, Payload: []byte(payloads[0])})
		check(t, err)
		equal(t, taskType, string(q.Task(receipt.ID).Payload), payloads[1])
	}
}

func TestEveryDeadLetterAmongManySuccessesIsFoundAndReplayed(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		const tasks, dead = 6000, 1200 // more than any one page or transaction takes
		note.Handle(q.Queue, func(_ context.Context, text string) error {
			if last := text[len(text)-1]; last == '0' || last == '5' {
				return weir.Permanent(errBroken)
			}
			return nil
		})
		addNumbered(t, q, tasks)
		q.DrainAll()
		groups, err := q.DeadLetters(t.Context(), 10)
		check(t, err)
		equal(t, "grouped", groups[0].Count, dead)
		byCause := weir.Filter{States: []weir.State{weir.DeadLettered}, Cause: groups[0].Cause}
		found := map[string]bool{}
		for _, task := range q.Tasks(byCause) {
			found[task.ID] = true
		}
		equal(t, "found", len(found), dead)

		replayed, err := q.ReplayAll(t.Context(), byCause)
		check(t, err)
		equal(t, "replayed", replayed, dead)
		ran := record(q, nil)
		q.DrainAll()
		counts, err := q.Counts(t.Context())
		check(t, err)
		equal(t, "runs", len(ran.read()), dead)
		equal(t, "counts", counts, weir.Counts{weir.Succeeded: tasks})
	}, weir.WithWorkers(256))
}
