package postgres

import (
	"context"
	_ "embed"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/weirqueue/weir/internal/store"
)

//go:embed schema.sql
var format1 string

//go:embed migrations/0002_format2.sql
var format2 string

//go:embed migrations/0002_stop_format1.sql
var stopFormat1 string

//go:embed migrations/0002_rights.sql
var rights string

// migrations each raise the format by one.
var migrations = [...]string{format1, format2 + "\nif not is_new then\n\n" + stopFormat1 + "\nend if;\n\n" + rights}

// format is the version of the tables that this code reads.
const format = int64(len(migrations))

// SchemaSQL returns the SQL that sets up a store in the named schema, or upgrades
// the one that is there. It is for those who run their own migrations. Run it in one transaction.
func SchemaSQL(schema string) string {
	return "create schema if not exists " + quote(schema) + ";\n\n" + migrationSQL(quote(schema))
}

// migrationSQL runs each migration that the store has not had.
func migrationSQL(quotedSchema string) string {
	var body strings.Builder
	fmt.Fprintf(&body, "if is_new then\n\n%s\nend if;\n\n", migrations[0])
	for from := 1; from < len(migrations); from++ {
		// The lock is for two migrations at once. It holds up no read or write.
		needed := fmt.Sprintf("if (select max(format) from weir.meta) = %d then", from)
		fmt.Fprintf(&body, "%s\n  lock table weir.meta in share update exclusive mode;\nend if;\n%[1]s\n\n%s\nend if;\n\n", needed, migrations[from])
	}
	tag := "$migration$"
	for strings.Contains(quotedSchema, tag) {
		tag = "$_" + tag[1:]
	}
	const opening = "\ndeclare\n  is_new constant boolean := to_regclass('weir.meta') is null;\nbegin\n\n"
	return "do " + tag + qualify(opening+body.String(), quotedSchema) + "end " + tag + ";\n"
}

func quote(schema string) string { return pgx.Identifier{schema}.Sanitize() }

// qualify moves SQL that is written for the schema weir to another, and fills in the numbers of states.
func qualify(sql, quotedSchema string) string {
	return strings.NewReplacer("'weir.", "E'"+escapeLiteral.Replace(quotedSchema)+".", "weir.", quotedSchema+".").Replace(store.ExpandStates(sql))
}

var escapeLiteral = strings.NewReplacer(`\`, `\\`, `'`, `''`)

func checkSchemaName(name string) error {
	const longest = 63 // PostgreSQL would silently cut a longer one
	if name == "" || len(name) > longest || !utf8.ValidString(name) || strings.ContainsRune(name, 0) {
		return fmt.Errorf("postgres: the schema name %q must be 1 to %d bytes of UTF-8 without NUL", name, longest)
	}
	return nil
}

// setUp creates or upgrades the tables if they need it, and verifies them.
func (s *Store) setUp(ctx context.Context) error {
	_, exists, err := s.findTables(ctx, &s.reader)
	switch {
	case err != nil:
		return err
	case !exists && s.mustExist:
		return store.MissingError("in the schema " + s.quoted)
	case !exists:
		if err := s.migrate(ctx, func(string) {}); err != nil {
			return fmt.Errorf("setting up the schema %s: %w", s.quoted, err)
		}
	}
	// The format is read alone, as the other tables are locked while another process upgrades them.
	var found int64
	if err := s.run(ctx, query(`select max(format) from weir.meta`).into(&found)); err != nil {
		return fmt.Errorf("reading the store in the schema %s: %w", s.quoted, err)
	}
	if found > format {
		return fmt.Errorf("the store in the schema %s has format %d, and this Weir knows format %d: use a newer Weir",
			s.quoted, found, format)
	}
	if found < format {
		if err := s.upgrade(ctx, found); err != nil {
			return err
		}
	}
	return s.checkSequences(ctx)
}

// repairsSQL selects a command for each sequence that is behind its table, as logical
// replication leaves them. New tasks would get the seqs of old ones.
const repairsSQL = `
	select format('select setval(%L, %s);', counter, used) from (values
		('weir.task_seq', (select seq from weir.body order by seq desc limit 1)),
		('weir.doc_version', (` + docVersionSQL + `))) as c (counter, used)
	where case when has_sequence_privilege(counter, 'usage') then coalesce(pg_sequence_last_value(counter::regclass), 0) < used end`

// checkSequences refuses tables that this code would damage.
func (s *Store) checkSequences(ctx context.Context) error {
	var repairs []string
	switch err := s.run(ctx, collect(query(repairsSQL), &repairs, oneColumn)); {
	case err != nil:
		return fmt.Errorf("reading the store in the schema %s: %w", s.quoted, err)
	case repairs != nil:
		return fmt.Errorf("the tables in the schema %s are ahead of their sequences; stop what uses them, and run: %s",
			s.quoted, strings.Join(repairs, " "))
	}
	return nil
}

// findTables reads the catalog as tables, since its caches lag within a transaction.
func (s *Store) findTables(ctx context.Context, r *reader) (schema, tables bool, err error) {
	err = r.run(ctx, query(`
		select count(n.oid) > 0, count(c.oid) > 0
		from pg_namespace n left join pg_class c on c.relnamespace = n.oid and c.relname = 'meta'
		where n.nspname = $1::name`, s.schema).into(&schema, &tables))
	return schema, tables, err
}

// migrate looks again under the lock, as another process may have got there first.
// It calls step with each line of progress.
func (s *Store) migrate(ctx context.Context, step func(string)) error {
	return s.transact(ctx, lockSetUp, func(t *tx) error {
		schema, tables, err := s.findTables(ctx, &t.reader)
		if err != nil {
			return err
		}
		sql := SchemaSQL(s.schema)
		if schema { // even "if not exists" needs the right to create schemas
			sql = migrationSQL(s.quoted)
		}
		if !tables { // only an upgrade takes longer for a larger store
			ctx, cancel := context.WithTimeout(ctx, s.timeout)
			defer cancel()
			return t.conn.PgConn().Exec(ctx, sql).Close()
		}
		return runUpgrade(ctx, t.conn.PgConn(), sql, step)
	})
}
