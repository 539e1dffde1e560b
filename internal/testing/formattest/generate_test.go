package formattest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/testing/pgtest"
	"github.com/weirqueue/weir/postgres"
	"github.com/weirqueue/weir/sqlite"
	"github.com/weirqueue/weir/weirtest"
)

var generate = flag.Bool("generate", false, "write the stored files, which must not exist (needs pg_dump)")

// notPortable are the lines of a dump that only psql, or only some servers, can read.
var notPortable = regexp.MustCompile(`(?m)^(--.*|\\.*|SET .*|SELECT pg_catalog.set_config.*|)\n`)

func TestGenerate(t *testing.T) {
	if !*generate {
		t.Skip("it runs with -generate, once for each format")
	}
	check(t, os.MkdirAll(filepath.Dir(sqliteFile2), 0o750))
	path := filepath.Join(t.TempDir(), "weir.db")
	file, err := sqlite.Open(t.Context(), path)
	check(t, err)
	fill(t, file, sqliteFile2)
	create(t, sqliteFile2, read(t, path))

	url := pgtest.URL(t)
	tables, err := postgres.Connect(t.Context(), url)
	check(t, err)
	fill(t, tables, postgresDump2)
	server, schema := pgtest.Split(t, url)
	dump, err := exec.CommandContext(t.Context(), "pg_dump", "--inserts", "--no-owner", "--no-privileges", "--schema", schema, server).Output()
	check(t, err)
	create(t, postgresDump2, bytes.ReplaceAll(notPortable.ReplaceAll(dump, nil), []byte(schema), []byte(dumpedSchema)))
}

// create never overwrites: a released format does not change.
func create(t *testing.T, path string, data []byte) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	check(t, err)
	_, err = f.Write(data)
	check(t, cmp.Or(err, f.Close()))
}

// fill leaves some of everything in s, closes it, and writes the files that go beside the stored one.
func fill(t *testing.T, s weir.Store, stored string) {
	create(t, stored+leaseSuffix, []byte(fillFormat2(t, s)))
	q := weirtest.On(t, s)
	fillFormat1(t, q)
	abandon(t, s)
	var export bytes.Buffer
	_, err := q.Export(t.Context(), &export)
	check(t, cmp.Or(err, s.Close()))
	create(t, stored+exportSuffix, export.Bytes())
}

// fillFormat1 adds some of everything that format 1 had.
func fillFormat1(t *testing.T, q *weirtest.Queue) {
	ctx := t.Context()
	weir.DefineFunc[string, int64]("note").Handle(q.Queue, func(_ context.Context, text string) (int64, error) {
		if text != "succeeded" {
			return 0, errors.New("broken")
		}
		return 9007199254740993, nil
	})
	succeeded := weirtest.Run(q, note, "succeeded", weir.IdempotencyKey("key"))
	add(t, q, "dead", weir.MaxRetries(0), weir.OrderingKey("line"), weir.Tenant("acme"))
	add(t, q, "second", weir.OrderingKey("line"))
	add(t, q, "retrying", weir.Backoff(weir.BackoffPolicy{Base: time.Hour}))
	add(t, q, "scheduled", weir.Delay(2*time.Hour), weir.DeadlineIn(100*time.Hour))
	add(t, q, "child", weir.After(succeeded.ID, "scheduled"))
	add(t, q, "grandchild", weir.After("child"), weir.RunAlways())
	q.DrainAll(weir.MaxWait(0))

	add(t, q, "cancelled")
	check(t, q.Cancel(ctx, "cancelled"))
	add(t, q, "paused", weir.InQueue("paused"), weir.UniqueKey("unique"), weir.Priority(3))
	check(t, q.Pause(ctx, "paused"))
	add(t, q, "held", weir.Uses("billing"))
	check(t, q.MarkDown(ctx, "billing", "maintenance", 0))
	tick, err := note.Spec("tick")
	check(t, err)
	check(t, q.SetSchedule(ctx, weir.Schedule{Name: "yearly", Every: 365 * 24 * time.Hour, Tasks: []weir.Spec{tick}}))
	add(t, q, "running")
	// Tasks that are added or settled together share rows.
	_, err = note.EnqueueMany(ctx, q.Queue, []string{"a", "b", "c", "d", "e", "f"}, weir.InQueue("paused"))
	check(t, err)
}

// abandon has a worker finish three paused tasks, start another task, and die.
func abandon(t *testing.T, s weir.Store) {
	session, err := s.Join(t.Context(), "gone", []byte(`{}`))
	check(t, err)
	claim := func(queue string, limit int) store.Claim {
		return store.Claim{Heads: []store.Head{{Track: task.Track{Lane: task.Lane{Queue: queue, Type: "note"}}}}, Limit: limit, Pick: store.PickNewest}
	}
	now := s.Now().Truncate(time.Microsecond)
	written, err := s.Write(t.Context(), &store.Write{
		Claims: []store.Claim{claim("paused", 4), claim("default", 1)}, Owner: store.Owner{Worker: "gone", Round: 1, At: now},
	})
	check(t, err)
	var w store.Write
	for i, claimed := range written.Claimed[0] {
		outcome := task.Outcome{Kind: task.KindSucceeded}
		if claimed.Priority > 0 {
			outcome.Kind = task.KindReleased
		}
		change, _ := task.Apply(claimed, outcome, task.Policy{}, now.Add(time.Duration(i)*time.Microsecond))
		w.Changes = append(w.Changes, change)
	}
	_, err = s.Write(t.Context(), &w)
	check(t, cmp.Or(err, session.Close()))
}
