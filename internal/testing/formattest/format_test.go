package formattest

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/archive"
	"github.com/weirqueue/weir/internal/testing/pgtest"
	"github.com/weirqueue/weir/internal/testing/testenv"
	"github.com/weirqueue/weir/internal/testing/teststore"
	"github.com/weirqueue/weir/postgres"
	"github.com/weirqueue/weir/sqlite"
	"github.com/weirqueue/weir/weirtest"
)

func TestMain(m *testing.M) { teststore.Main(m) }

// The files of format 1. Each store has its export beside it.
const (
	sqliteFile   = "testdata/1/store.sqlite"
	postgresDump = "testdata/1/postgres.sql"
	exportSuffix = ".jsonl"
	dumpedSchema = "weir_fixture"
)

// The tasks that use only what format 1 had are notes.
var (
	note  = weir.Define[string]("note")
	notes = weir.Filter{Type: note.Type()}
)

func TestAStoredSQLiteFileOpensWhole(t *testing.T) {
	t.Parallel()
	carriesOn(t, opensWhole(t, openSQLite(t, sqliteFile), read(t, sqliteFile+exportSuffix)))
}

func TestAStoredPostgreSQLDumpOpensWhole(t *testing.T) {
	t.Parallel()
	carriesOn(t, opensWhole(t, openPostgres(t, postgresDump), read(t, postgresDump+exportSuffix)))
}

// copyOf returns the path of a copy of a stored SQLite file.
func copyOf(t *testing.T, stored string) string {
	path := filepath.Join(t.TempDir(), "weir.db")
	check(t, os.WriteFile(path, read(t, stored), 0o600))
	return path
}

// restored returns the URL of a schema that holds a stored dump.
func restored(t *testing.T, dump string) string {
	url := pgtest.URL(t)
	_, schema := pgtest.Split(t, url)
	pgtest.Exec(t, url, strings.ReplaceAll(string(read(t, dump)), dumpedSchema, schema))
	return url
}

// quiet keeps the progress of an upgrade out of a test's output.
func quiet(weir.Upgrade) {}

func openSQLite(t *testing.T, stored string) weir.Store {
	s, err := sqlite.Open(t.Context(), copyOf(t, stored), sqlite.OnUpgrade(quiet))
	check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func openPostgres(t *testing.T, dump string) weir.Store {
	s, err := postgres.Connect(t.Context(), restored(t, dump), postgres.OnUpgrade(quiet))
	check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestAStoredExportImportsWhole(t *testing.T) {
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		export := read(t, sqliteFile+exportSuffix)
		q := asOf(t, open(), export)
		_, err := q.Import(t.Context(), bytes.NewReader(export))
		check(t, err)
		carriesOn(t, q)
	})
}

func opensWhole(t *testing.T, s weir.Store, export []byte) *weirtest.Queue {
	q := asOf(t, s, export)
	var now strings.Builder
	_, err := q.Export(t.Context(), &now)
	check(t, err)
	// The header has a new id and time.
	equal(t, "the export", strings.Split(now.String(), "\n")[1:], strings.Split(string(export), "\n")[1:])
	var listed weir.Counts
	for _, task := range q.Tasks(weir.Filter{}) {
		listed[task.State]++
	}
	kept, err := q.Counts(t.Context())
	check(t, err)
	equal(t, "the kept counts", kept, listed)
	equal(t, "the notes", count(t, q, notes), weir.Counts{
		weir.Queued: 5, weir.Scheduled: 1, weir.Blocked: 3, weir.Running: 1,
		weir.Retrying: 1, weir.Succeeded: 4, weir.DeadLettered: 1, weir.Cancelled: 1,
	})
	return q
}

func count(t *testing.T, q *weirtest.Queue, f weir.Filter) weir.Counts {
	t.Helper()
	counts, err := q.CountMatches(t.Context(), f)
	check(t, err)
	return counts
}

// carriesOn checks that what [fillFormat1] left still has its effect, and that all of it can be worked.
func carriesOn(t *testing.T, q *weirtest.Queue) {
	ctx := t.Context()
	receipt, err := note.Enqueue(ctx, q.Queue, "succeeded", weir.IdempotencyKey("key"))
	check(t, err)
	equal(t, "the key", receipt.Duplicate && receipt.State == weir.Succeeded, true)
	equal(t, "its task", string(q.Task(receipt.ID).Payload), `"succeeded"`)
	add(t, q, "third", weir.OrderingKey("line"))

	var ran []string
	note.Handle(q.Queue, func(_ context.Context, text string) error { ran = append(ran, text); return nil })
	q.DrainAll(weir.MaxWait(0))
	equal(t, "what nothing held", ran, []string{"running"})

	check(t, q.Resume(ctx, "paused"))
	check(t, q.MarkUp(ctx, "billing"))
	_, err = q.ReplayAll(ctx, weir.Filter{Type: note.Type(), States: []weir.State{weir.DeadLettered, weir.Cancelled}})
	check(t, err)
	_, err = q.RunSchedule(ctx, "yearly")
	check(t, err)
	q.DrainAll()
	inOrder := []string{"dead", "second", "third", "scheduled", "child", "grandchild"}
	equal(t, "the order", slices.DeleteFunc(ran, func(id string) bool { return !slices.Contains(inOrder, id) }), inOrder)
	equal(t, "the counts at the end", count(t, q, notes), weir.Counts{weir.Succeeded: 19})
	equal(t, "the dead letter's first error", q.Task("dead").History[0].Error, "broken")
}

// A shifted store has a clock that is set back.
type shifted struct {
	weir.Store
	by time.Duration
}

func (s shifted) Now() time.Time { return s.Store.Now().Add(-s.by) }

// asOf returns a queue whose clock starts when the export was made, so that nothing has expired.
func asOf(t *testing.T, s weir.Store, export []byte) *weirtest.Queue {
	r, err := archive.NewReader(bytes.NewReader(export))
	check(t, err)
	return weirtest.On(t, shifted{s, s.Now().Sub(r.Header.At)}, weir.WithWorkers(1))
}

func add(t *testing.T, q *weirtest.Queue, id string, options ...weir.TaskOption) {
	t.Helper()
	_, err := note.Enqueue(t.Context(), q.Queue, id, append(options, weir.ID(id))...)
	check(t, err)
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

var check = testenv.Check

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}
