package formattest

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/jackc/pgx/v5"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/lookup"
	"github.com/weirqueue/weir/internal/pace"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/testing/pgtest"
	"github.com/weirqueue/weir/internal/testing/testenv"
	"github.com/weirqueue/weir/postgres"
	"github.com/weirqueue/weir/sqlite"
)

// storedWorker is the worker that the files of format 1 list.
const storedWorker = "gone"

func TestSQLiteIsNotUpgradedUnderAnOldWorker(t *testing.T) {
	t.Parallel()
	path := copyOf(t, sqliteFile)
	check(t, os.Mkdir(path+"-workers", 0o700))
	sum := sha256.Sum256([]byte(storedWorker))
	lock := flock.New(filepath.Join(path+"-workers", hex.EncodeToString(sum[:16])))
	check(t, lock.Lock())

	_, err := sqlite.Open(t.Context(), path)
	testenv.Mentions(t, fmt.Sprint(err), "an older Weir are running ("+storedWorker+")")

	check(t, lock.Unlock())
	s, err := sqlite.Open(t.Context(), path)
	check(t, err)
	check(t, s.Close())
}

func TestPostgreSQLIsNotUpgradedUnderAnOldWorker(t *testing.T) {
	t.Parallel()
	url := restored(t, postgresDump)
	server, schema := pgtest.Split(t, url)
	beat := "update " + schema + ".worker set dead = false, seen = clock_timestamp()"
	pgtest.Exec(t, url, beat)
	conn := connect(t, server)
	alive, kill := context.WithCancel(t.Context())
	var worker sync.WaitGroup
	worker.Go(func() {
		for pace.Sleep(alive, 50*time.Millisecond) == nil {
			if _, err := conn.Exec(t.Context(), beat); err != nil {
				t.Error(err)
			}
		}
	})

	_, err := postgres.Connect(t.Context(), url)
	_, ownErr := connect(t, server).Exec(t.Context(), postgres.SchemaSQL(schema))
	kill()
	worker.Wait()
	testenv.Mentions(t, fmt.Sprint(ownErr), "an older Weir are running")
	testenv.Mentions(t, fmt.Sprint(err), "an older Weir are running ("+storedWorker+")")

	s, err := postgres.Connect(t.Context(), url)
	check(t, err)
	check(t, s.Close())
}

func connect(t *testing.T, server string) *pgx.Conn {
	conn, err := pgx.Connect(t.Context(), server)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// An opener opens one store, and passes on the progress of its upgrade.
type opener func(ctx context.Context, report func(weir.Upgrade)) (weir.Store, error)

// eachOldStore runs test on both stores of format 1.
func eachOldStore(t *testing.T, test func(t *testing.T, open opener, export []byte)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		path := copyOf(t, sqliteFile)
		test(t, func(ctx context.Context, report func(weir.Upgrade)) (weir.Store, error) {
			return sqlite.Open(ctx, path, sqlite.OnUpgrade(report))
		}, read(t, sqliteFile+exportSuffix))
	})
	t.Run("postgres", func(t *testing.T) {
		url := restored(t, postgresDump)
		test(t, func(ctx context.Context, report func(weir.Upgrade)) (weir.Store, error) {
			return postgres.Connect(ctx, url, postgres.OnUpgrade(report))
		}, read(t, postgresDump+exportSuffix))
	})
}

// reports opens the store, which stays open until the test ends, and returns what was reported.
func (open opener) reports(t *testing.T) (s weir.Store, all []weir.Upgrade) {
	s, err := open(t.Context(), func(u weir.Upgrade) { all = append(all, u) })
	check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s, all
}

func TestAnUpgradeReportsItsProgressOnce(t *testing.T) {
	eachOldStore(t, func(t *testing.T, open opener, _ []byte) {
		s, all := open.reports(t)
		equal(t, "the last report", all[len(all)-1], weir.Upgrade{Store: s.Location(), From: 1, To: 2, Activity: "done", Percent: 100, Done: true})
		equal(t, "there are steps", slices.ContainsFunc(all, func(u weir.Upgrade) bool { return u.Activity == "indexing the keys" && !u.Done }), true)
		equal(t, "it never goes back", slices.IsSortedFunc(all, func(a, b weir.Upgrade) int { return a.Percent - b.Percent }), true)
		_, again := open.reports(t)
		equal(t, "the reports of the next open", len(again), 0)
	})
}

