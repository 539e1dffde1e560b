package weir_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/testing/pgtest"
	"github.com/weirqueue/weir/internal/testing/teststore"
	"github.com/weirqueue/weir/postgres"
	"github.com/weirqueue/weir/weirtest"
)

// secret is in everything that belongs to the customer who is erased.
const secret = "zq7customer"

// eraseAmongOthers leaves a customer's data in every place that a task can, and erases it.
func eraseAmongOthers(t *testing.T, q *weirtest.Queue) weir.Pruned {
	ctx := t.Context()
	record(q, func(ctx context.Context, text string) error {
		fmt.Fprintln(weir.JobFrom(ctx).Stdout(), strings.Repeat(text, 2000))
		switch {
		case strings.HasSuffix(text, "bad"):
			return errors.New(text)
		case strings.HasSuffix(text, "parent"):
			_, stepErr := weir.Step(ctx, text, func(context.Context) (string, error) { return text, nil })
			_, childErr := q.Enqueue(ctx, weir.Spec{Type: "unhandled", IdempotencyKey: text}, weir.AsChild())
			if err := errors.Join(stepErr, childErr, weir.SaveCursor(ctx, text)); err != nil {
				return err
			}
			_, err := weir.Await[string](ctx, text, 0)
			return err
		case strings.HasSuffix(text, "limited"):
			return weir.RetryAfter(time.Hour, errors.New(text))
		case strings.HasSuffix(text, "slow"):
			weir.ReportProgress(ctx, 1, 2, text)
			<-ctx.Done()
		}
		return nil
	})
	theirs := func(id string, options ...weir.TaskOption) {
		add(t, q, secret+id, append(options, weir.Tenant(secret), weir.Tags(secret+"tag"), weir.MaxRetries(1))...)
	}
	theirs("done", weir.IdempotencyKey(secret), weir.UniqueKey(secret))
	add(t, q, "bystander", weir.IdempotencyKey("theirs to keep"), weir.Tenant("other"))
	theirs("bad", weir.OrderingKey(secret), weir.Uses(secret+".example"))
	theirs("behind", weir.OrderingKey(secret), weir.After(secret+"done"))
	theirs("parent")
	check(t, q.Signal(ctx, secret+"parent", secret, secret))
	q.DrainAll()
	override(t, q, "tenants."+secret, "3", 0)
	override(t, q, "dependencies.shared.tenantRate", `{ limit = 5, per = "1h" }`, 0)
	add(t, q, "neighbour", weir.Uses("shared"), weir.Tenant("other"))
	theirs("limited", weir.Uses("shared"))
	q.DrainAll(weir.MaxWait(0))
	theirs("named", weir.Delay(time.Hour))
	check(t, q.Cancel(weir.WithAuthor(ctx, "on-call"), secret+"named"))
	theirs("later", weir.Delay(time.Hour))
	theirs("cancelled", weir.Delay(time.Hour))
	_, err := q.CancelAll(ctx, weir.Filter{Tenant: secret, IDPrefix: secret + "can"})
	check(t, err)
	check(t, q.MarkDown(ctx, secret+".example", "", time.Nanosecond))
	theirs("slow")
	stop := running(t, q)
	eventually(t, "it reported", func() bool { return q.Task(secret+"slow").Progress != nil })

	counted, err := q.Erase(ctx, weir.Filter{Tenant: secret}, weir.EraseOptions{DryRun: true})
	check(t, err)
	equal(t, "counted", counted.Count, 10)
	erased, err := q.Erase(ctx, weir.Filter{Tenant: secret}, weir.EraseOptions{})
	check(t, err)
	equal(t, "erased", erased.Count, 10)
	equal(t, "kept", erased.Kept, nil)
	equal(t, "left", found(t, q, weir.Filter{}), "bystander neighbour")
	equal(t, "by its key", found(t, q, weir.Filter{Key: "theirs to keep"}), "bystander")
	mentions(t, strings.Join(erased.Notes, " "), `A worker still remembers "`+secret+`.example"`)
	stop()
	erased, err = q.Erase(ctx, weir.Filter{Tenant: secret}, weir.EraseOptions{})
	check(t, err)
	return erased
}

func TestEraseLeavesNoByteInASQLiteFile(t *testing.T) {
	t.Parallel()
	s := teststore.SQLite(t)()
	equal(t, "notes", eraseAmongOthers(t, weirtest.On(t, s)).Notes, nil)
	for _, suffix := range []string{"", "-wal", "-shm"} {
		data, err := os.ReadFile(s.Location() + suffix)
		check(t, err)
		if at := bytes.Index(data, []byte(secret)); at >= 0 {
			t.Errorf("the file%s still has %q", suffix, data[max(at-100, 0):at+100])
		}
	}
}

