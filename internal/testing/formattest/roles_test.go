package formattest

import (
	"net/url"
	"strings"
	"testing"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/testing/pgtest"
	"github.com/weirqueue/weir/postgres"
)

func TestARoleThatCouldUseFormat1CanUseLogs(t *testing.T) {
	t.Parallel()
	admin := pgtest.Dedicated(t).URL()
	pgtest.Exec(t, admin, strings.ReplaceAll(string(read(t, postgresDump)), dumpedSchema, "weir")+`;
		create role "an app" login password 'secret';
		grant usage on schema weir to "an app";
		grant select, insert, update, delete on all tables in schema weir to "an app";
		grant usage, update on all sequences in schema weir to "an app"`)
	upgraded, err := postgres.Connect(t.Context(), admin, postgres.OnUpgrade(quiet))
	check(t, err)
	check(t, upgraded.Close())

	app, err := url.Parse(admin)
	check(t, err)
	app.User = url.UserPassword("an app", "secret")
	s, err := postgres.Connect(t.Context(), app.String())
	check(t, err)
	defer s.Close()
	pruned, err := weir.New(s).Prune(t.Context(), weir.Filter{}, weir.PruneOptions{Named: true}) // it uses both of the new tables
	check(t, err)
	equal(t, "some were pruned", pruned > 0, true)
}

func TestAnUpgradeByAnotherRoleLeavesTheTablesWithTheirOwner(t *testing.T) {
	t.Parallel()
	admin := pgtest.Dedicated(t).URL()
	pgtest.Exec(t, admin, `create role app; grant create on database postgres to app; set role app;`+
		strings.ReplaceAll(string(read(t, postgresDump)), dumpedSchema, "weir"))
	upgraded, err := postgres.Connect(t.Context(), admin, postgres.OnUpgrade(quiet))
	check(t, err)
	check(t, upgraded.Close())
	var others string
	check(t, connect(t, admin).QueryRow(t.Context(), `
		select coalesce(string_agg(relname, ' '), '') from pg_class where relnamespace = 'weir'::regnamespace and relowner <> 'app'::regrole`).Scan(&others))
	equal(t, "what has another owner", others, "")
}