func TestAnInterruptedUpgradeLeavesTheStoreAsItWas(t *testing.T) {
	eachOldStore(t, func(t *testing.T, open opener, export []byte) {
		for _, percent := range []int{0, 20, 90} {
			ctx, cancel := context.WithCancel(t.Context())
			_, err := open(ctx, func(u weir.Upgrade) {
				if u.Percent >= percent {
					cancel()
				}
			})
			cancel()
			if !errors.Is(err, context.Canceled) {
				t.Fatalf("at %d%%, got %v", percent, err)
			}
		}
		s, all := open.reports(t)
		equal(t, "it was still to do", all[len(all)-1].Done, true)
		opensWhole(t, s, export)
	})
}

func TestASecondProcessSaysThatItWaitsForTheUpgrade(t *testing.T) {
	eachOldStore(t, func(t *testing.T, open opener, export []byte) {
		var second weir.Store
		var secondErr error
		var reports []weir.Upgrade
		var opening sync.WaitGroup
		waiting := make(chan struct{}, 1)
		first, err := open(t.Context(), func(u weir.Upgrade) {
			if u.Activity != "indexing the keys" {
				return
			}
			opening.Go(func() {
				defer pace.Signal(waiting)
				second, secondErr = open(t.Context(), func(u weir.Upgrade) { reports = append(reports, u); pace.Signal(waiting) })
			})
			<-waiting
		})
		opening.Wait()
		check(t, errors.Join(err, secondErr))
		defer first.Close()
		defer second.Close()
		equal(t, "its reports", len(reports), 1)
		testenv.Mentions(t, reports[0].Activity, "waiting for another process")
		opensWhole(t, second, export)
	})
}

func TestAnUpgradeKeepsWhatAnOpenTransactionCommits(t *testing.T) {
	t.Parallel()
	url := restored(t, postgresDump)
	server, schema := pgtest.Split(t, url)
	// This is how format 1 replayed a task and tried it again, in short.
	old, err := connect(t, server).Begin(t.Context())
	check(t, err)
	_, err = old.Exec(t.Context(), strings.ReplaceAll(`
		insert into weir.history select seq, 100, '{"outcome":"replayed"}'::bytea from weir.done where state = 6;
		insert into weir.history select seq, 101, '{"attempt":1}'::bytea from weir.done where state = 6`, "weir.", schema+"."))
	check(t, err)
	commit := sync.OnceValue(func() error { return old.Commit(t.Context()) })
	s, err := postgres.Connect(t.Context(), url, postgres.OnUpgrade(func(u weir.Upgrade) {
		if u.Done || strings.Contains(u.Activity, "open transaction") {
			_ = commit() // checked below
		}
	}))
	check(t, errors.Join(err, commit()))
	defer s.Close()
	dead, err := lookup.ByID(t.Context(), s, []string{"dead"}, store.Brief)
	check(t, err)
	equal(t, "the version of its effect key", dead[0].RunState.KeyVersion, 1)
}

func TestSchemaSQLRefusesToUpgradeInAnOldSnapshot(t *testing.T) {
	t.Parallel()
	server, schema := pgtest.Split(t, restored(t, postgresDump))
	_, err := connect(t, server).Exec(t.Context(), "begin isolation level repeatable read; "+postgres.SchemaSQL(schema))
	testenv.Mentions(t, fmt.Sprint(err), "read committed")
}

func TestAViewOfTheUsersIsNamedIfItKeepsPostgreSQLFromUpgrading(t *testing.T) {
	t.Parallel()
	url := restored(t, postgresDump)
	_, schema := pgtest.Split(t, url)
	pgtest.Exec(t, url, fmt.Sprintf("create view %s.report as select seq from %[1]s.done", schema))
	_, err := postgres.Connect(t.Context(), url, postgres.OnUpgrade(quiet))
	testenv.Mentions(t, fmt.Sprint(err), ".report depends on table")
}

func TestAnUpgradeWorksThroughPgBouncer(t *testing.T) {
	t.Parallel()
	url := pgtest.Bouncer(t, restored(t, postgresDump))
	s, all := opener(func(ctx context.Context, report func(weir.Upgrade)) (weir.Store, error) {
		return postgres.Connect(ctx, url, postgres.OnUpgrade(report))
	}).reports(t)
	equal(t, "the end was reported", all[len(all)-1].Done, true)
	opensWhole(t, s, read(t, postgresDump+exportSuffix))
}
