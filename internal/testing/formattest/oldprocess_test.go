package formattest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ncruces/go-sqlite3"

	"github.com/weirqueue/weir/internal/testing/pgtest"
	"github.com/weirqueue/weir/internal/testing/testenv"
	"github.com/weirqueue/weir/postgres"
	"github.com/weirqueue/weir/sqlite"
)

// These tests send what version 0.1.0 sends, in short. Each statement is prepared before the upgrade.
const upgradedMessage = "a newer Weir has upgraded this store"

func TestAProcessOfFormat1IsToldOfTheUpgradeOnSQLite(t *testing.T) {
	t.Parallel()
	path := copyOf(t, sqliteFile)
	old, err := sqlite3.Open(path)
	check(t, err)
	defer old.Close()
	// Only the application's own library has this function.
	check(t, old.Exec(`CREATE TABLE orders (n); CREATE VIEW report AS SELECT own_function(n) FROM orders`))
	var statements []*sqlite3.Stmt
	for _, sql := range []string{
		`SELECT max(deleted_seq, coalesce((SELECT max(seq) FROM weir_task), 0)) FROM weir_meta`,
		`SELECT lane, priority, nonce, name, max_retries, timeout_ns, enqueued, terms, payload FROM weir_task WHERE seq = 1`,
		`SELECT queue, type, dependency, tenant, batch FROM weir_lane WHERE id = 1`,
		`UPDATE OR FAIL weir_lane SET queued = queued + 1, low_seq = min(low_seq, 1) WHERE id = 1`,
		`SELECT max(version) FROM weir_doc`,
		`INSERT OR REPLACE INTO weir_doc VALUES ('hold/pauses', 99, '{}')`,
		`DELETE FROM weir_doc WHERE name = 'hold/pauses'`,
		`INSERT INTO weir_worker VALUES ('late', '{}')`,
		`SELECT name FROM weir_worker`,
	} {
		statement, _, err := old.Prepare(sql)
		check(t, err)
		defer statement.Close()
		statements = append(statements, statement)
	}

	s, err := sqlite.Open(t.Context(), path, sqlite.OnUpgrade(quiet))
	check(t, err)
	defer s.Close()
	for _, statement := range statements {
		testenv.Mentions(t, fmt.Sprint(statement.SQL(), ": ", statement.Exec()), upgradedMessage)
	}
	check(t, old.Exec(`DROP VIEW report; ALTER TABLE orders RENAME TO purchases`)) // which checks every view
	opensWhole(t, s, read(t, sqliteFile+exportSuffix))
}

func TestAProcessOfFormat1IsToldOfTheUpgradeOnPostgreSQL(t *testing.T) {
	t.Parallel()
	url := restored(t, postgresDump)
	server, schema := pgtest.Split(t, url)
	old := connect(t, server)
	statements := []string{
		`with fresh as (select setval('weir.task_seq', 1) as base) insert into weir.task select base, 1, 1, 1, 0, '', '', '' from fresh`,
		`insert into weir.task select weir.reserve('weir.task_seq', 1, 1, 1), 1, 1, 1, 0, '', '', ''`,
		`insert into weir.arrival (lane, tier, rank, seq) values (1, 0, 0, 1)`,
		`insert into weir.tally_delta values (1, 1, 0, 0, 0, 0, 0, 0, 0, '')`,
		`select sum(running) from (select * from weir.tally union all select * from weir.tally_delta) as t`,
		`select ends, worker, cause from weir.done`,
		`delete from weir.done where ctid = any (array(select ctid from weir.done where seq = 1))`,
		`insert into weir.doc values (99, 'hold/pauses', '{}') on conflict (name) do update set value = excluded.value`,
		`delete from weir.doc where name = 'hold/pauses'`,
		`insert into weir.worker (name, report) values ('late', '{}') on conflict do nothing`,
		`update weir.worker set beats = beats + 1 where name = 'gone'`,
		`select name, beats, dead from weir.worker order by name`,
	}
	for i, sql := range statements {
		_, err := old.Prepare(t.Context(), fmt.Sprint(i), strings.ReplaceAll(sql, "weir.", schema+"."))
		check(t, err)
	}

	s, err := postgres.Connect(t.Context(), url, postgres.OnUpgrade(quiet))
	check(t, err)
	defer s.Close()
	for i, sql := range statements {
		_, err := old.Exec(t.Context(), fmt.Sprint(i))
		testenv.Mentions(t, fmt.Sprint(sql, ": ", err), upgradedMessage)
	}
	carriesOn(t, opensWhole(t, s, read(t, postgresDump+exportSuffix))) // which would reuse seqs after that setval
}
