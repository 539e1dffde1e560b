package postgres

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/testing/pgtest"
	"github.com/weirqueue/weir/internal/testing/storetest"
)

func TestTimeoutsOfARoleDoNotApply(t *testing.T) {
	t.Parallel()
	app := asApp(t, pgtest.Dedicated(t).URL(), `do $$ declare setting text; begin
		for setting in select name from pg_settings where name in ('statement_timeout', 'lock_timeout',
			'transaction_timeout', 'idle_in_transaction_session_timeout', 'idle_session_timeout')
		loop execute format('alter role app set %I = 700', setting); end loop; end $$`)
	for _, address := range []string{app, pgtest.Bouncer(t, app)} {
		s := connect(t, address)
		check(t, s.transact(t.Context(), store.LockSnapshot, func(tx *tx) error {
			time.Sleep(time.Second)
			return tx.run(t.Context(), query("select pg_sleep(1)"))
		}))
	}
}

func inDatabase(t testing.TB, address, database string) string {
	u := must(url.Parse(address))(t)
	u.Path = database
	return u.String()
}

func TestAnyEncodingKeepsAnyText(t *testing.T) {
	t.Parallel()
	const text = "заказ-é…”😀"
	admin := pgtest.Dedicated(t).URL()
	for _, encoding := range []string{"UTF8", "LATIN1", "WIN1252", "EUC_JP", "SQL_ASCII"} {
		t.Run(encoding, func(t *testing.T) {
			t.Parallel()
			name := strings.ToLower(encoding)
			pgtest.Exec(t, admin, "create database "+name+" template template0 encoding '"+encoding+"'")
			address, ctx := inDatabase(t, admin, name), t.Context()
			s := connect(t, address+"&options=-c%20client_encoding%3DLATIN2")
			q := newQueue(s)
			job.Handle(q, func(context.Context, int) error { return errors.New(text) })
			options := func(id string) []weir.TaskOption {
				return []weir.TaskOption{weir.ID(id), weir.InQueue(text), weir.MaxRetries(0)}
			}
			must(job.Enqueue(ctx, q, 0, options(text)...))(t)
			for i, tx := range []storetest.UserTx{beginPgx(t, s, address), beginSQL(t, s, "postgres", address)} {
				must(job.Enqueue(ctx, q, 0, append(options(text+strings.Repeat("!", i+1)), weir.InTx(tx.UserTx))...))(t)
				if keys := must(tx.Keys(ctx, store.KeyQuery{Names: []string{"i:" + text}}))(t); len(keys) != 1 || keys[0].Holder != text {
					t.Errorf("a user's transaction sees the keys %v", keys)
				}
				check(t, tx.Commit())
			}
			must(q.Drain(ctx))(t)
			causes := must(s.Causes(ctx, 10))(t)
			if len(causes) != 1 || causes[0].Cause != task.CauseOf(text) || causes[0].Count != 3 {
				t.Fatalf("the causes are %v", causes)
			}
			if page := must(s.Scan(ctx, store.Query{States: []task.State{task.DeadLettered}, Cause: causes[0].Cause, Limit: 9}))(t); len(page.Tasks) != 3 {
				t.Errorf("%d tasks have that cause, want 3", len(page.Tasks))
			}
			for _, flow := range must(s.Activity(ctx, time.Time{}))(t) {
				if flow.Queue != text {
					t.Errorf("there is a flow for the queue %q", flow.Queue)
				}
			}
		})
	}
}

func TestTextOfFormat1SurvivesInAnotherEncoding(t *testing.T) {
	t.Parallel()
	admin := pgtest.Dedicated(t).URL()
	pgtest.Exec(t, admin, "create database latin template template0 encoding 'LATIN1'")
	address := inDatabase(t, admin, "latin")
	pgtest.Exec(t, address, "create schema weir; "+format1)
	for seq, client := range []string{"LATIN1", "UTF8"} {
		pgtest.Exec(t, address+"&client_encoding="+client, fmt.Sprintf(`
			insert into weir.done values (1, 6, %d, 0, 1, '{0}', 'w', 'café');
			insert into weir.flow values (0, 1, 0, 0, 0, 0, 0, 0, 'café')`, seq))
	}
	s := connect(t, address)
	if causes := must(s.Causes(t.Context(), 9))(t); len(causes) != 1 || causes[0].Cause != "café" || causes[0].Count != 2 {
		t.Errorf("the causes are %v", causes)
	}
	if flows := must(s.Activity(t.Context(), time.Time{}))(t); len(flows) != 1 || flows[0].Queue != "café" || flows[0].Arrived != 2 {
		t.Errorf("the flows are %v", flows)
	}
}

func TestTransactionInAnotherDatabaseIsRefused(t *testing.T) {
	t.Parallel()
	cluster := pgtest.Dedicated(t)
	pgtest.Exec(t, cluster.URL(), "create database other")
	s := connect(t, cluster.URL())
	for want, elsewhere := range map[string]string{
		`in the database "other"`: inDatabase(t, cluster.URL(), "other"), "on another server": pgtest.Dedicated(t).URL(),
	} {
		theirs := connect(t, elsewhere) // so that the tables are there
		for _, tx := range []storetest.UserTx{beginPgx(t, s, elsewhere), beginSQL(t, s, "postgres", elsewhere)} {
			for range 2 {
				if _, err := job.Enqueue(t.Context(), newQueue(s), 0, weir.InTx(tx.UserTx)); err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("got %v, want that the transaction is %s", err, want)
				}
			}
			check(t, tx.Commit())
		}
		wantQueued(t, theirs, 0)
	}
	check(t, cluster.Restart())
	tx := beginPgx(t, s, cluster.URL())
	insert(t, tx, newTasks(1))
	check(t, tx.Commit())
	wantQueued(t, s, 1)
}
