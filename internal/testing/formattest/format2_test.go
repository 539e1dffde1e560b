package formattest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/pace"
	"github.com/weirqueue/weir/internal/remote"
	"github.com/weirqueue/weir/internal/testing/teststore"
	"github.com/weirqueue/weir/internal/worker"
	"github.com/weirqueue/weir/weirtest"
)

// The files of format 2. Beside each store are its export and the token of its remote lease.
const (
	sqliteFile2   = "testdata/2/store.sqlite"
	postgresDump2 = "testdata/2/postgres.sql"
	leaseSuffix   = ".lease"
)

// A flow uses what format 2 added. Its payload says what it does.
var flow = weir.DefineFunc[string, string]("flow")

func TestAStoreOfFormat2OpensWhole(t *testing.T) {
	t.Parallel()
	for stored, open := range map[string]func(*testing.T, string) weir.Store{sqliteFile2: openSQLite, postgresDump2: openPostgres} {
		t.Run(stored, func(t *testing.T) {
			q := opensWhole(t, open(t, stored), read(t, stored+exportSuffix))
			hasFormat2(t, q)
			progress := q.Task("leased").Progress
			equal(t, "the progress", fmt.Sprintf("%d/%d %s", progress.Done, progress.Total, progress.Note), "3/7 größe")
			broker := remote.New(q.Queue)
			settled := broker.Settle(t.Context(), remote.Settlement{Token: string(read(t, stored+leaseSuffix))})
			check(t, cmp.Or(settled[0].Err, broker.Shutdown(t.Context())))
			equal(t, "the leased task", q.Task("leased").State, weir.Succeeded)
			carriesOn(t, q)
			flowsCarryOn(t, q)
		})
	}
}

func TestAnExportOfFormat2ImportsWhole(t *testing.T) {
	teststore.Each(t, func(t *testing.T, open teststore.Opener) {
		export := read(t, sqliteFile2+exportSuffix)
		q := asOf(t, open(), export)
		_, err := q.Import(t.Context(), bytes.NewReader(export))
		check(t, err)
		hasFormat2(t, q)
		carriesOn(t, q)
		flowsCarryOn(t, q)
	})
}

// handleFlows has each step of a flow return the name of the run that did it.
func handleFlows(q *weirtest.Queue, run string) {
	flow.Handle(q.Queue, func(ctx context.Context, does string) (string, error) {
		job := weir.JobFrom(ctx)
		stepRun, err := weir.Step(ctx, "first", func(context.Context) (string, error) { return run, nil }, weir.StepUses("bank"))
		var more string
		switch {
		case err != nil:
		case does == "log":
			fmt.Fprint(job.Stdout(), "out\x00\xff")
			fmt.Fprint(job.Stderr(), "err")
		case does == "fail" && run == "stored":
			err = cmp.Or(weir.SaveCursor(ctx, "page 4"), errors.New("broken"))
		case does == "fail":
			more, err = weir.LoadCursor[string](ctx)
		case does == "sleep":
			err = weir.Sleep(ctx, "nap", 50*time.Hour)
		case does == "await":
			more, err = weir.Await[string](ctx, "answer", 1000*time.Hour)
		case does == "fan out":
			_, err = flow.Enqueue(ctx, q.Queue, "sleep", weir.AsChild())
			if err == nil {
				err = weir.AwaitChildren(ctx)
			}
		}
		return strings.TrimSpace(stepRun + " " + more), err
	})
}

