package sqlite

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/weirqueue/weir/internal/store"
)

//go:embed migrations/0001_initial.sql
var initial string

//go:embed migrations/0002_format2.sql
var format2 string

// migrations each raise the format by one.
var migrations = [...]string{initial, format2}

// SchemaSQL returns the SQL that [Open] runs to set up a new store.
func SchemaSQL() string { return upgrade(0) }

// upgrade is the SQL that brings a store from a format to the latest.
func upgrade(from int) string {
	return fmt.Sprintf("%s\nUPDATE weir_meta SET format = %d;\n", strings.Join(migrations[from:], "\n"), len(migrations))
}

// format is how many migrations the file has had.
func (s *Store) format(x *txn) int {
	if !x.query(`SELECT 1 FROM sqlite_schema WHERE name = 'weir_meta'`).exists() {
		return 0
	}
	format := x.query(`SELECT format FROM weir_meta`).first()
	switch {
	case format > int64(len(migrations)):
		x.fail(fmt.Errorf("%s has format %d, newer than the %d that this version of Weir reads: upgrade Weir", s.path, format, len(migrations)))
	case format < 1:
		x.fail(fmt.Errorf("%s is damaged: weir_meta does not give its format", s.path))
	}
	return int(format)
}

// migrate looks at the format again, as another process may have got there first.
func (s *Store) migrate(x *txn, c *conn) {
	format := s.format(x)
	if x.err != nil || format == len(migrations) {
		return
	}
	if format > 0 {
		workers := collect(x.query(`SELECT name FROM weir_worker ORDER BY name`), func(r row) string { return r.text(0) })
		if running := slices.DeleteFunc(workers, s.lockFileFree); len(running) > 0 {
			x.fail(store.OldWorkersError(running))
		}
	}
	if x.err == nil {
		x.fail(c.Exec(upgrade(format)))
	}
}
