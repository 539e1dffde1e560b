//go:build unix

package main

import (
	"os"
	"strings"
	"testing"

	"github.com/weirqueue/weir/internal/testing/pgtest"
	"github.com/weirqueue/weir/internal/testing/testenv"
)

// newOldSite returns a site whose store version 0.1.0 made.
func newOldSite(t *testing.T, b backend) *site {
	const stored = "../../internal/testing/formattest/testdata/1/"
	s := newSite(t, b)
	if b == sqlite {
		file, err := os.ReadFile(stored + "store.sqlite")
		testenv.Check(t, err)
		testenv.Check(t, os.WriteFile(s.db, file, 0o600))
		return s
	}
	dump, err := os.ReadFile(stored + "postgres.sql")
	testenv.Check(t, err)
	_, schema := pgtest.Split(t, s.db)
	pgtest.Exec(t, s.db, strings.ReplaceAll(string(dump), "weir_fixture", schema))
	return s
}

func TestMigrateSaysWhatItDid(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		testenv.Mentions(t, newSite(t, b).start("migrate").exits(0), "Created ")
		s := newOldSite(t, b)
		testenv.Mentions(t, s.start("migrate").exits(0), " from format 1 to format 2.")
		again := s.start("migrate")
		testenv.Mentions(t, again.exits(0), " is up to date.")
		testenv.Equal(t, "its stderr", again.stderr.String(), "")
	})
}

func TestAnyCommandShowsAnUpgradeOnStderr(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		list := newOldSite(t, b).start("list", "--json")
		testenv.Equal(t, "the lines of stdout", strings.Count(list.exits(0), "\n"), 17)
		for _, want := range []string{"from format 1 to format 2", "% · ", "indexing the keys", "The upgrade took "} {
			testenv.Mentions(t, list.stderr.String(), want)
		}
	})
}