// fillFormat2 adds some of everything that is new in format 2, and returns the token of a remote lease.
func fillFormat2(t *testing.T, s weir.Store) (token string) {
	ctx := weir.WithAuthor(t.Context(), "ada")
	q := weirtest.On(t, s, weir.WithSource("fixture"), weir.WithRetention(weir.Retention{Succeeded: 9000 * time.Hour}),
		weir.WithDependency("bank", weir.Protection{Rate: weir.RatePolicy{PerHour: 100_000}, TenantRate: weir.RatePolicy{PerMinute: 1000}}))
	handleFlows(q, "stored")
	enqueue := func(id, does string, options ...weir.TaskOption) {
		_, err := flow.Enqueue(ctx, q.Queue, does, append(options, weir.ID(id))...)
		check(t, err)
	}
	enqueue("logged", "log", weir.Tags("order:17", "größe"), weir.Cost(2.5), weir.Uses("bank"), weir.Tenant("acme"))
	enqueue("failed", "fail", weir.MaxRetries(0), weir.RetryOnlyIfNoEffect())
	enqueue("awaiting", "await")
	enqueue("parent", "fan out")
	enqueue("after-signal", "", weir.AfterSignal("go"))
	enqueue("signalled", "await", weir.Delay(60*time.Hour))
	enqueue("edited", "", weir.Delay(60*time.Hour))
	enqueue("new-key", "fail", weir.MaxRetries(0))
	q.DrainAll(weir.MaxWait(0))
	check(t, q.Signal(ctx, "signalled", "answer", "early"))
	_, err := q.Edit(ctx, "edited", weir.Edit{Priority: new(5), Payload: json.RawMessage(`"log"`)})
	check(t, cmp.Or(err, q.Replay(ctx, "new-key", weir.NewKey())))
	_, err = q.Set(ctx, "dependencies.bank.rate.perHour", "50000", weir.SetOptions{For: 1000 * time.Hour, Reason: "a sale"})
	check(t, err)
	_, err = q.OpenBatch(ctx, "nightly", func(yield func(weir.Spec, error) bool) { yield(flow.Spec("in a batch")) }, false)
	check(t, err)

	_, err = q.Enqueue(ctx, weir.Spec{ID: "leased", Type: "remote"})
	check(t, err)
	broker := remote.New(q.Queue)
	leases, err := broker.Claim(ctx, remote.Claim{Worker: "far", Types: []string{"remote"}, Wait: time.Minute, Lease: worker.LongestLease})
	check(t, err)
	leases[0].ReportProgress(3, 7, "größe")
	for q.Task("leased").Progress == nil {
		check(t, pace.Sleep(ctx, 10*time.Millisecond))
	}
	atOnce, cancel := context.WithCancel(ctx)
	cancel()
	check(t, broker.Shutdown(atOnce))
	return leases[0].Token
}

// hasFormat2 checks that what [fillFormat2] left is read as it was meant.
func hasFormat2(t *testing.T, q *weirtest.Queue) {
	ctx := t.Context()
	tagged := q.Tasks(weir.Filter{Tag: "größe"})
	equal(t, "the tagged tasks", lists.Map(tagged, func(task weir.Task) string { return fmt.Sprint(task.ID, task.Tags, task.Cost) }),
		[]string{"logged[order:17 größe] 2.5"})
	for stream, want := range map[weir.Stream]string{weir.Stdout: "out\x00\xff", weir.Stderr: "err"} {
		var log strings.Builder
		check(t, q.WriteLogs(ctx, &log, "logged", weir.LogOptions{Stream: stream}))
		equal(t, "the log", log.String(), want)
	}
	equal(t, "whether it may only be retried after no effect", q.Task("failed").RetryOnlyIfNoEffect, true)
	equal(t, "the children", count(t, q, weir.Filter{Parent: "parent"}), weir.Counts{weir.Scheduled: 1})
	equal(t, "the edited priority", q.Task("edited").Priority, 5)

	settings, err := q.Settings(ctx)
	check(t, err)
	inForce := lists.Map(settings, func(s weir.Setting) string { return fmt.Sprint(s.Key, "=", s.Value) })
	for _, want := range []string{"dependencies.bank.rate.perHour=50000", "dependencies.bank.tenantRate.perMinute=1000"} {
		equal(t, fmt.Sprint(want, " is among ", inForce), slices.Contains(inForce, want), true)
	}
	audit, err := q.Audit(ctx)
	check(t, err)
	equal(t, "the audit has the override",
		slices.ContainsFunc(audit, func(e weir.AuditEntry) bool { return e.Author == "ada" && e.Reason == "a sale" }), true)
}

// flowsCarryOn checks that each flow goes on from where [fillFormat2] left it.
func flowsCarryOn(t *testing.T, q *weirtest.Queue) {
	ctx := t.Context()
	batch, err := q.OpenBatch(ctx, "nightly", func(yield func(weir.Spec, error) bool) { yield(flow.Spec("in a batch")) }, false)
	check(t, err)
	equal(t, "the batch is resumed", batch.Resumed && batch.Added == 0, true)
	handleFlows(q, "opened")
	check(t, cmp.Or(q.Signal(ctx, "awaiting", "answer", "late"), q.Signal(ctx, "after-signal", "go", nil), q.Replay(ctx, "failed")))
	q.DrainAll()
	for id, want := range map[string]string{
		"failed": "stored page 4", "new-key": "stored page 4", "awaiting": "stored late", "parent": "stored",
		"after-signal": "opened", "signalled": "opened early", "edited": "opened",
	} {
		equal(t, "the result of "+id, string(q.Task(id).Result), `"`+want+`"`)
	}
	equal(t, "the flows at the end", count(t, q, weir.Filter{Type: flow.Type()}).Unfinished(), 0)
}
