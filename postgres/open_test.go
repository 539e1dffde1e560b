package postgres

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/testing/pgtest"
)

func TestManyProcessesSetUpAtOnce(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	var group errgroup.Group
	for range 12 {
		group.Go(func() error {
			s, err := Connect(t.Context(), url)
			if err != nil {
				return err
			}
			_, err = s.Write(t.Context(), &store.Write{Insert: newTasks(1)})
			return errors.Join(err, s.Close())
		})
	}
	check(t, group.Wait())
	wantQueued(t, connect(t, url), 12)
}

func TestMustExistCreatesNothing(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	for range 2 {
		if _, err := Connect(t.Context(), url, MustExist()); !errors.Is(err, fs.ErrNotExist) {
			t.Fatalf("got %v, want fs.ErrNotExist", err)
		}
	}
	_, schema := pgtest.Split(t, url)
	pgtest.Exec(t, url, SchemaSQL(schema))
	insert(t, connect(t, url, MustExist()), newTasks(1))
}

func TestNewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	pgtest.Exec(t, url, "update "+connect(t, url).quoted+".meta set format = 99")
	if _, err := Connect(t.Context(), url); err == nil || !strings.Contains(err.Error(), "newer Weir") {
		t.Fatalf("got %v", err)
	}
}

func TestSchemaNameStaysAName(t *testing.T) {
	t.Parallel()
	url, name := pgtest.URL(t), `Odd "weir.$1" $$ 'name'; \ é`
	t.Cleanup(func() { pgtest.Exec(t, url, "drop schema "+quote(name)+" cascade") })
	s := connect(t, url, Schema(name))
	tx := beginSQL(t, s, "postgres", url)
	insert(t, tx, newTasks(1))
	check(t, tx.Commit())
	insert(t, s, newTasks(1))
	wantQueued(t, s, 2)
	for _, bad := range []string{"", "a\x00b", "\xff", strings.Repeat("x", 64)} {
		if _, err := Connect(t.Context(), url, Schema(bad)); err == nil {
			t.Errorf("the name %q was accepted", bad)
		}
	}
}

func TestErrorsHideThePassword(t *testing.T) {
	t.Parallel()
	server := must(url.Parse(pgtest.URL(t)))(t)
	server.User = url.UserPassword("nobody", "hunter2")
	for _, address := range []string{
		server.String(),
		server.String() + "&sslmode=nonsense",
		"postgres://u:hunter2/more@127.0.0.1:x/db",
		"host=127.0.0.1 port=x password = 'hunter2",
	} {
		if _, err := Connect(t.Context(), address); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	}
}

func TestOrdinaryRoleWithCarelessSettings(t *testing.T) {
	t.Parallel()
	admin := pgtest.Dedicated(t).URL()
	pgtest.Exec(t, admin, `create role app login password 'secret'; create schema weir authorization app;
		alter role app set synchronous_commit = off; alter role app set default_transaction_isolation = serializable`)
	app := must(url.Parse(admin))(t)
	app.User = url.UserPassword("app", "secret")
	connect(t, app.String())
	pgtest.Exec(t, admin, `alter table weir.body add check (current_setting('synchronous_commit') = 'on'
		and current_setting('transaction_isolation') = 'read committed')`)
	for _, address := range []string{app.String(), pgtest.Bouncer(t, app.String())} {
		s := connect(t, address)
		insert(t, s, newTasks(1))
		check(t, s.Atomically(t.Context(), store.LockTasks, func(tx store.Tx) error {
			insert(t, tx, newTasks(1))
			return nil
		}))
	}
}

func TestOpenNeitherNeedsNorClosesThePool(t *testing.T) {
	t.Parallel()
	server, schema := pgtest.Split(t, pgtest.URL(t))
	config := must(pgxpool.ParseConfig(server))(t)
	config.MaxConns = 1
	pool := must(pgxpool.NewWithConfig(t.Context(), config))(t)
	defer pool.Close()
	only := must(pool.Acquire(t.Context()))(t)

	s := must(Open(t.Context(), pool, Schema(schema)))(t)
	insert(t, s, newTasks(1))
	must(must(s.Join(t.Context(), "w", nil))(t).Beat(t.Context(), nil))(t)
	check(t, s.Close())
	only.Release()
	check(t, pool.Ping(t.Context()))
	if _, err := s.QueueHeads(t.Context(), ""); !errors.Is(err, store.ErrClosed) {
		t.Fatalf("got %v, want ErrClosed", err)
	}
}

func TestRoleThatOnlyHasGrants(t *testing.T) {
	t.Parallel()
	admin := pgtest.Dedicated(t).URL()
	pgtest.Exec(t, admin, SchemaSQL("weir")+`create role app login password 'secret';
		grant usage on schema weir to app;
		grant select, insert, update, delete on all tables in schema weir to app;
		grant usage, update on all sequences in schema weir to app`)
	app := must(url.Parse(admin))(t)
	app.User = url.UserPassword("app", "secret")
	q := newQueue(connect(t, app.String(), MustExist()))
	job.Handle(q, func(context.Context, int) error { return nil })
	must(job.Enqueue(t.Context(), q, 0))(t)
	work(t, q)
	awaitSuccesses(t, q, 1)
}

// Logical replication copies tables, but not sequences.
func TestSequenceBehindItsTableIsRefused(t *testing.T) {
	t.Parallel()
	for _, sequence := range []string{"task_seq", "doc_version"} {
		url := pgtest.URL(t)
		s := connect(t, url)
		must(s.Write(t.Context(), &store.Write{Insert: newTasks(10), Docs: []store.Doc{{Name: "d", Value: []byte("1")}}}))(t)
		pgtest.Exec(t, url, "alter sequence "+s.quoted+"."+sequence+" restart")
		behind, err := Connect(t.Context(), url)
		if err == nil {
			check(t, behind.Close())
			t.Fatalf("the store opened with %s behind", sequence)
		}
		_, advice, _ := strings.Cut(err.Error(), "run: ")
		pgtest.Exec(t, url, advice)
		if seq := insert(t, connect(t, url), newTasks(1))[0].Seq; seq != 11 {
			t.Fatalf("the next task got the seq %d, want 11", seq)
		}
	}
}