func TestEraseLeavesNoRowInPostgreSQL(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), pgtest.URL(t)
	s, err := postgres.Connect(ctx, url)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	mentions(t, strings.Join(eraseAmongOthers(t, weirtest.On(t, s)).Notes, ""), "VACUUM FULL")

	server, schema := pgtest.Split(t, url)
	conn, err := pgx.Connect(ctx, server)
	check(t, err)
	defer conn.Close(ctx)
	var tables []string
	check(t, conn.QueryRow(ctx, `select array_agg(tablename) from pg_tables where schemaname = $1`, schema).Scan(&tables))
	for _, table := range tables {
		var rows []string
		sql := fmt.Sprintf(`select array_agg(t::text) from %s.%s t where t::text ~ '%s|%x'`, schema, table, secret, secret)
		check(t, conn.QueryRow(ctx, sql).Scan(&rows))
		equal(t, "their rows in "+table, rows, nil)
	}
}

func TestEraseSaysWhatIsLeft(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		ctx := t.Context()
		add(t, q, "needed", weir.Tags("user:7"))
		add(t, q, "free", weir.Tags("user:7"), weir.IdempotencyKey("key"))
		add(t, q, "another's", weir.After("needed"))
		check(t, q.SetSchedule(ctx, weir.Schedule{Name: "nightly", Every: time.Hour, Tasks: []weir.Spec{{Type: "note", Tags: []string{"user:7"}}}}))

		_, err := q.Erase(ctx, weir.Filter{Queue: "default"}, weir.EraseOptions{})
		mentions(t, errorOf[*weir.InvalidError](t, err).Error(), "tenant", "tag")
		erased, err := q.Erase(ctx, weir.Filter{Tag: "user:7"}, weir.EraseOptions{})
		check(t, err)
		equal(t, "kept", erased.Kept, []weir.Kept{{Reason: "a task that depends on it may still run", Count: 1, IDs: []string{"needed"}}})
		equal(t, "the first note", erased.Notes[0], `The schedule "nightly" still names "user:7".`)
		add(t, q, "reuses the key", weir.IdempotencyKey("key"))
		equal(t, "left", found(t, q, weir.Filter{}), "needed another's reuses the key")
	})
}

func TestPruneSaysWhyItKeepsATask(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		record(q, nil)
		add(t, q, "named")
		q.DrainAll()
		add(t, q, "queued")
		var kept []weir.Kept
		n, err := q.Prune(t.Context(), weir.Filter{IDs: []string{"named", "queued"}}, weir.PruneOptions{OnKept: func(k weir.Kept) { kept = append(kept, k) }})
		check(t, err)
		equal(t, "pruned", n, 0)
		equal(t, "kept", kept, []weir.Kept{
			{Reason: "it has an id of your own, which could then run again", Count: 1, IDs: []string{"named"}},
			{Reason: "it has not finished", Count: 1, IDs: []string{"queued"}},
		})
	})
}

func TestEraseTakesAChainOfSeveralPages(t *testing.T) {
	t.Parallel()
	q := weirtest.New(t)
	specs := make([]weir.Spec, 2100)
	for i := range specs {
		specs[i] = weir.Spec{ID: fmt.Sprint(i), Type: "note", Tenant: "acme"}
		if i > 0 {
			specs[i].After = []string{fmt.Sprint(i - 1)}
		}
	}
	_, err := q.EnqueueMany(t.Context(), specs)
	check(t, err)
	erased, err := q.Erase(t.Context(), weir.Filter{Tenant: "acme"}, weir.EraseOptions{})
	check(t, err)
	equal(t, "erased", erased, weir.Pruned{Count: len(specs)})
}

func TestAnEraseLeavesTheDependencyOfAStepAlone(t *testing.T) {
	onEach(t, func(t *testing.T, q *weirtest.Queue) {
		var ran journal
		record(q, func(ctx context.Context, _ string) error {
			_, err := ran.step(ctx, "charge", weir.StepUses("bank"))
			return err
		})
		check(t, q.MarkUp(t.Context(), "hooks.acme.example"))
		check(t, q.MarkDown(t.Context(), "bank", "maintenance", 0))
		add(t, q, "x", weir.Tenant("acme"), weir.Uses("hooks.acme.example"))
		q.DrainAll(weir.MaxWait(0))
		_, err := q.Erase(t.Context(), weir.Filter{Tenant: "acme"}, weir.EraseOptions{})
		check(t, err)
		log, err := q.Audit(t.Context())
		check(t, err)
		equal(t, "what the two marks were about", []string{log[1].Target, log[2].Target}, []string{"bank", "(erased)"})
	})
}
