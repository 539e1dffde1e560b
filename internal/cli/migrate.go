package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/postgres"
	"github.com/weirqueue/weir/sqlite"
)

func (a *app) migrateCommand() *cobra.Command {
	var printSQL bool
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Create or upgrade the store, or print its SQL",
		Long:  "Create the store, or upgrade it to this version's format. Commands that add tasks create it by themselves, and every command upgrades it.\n\nBefore you upgrade, stop all processes of the older version and make a backup. That version cannot open the store afterwards.",
		Example: `weir migrate
weir migrate --print --db postgres://db.example.com/app > weir.sql`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if printSQL {
				return a.printSchema()
			}
			return a.migrate(cmd.Context())
		},
	}
	cmd.Flags().BoolVar(&printSQL, "print", false, "print the SQL for the kind of store in --db, and open nothing; on PostgreSQL it also upgrades a store")
	return cmd
}

// A migration is what migrate did.
type migration struct {
	Store  string `json:"store"`
	Action string `json:"action"`        // created, upgraded or none
	From   int    `json:"from,omitzero"` // the formats of an upgrade
	To     int    `json:"to,omitzero"`
}

func (a *app) migrate(ctx context.Context) error {
	q, err := a.open(ctx, mustExist)
	_, missing := errors.AsType[store.MissingError](err)
	if missing {
		q, err = a.open(ctx, mayCreate)
	}
	if err != nil {
		return err
	}
	defer q.close()
	m, line := migration{Store: q.location.shown, Action: "none"}, term.Sprintf("%s is up to date.", q.location.shown)
	switch u := q.upgrade; {
	case missing:
		m.Action, line = "created", term.Sprintf("Created %s.", m.Store)
	case u.Done:
		m.Action, m.From, m.To = "upgraded", u.From, u.To
		line = term.Sprintf("Upgraded %s from format %d to format %d.", m.Store, u.From, u.To)
	}
	return a.print(m, func() { a.out.Print(line) })
}

func (a *app) printSchema() error {
	l, err := a.location()
	if err != nil {
		return err
	}
	sql := sqlite.SchemaSQL()
	if l.postgres {
		sql = postgres.SchemaSQL(l.schema)
	}
	return a.print(map[string]string{"sql": sql}, func() { a.out.Print(term.Lines(strings.TrimSpace(sql))) })
}
