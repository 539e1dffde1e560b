package sqlite

import (
	"context"
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/weirtype"
)

//go:embed migrations/0001_initial.sql
var initial string

//go:embed migrations/0002_format2.sql
var format2 string

//go:embed migrations/0002_stop_format1.sql
var stopFormat1 string

// migrations each raise the format by one.
var migrations = [...]string{initial, format2}

// SchemaSQL returns the SQL that [Open] runs to set up a new store.
func SchemaSQL() string { return migrationSQL(0) }

// migrationSQL brings a store from a format to the latest.
func migrationSQL(from int) string {
	sql := strings.Join(migrations[from:], "\n")
	if from == 1 {
		sql += stopFormat1
	}
	return fmt.Sprintf("%s\nUPDATE weir_meta SET format = %d;\n", sql, len(migrations))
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

// create sets up a new store unless another process gets there first, and returns the store's format.
func (s *Store) create(ctx context.Context, c *conn) (format int, err error) {
	x := s.commit(ctx, c, func(x *txn) {
		format = s.format(x)
		if format == 0 && x.err == nil {
			x.fail(c.Exec(SchemaSQL()))
			format = len(migrations)
		}
	})
	return format, x.err
}

// stepComment starts each step of a migration, as in "-- 40%: indexing the keys".
var stepComment = regexp.MustCompile(`(?m)^-- (\d+%: .*)`)

// upgrade brings a store to the latest format in one transaction, unless another process gets there first.
func (s *Store) upgrade(ctx context.Context, c *conn, from int, report func(weirtype.Upgrade)) error {
	progress := store.StartUpgrade(ctx, weirtype.Upgrade{Store: s.path, From: from, To: len(migrations)}, report)
	defer progress.Close()
	err := s.commit(ctx, c, func(x *txn) {
		format := s.format(x)
		if x.err != nil || format == len(migrations) {
			return
		}
		s.refuseOldWorkers(x)
		sql := migrationSQL(format)
		steps := stepComment.FindAllStringSubmatch(sql, -1)
		for i, part := range stepComment.Split(sql, -1) {
			if x.err != nil {
				return
			}
			if i > 0 {
				progress.Step(steps[i-1][1])
			}
			x.fail(c.Exec(part))
		}
	}).err
	if err == nil {
		progress.Committed()
	}
	return err
}

// refuseOldWorkers fails if a worker of format 1 is alive. It could not record its running tasks after the upgrade.
func (s *Store) refuseOldWorkers(x *txn) {
	workers := collect(x.query(`SELECT name FROM weir_worker ORDER BY name`), func(r row) string { return r.text(0) })
	if running := slices.DeleteFunc(workers, s.lockFileFree); len(running) > 0 {
		x.fail(store.OldWorkersError(strings.Join(running, ", ")))
	}
}
